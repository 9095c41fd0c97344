"""Which metric a buyer's wording may mean. A person accepts it; nothing here is applied unasked."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from evidence.documents.tree import load_tree
from evidence.metrics import METRICS, Kind, Metric, Scope
from evidence.metrics.spellings import plain_number, plain_word
from evidence.plan import burn_in, cells
from evidence.plan.criteria import Criteria
from evidence.units import unit_of

Item = dict[str, Any]
_MOST = 3


@cache
def _usual() -> list[Item]:
    """The listed wordings, and then each metric by its own title."""
    listed: list[Item] = load_tree(
        files(__package__).joinpath("suggestions.yaml").read_text("utf-8")
    ).root["wordings"]
    named = {one["metric"] for one in listed}
    others = sorted(METRICS.values(), key=lambda metric: -len(metric.title))
    # A burn-in's figures need a stage with a window, which no suggestion brings.
    left_out = {*named, "attested", *burn_in.FIGURES}
    titled = [_by_title(one) for one in others if one.name not in left_out]
    return [one | {"words": list(map(re.compile, one["words"]))} for one in (*listed, *titled)]


def _by_title(metric: Metric) -> Item:
    title = re.escape(metric.title.lower())
    # A title of one word, such as "Server", stands in too many sentences.
    words = rf"\b{title}" if " " in metric.title else rf"^{title}s?( version| firmware| model)*$"
    entry = {"words": [words], "metric": metric.name}
    entry["stage"] = "inventory" if metric.kind is Kind.FACT else "load"
    if metric.scope is Scope.CARD and metric.kind is not Kind.EVENT:
        entry["each"] = "gpu"
    return entry | ({"statistic": "count", "healthy": "0"} if metric.kind is Kind.EVENT else {})


def suggestions(item: Item, wording: str, stages: Mapping[str, Sequence[str]]) -> Iterator[Item]:
    """The row as it would be with each likely metric. What the row itself says is kept.

    `stages` tells where the draft already judges a metric.
    """
    text = " ".join(wording.lower().split())[:300]
    fitting = (one for one in _usual() if all(words.search(text) for words in one["words"]))
    found = [one for one in fitting if _suits(item, one)][:_MOST]
    for entry in found:
        rule = {key: value for key, value in entry.items() if key not in ("words", "healthy")}
        rule["stage"] = list(stages.get(entry["metric"]) or [entry["stage"]])
        rule |= item
        if _wants_it_healthy(item, healthy := entry.get("healthy")):
            rule.pop("equals", None)
            rule["at_most" if healthy == "0" else "equals"] = healthy
        yield with_versions(rule)


def _wants_it_healthy(item: Item, healthy: str | None) -> bool:
    criteria = item.keys() & {*Criteria.fields_by_key(), "warn"}
    is_open = item.get("informational") or "criterion" in item.get("unsettled", {})
    if not healthy or is_open or criteria - {"equals"}:
        return False
    nothing = ("false", "0", "none") if healthy in ("0", "false") else ()
    return plain_word(item.get("equals", "pass")) in ("pass", "true", *nothing)


def _suits(item: Item, entry: Item) -> bool:
    """A bound in GB/s is not about a temperature, and "Pass" is not about a rate."""
    metric = METRICS[entry["metric"]]
    if item.get("relative_to") or item.get("spread"):
        return metric.kind is Kind.GAUGE
    typed = [str(item[key]) for key in cells.BOUNDS if item.get(key)]
    numbers = [number for text in typed if (number := plain_number(text))]
    if typed and not numbers:
        return not metric.unit
    if numbers and entry.get("healthy") not in (None, "0"):
        return _wants_it_healthy(item, entry["healthy"])
    if dimensions := {number.dimension for number in numbers} - {""}:
        if not metric.unit:
            return metric.name.endswith("throughput")
        return dimensions == {unit_of(metric.unit).dimension}
    return True


def with_versions(item: Item) -> Item:
    """CUDA 12.10 is newer than 12.4, though it is the smaller number."""
    if not re.search(r"(version|firmware|vbios)$", str(item.get("metric", ""))):
        return item
    keys = {"at_least": "version_at_least", "below": "version_below"}
    return {keys[k] if k in keys and keys[k] not in item else k: v for k, v in item.items()}
