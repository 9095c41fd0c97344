"""A closed table of exact unit factors, and quantities as people type them."""

import re
from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache


@dataclass(frozen=True)
class Unit:
    #: Two units convert when their dimensions are equal. A plain number's is "".
    dimension: str
    factor: Fraction


_DECIMAL = {"": 1, "k": 10**3, "K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12, "P": 10**15}
_BINARY = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "Pi": 2**50}
_SECONDS: dict[str, int | Fraction] = {
    "ns nsec": Fraction(1, 10**9),
    "us µs μs usec": Fraction(1, 10**6),
    "ms msec": Fraction(1, 1000),
    "s sec secs second seconds": 1,
    "min mins minute minutes": 60,
    "h hr hrs hour hours": 3600,
    "d day days": 86400,
}


def _table() -> dict[str, Unit]:
    units: dict[str, Unit] = {}

    def add(spellings: str, dimension: str, factor: int | Fraction = 1) -> None:
        units.update(dict.fromkeys(spellings.split(), Unit(dimension, Fraction(factor))))

    for spellings, seconds in _SECONDS.items():
        add(spellings, "time", seconds)
    for prefix, size in (_DECIMAL | _BINARY).items():
        add(f"{prefix}B {prefix}Byte {prefix}Bytes", "data", size)
        add(f"{prefix}b {prefix}bit {prefix}bits", "data", Fraction(size, 8))
        add(f"{prefix}Bps", "data/s", size)
        add(f"{prefix}bps", "data/s", Fraction(size, 8))
    for prefix, size in _DECIMAL.items():
        add(f"{prefix}flop", "flop", size)
        add(f"{prefix}flops", "flop/s", size)
        add(f"{prefix}Hz", "frequency", size)
        add(f"{prefix}T/s", "transfers/s", size)
        add(f"{prefix}pps", "packets/s", size)
        add(f"{prefix}IOPS", "operations/s", size)
    add("mW", "power", Fraction(1, 1000))
    add("W watt watts", "power")
    add("kW", "power", 1000)
    add("MW", "power", 10**6)
    add("mV", "voltage", Fraction(1, 1000))
    add("V", "voltage")
    add("mA", "current", Fraction(1, 1000))
    add("A", "current")
    add("degC °C ℃ C celsius", "temperature")
    add("% percent", "percent")
    add("ratio", "percent", 100)
    add("x ×", "")
    add("RPM", "rotation")
    add("sample samples", "samples")
    add("token tokens tok", "tokens")
    add("req request requests", "requests")
    add("step steps", "steps")
    add("op ops", "operations")
    return units


_UNITS = _table()
_ANY_CASE: dict[str, set[Unit]] = defaultdict(set)
for _spelling, _unit in _UNITS.items():
    _ANY_CASE[_spelling.lower()].add(_unit)


def _simple_unit(spelling: str) -> Unit | None:
    meanings = _ANY_CASE.get(spelling.lower(), set())
    return _UNITS.get(spelling) or (next(iter(meanings)) if len(meanings) == 1 else None)


@lru_cache(maxsize=1024)
def unit_of(spelling: str | None) -> Unit:
    """A unit outside the table converts only to itself."""
    text = re.sub(r"\s+", "", re.sub(r"\s+per\s+", "/", spelling or ""))
    if known := _simple_unit(text):
        return known
    amount, _, period = text.rpartition("/")
    per = _simple_unit(period)
    if amount and per and per.dimension == "time":
        top = unit_of(amount)
        return Unit(f"{top.dimension}/s", top.factor / per.factor)
    return Unit(text.lower(), Fraction(1))


def exact(value: float) -> Fraction:
    """The shortest decimal that reads as this float: what the tool printed."""
    return Fraction(Decimal(repr(float(value))))


_QUANTITY = re.compile(
    r"(?P<digits>[+-]?(?:\d{1,3}(?:[ '_]\d{3})+(?:[.,]\d+)?|[.,]?\d[\d.,]*))"
    r"(?P<exponent>[eE][+-]?\d{1,2})?\s*(?P<unit>(?:[^\d\s.,+:-].*)?)"
)


