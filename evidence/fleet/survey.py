"""The five views of one measure, partition by partition. Unlike hardware is never pooled."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from statistics import median

import numpy as np
from numpy.typing import NDArray

from evidence.fleet.history import History
from evidence.fleet.pairs import PairMap, pair_map
from evidence.fleet.sheets import Floats, Measure
from evidence.plan.schema import Plan

#: An outlier is this many robust standard deviations, and this share, worse than the median.
_FAR, _NOTICEABLE = 3.5, 0.02
_MOST_OUTLIERS, _MOST_DOTS, _MOST_ROUNDS = 40, 300, 200


@dataclass(frozen=True)
class Result:
    """One device's latest. Shares are changes: -0.03 is 3 % less."""

    key: str
    name: str
    nodes: tuple[str, ...]
    value: float | None
    failed: bool
    at: datetime
    from_median: float | None
    from_baseline: float | None
    from_stable: float | None
    spread: float | None
    temperature: float | None
    power: float | None
    clock: float | None


@dataclass(frozen=True)
class Partition:
    name: str
    count: int
    #: Those whose latest result is from before the latest round.
    stale: int
    median: float
    #: The 5th percentile, counted from the bad end.
    tail: float
    worst: Result
    #: The median device's spread between its runs, and the least repeatable one.
    repeatability: float | None
    least_repeatable: Result | None
    spread: float | None
    #: The device that has lost most against its baseline, or else against its last stable result.
    most_changed: Result | None
    outlier_count: int
    outliers: list[Result]
    #: From worst to best, thinned in the middle: each value's rank from 0 to 1, and the value.
    ranked: list[tuple[float, float]]
    by_temperature: list[tuple[float, float]]
    correlation: float | None
    #: Each round's time, median and worst.
    rounds: list[tuple[datetime, float, float]]


@dataclass(frozen=True)
class Survey:
    measure: Measure
    kind: str
    partitions: list[Partition]
    pairs: PairMap | None
    #: The partitions in which no device gave a sound result, with how many they have.
    unsound: dict[str, int] = field(default_factory=dict)

    @property
    def outlier_count(self) -> int:
        return sum(one.outlier_count for one in self.partitions) + sum(self.unsound.values())


def survey(plan: Plan, history: History) -> Survey:
    roster = history.roster
    current = roster.present & (history.last >= 0)
    bad, shares = np.zeros(len(current), bool), np.full(len(current), np.nan)
    partitions, unsound = [], {}
    for name in sorted(set(roster.partitions[current].tolist())):
        rows = np.flatnonzero(current & (roster.partitions == name))
        if np.isnan(history.latest[rows]).all():
            bad[rows], unsound[name] = True, len(rows)
            continue
        own = _Partition(history, rows)
        bad[rows], shares[rows] = own.bad, own.from_median
        partitions.append(own.view(name))
    pairs = pair_map(plan, history, bad, shares) if history.kind == "node_pair" else None
    return Survey(history.measure, history.kind, partitions, pairs, unsound)


def known(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _change(values: Floats, references: Floats | float) -> Floats:
    with np.errstate(all="ignore"):
        return (values - references) / np.abs(references)


class _Partition:
    def __init__(self, history: History, rows: NDArray[np.intp]) -> None:
        self._history, self._rows, self._better = history, rows, history.measure.better
        self._values = values = history.latest[rows]
        self._median = float(np.nanmedian(values))
        self.from_median = _change(values, self._median)
        self._from_baseline = _change(values, history.baseline[rows])
        self._from_stable = _change(values, history.stable[rows])
        self._failed = history.failed[rows, history.last[rows]]
        loss = self._better * (self._median - values)
        usual = 1.4826 * np.nanmedian(np.abs(loss))
        is_far = (loss > _FAR * usual) & (loss > _NOTICEABLE * abs(self._median))
        self.bad = self._failed | (is_far & (len(rows) > 2))

    def _result(self, place: int) -> Result:
        history, row = self._history, self._rows[place]
        device = history.roster.devices[row]
        spread, temperature, power, clock = map(known, history.beside_latest[row])
        return Result(
            device.key,
            device.name,
            device.nodes,
            known(history.measure.shown(self._values[place])),
            bool(self._failed[place]),
            history.sheets[history.last[row]].at,
            known(self.from_median[place]),
            known(self._from_baseline[place]),
            known(self._from_stable[place]),
            spread,
            temperature,
            power,
            clock,
        )

    def _least(self, scores: Floats) -> Result | None:
        return None if np.isnan(scores).all() else self._result(int(np.nanargmin(scores)))

    def view(self, name: str) -> Partition:
        history, shown = self._history, self._history.measure.shown
        order = np.argsort(self._better * self._values, kind="stable")
        values = shown(self._values[order[: np.sum(~np.isnan(self._values))]])
        spreads, heat = history.beside_latest[self._rows, :2].T
        outliers = order[self.bad[order]]
        pairs = np.array([heat[order], shown(self._values[order])]).T
        pairs = pairs[~np.isnan(pairs).any(axis=1)]
        varies = len(pairs) >= 8 and np.ptp(pairs, axis=0).all()
        return Partition(
            name,
            len(self._rows),
            int(np.sum(history.last[self._rows] < history.last.max())),
            shown(self._median),
            float(values[max(int(np.ceil(len(values) / 20)), 1) - 1]),
            self._result(order[0]),
            None if np.isnan(spreads).all() else float(np.nanmedian(spreads)),
            self._least(-spreads),
            self._between_nodes(),
            self._least(self._better * self._from_baseline)
            or self._least(self._better * self._from_stable),
            len(outliers),
            [self._result(place) for place in outliers[:_MOST_OUTLIERS]],
            [((n + 0.5) / len(values), float(values[n])) for n in _thinned(len(values))],
            [(float(pairs[n, 0]), float(pairs[n, 1])) for n in _thinned(len(pairs))],
            known(np.corrcoef(pairs.T)[0, 1]) if varies else None,
            self._rounds(),
        )

    def _between_nodes(self) -> float | None:
        history, medians = self._history, self._values[~np.isnan(self._values)]
        if history.kind == "gpu":
            by_node: dict[str, list[float]] = {}
            for row in self._rows[~np.isnan(self._values)].tolist():
                node = history.roster.devices[row].nodes[0]
                by_node.setdefault(node, []).append(history.latest[row])
            medians = np.array([median(own) for own in by_node.values()])
        top = np.abs(medians).max()
        return float(np.ptp(medians) / top) if len(medians) > 1 and top else None

    def _rounds(self) -> list[tuple[datetime, float, float]]:
        history, found = self._history, []
        for at, own in list(zip(history.times, history.values[self._rows].T, strict=True)):
            if len(own := history.measure.shown(own[~np.isnan(own)])):
                worst = own.min() if self._better > 0 else own.max()
                found.append((at, float(np.median(own)), float(worst)))
        return found[-_MOST_ROUNDS:]


def _thinned(count: int) -> Sequence[int]:
    """All of the worst, where the trouble is, and an even sample of the others."""
    evenly = np.linspace(0, count - 1, min(count, _MOST_DOTS), dtype=int).tolist()
    return sorted({*range(min(count, _MOST_OUTLIERS)), *evenly})
