"""Criteria as buyers write them. What could mean two things is asked about, never guessed."""

import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

from evidence.metrics.spellings import plain_number, plain_word
from evidence.plan import cells
from evidence.units import parse_quantity, unit_of

Keys = dict[str, Any]

_LONGEST = 500
_NUMBER = r"[-+]?\d++(?:[.,]\d++|[ ']\d{3}(?!\d))*+(?:e[-+]?\d{1,2})?"
_UNIT = r"(?:%|°\s?C|℃|[a-zµμ]+(?:/[a-z]+)*)"
_AMOUNT = rf"({_NUMBER})\s*({_UNIT})?"
_VERSION = r"\d+(?:\.[0-9a-f]+)*"
#: What is counted is no unit.
_COUNTED = re.compile(
    r"(?i)-|–|—|n/a|#|count|qty|pcs\.?|ea|"
    r"(?:error|event|failure|gpu|card|port|link|lane|core|socket|time|row|page|piece)s?"
)
_SHALL = re.compile(r"(?i)^(?:shall|must|should|has to|to)(?: be| (not) be| (?=not ))\s*")
_AFTERWARDS = {
    "at_least": r"\+|or (?:more|higher|greater|above)|minimum|\(min\.?\)",
    "at_most": r"or (?:less|fewer|lower|below)|max(?:imum|\.)?|\(max\.?\)",
}
_REFERENCES = {
    "baseline": r"baseline",
    "peers": r"peers|(?:fleet|cluster|peer) median|median of (?:the |all |its )?(?:peers|nodes)",
}
_REPORTED = re.compile(
    r"(?i)optional|info(?:rmational|rmative)?|for (?:information|reference)(?: only)?"
    r"|(?:report|record|info(?:rmation)?)(?:ed)? only|record(?:ed)?|report(?:ed)?|no limit"
)
_STATES = (
    *("pass", "true", "false", "up", "present", "healthy", "completed", "full", "performance"),
    *("infiniband", "ethernet"),
)


class Unclear(ValueError):
    """Why a cell cannot be read, and the readings that a person may choose from."""

    def __init__(self, why: str, *readings: Keys) -> None:
        super().__init__(why)
        self.readings = readings


def is_only_reported(text: str) -> bool:
    return bool(_REPORTED.fullmatch(text.strip(" .")))


def read_criterion(text: str, unit: str = "", *, decimal_commas: bool = False) -> Keys:
    """A requirement's keys. `decimal_commas` says that a point may part thousands."""
    if len(text) > _LONGEST:
        raise Unclear("It is too long to be read as a limit.")
    text = re.sub(r"[^\S\n]+", " ", text).replace("−", "-").strip().removesuffix(".")
    for number, meanings in two_ways(text, decimal_commas=decimal_commas):
        readings = []
        for meant in meanings:
            with suppress(Unclear):
                readings.append(_clauses(text.replace(number, meant), unit))
        raise Unclear(f"Is {number} here {' or '.join(meanings)}?", *readings)
    return _clauses(text, unit)


def two_ways(text: str, *, decimal_commas: bool) -> list[tuple[str, tuple[str, str]]]:
    """Numbers such as 1,200 and 1.200, each with what it may mean."""
    return [
        (found[0], (found[1] + found[3], f"{found[1]}.{found[3]}".rstrip("0").rstrip(".")))
        for found in re.finditer(r"(?<![\w.,])([1-9]\d{0,2})([.,])(\d{3})(?!\d|[.,]\d)", text)
        if found[2] == "," or decimal_commas or found[3].endswith("0")
    ]


def _clauses(text: str, unit: str) -> Keys:
    text = re.sub(rf"(?i)\bbetween ({_NUMBER}\s*{_UNIT}?) and (?=[-+\d])", r"\1 to ", text)
    text = re.sub(r"(?i)(?<=\S) and (higher|above|newer|later|lower|below)$", r" or \1", text)
    clauses = cells.clauses(re.sub(r"(?i),\s+(?=[<>≤≥]|min\b|max\b)", ";", text))
    found: Keys = {}
    for clause in clauses:
        try:
            keys = _clause(_SHALL.sub(lambda m: "not " if m[1] else "", clause), unit)
        except Unclear as unclear:
            # A reading of one clause would drop the others.
            raise unclear if len(clauses) == 1 else Unclear(str(unclear)) from None
        if any(found.setdefault(key, value) != value for key, value in keys.items()):
            raise Unclear("It gives the same kind of bound twice.")
    if not found:
        raise Unclear("It could not be read as a limit.")
    return found


