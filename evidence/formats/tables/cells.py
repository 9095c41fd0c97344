"""What one cell says: a number in any locale's spelling, true or false, a status, or text."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from evidence.observations import Value

DecimalMark = Literal[".", ","]


class Unclear(Exception):
    """A cell that cannot be read without a guess. The caller adds its place."""


UNAVAILABLE = {
    *("", "-", "--", "–", "—", "n/a", "na", "n.a.", "[n/a]", "<na>", "null", "none"),
    *("nan", "-nan", "+nan", "inf", "-inf", "+inf", "infinity", "-infinity", "∞", "-∞"),
    *("[not supported]", "[unknown error]", "#n/a", "#nv", "#div/0!", "#value!", "#num!"),
    *("#ref!", "#name?", "#null!"),
}
_TRUTH = {
    **dict.fromkeys(("true", "wahr", "vrai", "verdadero", "истина"), True),
    **dict.fromkeys(("false", "falsch", "faux", "falso", "ложь"), False),
}
_STATUSES = {
    **{"pass": "pass", "passed": "pass", "fail": "fail", "failed": "fail"},
    **{"warn": "warn", "warning": "warn", "skip": "skip", "skipped": "skip"},
}
# The last word of a metric whose values are text even when they look like numbers.
_TEXT_METRIC = re.compile(
    r"(?:^|[._ -])(?:version|serial|serial_number|uuid|vbios|firmware|model|name|id|revision"
    r"|manufacturer|profile|cpu_affinity|numa_node|offline|digest|commit|hash)$"
    r"|^(?:numa\.cpus|job\.exit_code|sensor\.status|psu\.status|tool\.error)$",
    re.IGNORECASE,
)
_UNIT_SPELLINGS = {
    **{"°C": "degC", "ºC": "degC", "℃": "degC", "µs": "us", "μs": "us", "usec": "us"},
    **{"msec": "ms", "nsec": "ns", "MB/sec": "MB/s", "Gb/sec": "Gb/s", "Gflops": "Gflop/s"},
}
# Only those that no other unit shares in another case, as Gb and GB or mW and MW do.
_ANY_CASE_UNITS = {
    unit.lower(): unit for unit in ("s", "ms", "us", "ns", "min", "h", "W", "kW", "MHz", "degC")
}
_COUNTED_RATE = re.compile(r"(?:tokens|samples|steps|req|requests|ops|images)/s", re.IGNORECASE)
# As Chinese, Japanese and Korean keyboards type ASCII.
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
#: Units that mark a column as a measurement of a machine, and those that any table may have.
TECHNICAL_UNIT = re.compile(
    r"[kKMGTP]?i?[Bb](?:/s(?:ec)?|ps)?|[kMG]?Hz|[kmM]?W|degC|[°º]C|[mnuµμ]s(?:ec)?|RPM|[MG]T/s"
    r"|(?i:[KMGTP]?flop(?:/s|s)|iops|[a-z]+/s(?:ec)?)"
)
_UNIT = rf"{TECHNICAL_UNIT.pattern}|%|s|sec|min|h|V|A|C|[kM]?J|k?Wh|USD|EUR"
_WITH_UNIT = re.compile(rf"(.{{0,60}}?[\d.,]) ?({_UNIT})")
_PLAIN = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(
    r"[+-]?[1-9]\d{0,2}(?P<group>[,. '’_])(?:\d{2,3}(?P=group))*\d{3}"
    r"(?:(?!(?P=group))(?P<mark>[.,])\d+)?",
    re.ASCII,
)
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
_GROUPED_COUNT = re.compile(r"[1-9]\d{0,2}([,. '’])\d{3}(?:\1\d{3}){0,5}")
_COUNTING_LABELS = {"gpu", "rank", "step", "sample", "size", "src", "dst"}
_ONES = str.maketrans("23456789", "11111111")
_LANES = re.compile(r"(?:x|(?:pcie )?gen) ?(\d{1,2})|(\d{1,2}) ?x")
_IDENTIFIER = re.compile(r"0\d+|\d{17,}")


@lru_cache(maxsize=4096)
def cell_value(
    text: str, metric: str, unit: str | None, mark: DecimalMark | None = None, doubted: str = ","
) -> tuple[Value, str | None]:
    """The cell's value and unit. A unit may stand in the cell, beside it, or both.

    `mark` is the file's decimal mark, if known. Without it, a number such as 1,234 is Unclear if
    its separator is among `doubted`, and a decimal otherwise.
    """
    text = narrow(text)
    unit = unit_spelling(unit)
    word = text.lower()
    if word in UNAVAILABLE:
        return None, unit
    if is_text_metric(metric) or (not unit and _IDENTIFIER.fullmatch(text)):
        return text, unit
    if word in _TRUTH:
        return _TRUTH[word], unit
    if word in _STATUSES:
        return _STATUSES[word], unit
    if "pcie" in metric and (lanes := _LANES.fullmatch(word)):
        return float(lanes[1] or lanes[2]), unit
    digits, own_unit = _split_unit(text)
    value = number(digits, mark, doubted)
    if value is None:
        if unit:
            raise Unclear(f"{text[:60]!r} is not a number, but its unit is {unit}.")
        return text, None
    if unit and own_unit and own_unit != unit:
        raise Unclear(f"{text!r} is in {own_unit}, but its unit is given as {unit}.")
    return (value if math.isfinite(value) else None), unit or own_unit


def number(text: str, mark: DecimalMark | None = None, doubted: str = ",") -> float | None:
    """The number that `text` spells, or None if it spells none."""
    if len(text) > 400:
        return None
    text = text.replace("−", "-")
    if either := _EITHER.fullmatch(text):
        decimal, whole = text.replace(",", "."), text.replace(either[1], "")
        if mark is None and either[1] in doubted:
            raise Unclear(
                f"{text!r} could be {decimal}0 or {whole}, and no other number shows which. "
                "Write one of those."
            )
        return float(decimal if mark in (None, either[1]) else whole)
    if _PLAIN.fullmatch(text):
        return float(text.replace(",", "."))
    if grouped := _GROUPED.fullmatch(text):
        if grouped["group"] == "." and re.search(r"\.\d\d\.", text):
            return None  # a version: 535.54.031
        return float(text.replace(grouped["group"], "").replace(",", "."))
    return None


def decimal_marks(columns: Iterable[list[str]]) -> set[DecimalMark]:
    """The decimal marks of the numbers that can be read only one way."""
    marks: set[DecimalMark] = set()
    for texts in columns:
        joined = "\0".join(texts)
        if not any(mark in joined for mark in {".", ","} - marks):
            continue
        # Only whether a digit is zero matters, and few cells differ in that.
        for text in set(joined.translate(_ONES).split("\0")):
            if "." not in text and "," not in text:
                continue
            digits = _split_unit(narrow(text))[0].replace("−", "-")
            if len(digits) > 400 or _EITHER.fullmatch(digits):
                continue
            if _PLAIN.fullmatch(digits):
                marks.add("," if "," in digits else ".")
            elif grouped := _GROUPED.fullmatch(digits):
                if grouped["mark"]:
                    marks.add("," if grouped["mark"] == "," else ".")
                elif grouped["group"] == ",":
                    marks.add(".")
    return marks


def is_text_metric(metric: str) -> bool:
    return bool(_TEXT_METRIC.search(metric))


def says_nan(text: str) -> bool:
    """Whether a cell shows a calculation gone wrong, and not just a reading that is absent."""
    return narrow(text).lower().lstrip("+-") in ("nan", "inf", "infinity", "∞", "#num!")


def is_status(value: Value) -> bool:
    return value in _STATUSES


def narrow(text: str) -> str:
    """The text without padding or full-width letters."""
    return text.strip() if text.isascii() else text.translate(_FULL_WIDTH).strip()


def is_unit(text: str) -> bool:
    return bool(re.fullmatch(_UNIT, unit_spelling(text) or ""))


@lru_cache(maxsize=1024)
def unit_spelling(unit: str | None) -> str | None:
    unit = narrow(unit or "")
    if unit.lower() in UNAVAILABLE:
        return None
    if _COUNTED_RATE.fullmatch(unit):
        return unit.lower()
    return _UNIT_SPELLINGS.get(unit) or _ANY_CASE_UNITS.get(unit.lower(), unit)


def label_text(name: str, text: str) -> str | None:
    """A label as the clean file would have it: spreadsheets write TRUE, pandas writes 3.0."""
    text = narrow(text)
    if text.lower() in _TRUTH:
        return str(_TRUTH[text.lower()]).lower()
    if name not in _COUNTING_LABELS or text.isdigit():
        return text or None
    if text.lower() in UNAVAILABLE:
        return None
    if re.fullmatch(r"\d{1,15}[.,]0{1,2}|\d(?:[.,]\d{1,15})?[eE]\+?[01]?\d", text):
        count = float(text.replace(",", "."))
        return str(int(count)) if count.is_integer() else text
    if name in ("step", "sample", "size") and _GROUPED_COUNT.fullmatch(text):
        return re.sub(r"\D", "", text)
    return text


def _split_unit(text: str) -> tuple[str, str | None]:
    if text[-1:].isdigit() or not (split := _WITH_UNIT.fullmatch(text)):
        return text, None
    return split[1], unit_spelling(split[2])
