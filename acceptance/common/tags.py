"""Template filters that every page has."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from django import template
from django.urls import reverse
from django.utils.safestring import mark_safe

from acceptance.common import components, zones
from evidence.formats import FORMATS
from evidence.hosts import name_some
from evidence.judging.evaluation import Located, Verdict
from evidence.plan import retelling, wording
from evidence.plan.schema import Plan
from evidence.units import show_value
from evidence.views.distribution import Distribution
from evidence.views.pictures import gauge as gauges
from evidence.views.pictures.fleet import NOUNS
from evidence.views.pictures.telemetry import clock_time

register = template.Library()
register.filter(wording.metric_title)


@register.filter
def local_time(time: datetime | str | None, pattern: str = "%Y-%m-%d %H:%M") -> str:
    """In the reader's zone, which it names."""
    if not time:
        return ""
    return zones.show(datetime.fromisoformat(time) if isinstance(time, str) else time, pattern)


@register.filter
def local_seconds(time: datetime | str | None) -> str:
    return local_time(time, "%Y-%m-%d %H:%M:%S")


@register.filter
@zones.reading_in("UTC")
def utc(time: datetime | str | None) -> str:
    """For words that are stored or signed, and so have many readers."""
    return local_time(time)


@register.filter
@zones.reading_in("UTC")
def utc_seconds(time: datetime | str | None) -> str:
    return local_seconds(time)


@register.filter
def status(verdict: str) -> str:
    """A verdict as a word, a shape and a colour."""
    known = Verdict(verdict)
    return components.status(known.value, known.words, known.symbol)


@register.filter
def requirement_status(verdict: str) -> str:
    """It is servers that are not delivered. A requirement only waits for them."""
    if verdict == Verdict.NOT_DELIVERED:
        return components.status("awaited", "Waits for a later tranche")
    return status(verdict)


@register.filter
def breakable(path: str) -> str:
    """Lets a long file name wrap between its words."""
    return path.replace("/", "/\u200b").replace("_", "_\u200b")


@register.filter
def gauge(values: Distribution, size: str = "small") -> str:
    """Measured values against their limits, for a page that has the sheet `results.css`."""
    return mark_safe(gauges.gauge(values, is_large=size == "large"))


@register.filter
def thousands(count: int) -> str:
    return f"{count:,}"


@register.filter
def in_unit(value: Any, unit: str | None) -> str:
    return show_value(value, unit)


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
def stage_title(stages: str | Sequence[str]) -> str:
    """A stage, or several, as people read it: `kernel_log` is "Kernel log"."""
    names = [stages] if isinstance(stages, str) else stages
    return name_some([wording.stage_title(name) for name in names], 50)


@register.filter
def metric_name(metric: str) -> str:
    """A plan's own comes with its id, which a file must spell the same."""
    return wording.value_name("metric", metric)


@register.filter
def format_titles(formats: str | Sequence[str]) -> str:
    ids = [formats] if isinstance(formats, str) else formats
    return ", ".join(FORMATS[one].title if one in FORMATS else one for one in ids)


@register.filter
def key_in_words(key: str) -> str:
    """`batch_size` is "Batch size"."""
    return wording.capital(str(key).replace("_", " "))


@register.filter
def with_names(sentence: object, plan: Plan | None) -> str:
    return retelling.with_names(str(sentence), plan)


@register.filter
def signers(trial: Any) -> str:
    """Who agrees things in it. A cloud that the customer tries alone signs nothing."""
    return "the customer" if trial.alone_with else "both parties"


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
def standing_first(particulars: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    return sorted(particulars, key=lambda one: "superseded" in one)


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
    # A line may hold many readings, so the link also says which value was meant.
    shown = getattr(place, "actual", None) or show_value(getattr(place, "value", None))
    number = re.match(r"[0-9.]+", shown.replace(",", "")) if place.line else None
    asked = {"member": place.member, "value": number and number[0], "line": place.line}
    query = urlencode({name: own for name, own in asked.items() if own})
    url = reverse("file", args=[trial.id, place.run, place.file])
    return f"{url}{query and '?'}{query}" + (f"#L{place.line}" if place.line else "")
