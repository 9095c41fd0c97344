"""One node's readings in one run, on one time axis."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
Mask = NDArray[np.bool_]
#: A card that is this busy, in per cent, is under load.
LOADED = 80
#: A reading stands for the time until the next, but for no longer than this.
LONGEST_HOLD = 60
REASON = "gpu.clock_event "
_MOST_SAMPLINGS = 16


@dataclass(frozen=True)
class Line:
    """Known readings in order of time."""

    seconds: Values
    values: Values
    unit: str | None = None
    #: Its times were printed, rather than inferred from the tool's progress.
    timed: bool = True

    @property
    def hold(self) -> float:
        """For how many seconds a reading stands, if no other follows."""
        return min(max(3 * self.interval, 3), LONGEST_HOLD)

    @cached_property
    def interval(self) -> float:
        steps = np.diff(self.seconds)
        steps = steps[steps > 0]
        return quantile(steps) if len(steps) else 1.0

    def at(self, grid: Values) -> Values:
        """NaN where there is no recent reading."""
        latest, fresh = self.latest_at(grid)
        return np.where(fresh, self.values[latest], np.nan)

    def latest_at(self, grid: Values) -> tuple[NDArray[np.intp], Mask]:
        """For each time, the last reading up to then, and whether that is recent."""
        latest = np.searchsorted(self.seconds, grid, side="right") - 1
        fresh = grid - self.seconds[latest] <= self.hold
        return latest, (latest >= 0) & fresh


class _Sampling(NamedTuple):
    """What follows from a line's times alone."""

    #: Held here so that their id stays theirs.
    seconds: Values
    latest: NDArray[np.intp]
    #: The places of the grid that have no recent reading.
    stale: NDArray[np.intp]
    has_no_hole: bool


@dataclass(frozen=True)
class KernelEvent:
    metric: str
    code: str
    #: None if the log gives no time that can be placed in the run.
    seconds: float | None
    card: str | None


@dataclass
class Timeline:
    node: str
    length: float
    warm_up: float = 0
    #: Lines by card and metric. A clock event's is `gpu.clock_event REASON`, 1 while it holds.
    cards: dict[str, dict[str, Line]] = field(default_factory=dict)
    host: dict[str, Line] = field(default_factory=dict)
    #: Single figures by card and metric, such as its slowdown temperature.
    constants: dict[str, dict[str, float]] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    events: list[KernelEvent] = field(default_factory=list)
    #: In a burn-in, the times in which the node was available. Otherwise all of it is owed.
    available: Sequence[tuple[float, float]] | None = None

    @cached_property
    def step(self) -> float:
        return max(self.length / 100_000, 1)

    @cached_property
    def grid(self) -> Values:
        return np.arange(0, max(self.length, 1), self.step, dtype=np.float64)

    @cached_property
    def is_available(self) -> Mask:
        """For each place of the grid."""
        found = np.full(len(self.grid), self.available is None)
        for span in self.available or ():
            found[slice(*np.searchsorted(self.grid, span))] = True
        return found

    @cached_property
    def is_measured(self) -> Mask:
        return self.is_available & (self.grid >= self.warm_up)

    def line(self, card: str | None, *metrics: str) -> Line | None:
        lines = self.host if card is None else self.cards.get(card, {})
        return next((lines[metric] for metric in metrics if metric in lines), None)

    def values(self, card: str | None, *metrics: str) -> Values:
        """Of the first of these that there is."""
        if (line := self.line(card, *metrics)) is None:
            return np.full(len(self.grid), np.nan)
        sampling = self._sampling(line)
        values = line.values[sampling.latest]
        values[sampling.stale] = np.nan
        return values

    def constant(self, card: str, metric: str) -> float | None:
        return self.constants.get(card, {}).get(metric)

    def covers(self, line: Line | None) -> bool:
        """Whether it has no long hole between the warm-up and the end."""
        return line is not None and line.timed and self._sampling(line).has_no_hole

    @cached_property
    def _samplings(self) -> dict[int, _Sampling]:
        return {}

    def _sampling(self, line: Line) -> _Sampling:
        """The lines of one table share their times."""
        seconds = line.seconds
        if id(seconds) not in self._samplings:
            if len(self._samplings) >= _MOST_SAMPLINGS:
                self._samplings.clear()
            latest, fresh = line.latest_at(self.grid)
            stale = np.flatnonzero(~fresh)
            is_whole = self._is_whole(seconds)
            self._samplings[id(seconds)] = _Sampling(seconds, latest, stale, is_whole)
        return self._samplings[id(seconds)]

    def _is_whole(self, seconds: Values) -> bool:
        later = seconds[seconds > self.warm_up]
        if self.available is None:
            series = [np.hstack([self.warm_up, later, self.length])]
        else:
            owed = ((max(a, self.warm_up), b) for a, b in self.available if b > self.warm_up)
            series = [np.hstack([a, later[slice(*later.searchsorted((a, b)))], b]) for a, b in owed]
        return len(later) > 0 and all(round(np.diff(one).max()) <= LONGEST_HOLD for one in series)


def stretches(mask: Mask, *, bridge: int = 0, shortest: int = 1) -> list[slice]:
    """Where it is true, joined across breaks of up to `bridge` places."""
    if not mask.any():
        return []
    edges = np.flatnonzero(np.diff(np.concatenate([[0], mask.astype(np.int8), [0]])))
    joined: list[list[int]] = []
    for start, end in edges.reshape(-1, 2).tolist():
        if joined and start - joined[-1][1] <= bridge:
            joined[-1][1] = end
        else:
            joined.append([start, end])
    return [slice(start, end) for start, end in joined if end - start >= shortest]


def quantile(values: Values, share: float = 0.5) -> float:
    """NaN if nothing is known, which then compares as false."""
    known = values[~np.isnan(values)]
    if len(known) < 2:
        return float(known[0]) if len(known) else np.nan
    # np.quantile takes ten times as long on a few values.
    known.sort()
    place = share * (len(known) - 1)
    low, high = known[int(place)], known[min(int(place) + 1, len(known) - 1)]
    return float(low + (high - low) * (place - int(place)))


def row_quantiles(table: Values, share: float = 0.5) -> Values:
    """The `quantile` of each row."""
    ordered, rows = np.sort(table, axis=1), np.arange(len(table))
    last = np.maximum(np.count_nonzero(~np.isnan(table), axis=1) - 1, 0)
    below = (share * last).astype(np.intp)
    low, high = ordered[rows, below], ordered[rows, np.minimum(below + 1, last)]
    found: Values = low + (high - low) * (share * last - below)
    return found