@dataclass(frozen=True)
class Quantity:
    #: A plain decimal, with the digits that were typed.
    number: str
    unit: str | None

    def __str__(self) -> str:
        return f"{self.number} {self.unit}" if self.unit else self.number

    @property
    def dimension(self) -> str:
        return unit_of(self.unit).dimension

    @property
    def amount(self) -> Fraction:
        """In the dimension's base unit."""
        return Fraction(Decimal(self.number)) * unit_of(self.unit).factor


def parse_quantity(text: str) -> Quantity:
    """`920 samples/s`, `0,5 %`, `76 000 tokens/s`. Raises ValueError rather than guess."""
    typed = text.strip().replace("−", "-")
    parts = _QUANTITY.fullmatch(typed) if len(typed) <= 100 else None
    if parts is None:
        raise ValueError(f"`{text[:100]}` is not a number with a unit, such as `920 samples/s`.")
    unit = parts["unit"].strip() or None
    if unit and re.search(r"\s\d", unit):
        raise ValueError(f"`{text}` holds two numbers. Write one, such as `90 min`.")
    amount = (unit or "").partition("/")[0].strip()
    if amount.lower() in _ANY_CASE and _simple_unit(amount) is None:
        raise ValueError(f"`{unit}` is ambiguous: capitals tell bytes (GB) from bits (Gb).")
    return Quantity(_plain_decimal(parts["digits"]) + (parts["exponent"] or ""), unit)


def _plain_decimal(typed: str) -> str:
    digits = re.sub(r"[ '_]", "", typed)
    if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", digits):
        raise ValueError(
            f"`{typed}` is ambiguous. Write {digits.replace(',', '')} "
            f"or {digits.replace(',', '.')}."
        )
    if re.fullmatch(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", digits):
        return digits.replace(",", "")
    if re.fullmatch(r"[+-]?[1-9]\d{0,2}(\.\d{3})+,\d+", digits):
        digits = digits.replace(".", "")
    if not re.fullmatch(r"[+-]?(\d+|\d*[.,]\d+)", digits):
        raise ValueError(f"`{typed}` is not a number.")
    return digits.replace(",", ".")


def quantity_or_none(text: str) -> Quantity | None:
    try:
        return parse_quantity(text)
    except ValueError:
        return None


def show_value(value: int | float | str | None, unit: str | None = None) -> str:
    """A value for people: `13.139 TFLOP/s`, `76,000 tokens/s`, `16.03 %`."""
    if value is None:
        return "—"
    if unit in ("h", "min") and isinstance(value, float) and 0 < value != round(value, 2):
        return elapsed(value * float(unit_of(unit).factor))
    if isinstance(value, float):
        value = _rounded(value, digits=4 if unit == "%" else 7)
    elif isinstance(value, int):
        value = f"{value:,}"
    return f"{value} {unit.replace('degC', '°C')}" if unit else value


def elapsed(seconds: float) -> str:
    """`1 h 5 min`, `1 min 35 s`, `0.5 s`."""
    parts, seconds = [], round(seconds, 6)
    for unit, length in (("h", 3600), ("min", 60)):
        whole, seconds = divmod(seconds, length)
        if whole:
            parts.append(f"{whole:,.0f} {unit}")
    if seconds or not parts:
        parts.append(show_value(round(seconds, 3) or seconds, "s"))
    return " ".join(parts)


def _rounded(value: float, digits: int) -> str:
    """Takes more digits where rounding would make a near miss look equal to a round bound."""
    for precision in range(digits, 16):
        short = f"{value:,.0f}" if abs(value) >= 10**precision else f"{value:,.{precision}g}"
        significant = short.partition("e")[0].replace(",", "").replace(".", "").strip("-0")
        if len(significant) >= min(digits, 5) or float(short.replace(",", "")) == value:
            return short
    return f"{value:,}"
