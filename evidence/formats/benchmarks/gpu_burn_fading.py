"""How much of its speed a card kept through a burn. A median hides a collapse near the end."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

#: A terminal keeps one line for each tenth of a burn, and one batch alone may be slow by chance.
_STRETCH_PERCENT = 20


class Fading(NamedTuple):
    kept_percent: float
    #: The slowest progress line of the worst stretch.
    row: int


def fading(percents: NDArray[np.float64], rates: NDArray[np.float64]) -> Fading | None:
    """One card's worst fifth of the burn, against its best before that. No reading is NaN."""
    stretches = np.ceil(percents.clip(1, 100) / _STRETCH_PERCENT)
    is_known = ~np.isnan(rates)
    best, found = 0.0, []
    for stretch in np.unique(stretches[is_known]):
        rows = np.flatnonzero(is_known & (stretches == stretch))
        if best:
            kept = round(100 * min(float(np.median(rates[rows])) / best, 1), 1)
            found.append(Fading(kept, int(rows[rates[rows].argmin()])))
        best = max(best, float(np.quantile(rates[rows], 0.5, method="lower")))
    return min(found, default=None)
