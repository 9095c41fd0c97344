"""Statistics of many groups at once. Floats find the rows; exact arithmetic gives the result."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Context, Decimal, localcontext
from fractions import Fraction
from typing import TypeVar

import numpy as np

from evidence.columns import Coded, Floats, Groups, Rows
from evidence.measuring.figures import BOTH_ROLES, Figures, Flag, Split, as_float
from evidence.units import unit_of

# Enough digits to add the largest float to the smallest without rounding.
_EXACT = Context(prec=800)

Amount = TypeVar("Amount", Fraction, Fraction | float)


def ranks(statistic: str, count: int) -> tuple[int, int]:
    """The 0-based places, in ascending order, of the two values whose mean is the statistic."""
    if statistic == "median":
        return (count - 1) // 2, count // 2
    if statistic in ("min", "max"):
        place = 0 if statistic == "min" else count - 1
    else:
        place = max(math.ceil(Fraction(statistic[1:]) * count / 100), 1) - 1
    return place, place


def median(amounts: Sequence[Fraction]) -> Fraction:
    return Fraction(of_amounts("median", amounts))


def of_amounts(statistic: str, amounts: Sequence[Fraction | float]) -> Fraction | float:
    """A statistic of a few values. An infinity stands for one that is unknown."""
    if statistic == "count":
        return Fraction(len(amounts))
    if statistic in ("sum", "mean"):
        return sum(amounts, Fraction()) / (len(amounts) if statistic == "mean" else 1)
    ordered, (low, high) = sorted(amounts), ranks(statistic, len(amounts))
    return (ordered[low] + ordered[high]) / 2


class Ranking:
    """Each group's rows in ascending order."""

    def __init__(self, floats: Floats, groups: Groups) -> None:
        self.sizes = groups.sizes()
        self._starts = np.cumsum(self.sizes) - self.sizes
        if len(groups) == len(floats):
            self._order = groups.firsts
        else:
            by_value = np.argsort(floats, kind="stable")
            self._order = by_value[np.argsort(groups.ids[by_value], kind="stable")]

    def rows(self, statistic: str) -> tuple[Rows, Rows]:
        """For each group, the two rows whose mean is the statistic."""
        sizes = np.flatnonzero(np.bincount(self.sizes))
        places = np.zeros((2, self.sizes.max(initial=0) + 1), np.intp)
        for size in sizes.tolist():
            places[:, size] = ranks(statistic, size)
        low, high = (self._order[self._starts + side[self.sizes]] for side in places)
        return low, high


class Medians:
    """Each group's median, as a float and exactly."""

    def __init__(self, floats: Floats, groups: Groups, amount: Callable[[int], Fraction]) -> None:
        ranking = Ranking(floats, groups)
        self.sizes, (self.rows, self._partners) = ranking.sizes, ranking.rows("median")
        self.floats: Floats = floats[self.rows] / 2 + floats[self._partners] / 2
        self._amount = amount

    def amount(self, group: int) -> Fraction:
        return (self._amount(int(self.rows[group])) + self._amount(int(self._partners[group]))) / 2


def reduce(values: Figures, statistic: str) -> Figures:
    """From one row for each number to the rows of each figure."""
    groups = Groups.by(values.subjects, values.splits)
    if len(groups) == len(values):
        return values
    if statistic in ("sum", "mean"):
        return _added(values, groups, statistic)
    ranking = Ranking(values.floats(), groups)
    if statistic != "every":
        return _between(values, *ranking.rows(statistic))
    several = ranking.sizes > 1
    lowest, highest = ranking.rows("min")[0], ranking.rows("max")[0]
    parts = [
        values.take(lowest[~several]),
        values.take(lowest[several]).with_role(Flag.JUDGED),
        values.take(highest[several]).with_role(Flag.JUDGED),
        _between(values, *(rows[several] for rows in ranking.rows("median"))).with_role(
            Flag.TYPICAL
        ),
    ]
    return Figures.join(parts)


def each_distinct(values: Figures) -> Figures:
    """As `every`, with a row for each part's each value in place of the lowest and the highest."""
    if len(groups := Groups.by(values.subjects, values.splits)) == len(values):
        return values
    distinct = values.take(Groups.by(groups, values.parts, values.values()).firsts)
    typical = reduce(values, "median").with_role(Flag.TYPICAL)
    return Figures.join([distinct.with_role(Flag.JUDGED), typical])


def _between(values: Figures, low: Rows, high: Rows) -> Figures:
    picked = values.take(low)
    if (low == high).all():
        return picked
    picked = replace(picked, partners=np.where(low == high, np.nan, values.numbers[high]))
    factors = values.citations.floats(lambda cited: unit_of(cited.unit).factor)
    if (mixed := factors[low] != factors[high]).any():
        amounts = [
            (values.amount(one) + values.amount(other)) / 2 if is_mixed else None
            for one, other, is_mixed in zip(low, high, mixed, strict=True)
        ]
        return with_amounts(picked, amounts)
    return picked


def _added(values: Figures, groups: Groups, statistic: str) -> Figures:
    totals = (total(values, rows) for rows in groups.each())
    sizes = groups.sizes().tolist() if statistic == "mean" else [1] * len(groups)
    amounts = [amount / size for amount, size in zip(totals, sizes, strict=True)]
    return with_amounts(values.take(groups.firsts), amounts)


def total(values: Figures, rows: Rows) -> Fraction:
    """The sum of the decimals that were printed."""
    if len(rows) < 16 or values.amounts.values != (None,) or not np.isnan(values.partners).all():
        return sum(map(values.amount, rows), Fraction())
    found, codes = Fraction(), values.citations.codes[rows]
    for code in np.unique(codes).tolist():
        distinct, counts = np.unique(values.numbers[rows[codes == code]], return_counts=True)
        with localcontext(_EXACT):
            terms = zip(distinct.tolist(), counts.tolist(), strict=True)
            added = Fraction(sum(Decimal(repr(value)) * count for value, count in terms))
        found += added * unit_of(values.citations.values[code].unit).factor
    return found


def with_amounts(figures: Figures, amounts: Sequence[Fraction | None]) -> Figures:
    """These rows with other amounts, in base units. None leaves a row as it is."""
    numbers, partners = np.array(figures.numbers), np.array(figures.partners)
    for row, (amount, cited) in enumerate(zip(amounts, figures.citations, strict=True)):
        if amount is not None:
            numbers[row], partners[row] = as_float(amount / unit_of(cited.unit).factor), np.nan
    return replace(figures, numbers=numbers, partners=partners, amounts=Coded.of(amounts))


def with_counts(figures: Figures, counts: Sequence[int]) -> Figures:
    plain = figures.citations.map(lambda cited: cited._replace(unit=None))
    numbers = np.array(counts, np.float64)
    texts: Coded[str | None] = Coded.constant(None, len(figures))
    parts: Coded[Split] = Coded.constant((), len(figures))
    counted = replace(figures, numbers=numbers, texts=texts, citations=plain, parts=parts)
    return counted.with_role(BOTH_ROLES)
