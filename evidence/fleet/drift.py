"""Tells a step or a slow decline from a device's own noise."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from evidence.fleet.sheets import Floats

#: How many standard errors a change must be. benchmarks/drift.py shows what that costs and buys.
THRESHOLD = 5.15
FEWEST_ROUNDS, MOST_ROUNDS = 8, 120
#: One or two bad rounds are outliers, which the verdict deals with.
_STEPS, _SLOPES = (3, 4, 6, 8, 12, 20), (20, 40, 80, 120)
#: A smaller change is not worth a finding, however steady the device.
_SMALLEST = 0.01
_FEWEST_PEERS = 8
#: A stray lies this many times the noise from the median of this many rounds.
_STRAY, _AROUND = 2.6, 5
#: So many more rounds are read, to take the places of strays.
_SPARE = 10


@dataclass(frozen=True)
class Drift:
    row: int
    #: `step` or `decline`.
    kind: str
    #: The column at which it began.
    since: int
    before: float
    after: float
    #: From round to round, as a share of the value.
    noise: float

    @property
    def change(self) -> float:
        return self.after / self.before - 1


def drifts(values: Floats, better: int) -> Iterator[Drift]:
    """Rows are like devices and columns are rounds, with NaN where one was absent."""
    if values.shape[1] < FEWEST_ROUNDS:
        return
    usable = values > 0
    columns = np.argsort(usable, axis=1, kind="stable")[:, -MOST_ROUNDS - _SPARE :]
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)
        own = np.take_along_axis(np.where(usable, values, np.nan), columns, axis=1)
        # In logarithms a share is a difference, and with this sign a loss is below 0.
        levels = better * np.log(own)
        noise, freedom = _noise(levels)
        levels[_strays(levels, noise)] = np.nan
        kept = np.argsort(~np.isnan(levels), axis=1, kind="stable")[:, -MOST_ROUNDS:]
        levels, columns = (np.take_along_axis(one, kept, axis=1) for one in (levels, columns))
        scores = np.nan_to_num([*_steps(levels), *_slopes(levels)] / noise)
    # Noise that is known from few rounds is known badly.
    needed = THRESHOLD * (1 + (THRESHOLD**2 + 1) / (4 * np.maximum(freedom, 1)))
    for row in np.flatnonzero(scores.min(axis=0) < -needed).tolist():
        known = ~np.isnan(levels[row])
        kind, start, before, after = _shape(levels[row, known])
        lasts = (
            known.sum() - start >= _STEPS[0] and np.median(levels[row, -3:]) < (before + after) / 2
        )
        if lasts and after - before < -_SMALLEST:
            first, last = (float(np.exp(better * level)) for level in (before, after))
            yield Drift(row, kind, int(columns[row, known][start]), first, last, noise[row])


def _noise(levels: Floats) -> tuple[Floats, Floats]:
    """From changes between neighbouring rounds, which a step or a slope hardly touches."""
    changes = np.abs(np.diff(levels, axis=1, prepend=np.nan))
    rough = np.nanmedian(changes, axis=1, keepdims=True) / 0.6745
    changes = np.where(changes > 3.5 * rough, np.nan, changes)
    own, count = np.nanmean(changes**2, axis=1) / 2, np.sum(~np.isnan(changes), axis=1)
    freedom = count * 2 / 3
    if np.sum(count >= FEWEST_ROUNDS - 1) >= _FEWEST_PEERS:
        # Its peers steady the estimate, unless the device is plainly noisier than they are.
        usual = np.nanmedian(own[count >= FEWEST_ROUNDS - 1])
        is_like = own < usual * (1 + 2.5 * np.sqrt(2 / np.maximum(freedom, 1)))
        own = np.where(is_like, (own * freedom + usual * 30) / (freedom + 30), own)
        freedom = np.where(is_like, freedom + 150, freedom)
    return np.maximum(np.sqrt(own), _SMALLEST / 10), freedom


def _strays(levels: Floats, noise: Floats) -> NDArray[np.bool_]:
    """Results far from the median of the five rounds around them.

    Left out, one or two of them neither make a change nor hide one. Three bad rounds still show.
    """
    if levels.shape[1] < _AROUND:
        return np.zeros(levels.shape, bool)
    middle = _AROUND // 2
    around = np.sort(sliding_window_view(levels, _AROUND, axis=1))[..., middle]
    around = np.pad(around, ((0, 0), (middle, middle)), "edge")
    return np.abs(levels - around) > _STRAY * noise[:, None]


def _steps(levels: Floats) -> Iterator[Floats]:
    for width in _STEPS:
        earlier = np.sum(~np.isnan(levels[:, :-width]), axis=1)
        change = levels[:, -width:].mean(axis=1) - np.nanmean(levels[:, :-width], axis=1)
        yield np.where(earlier >= FEWEST_ROUNDS, change / np.sqrt(1 / width + 1 / earlier), 0)


def _slopes(levels: Floats) -> Iterator[Floats]:
    for width in (width for width in _SLOPES if width <= levels.shape[1]):
        ramp = np.arange(width) - (width - 1) / 2
        yield levels[:, -width:] @ ramp / np.linalg.norm(ramp)


def _shape(levels: Floats) -> tuple[str, int, float, float]:
    """Whichever fits better: a level and then a lower one, or a level and then a slope."""
    rounds, starts = np.arange(len(levels)), np.arange(2, len(levels) - 1)[:, None]
    fits = []
    for kind, shapes in (("step", rounds >= starts), ("decline", np.maximum(rounds - starts, 0))):
        centred: NDArray[np.float64] = shapes - shapes.mean(axis=1, keepdims=True)
        size = np.sum(centred**2, axis=1)
        gains = centred @ levels / size
        best = int(np.argmin(gains * np.sqrt(size)))
        fitted = levels.mean() + gains[best] * centred[best]
        score = gains[best] * np.sqrt(size[best])
        fits.append((score, kind, int(starts[best, 0]), float(fitted[0]), float(fitted[-1])))
    return min(fits)[1:]
