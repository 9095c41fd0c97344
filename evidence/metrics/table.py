"""Loads `metrics.csv`, in which each metric is declared once."""

import csv
import math
import re
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from importlib.resources import files

TOOL_ERROR = "tool.error"


class Kind(StrEnum):
    #: A measurement, such as a rate or a temperature.
    GAUGE = "gauge"
    #: A number of errors.
    COUNTER = "counter"
    #: Each observation is something that happened.
    EVENT = "event"
    #: A tool's or a part's word on its own health.
    STATUS = "status"
    #: What a part is. Several files may tell it, but it counts once.
    FACT = "fact"


class Scope(StrEnum):
    """What one value is about."""

    CARD = "card"
    NODE = "node"
    #: All the cards that work on it together.
    JOB = "job"


@dataclass(frozen=True)
class Metric:
    name: str
    kind: Kind
    scope: Scope
    #: Its usual unit, which gives its dimension. `ratio` is a share of one.
    unit: str | None
    #: In `unit`. A value outside these is a sentinel or a fault of the tool, and no reading.
    lowest: float
    highest: float
    #: `higher`, `lower`, or None if neither is.
    better: str | None
    #: The families whose results are doubted when this one reports a failure or wrong values.
    vouches_for: frozenset[str]
    #: Its name for people.
    title: str
    meaning: str

    @property
    def description(self) -> str:
        return f"{self.meaning} ({self.unit})" if self.unit not in (None, "ratio") else self.meaning

    @property
    def reports_faults(self) -> bool:
        """Warm-up never drops these, and one that names no card may be any card's."""
        return self.kind in (Kind.COUNTER, Kind.EVENT, Kind.STATUS)

    @property
    def is_telemetry(self) -> bool:
        """A soak needs it from start to end."""
        return family(self.name) == "gpu" and self.kind is not Kind.FACT


def family(metric: str) -> str:
    return metric.partition(".")[0]


def _possible_range(text: str) -> tuple[float, float]:
    """`0..100`, `0..`, `>0`, or nothing."""
    if text == ">0":
        return math.ulp(0), math.inf
    lowest, _, highest = text.partition("..")
    return float(lowest or "-inf"), float(highest or "inf")


def _declared(row: dict[str, str]) -> Metric:
    return Metric(
        row["name"],
        Kind(row["kind"]),
        Scope(row["scope"]),
        row["unit"] or None,
        *_possible_range(row["range"]),
        row["better"] or None,
        frozenset(row["vouches_for"].split()),
        row["title"],
        row["meaning"],
    )


_LINES = files(__package__).joinpath("metrics.csv").read_text("utf-8").splitlines()
METRICS = {row["name"]: _declared(row) for row in csv.DictReader(_LINES)}

_FAULT_WORDS = re.compile(
    r"wrong|error|fail|replay|xid|violation|mismatch|corrupt|timeout|retries|retransmit|restart"
    r"|throttl|(?<![a-z])(?:nans?|ooms?|faults?|drops|dropped|errs?)(?![a-z])"
)
_SELF_CHECKS = ("status", "wrong", "errors", "nan_iterations")
# These describe the machine, so one reading's errors cast no doubt on another.
_MACHINE_FAMILIES = ("ecc", "gpu", "ib", "kernel", "nvlink", "pcie", "psu", "sensor")


@lru_cache(maxsize=4096)
def metric_named(name: str) -> Metric:
    """A declared metric, or what the name of a plan's own says of it."""
    if name in METRICS:
        return METRICS[name]
    if re.search(r"(?<![a-z])status$", name):
        kind = Kind.STATUS
    elif _FAULT_WORDS.search(name) or family(name) in ("ecc", "kernel"):
        kind = Kind.COUNTER
    else:
        kind = Kind.GAUGE
    checks_itself = name.partition(".")[2] in _SELF_CHECKS and family(name) not in _MACHINE_FAMILIES
    vouches_for = frozenset([family(name)] if checks_itself else [])
    lowest = 0 if re.search(r"latency|bandwidth|throughput", name.rpartition("_")[2]) else -math.inf
    scope = Scope.CARD if family(name) == "gpu" else Scope.NODE
    return Metric(name, kind, scope, None, lowest, math.inf, None, vouches_for, name, "")
