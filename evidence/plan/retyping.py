"""What a person types into a limit's field, as a change to the requirement. Nothing is guessed."""

import re
from collections.abc import Mapping
from copy import deepcopy

from evidence.metrics import METRICS
from evidence.metrics.spellings import plain_number
from evidence.plan import cells
from evidence.plan.limits import (
    KEYS,
    WARN,
    Item,
    Limit,
    amounts_of,
    level_of,
    limit_of,
    measured_in,
)
from evidence.plan.questions import settled
from evidence.plan.sheet_columns import CRITERION
from evidence.plan.suggestions import with_versions
from evidence.plan.typed_criteria import Keys, Unclear, read_criterion, two_ways, with_unit
from evidence.units import Quantity, parse_quantity, quantity_or_none, unit_of

#: A new bound takes the place of the other one on its side.
_SAME_SIDE = {"at_least": "above", "above": "at_least", "at_most": "below", "below": "at_most"}
_LOWER = ("at_least", "above")
_LONGEST = 5000


class Mistyped(ValueError):
    def __init__(self, errors: Mapping[str, str]) -> None:
        super().__init__(*errors.values())
        #: By the name of the field.
        self.errors = errors


def retyped(item: Item, typed: Mapping[str, str]) -> Item:
    """A copy with the limits that were typed, by their fields' names. An empty one is removed."""
    errors: dict[str, str] = {}
    values: Keys = {}
    for name, text in typed.items():
        try:
            for key, value in _read(item, limit_of(item, name), text).items():
                full_name = WARN + key if name.startswith(WARN) else key
                if values.setdefault(full_name, value) != value:
                    raise ValueError("Another field of this row sets the same limit. Keep one.")
        except ValueError as error:
            errors[name] = _sentence(str(error))
    if errors:
        raise Mistyped(errors)
    return _with(item, values, replaced=list(typed))


def _with(item: Item, values: Keys, replaced: list[str]) -> Item:
    new = deepcopy(item)
    if any(name.startswith(WARN) for name in values):
        new["warn"] = new.get("warn") or {}
    for name in values:
        if other := _SAME_SIDE.get(key := name.removeprefix(WARN)):
            replaced.append(name.removesuffix(key) + other)
    for name in replaced:
        if name not in values:
            level_of(new, name).pop(name.removeprefix(WARN), None)
    for name, value in values.items():
        (new["warn"] if name.startswith(WARN) else new)[name.removeprefix(WARN)] = value
    if "warn" in new and not new["warn"]:
        del new["warn"]
    has_percentages = any(one.dimension == "percent" for one in amounts_of(new))
    if not has_percentages and (amounts_of(new) or amounts_of(item)):
        new.pop("relative_to", None)  # 350 GB/s has replaced 90 % of its peers
    answered = [name for name in replaced if values]
    if values and item.keys().isdisjoint(KEYS):
        answered.append(CRITERION)
    return settled(new, *answered)


def _read(item: Item, limit: Limit, text: str) -> Keys:
    key = limit.name.removeprefix(WARN)
    if not text:
        return {}
    if len(text) > _LONGEST:
        raise ValueError(f"It is longer than {_LONGEST:,} characters.")
    if key in ("one_of", "none_of"):
        return {key: [with_unit(entry, limit.unit) for entry in cells.from_text(key, text)]}
    if not limit.is_numeric and key != CRITERION:
        return _read_words(item, key, text)
    for number, meanings in two_ways(text, decimal_commas=False):
        raise ValueError(f"{number} could mean {' or '.join(meanings)}. Type the one you mean.")
    if key == "spread":
        spread = level_of(item, limit.name).get(key) or {}
        return {key: spread | {"at_most": _percentage(text)}}
    keys = _read_numbers(item, limit, text)
    _check_side(limit, keys)
    _check_sign(item, keys)
    if "relative_to" in keys and limit.name != key:
        if keys.pop("relative_to") != item.get("relative_to"):
            raise ValueError("A warning is measured against the same thing as the row's limit.")
        return keys
    if keys.get("relative_to", item.get("relative_to")) != item.get("relative_to"):
        if len(amounts_of(item)) > (1 if limit.text else 0):
            raise ValueError("That would also change what the row's other limits mean.")
    elif "relative_to" not in keys:
        for bound in keys.keys() & cells.BOUNDS:
            if amount := quantity_or_none(keys[bound]):
                keys[bound] = _in_a_fitting_unit(item, limit, amount)
    return keys


