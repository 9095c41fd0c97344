"""Judges grids in arrays, and draws out as entries only the cells that the verdict turns on.

Floats screen every cell. One that lies next to a bound is decided in fractions.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.rules.bounds import LOWER_BOUNDS, UPPER_BOUNDS, Entry, check
from evidence.rules.figures import Split
from evidence.rules.grid import Grid
from evidence.rules.standing import Standing, State
from evidence.rules.statistics import ranked
from evidence.units import exact, unit_of

#: Up to this many cells in a plan, each is listed.
MOST_LISTED = 20_000
_NEAREST, _CLOSE, _CELLS_AT_ONCE = 200, 1e-9, 250_000
#: The reference that all nodes of a partition share at a split.
Shared = Callable[[str, Split], Fraction | None]


class _Member:
    """One run's grid."""

    def __init__(self, plan: Plan, run: Standing, grid: Grid, planned: set[str]) -> None:
        self.run, self.grid = run, grid
        #: The cells that count, and have not been drawn out.
        self.open = grid.present & np.array([[n not in run.repaired] for n in grid.nodes])
        self.tied = np.array([node in planned for node in grid.nodes])
        self.partitions = np.array([plan.system.partition_of.get(n, "") for n in grid.nodes])

    def draw(self, row: int, column: int) -> Entry:
        self.open[row, column] = False
        figure = self.grid.figure(row, column)
        return Entry(self.run, figure if self.tied[row] else replace(figure, tied=False))


