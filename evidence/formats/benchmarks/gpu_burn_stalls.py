"""Finds where a card stopped working, while gpu-burn went on printing its last rate."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

#: A count that stands still for this many of the card's own batches has stalled.
_BATCHES = 2.5
#: Allowed on top: the tool's clock has whole seconds, and a large node's cards start slowly.
_PAUSE_SECONDS = 10
_START_SECONDS = 300
_PRINTED_PERCENT = 0.1


class Stall(NamedTuple):
    #: The progress lines on which the count was first shown, and last.
    first_row: int
    last_row: int


def stalls(
    percents: NDArray[np.float64],
    counts: NDArray[np.float64],
    seconds: float | None,
    batch_size: int | None,
) -> Iterator[Stall]:
    """Where one card's count of work stands still for much longer than its batches take.

    A count that cannot be used is NaN. `seconds` is the length of the burn, if it is known.
    """
    is_new = np.diff(counts, prepend=np.nan) != 0
    firsts = np.flatnonzero(is_new)
    lasts = np.append(firsts[1:], len(counts)) - 1
    worked = firsts[counts[firsts] > 0]
    if len(firsts) == len(counts) or not len(worked):
        return
    if seconds:
        allowed = np.where(counts[firsts] == 0, _START_SECONDS, _PAUSE_SECONDS) * 100 / seconds
    else:
        steps = np.diff(np.unique(percents))
        allowed = np.where(counts[firsts] == 0, np.inf, min(steps, default=np.inf))
    allowed = allowed + _BATCHES * _batch_percent(percents, counts, worked, batch_size)
    is_stalled = percents[lasts] - percents[firsts] > allowed + _PRINTED_PERCENT
    yield from map(Stall, firsts[is_stalled].tolist(), lasts[is_stalled].tolist())


def _batch_percent(
    percents: NDArray[np.float64],
    counts: NDArray[np.float64],
    rows: NDArray[np.intp],
    batch_size: int | None,
) -> float:
    """The share of the burn that one batch takes, from the rows on which the count rose."""
    times, done = percents[rows], counts[rows]
    if len(rows) < 3:
        times, done = np.append(0, times), np.append(0, done)
    if len(rows) > 1 and np.median(np.diff(rows)) > 1:
        size = float(np.median(np.diff(done)))
    else:
        # A terminal keeps only every tenth of the burn, so a line may stand for many batches.
        size = float(np.gcd.reduce(done.astype(np.int64)))
        size = min(size, batch_size or size)
    return float(size * (times[-1] - times[0]) / max(done[-1] - done[0], 1))
