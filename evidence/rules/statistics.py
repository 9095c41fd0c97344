"""Statistics in exact arithmetic, so that binary rounding decides no verdict."""

import math
from collections.abc import Callable, Sequence
from decimal import Context, Decimal, localcontext
from fractions import Fraction
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

# Enough digits to add the largest float to the smallest without rounding.
_EXACT = Context(prec=800)

Amount = TypeVar("Amount", Fraction, Fraction | float)


def ranks(statistic: str, count: int) -> tuple[int, ...]:
    """The 0-based places, in ascending order, of the values whose mean is the statistic."""
    if statistic == "median":
        return (count - 1) // 2, count // 2
    if statistic in ("min", "max"):
        return (0,) if statistic == "min" else (count - 1,)
    return (max(math.ceil(Fraction(statistic[1:]) * count / 100), 1) - 1,)


def ranked(statistic: str, count: int, nth: Callable[[int], Amount]) -> Amount:
    """An order statistic, given the n-th smallest value."""
    places = ranks(statistic, count)
    return (nth(places[0]) + nth(places[-1])) / 2


def median(amounts: Sequence[Fraction]) -> Fraction:
    return ranked("median", len(amounts), sorted(amounts).__getitem__)


def of_amounts(statistic: str, amounts: Sequence[Fraction | float]) -> Fraction | float:
    """A statistic over subjects. An infinity stands for one that is unknown."""
    if statistic == "count":
        return Fraction(len(amounts))
    if statistic in ("sum", "mean"):
        return sum(amounts, Fraction()) / (len(amounts) if statistic == "mean" else 1)
    return ranked(statistic, len(amounts), sorted(amounts).__getitem__)


def exact_sum(values: NDArray[np.float64]) -> Fraction:
    """The sum of the decimals that were printed."""
    distinct, counts = np.unique(values, return_counts=True)
    with localcontext(_EXACT):
        terms = zip(distinct.tolist(), counts.tolist(), strict=True)
        return Fraction(sum(Decimal(repr(value)) * count for value, count in terms))
