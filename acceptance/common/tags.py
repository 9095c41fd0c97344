"""Template filters that every page has."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from django import template
from django.urls import reverse
from django.utils.html import format_html

from evidence.hosts import name_some
from evidence.judging.evaluation import Located, Verdict
from evidence.units import show_value
from evidence.views.pictures.fleet import NOUNS
from evidence.views.pictures.telemetry import clock_time

register = template.Library()
_SECONDS = {"h": 3600, "min": 60}


@register.filter
def utc(time: datetime | str | None, pattern: str = "%Y-%m-%d %H:%M") -> str:
    if not time:
        return ""
    moment = datetime.fromisoformat(time) if isinstance(time, str) else time
    return f"{moment.astimezone(UTC):{pattern}} UTC"


@register.filter
def utc_seconds(time: datetime | str | None) -> str:
    return utc(time, "%Y-%m-%d %H:%M:%S")


@register.filter
def status(verdict: str) -> str:
    """A verdict as a word, a shape and a colour."""
    known = Verdict(verdict)
    return format_html(
        '<span class="status {}"><span aria-hidden="true">{}</span> {}</span>',
        known.value,
        known.symbol,
        known.words,
    )


@register.filter
def in_unit(value: Any, unit: str | None) -> str:
    if unit in _SECONDS and isinstance(value, float) and value > 0 and round(value, 2) != value:
        return _in_parts(value * _SECONDS[unit])
    return show_value(value, unit)


def _in_parts(seconds: float) -> str:
    """1.583333 min is 1 min 35 s."""
    parts, seconds = [], round(seconds, 6)
    for unit, length in _SECONDS.items():
        whole, seconds = divmod(seconds, length)
        if whole:
            parts.append(f"{whole:,.0f} {unit}")
    if seconds or not parts:
        parts.append(show_value(round(seconds, 3) or seconds, "s"))
    return " ".join(parts)


@register.filter
def roughly(value: float | None, unit: str | None) -> str:
    """For a figure that no bound is held against."""
    if value is None:
        return "—"
    return show_value(round(value) if abs(value) >= 1000 else float(f"{value:.4g}"), unit)


@register.filter
def share(part: float | None) -> str:
    return "—" if part is None else f"{100 * part:.1f}\N{NO-BREAK SPACE}%"


@register.filter
def change(part: float | None) -> str:
    return "—" if part is None else ("−" if part < 0 else "+") + share(abs(part))


@register.filter
def devices(kind: str, count: int) -> str:
    return NOUNS[kind].removesuffix("s" * (count == 1))


@register.filter
def some(names: Sequence[str], most: int = 8) -> str:
    return name_some(list(names), most)


@register.filter
def awaits(proposal: Any, actor: Any) -> bool:
    return bool(proposal.awaits(actor))


@register.filter
def get(mapping: Mapping[Any, Any], key: Any) -> Any:
    return mapping.get(key) if mapping else None


@register.filter
def nth(items: Sequence[Any], place: int) -> Any:
    return items[place]


@register.filter
def into_run(seconds: float) -> str:
    return clock_time(seconds)


@register.filter
def zoomed(outlier: Any) -> str:
    """With some time on either side."""
    room = max(outlier.end - outlier.start, 60)
    return f"start={max(outlier.start - room, 0):.0f}&end={outlier.end + room:.0f}"


@register.filter
def causes(particulars: Sequence[Mapping[str, Any]]) -> list[str]:
    return list(dict.fromkeys(words for one in particulars for words in one["causes"]))[:4]


@register.filter
def lines(texts: Sequence[str]) -> str:
    return "\n".join(texts)


@register.filter
def as_words(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {text}" for name, text in value.items())[:300]
    return "none" if value is None else str(value).rstrip(".")[:300]


@register.filter
def by_outcome(nodes: Sequence[str], outcomes: Mapping[str, str]) -> list[tuple[str, list[str]]]:
    groups: dict[str, list[str]] = {}
    for node in nodes:
        groups.setdefault(outcomes.get(node, "no outcome yet"), []).append(node)
    return list(groups.items())


@register.filter
def listed(mapping: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """A mapping's items. In a template, `.items` would find a user's key of that name first."""
    structured = (dict, list, type(None))
    return [
        (k, json.dumps(v, ensure_ascii=False, default=str) if isinstance(v, structured) else v)
        for k, v in mapping.items()
    ]


@register.filter
def raw_line_url(place: Located, trial: Any) -> str:
    """Where a number came from: its line if it has one, else its file or run."""
    if not place.run:
        return reverse("workload", args=[trial.id])  # it was attested
    if not place.file:
        return reverse("run", args=[trial.id, place.run])
    query = urlencode({k: v for k, v in (("member", place.member), ("line", place.line)) if v})
    url = reverse("file", args=[trial.id, place.run, place.file])
    return f"{url}{query and '?'}{query}" + (f"#L{place.line}" if place.line else "")