def _check_side(limit: Limit, keys: Keys) -> None:
    """One slip of a sign would turn the requirement round."""
    key = limit.name.removeprefix(WARN)
    if not (limit.text and key in _SAME_SIDE):
        return
    if keys.keys() & _SAME_SIDE.keys() and keys.keys().isdisjoint((key, _SAME_SIDE[key])):
        own, typed = ("a lower", "an upper") if key in _LOWER else ("an upper", "a lower")
        raise ValueError(
            f"This field holds {own} limit, and you typed {typed} one. Type the number alone to "
            "change this limit, or a range such as 650-700 for both. To turn it round, open the "
            "requirement's full form."
        )


def _check_sign(item: Item, keys: Keys) -> None:
    amounts = (quantity_or_none(keys[key]) for key in keys.keys() & cells.BOUNDS)
    if not any(one and one.amount < 0 for one in amounts):
        return
    metric, statistic = METRICS.get(str(item.get("metric")).lower()), item.get("statistic")
    is_never_negative = metric and metric.lowest >= 0 and statistic != "increase"
    if is_never_negative or statistic in ("count", "share"):
        raise ValueError("What this row measures is never below zero. Leave out the minus sign.")


def _read_words(item: Item, key: str, text: str) -> Keys:
    """They are taken as typed, unless a sign asks for another kind of limit."""
    if not re.match(r"(?i)[<>≤≥=≠]|!=|(one|none|any) of\b|at (least|most)\b", text):
        return {key: text}
    return _versions_as_such(item, read_criterion(text))


def _versions_as_such(item: Item, keys: Keys) -> Keys:
    keys = with_versions({"metric": item.get("metric")} | keys)
    del keys["metric"]
    return keys


def _percentage(text: str) -> str:
    amount = quantity_or_none(text)
    if amount is None or (amount.unit and amount.dimension != "percent"):
        raise ValueError("Type a percentage, such as 3.")
    return str(Quantity(amount.number, amount.unit or "%"))


def _read_numbers(item: Item, limit: Limit, text: str) -> Keys:
    key, amount = limit.name.removeprefix(WARN), plain_number(text)
    is_one_amount = amount and (not amount.unit or amount.dimension in _dimensions(item, limit))
    if is_one_amount and key != CRITERION:
        return {key: str(amount)}
    try:
        keys = read_criterion(text)
    except Unclear as unclear:
        if is_one_amount or (amount and key == CRITERION and len(text.split()) < 3):
            raise ValueError("Say which kind of limit it is: put ≥, ≤ or = before it.") from None
        if amount and re.fullmatch(r"(?i)[%°℃a-zµμ/]+", amount.unit or ""):
            return {key: str(amount)}
        if re.fullmatch(r"[\d.,]+ ?[A-Za-z/]*", text):
            parse_quantity(text)  # it says why, as for 350 gb/s
        why = str(unclear).replace("It could not be read as a limit.", "It is not a number.")
        raise ValueError(f"{why} Type one such as 350, or a range such as 650-700.") from None
    if key == CRITERION:
        return _versions_as_such(item, keys)
    if "equals" in keys and not quantity_or_none(keys["equals"]):
        raise ValueError("It is not a number.")
    is_signed = re.match(r"(?i)=|equal|exactly", text)
    return {key: keys["equals"]} if [*keys] == ["equals"] and not is_signed else keys


def _dimensions(item: Item, limit: Limit) -> set[str]:
    """Those of the unit that is shown, and of the figure itself."""
    units = (limit.unit or None, measured_in(item))
    return {unit_of(unit).dimension for unit in units if unit is not None}


def _in_a_fitting_unit(item: Item, limit: Limit, amount: Quantity) -> str:
    if not amount.unit:
        return str(Quantity(amount.number, limit.unit or None))
    fitting = _dimensions(item, limit)
    is_unknown = measured_in(item) is None and (not limit.unit or item.get("relative_to"))
    if is_unknown or amount.dimension in fitting:
        return str(amount)
    unit = (limit.unit or measured_in(item) or "").replace("degC", "°C")
    why = f"This limit is in {unit}" if unit else "This limit is a plain number"
    if amount.dimension == "percent":
        raise ValueError(f"{why}. To compare with the other nodes, type ≥ 97 % of peers.")
    raise ValueError(f"{why}, and {amount.unit} does not convert to that.")


def _sentence(text: str) -> str:
    text = re.sub(r"`([^`]*)`", r"“\1”", text)
    return text[:1].upper() + text[1:]
