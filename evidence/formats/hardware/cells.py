"""Turns what a tool printed into a value, an identity or a time."""

import math
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from evidence.formats.hardware.vocabulary import ValueType, type_of, unit_of
from evidence.formats.reader import Collector
from evidence.observations import Value
from evidence.outputs import Severity

Labels = Mapping[str, str | int | None]

BUS_ID = r"(?:[0-9A-Fa-f]{4,8}:)?[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}(?:\.[0-7])?"
CTIME = r"[A-Z][a-z]{2} ([A-Z][a-z]{2}) {1,2}(\d\d?) (\d\d):(\d\d):(\d\d)(?:\.\d{1,9})? (20\d\d)"

_UNAVAILABLE = re.compile(
    r"\[?(?:|-|na|n/a(?: ?\S{1,5})?|nan|[-+]inf|unknown|unknown error|err!|<<<\w+>>>|unsupported"
    r"|not (?:supported|specified|available|found|provided)|insufficient permissions"
    r"|requested functionality has been deprecated|gpu is lost|gpu requires reset)\]?",
    re.IGNORECASE,
)
_QUANTITY = re.compile(r"([-+]?\d{1,30}(?:\.\d{1,30})?(?:[eE][-+]?\d{1,3})?) ?(\S{0,7})", re.ASCII)
_FLAGS = {
    **dict.fromkeys(("active", "enabled", "yes", "true", "throttled", "1"), True),
    **dict.fromkeys(("not active", "disabled", "no", "false", "unthrottled", "0"), False),
}
#: For each unit, the other spellings that tools print and their factors. Memory sizes are
#: binary whatever the tool calls them.
_SPELLINGS: dict[str | None, dict[str, int | Fraction]] = {
    None: {"x": 1, "bank(s)": 1},
    "degC": {"C": 1, "c": 1, "°C": 1, "\ufffdC": 1},
    "MHz": {"Mhz": 1},
    "MT/s": {"MHz": 1},
    "MiB": {
        "B": Fraction(1, 2**20),
        **dict.fromkeys(("kB", "KB", "KiB"), Fraction(1, 2**10)),
        "MB": 1,
        **dict.fromkeys(("GB", "GiB"), 2**10),
        **dict.fromkeys(("TB", "TiB"), 2**20),
    },
}
#: DCGM marks a missing value with one of the last few 32-bit or 64-bit integers, or with 2^47.
_SENTINELS = ((2**31 - 16, 2**31 - 12), (2**47, 2**47 + 15), (2**63 - 1024, 2**64))
_GENERATIONS = {2.5: 1, 5: 2, 8: 3, 16: 4, 32: 5, 64: 6, 128: 7}
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


class Meaning(NamedTuple):
    """What one of a tool's columns or keys holds."""

    metric: str
    labels: Mapping[str, str] = {}
    #: Picks the value out of a cell that holds more, or spells it another way.
    extract: Callable[[str], str] = str

    def report(
        self, found: Collector, printed: str, line: int, card: Labels, time: datetime | None = None
    ) -> None:
        report(found, self.metric, self.extract(printed), line, {**card, **self.labels}, time)


def is_unavailable(printed: str) -> bool:
    return _UNAVAILABLE.fullmatch(printed) is not None


def value_of(
    metric: str, printed: str, found: Collector, line: int, labels: Labels | None = None
) -> Value:
    """The value in the metric's unit. Anything unexpected is unavailable, and a problem."""
    try:
        return _value(metric, printed.strip())
    except ValueError:
        text = f"{printed.strip()[:40]!r} is not understood as {metric}, and counts as unavailable"
        found.problem(Severity.LEFT_OUT, text, line=line, metrics=[metric], labels=labels)
        return None


@lru_cache(maxsize=2048)
def _value(metric: str, printed: str) -> Value:
    if is_unavailable(printed):
        return None
    value_type = type_of(metric)
    if value_type is ValueType.TEXT:
        return printed
    if value_type is ValueType.FLAG:
        if printed.lower() in _FLAGS:
            return _FLAGS[printed.lower()]
    elif quantity := _QUANTITY.fullmatch(printed):
        number, unit = float(quantity[1]), unit_of(metric)
        if not math.isfinite(number) or _is_sentinel(number):
            return None
        if quantity[2] in ("", unit):
            return number
        if factor := _SPELLINGS.get(unit, {}).get(quantity[2]):
            return number * float(factor)
    raise ValueError(printed)


def _is_sentinel(number: float) -> bool:
    return number >= _SENTINELS[0][0] and any(low <= number <= high for low, high in _SENTINELS)


def report(
    found: Collector,
    metric: str,
    printed: str,
    line: int,
    labels: Labels | None = None,
    time: datetime | None = None,
) -> None:
    """Record what a tool printed for a metric."""
    value = value_of(metric, printed, found, line, labels)
    found.add(metric, value, unit_of(metric), line=line, labels=labels, time=time)


def is_whole(metric: str, printed: str) -> bool:
    """Whether a bare number at the very end of a file cannot be the start of a longer one."""
    if metric in ("gpu.power", "gpu.power_instant", "gpu.power_limit", "gpu.engine_active"):
        return printed == "N/A"
    return printed in ("N/A", "0")


def bus_id(printed: str) -> str | None:
    """A PCI address in the form 0000:18:00.0, or None if the text is not one."""
    if not re.fullmatch(BUS_ID, printed := printed.strip().lower()):
        return None
    *domain, bus, slot = printed.split(":")
    function = "" if "." in slot else ".0"
    return f"{int(domain[0], 16) if domain else 0:04x}:{bus}:{slot}{function}"


def pcie_generation(speed: str) -> str:
    """The generation of a link speed such as `16.0 GT/s`; other text is left as it is."""
    rate = re.match(r"(\d{1,3}(?:\.\d{1,3})?) ?GT/s", speed)
    return str(_GENERATIONS.get(float(rate[1]), "unknown")) if rate else speed


def ctime(printed: str) -> datetime | None:
    """A time such as `Mon Mar  2 10:00:00 2026`, which has no zone."""
    match = re.fullmatch(CTIME, printed.strip())
    if match is None:
        return None
    day, hour, minute, second, year = map(int, match.groups()[1:])
    try:
        return datetime(year, MONTHS.index(match[1]) + 1, day, hour, minute, second)  # noqa: DTZ001
    except ValueError:
        return None


def unix_time(printed: str) -> datetime | None:
    """A time given as whole seconds or milliseconds since 1970."""
    match = re.fullmatch(r"([0-9]{10})([0-9]{3})?(?:\.0+)?", printed.strip())
    if match is None:
        return None
    return datetime.fromtimestamp(int(match[1]), UTC).replace(microsecond=int(match[2] or 0) * 1000)