class Crowd:
    def __init__(
        self, plan: Plan, requirement: Requirement, runs: Sequence[Standing], nodes: Sequence[str]
    ) -> None:
        self._rule, planned = requirement, set(nodes)
        grids = ((run, run.grid(requirement.id)) for run in runs if run.judged)
        self._members = [_Member(plan, run, grid, planned) for run, grid in grids if grid]
        self._room = max(MOST_LISTED // len(plan.requirements), _NEAREST)
        self.size = sum(int(member.open.sum()) for member in self._members)
        self.unit = self._members[0].grid.unit if self._members else None
        #: For each split with no usable reference, whether it has none at all, and its nodes.
        self.unreferenced: list[tuple[Split, bool, list[str]]] = []

    @property
    def is_whole(self) -> bool:
        """Every cell has been drawn out."""
        return not self._members

    def beside(self, entries: Sequence[Entry]) -> Iterator[Entry]:
        """The cells of subjects that also have entries; or all, if they are few or unlike."""
        units = {unit_of(member.grid.unit) for member in self._members}
        others = {unit_of(e.figure.unit).dimension for e in entries if e.figure.typical is not None}
        is_mixed = len(units) > 1 or others - {unit.dimension for unit in units}
        splits: dict[str | None, set[Split]] = defaultdict(set)
        for entry in entries if self._members else ():
            splits[entry.figure.subject.node].add(entry.figure.split)
        for member in self._members:
            grid = member.grid
            if self.size <= self._room or is_mixed:
                cells = np.argwhere(member.open).tolist()
            else:
                cells = [
                    [row, grid.column_of[split]]
                    for node, row in grid.row_of.items()
                    for split in sorted(splits.get(node, set()) & grid.column_of.keys())
                ]
            yield from (member.draw(*cell) for cell in cells if member.open[tuple(cell)])
        self._members = [member for member in self._members if member.open.any()]

    def medians(
        self, others: Mapping[tuple[str, Split], Sequence[Fraction]]
    ) -> dict[tuple[str, Split], tuple[Fraction, int]]:
        """The median of the subjects' medians and their number, with `others` among them."""
        sound = [m for m in self._members if m.run.state is State.VALID and m.grid.sound]
        if not sound:
            return {}
        factor = unit_of(sound[0].grid.unit).factor
        nodes = np.unique([node for m in sound for node in m.grid.nodes], return_inverse=True)[1]
        partitions = np.concatenate([member.partitions for member in sound])
        groups = {name: partitions == name for name in set(partitions.tolist())}
        splits = list(dict.fromkeys(split for member in sound for split in member.grid.splits))
        found, step = {}, max(_CELLS_AT_ONCE // len(nodes), 1)
        for some in (splits[start : start + step] for start in range(0, len(splits), step)):
            block = np.concatenate([_middles(member, some) for member in sound], axis=1)
            for place, split in enumerate(some):
                for name, group in groups.items():
                    own = group & ~np.isnan(block[0, :, place])
                    if own.any():
                        more = others.get((name, split), ())
                        found[name, split] = _median(block[:, own, place], nodes[own], more, factor)
        return found

    def telling(self, shared: Shared | None) -> Iterator[Entry]:
        """Each node's worst cells that break a bound, and the cells nearest to one."""
        screened = [self._screen(member, shared) for member in self._members]
        failing = sum(int((margins < 0).any(axis=1).sum()) for margins in screened)
        each = max(self._room // max(failing, 1), 1)
        for member, margins in zip(self._members, screened, strict=True):
            for row in np.flatnonzero((margins < 0).any(axis=1)).tolist():
                worst = np.argsort(margins[row], kind="stable")[:each]
                yield from (member.draw(row, c) for c in worst.tolist() if margins[row, c] < 0)
            margins[margins < 0] = np.inf
            columns, least = margins.argmin(axis=1), margins.min(axis=1)
            rows = np.argsort(least, kind="stable")[: max(_NEAREST // len(screened), 1)]
            yield from (member.draw(row, columns[row]) for row in rows if least[row] < np.inf)

    def _screen(self, member: _Member, shared: Shared | None) -> NDArray[np.float32]:
        """Each cell's margin: below 0 exactly if it breaks a bound, and infinite if not judged."""
        grid = member.grid
        margins = np.full(member.open.shape, np.inf, np.float32)
        factor, step = unit_of(grid.unit).factor, max(_CELLS_AT_ONCE // len(grid.splits), 1)
        for partition in sorted(set(member.partitions.tolist())):
            rows = np.flatnonzero(member.partitions == partition)
            scales: list[Fraction | None] = [factor] * len(grid.splits)
            for column, split in enumerate(grid.splits) if shared else ():
                reference = shared(partition, split) if shared else None
                scales[column] = 100 * factor / reference if reference and reference > 0 else None
                if not scales[column]:
                    own = rows[member.open[rows, column] & member.tied[rows]]
                    names = [grid.nodes[row] for row in own]
                    self.unreferenced += [(split, reference is None, names)] * bool(names)
            for some in (rows[start : start + step] for start in range(0, len(rows), step)):
                each = [self._margins(grid.values[:, some][[*p]], scales) for p in grid.judged]
                least = np.minimum.reduce(each)
                least[np.isnan(least) | ~member.open[some]] = np.inf
                margins[some] = least
        return margins

    def _margins(
        self, pair: NDArray[np.float64], scales: Sequence[Fraction | None]
    ) -> NDArray[np.float64]:
        floats = np.array(
            [float(min(scale, Fraction(10**300))) if scale else np.nan for scale in scales]
        )
        with np.errstate(all="ignore"):
            amounts = (pair[0] / 2 + pair[1] / 2) * floats
            size = np.maximum(np.abs(pair[0]), np.abs(pair[1])) * floats
        margins, close = np.full(amounts.shape, np.inf), np.zeros(amounts.shape, bool)
        for key, bound in self._rule.bounds.items():
            above = amounts - float(bound.amount)
            close |= (np.abs(above) <= _CLOSE * size + 1e-30) | (floats >= 1e300)
            margins = np.minimum(margins, above) if key in LOWER_BOUNDS else margins
            margins = np.minimum(margins, -above) if key in UPPER_BOUNDS else margins
        for column in np.flatnonzero(close.any(axis=0)).tolist():
            rows, scale = np.flatnonzero(close[:, column]), scales[column]
            assert scale
            both = pair[0, rows, column] + 1j * pair[1, rows, column]
            rows, both = rows[~np.isnan(both)], both[~np.isnan(both)]
            distinct, places = np.unique(both, return_inverse=True)
            exactly = ((exact(v.real) + exact(v.imag)) / 2 * scale for v in distinct)
            within = np.array([check(self._rule, amount)[0] for amount in exactly], bool)
            margins[rows, column] = np.where(within[places], 0, -1e-30)
        return np.clip(margins, -1e38, 1e38)


def _middles(member: _Member, splits: Sequence[Split]) -> NDArray[np.float64]:
    grid = member.grid
    columns = np.array([grid.column_of.get(split, -1) for split in splits])
    usable = member.open[:, columns] & (columns >= 0) & member.tied[:, None]
    return np.where(usable, grid.values[:, :, columns][[*grid.middle]], np.nan)


def _median(
    pair: NDArray[np.float64], nodes: NDArray[np.intp], others: Sequence[Fraction], factor: Fraction
) -> tuple[Fraction, int]:
    """A node that has several runs is one subject, with their median."""
    typical = pair[0] / 2 + pair[1] / 2
    counts = np.bincount(nodes)
    order = np.lexsort((typical, nodes)) if counts.max() > 1 else np.arange(len(nodes))
    counts = counts[counts > 0]
    starts = np.cumsum(counts) - counts
    low, high = order[starts + (counts - 1) // 2], order[starts + counts // 2]
    floats = np.concatenate([typical[low] / 2 + typical[high] / 2, [a / factor for a in others]])
    middle = np.argpartition(floats.astype(float), [(len(floats) - 1) // 2, len(floats) // 2])

    def nth(rank: int) -> Fraction:
        if (place := int(middle[rank])) >= len(low):
            return others[place - len(low)]
        four = pair[:, [low[place], high[place]]].ravel()
        return sum(map(exact, four), Fraction()) / 4 * factor

    return ranked("median", len(floats), nth), len(floats)