def _clause(text: str, unit: str) -> Keys:
    for reference, words in _REFERENCES.items():
        if found := re.fullmatch(rf"(?i)(.*%) of (?:the |its )?(?:{words})", text):
            return _of_reference(found[1], reference)
    if found := re.fullmatch(rf"(?i)(?:v|version )?({_VERSION}) or (?:newer|later)", text):
        return {"version_at_least": found[1]}
    for key, words in _AFTERWARDS.items():
        if found := re.fullmatch(rf"(?i)(\d.*?),? ?(?:{words})", text):
            return _signed(key, found[1], unit)
    if found := re.fullmatch(rf"(?i)({_NUMBER} ?{_UNIT}),? min\.?", text):
        return _signed("at_least", found[1], unit)
    if found := re.fullmatch(rf"(?i)=? ?(?:{_AMOUNT})? ?\(?(?:±|\+ ?/? ?-) ?{_AMOUNT}\)?", text):
        return _tolerance(found, unit)
    if found := re.fullmatch(
        rf"(?i)(?:from |within )?{_AMOUNT} ?(?:[-–—~…]|\.\.\.?| to ) ?{_AMOUNT}", text
    ):
        return _range(found, unit)
    try:
        key, rest = cells.criterion(text)
    except ValueError:
        return _unsigned(text, unit)
    return _signed(key, rest, unit)


def _of_reference(text: str, reference: str) -> Keys:
    try:
        keys = _around_all(share) if (share := _margin(text)) else _clause(text, "")
    except Unclear as unclear:
        readings = (one | {"relative_to": reference} for one in unclear.readings)
        raise Unclear(str(unclear), *readings) from None
    return keys | {"relative_to": reference}


def _margin(text: str) -> Decimal | None:
    found = re.fullmatch(r"(?i)(?:within ?)?(?:within|±|\+/?-) ?(\d{1,2}(?:[.,]\d+)?) ?%", text)
    return Decimal(found[1].replace(",", ".")) if found else None


def _around_all(share: Decimal) -> Keys:
    return {"at_least": f"{100 - share} %", "at_most": f"{100 + share} %"}


def _signed(key: str, text: str, unit: str) -> Keys:
    is_a_version = re.fullmatch(r"(?i)(?!\d{1,3}(\.\d{3})+$)v?\d+(\.[0-9a-f]+){2,}", text)
    if is_a_version and key in ("at_least", "below"):
        return {f"version_{key}": text.lstrip("vV")}
    if key == "equals" and (is_a_version or not re.fullmatch(rf"(?i){_AMOUNT}", text)):
        return {key: text}
    if key in cells.BOUNDS:
        if found := re.fullmatch(rf"(?i){_AMOUNT}", text):
            return {key: amount(found[1], found[2], unit)}
        if key == "at_least" and re.fullmatch(r"(?i)x\d+|(pcie )?gen ?\d", text):
            return {key: str(plain_number(text))}
        raise Unclear("It says more than a limit.", *_bounds_in(text, unit, (key,)))
    try:
        value = cells.from_text(key, text)
    except ValueError as error:
        raise Unclear(str(error).replace("`", "")) from None
    if key in ("one_of", "none_of"):
        value = [with_unit(entry, unit) for entry in value]
    return {key: value}


def with_unit(text: str, unit: str) -> str:
    is_wanted = unit and not _COUNTED.fullmatch(unit) and re.fullmatch(rf"(?i){_NUMBER}", text)
    return f"{text} {unit}" if is_wanted else text


def amount(number: str, own: str | None, unit: str) -> str:
    """In its `own` unit, or else in that of its row."""
    own, unit = ("" if _COUNTED.fullmatch(one) else one for one in (own or "", unit))
    if own and unit and own != "%" and unit_of(own) != unit_of(unit):
        raise Unclear(f"It is in {own}, but its row says {unit}.")
    try:
        return str(parse_quantity(f"{number} {own or unit}"))
    except ValueError as error:
        raise Unclear(str(error).replace("`", "")) from None


