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
from evidence.rules.results import Located, Verdict, show_value

register = template.Library()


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
    return show_value(value, unit)


@register.filter
def some(names: Sequence[str], most: int = 8) -> str:
    return name_some(list(names), most)


@register.filter
def get(mapping: Mapping[str, Any], key: str) -> Any:
    return mapping.get(key)


@register.filter
def listed(mapping: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """A mapping's items. In a template, `.items` would find a user's key of that name first."""
    structured = (dict, list, type(None))
    return [
        (k, json.dumps(v, ensure_ascii=False) if isinstance(v, structured) else v)
        for k, v in mapping.items()
    ]


@register.filter
def raw_line_url(place: Located, trial: Any) -> str:
    """Where a number came from: its line if it has one, else its file or run."""
    if not place.run:
        return ""
    if not place.file:
        return reverse("run", args=[trial.id, place.run])
    query = urlencode({k: v for k, v in (("member", place.member), ("line", place.line)) if v})
    url = reverse("file", args=[trial.id, place.run, place.file])
    return f"{url}{query and '?'}{query}" + (f"#L{place.line}" if place.line else "")
