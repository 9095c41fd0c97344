"""Which readings of a series belong to the measured part of a run, and where it has holes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evidence.plan.requirement import Requirement
from evidence.plan.schema import Stage
from evidence.rules.metrics import reports_faults
from evidence.rules.outputs import Output
from evidence.rules.series import Series
from evidence.runs.description import RunDescription

DEFAULT_MAX_GAP_SECONDS = 60
# These describe a card and do not change under load, so they are not telemetry.
_CONSTANTS = ("gpu.attached", "gpu.memory_total", "gpu.slowdown_margin", "gpu.slowdown_temperature")
# Time zones are at least half an hour and at most 26 hours apart.
_ZONE_DIFFERENCES = (25 * 60, 27 * 3600)


@dataclass(frozen=True)
class Window:
    """The measured part of one run, for one requirement."""

    requirement: Requirement
    stage: Stage
    run: RunDescription

    @property
    def end(self) -> float:
        return np.inf if self.run.seconds is None else self.run.seconds

    def inside(self, series: Series) -> Series:
        """Without the timed readings that lie outside the run."""
        seconds = series.readings.seconds
        return series.keep((seconds >= 0) & (seconds <= self.end)) if series.timed else series

    def warm_up_rows(self, strand: Sequence[Series]) -> list[int]:
        """How many of each series' first readings are warm-up. Errors and statuses never are."""
        warm_up = self.stage.warm_up
        if warm_up is None or reports_faults(self.requirement.metric):
            return [0] * len(strand)
        placed = [one for one in strand if not np.isnan(one.readings.seconds[0])]
        steps = int(warm_up.amount) if warm_up.dimension == "steps" else None
        rows = dict.fromkeys(map(id, strand), 0)
        ends = [float(warm_up.amount)] * len(placed) if steps is None else _warm_at(placed, steps)
        for one, end in zip(placed, ends, strict=True):
            if is_numeric(one):
                early = int(np.searchsorted(one.readings.seconds, end))
                rows[id(one)] = early if steps is None else min(steps, early)
        return list(rows.values())

    def max_gap(self, series: Sequence[Series]) -> float | None:
        if self.requirement.max_gap:
            return float(self.requirement.max_gap.amount)
        telemetry = self.requirement.metric.startswith("gpu.") and any(map(is_numeric, series))
        soak = telemetry and self.stage.duration and self.requirement.metric not in _CONSTANTS
        return DEFAULT_MAX_GAP_SECONDS if soak else None

    def hole(self, series: Sequence[Series], allowed: float) -> str | None:
        """Describes the longest stretch with no reading, if it is longer than allowed."""
        timed = [one.readings for one in series if one.timed]
        if not timed:
            return "its readings have no times, so they do not cover the run"
        warm_up = self.stage.warm_up
        start = float(warm_up.amount) if warm_up and warm_up.dimension == "time" else 0
        seconds = np.concatenate([readings.seconds[readings.known] for readings in timed])
        end = [] if self.run.seconds is None else [max(self.run.seconds, start)]
        marks = np.concatenate([[start], np.sort(seconds[seconds >= start]), end, []])
        lengths = np.round(np.diff(marks), 6)
        if not len(lengths) or lengths.max() <= allowed:
            return None
        first = int(lengths.argmax())
        return (
            f"no reading from {elapsed(marks[first])} to {elapsed(marks[first + 1])} into the run; "
            f"at most {elapsed(allowed)} may pass without one"
        )

    def ignored(self, series: Sequence[Series]) -> list[str]:
        """Tells people which readings lay outside the run, and when a time zone looks to blame."""
        outside: Counter[str] = Counter()
        with_some_inside = set()
        nearest: dict[str, float] = {}
        for readings in (one.readings for one in series if one.timed):
            distance = np.maximum(-readings.seconds, readings.seconds - self.end)
            for origin, (output, _) in enumerate(readings.origins):
                own = distance[readings.origin_of == origin]
                if (own <= 0).any():
                    with_some_inside.add(output.file)
                if (own > 0).any():
                    outside[output.file] += int((own > 0).sum())
                    nearest[output.file] = min(own[own > 0].min(), nearest.get(output.file, np.inf))
        notes = []
        for file, count in outside.items():
            note = (
                f"{file}: {count:,} of its {self.requirement.metric} readings lie outside the run "
                "and are ignored."
            )
            low, high = _ZONE_DIFFERENCES
            if (
                file not in with_some_inside
                and low <= nearest[file] + self.end
                and nearest[file] <= high
            ):
                note += (
                    f" The nearest is {elapsed(nearest[file])} away. If the node's clock is in "
                    "another time zone, give the run's `timezone`."
                )
            notes.append(note)
        return notes


def _warm_at(strand: Sequence[Series], steps: int) -> list[float]:
    """For each series, the moment by which a warm-up of so many steps is surely over.

    A label such as `epoch` or `checkpoint` starts a new series, but the job warms up only once.
    """
    logs = [None if one.timed else one.readings.origins[0][0] for one in strand]
    starts: dict[Output | None, list[NDArray[np.float64]]] = defaultdict(list)
    for log, one in zip(logs, strand, strict=True):
        starts[log].append(one.readings.seconds[: steps + 1])
    ends: dict[Output | None, float] = {}
    for log, firsts in starts.items():
        if log is None:
            # Ranks print the same step moments apart, so their times cannot be pooled.
            warm = min((own[steps] for own in firsts if len(own) > steps), default=np.inf)
            ends[log] = float(np.nextafter(warm, np.inf))
        else:
            places = np.unique(np.concatenate(firsts))
            ends[log] = float(places[steps]) if len(places) > steps else np.inf
    return [ends[log] for log in logs]


def is_numeric(series: Series) -> bool:
    values = series.readings.values
    return values.dtype != object or any(type(value) in (int, float) for value in values)


def elapsed(seconds: float) -> str:
    """`1 h 5 min`, `7 min 30 s`, `0.5 s`."""
    minutes, rest = divmod(round(seconds, 1), 60)
    hours, minutes = divmod(minutes, 60)
    parts = ((hours, "h"), (minutes, "min"), (round(rest, 1), "s"))
    return " ".join(f"{amount:g} {unit}" for amount, unit in parts if amount) or "0 s"
