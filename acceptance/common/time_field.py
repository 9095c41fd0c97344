"""A typed time means what its form said, even if the reader's zone has changed since."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.utils.functional import lazy
from django.utils.html import format_html
from django.utils.safestring import SafeString

from acceptance.common import zones
from evidence.formats.times import parse_time


class _Typed(str):
    zone: ZoneInfo


class _TimeInput(forms.TextInput):
    """Sends the zone that the form named along with the time."""

    def format_value(self, value: Any) -> str | None:
        if isinstance(value, datetime):
            return zones.show(value, "%Y-%m-%d %H:%M:%S")
        return super().format_value(value)

    def render(self, name: str, *arguments: Any, **options: Any) -> SafeString:
        hidden = '{}<input type="hidden" name="{}_zone" value="{}">'
        return format_html(
            hidden, super().render(name, *arguments, **options), name, zones.current()
        )

    def value_from_datadict(self, data: Any, files: Any, name: str) -> _Typed:
        typed, said = _Typed(data.get(name, "")), data.get(f"{name}_zone")
        typed.zone = ZoneInfo(said) if said in zones.names() else zones.current()
        return typed


def _help(advice: str) -> str:
    how = f"As 2026-03-02 10:00, in {zones.in_words()} unless you add an offset such as +05:00."
    return f"{advice} {how}".strip()


class TimeField(forms.CharField):
    widget = _TimeInput

    def __init__(self, label: str, advice: str = "", **options: Any) -> None:
        super().__init__(label=label, max_length=60, help_text=lazy(_help, str)(advice), **options)

    def clean(self, value: _Typed) -> datetime | None:
        if not (text := super().clean(value)):
            return None
        try:
            time = _read(text, value.zone)
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None
        if time.year < 1970:
            raise forms.ValidationError(f"The year {time.year} is not plausible.")
        return time


def _read(text: str, zone: ZoneInfo) -> datetime:
    # A time that was copied from a page ends in this zone's label. Elsewhere, IST is ambiguous.
    clock_time, _, label = text.rpartition(" ")
    if label[:1].isalpha():
        for time in _readings(clock_time, zone):
            if zones.label(time) == label:
                return _fixed(time)
    if (time := parse_time(text)).tzinfo:
        return time
    first, second = _readings(text, zone)
    if first.utcoffset() != second.utcoffset():
        raise ValueError(
            f"The clocks changed at that hour. Add {first.isoformat()[-6:]} for the time before "
            f"the change, or {second.isoformat()[-6:]} for after it."
        )
    return _fixed(first)


def _readings(text: str, zone: ZoneInfo) -> list[datetime]:
    """Before and after a change of the clocks. Empty unless the text is a time without a zone."""
    try:
        time = parse_time(text)
    except ValueError:
        return []
    return [] if time.tzinfo else [time.replace(tzinfo=zone, fold=fold) for fold in (0, 1)]


def _fixed(time: datetime) -> datetime:
    """Two times of one named zone would be compared by their clock faces."""
    return datetime.fromisoformat(time.isoformat())
