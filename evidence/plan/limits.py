"""A draft requirement's limits as fields: each with its label, its text and its unit."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from evidence.metrics import METRICS, Kind, metric_named
from evidence.plan import cells
from evidence.plan.criteria import Criteria
from evidence.plan.demands import SPREADS, reference_words
from evidence.plan.sheet_columns import CRITERION
from evidence.plan.sheet_rows import UNSETTLED
from evidence.units import Quantity, quantity_or_none

Item = dict[str, Any]
KEYS = tuple(Criteria.fields_by_key())
#: Stands before the key in the name of a limit that only warns.
WARN = "warn-"
NAMES = (*KEYS, *(WARN + key for key in KEYS), CRITERION)
_LABELS = {
    "at_least": "at least",
    "above": "above",
    "at_most": "at most",
    "below": "below",
    "equals": "exactly",
    "one_of": "one of",
    "none_of": "none of",
    "version_at_least": "oldest version",
    "version_below": "older than",
    "same": "the same on",
    CRITERION: "limit",
}
_SAME = {"gpus": "All cards of a node", "nodes": "All nodes", "": "Not compared"}
_YES_OR_NO = {"true": "Yes", "false": "No"}


class Limit(NamedTuple):
    #: Its key, such as `at_least` or `warn-at_least`. `criterion` takes any kind of limit.
    name: str
    label: str
    #: Without its unit.
    text: str
    #: What a bare number is taken to be in.
    unit: str
    #: What stands after the field: "GB/s", "% of its peers' median".
    suffix: str
    is_numeric: bool
    choices: Mapping[str, str]


def limits_of(item: Item, also: Iterable[str] = ()) -> list[Limit]:
    """Those that it has, blank or not. With none, the one that its metric most likely wants."""
    own = [key for key in KEYS if key in item or key in item.get(UNSETTLED, {})]
    warned = [WARN + key for key in KEYS if key in level_of(item, WARN)]
    names = {*own, *warned, *also}
    if not own and (not warned or CRITERION in item.get(UNSETTLED, {})):
        names.add(_likely_key(item))
    return [limit_of(item, name) for name in NAMES if name in names]


def level_of(item: Item, name: str) -> Item:
    """Where the limit of this name stands."""
    return (item.get("warn") or {}) if name.startswith(WARN) else item


def limit_of(item: Item, name: str) -> Limit:
    key = name.removeprefix(WARN)
    value = level_of(item, name).get(key)
    label, text, unit, is_numeric = _LABELS.get(key, ""), cells.to_text(key, value), "", False
    choices: Mapping[str, str] = {}
    if key == "spread":
        spread = value or {}
        label = f"{SPREADS.get(str(spread.get('between')).lower(), 'all')} within"
        text, is_numeric = cells.to_text("", spread.get("at_most")), True
    elif key in cells.BOUNDS:
        is_numeric = key != "equals" or _equals_a_number(item, text)
    if is_numeric and (amount := quantity_or_none(text)):
        # Zero needs no unit, but the number that replaces it does.
        text, unit = amount.number, amount.unit or ("" if amount.amount else _unit(item, key))
    elif is_numeric or key in (CRITERION, "one_of", "none_of"):
        unit = _unit(item, key)
    elif key == "same":
        choices = _SAME
    elif key == "equals":
        label, choices = "must be", _YES_OR_NO if text in _YES_OR_NO else {}
    suffix = unit.replace("degC", "°C")
    if key == "spread":
        suffix += " of each other"
    elif item.get("relative_to") and unit == "%":
        suffix += f" of {reference_words(str(item['relative_to']))}"
    label = f"warn unless {label}" if name != key else label
    return Limit(
        name, label.capitalize(), " ".join(text.split()), unit, suffix, is_numeric, choices
    )


def measured_in(item: Item) -> str | None:
    """The unit of its figure: empty for a plain number, and None where that is not known."""
    statistics = {str(item.get(key)).lower() for key in ("statistic", "across")}
    if "count" in statistics:
        return ""
    if "share" in statistics:
        return "%"
    if (metric := METRICS.get(str(item.get("metric")).lower())) is None:
        return None
    if metric.unit is None:
        return "" if metric.kind in (Kind.COUNTER, Kind.EVENT) else None
    return "%" if metric.unit == "ratio" else metric.unit


def amounts_of(item: Item) -> list[Quantity]:
    """Its numeric bounds, with those that only warn."""
    texts = (level.get(key) for level in (item, level_of(item, WARN)) for key in cells.BOUNDS)
    return [amount for text in texts if (amount := quantity_or_none(str(text)))]


def _unit(item: Item, key: str) -> str:
    if key == "spread" or item.get("relative_to"):
        return "%"
    return next((one.unit for one in amounts_of(item) if one.unit), measured_in(item) or "")


def _equals_a_number(item: Item, text: str) -> bool:
    """A model, a version such as 12.10 and a code such as 0x74a1 are text."""
    if text:
        is_plain = re.fullmatch(r"[0-9]+|[-0-9.]+ \S+", text) or measured_in(item) is not None
        return bool(is_plain and quantity_or_none(text))
    return measured_in(item) is not None


def _likely_key(item: Item) -> str:
    metric = metric_named(str(item.get("metric") or "").lower())
    if CRITERION in item.get(UNSETTLED, {}) or metric.name not in METRICS:
        return CRITERION
    if metric.kind is Kind.EVENT:
        return "at_most"
    if item.get("statistic") in ("count", "share"):
        return CRITERION
    return {"higher": "at_least", "lower": "at_most"}.get(metric.better or "", CRITERION)
