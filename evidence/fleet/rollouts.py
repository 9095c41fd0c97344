"""Did a piece of maintenance change a partition? Each device is held against itself."""

import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from evidence.fleet.history import History
from evidence.fleet.sheets import Floats

ROUNDS = 8
_FEWEST_DEVICES, _FEWEST_ROUNDS, _SMALLEST, _ERRORS = 4, 3, 0.005, 3.5


@dataclass(frozen=True)
class Effect:
    measure: str
    title: str
    partition: str
    devices: int
    #: The median device's change, and that of the partition's devices that were not touched.
    change: float
    of_the_others: float | None
    #: `better`, `worse`, `unchanged`, or `unclear` while there are too few results.
    answer: str


def effects(history: History, at: datetime, nodes: Collection[str]) -> Iterator[Effect]:
    split = sum(time < at for time in history.times)
    before = history.values[:, max(split - ROUNDS, 0) : split]
    after, roster = history.values[:, split : split + ROUNDS], history.roster
    if not (before.size and after.size):
        return
    touched = np.zeros(len(before), bool)
    touched[[row for node in nodes for row in roster.rows_of_node.get(node, ())]] = True
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)
        level = np.nanmedian(before, axis=1)
        changes = np.nanmedian(after, axis=1) / level - 1
        noise = np.nanstd(before, axis=1, ddof=1) / np.abs(level)
    usable = np.isfinite(changes)
    for name in sorted(set(roster.partitions[touched & usable].tolist())):
        like = usable & (roster.partitions == name)
        own, others = changes[like & touched], changes[like & ~touched]
        change, error = float(np.median(own)), _error(own)
        if len(own) < _FEWEST_DEVICES and min(before.shape[1], after.shape[1]) >= _FEWEST_ROUNDS:
            error = (
                1.25
                * noise[like & touched].max()
                * np.sqrt(1 / before.shape[1] + 1 / after.shape[1])
            )
        # What the untouched devices also did is the room's doing, not the rollout's.
        control = float(np.median(others)) if len(others) >= _FEWEST_DEVICES else None
        effect = change - (control or 0)
        error = np.hypot(error, 0 if control is None else _error(others))
        answer = "unchanged" if _ERRORS * error < 0.02 else "unclear"
        if abs(effect) > max(_ERRORS * error, _SMALLEST) and np.isfinite(error):
            answer = "better" if effect * history.measure.better > 0 else "worse"
        measure = history.measure
        yield Effect(measure.key, measure.title, name, len(own), change, control, answer)


def _error(changes: Floats) -> float:
    """The standard error of their median."""
    if len(changes) < _FEWEST_DEVICES:
        return np.inf
    return float(1.25 * np.std(changes, ddof=1) / np.sqrt(len(changes)))