def _range(found: re.Match[str], unit: str) -> Keys:
    low = amount(found[1], found[2] or found[4], unit)
    high = amount(found[3], found[4] or found[2], unit)
    lowest, highest = parse_quantity(low), parse_quantity(high)
    if lowest.dimension != highest.dimension or lowest.amount >= highest.amount:
        raise Unclear("It is no range from a lower to a higher value.")
    return {"at_least": low, "at_most": high}


def _tolerance(found: re.Match[str], unit: str) -> Keys:
    if not found[1]:
        raise _around_what(f"± {found[3]} {found[4] or unit}")
    is_a_share = found[4] == "%"
    middle = parse_quantity(amount(found[1], found[2] or (None if is_a_share else found[4]), unit))
    margin = parse_quantity(amount(found[3], found[4] or found[2], unit))
    centre, width = Decimal(middle.number), Decimal(margin.number)

    def around(distance: Decimal) -> Keys:
        ends = {"at_least": centre - abs(distance), "at_most": centre + abs(distance)}
        return {k: f"{end.normalize():f} {middle.unit or ''}".strip() for k, end in ends.items()}

    if is_a_share and middle.unit == "%":
        why = "Is the tolerance in percentage points, or a share of the value?"
        raise Unclear(why, around(width), around(centre * width / 100))
    if is_a_share:
        return around(centre * width / 100)
    if unit_of(margin.unit) != unit_of(middle.unit):
        raise Unclear("The value and its tolerance have different units.")
    return around(width)


def _around_what(text: str) -> Unclear:
    why = "It does not say around which value."
    if not (share := _margin(text)):
        return Unclear(why)
    return Unclear(
        why,
        *(_around_all(share) | {"relative_to": reference} for reference in ("peers", "baseline")),
        *({"spread": {"between": b, "at_most": f"{share} %"}} for b in ("gpus", "nodes", "runs")),
    )


def _unsigned(text: str, unit: str) -> Keys:
    word = plain_word(text)
    if _margin(text):
        raise _around_what(text)
    if re.fullmatch(r"pass ?/ ?fail|(all|must|shall)( tests)? pass(ed)?", word):
        return {"equals": "pass"}
    if word in _STATES or re.fullmatch(r"x ?\d+|(pcie )?gen ?\d", word):
        return {"equals": text}
    if re.fullmatch(r"none|zero|nil|(no|zero) (errors?|events?|failures?|faults?)", word):
        return {"equals": "None" if word == "none" else "0"}
    if re.fullmatch(r"v?\d+(\.[0-9a-f]+){2,}", word):
        version = text.lstrip("vV")
        why = "Is it exactly this version, or may it be newer?"
        raise Unclear(why, {"equals": version}, {"version_at_least": version})
    if found := re.fullmatch(rf"(?i){_AMOUNT}", text):
        if parse_quantity(bound := amount(found[1], found[2], unit)).amount == 0:
            return {"equals": bound}
        raise Unclear("Is it the least, the most or the exact value?", *_bounds_in(text, unit))
    names = re.split(r" or ", text)
    if all(map(_is_a_model, names)):
        return {"one_of": names} if len(names) > 1 else {"equals": text}
    as_text = [{"equals": text}] if len(text) <= 40 and re.search(r"\w", text) else []
    raise Unclear("It could not be read as a limit.", *_bounds_in(text, unit), *as_text)


def _is_a_model(text: str) -> bool:
    """`NVIDIA H100 80GB HBM3` and `EPYC 9654`, but not `About 350 GB/s`."""
    words = text.split()
    is_a_name = all(re.fullmatch(r"[A-Z0-9][A-Za-z0-9+.()-]*", word) for word in words)
    if not (words and is_a_name and text[0].isalpha() and re.search(r"\d", text)):
        return False
    is_an_amount = re.fullmatch(rf"[A-Z][a-z.]+ (?i:{_AMOUNT})", text)
    return not is_an_amount


def _bounds_in(
    text: str, unit: str, keys: tuple[str, ...] = ("at_least", "at_most", "equals")
) -> list[Keys]:
    """What it may mean, if it has just one number."""
    numbers = re.findall(rf"(?i)(?<![\w.,]){_AMOUNT}", text)
    if len(numbers) != 1 or len(re.findall(rf"(?i){_NUMBER}", text)) != 1:
        return []
    number, own = numbers[0]
    is_a_unit = "/" in own or unit_of(own).dimension != own.lower()
    try:
        return [{key: amount(number, own if is_a_unit else "", unit)} for key in keys]
    except Unclear:
        return []
