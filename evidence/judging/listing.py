"""Which figures an evaluation lists: all, unless the order is large or a run is a fleet's table.

No verdict is taken from what is left out here: every figure is held against its bounds first.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from evidence.columns import Floats, Groups, Mask, Rows
from evidence.judging.bounds import Comparison, Judged
from evidence.judging.evaluation import Row
from evidence.measuring.figures import Figures, Flag
from evidence.measuring.statistics import Ranking

#: The evaluation of more runs than this is abridged.
MOST_RUNS_IN_FULL = 300
#: It then lists so many passing values of each requirement and stage.
SOME_PASSING = 20
#: A run with fewer values for a requirement is always listed whole.
LARGE_RUN = 200
#: So many values of large runs are listed in an evaluation, besides each failing node's worst.
MOST_LISTED = 20_000
NEAREST = 200
#: Ends the note on a requirement whose values are not all listed.
IN_PART = "Each failing node's worst are listed, and those nearest to a bound."


def breaking(levels: Sequence[Comparison]) -> Mask:
    """Each figure that breaks a bound or warns."""
    figures = levels[0].figures
    wanted = figures.has(Flag.WARNED)
    for level in levels:
        wanted = wanted | (level.is_bounded & (level.margins < 0))
    return _whole_figures(_by_figure(figures), wanted)


def worth_listing(levels: Sequence[Comparison], shown: Mask) -> Mask:
    """Each figure that breaks a bound or warns, and of `shown` the few that come nearest to it."""
    figures = levels[0].figures
    groups, wanted = _by_figure(figures), figures.has(Flag.WARNED)
    for level in levels:
        wanted = wanted | (level.is_bounded & (level.margins < 0))
        rows = np.flatnonzero(figures.has(Flag.JUDGED) & shown & ~wanted)
        distances = np.where(level.is_bounded[rows], level.margins[rows], np.inf)
        nearest = groups.ids[rows[np.lexsort((groups.ids[rows], distances))]]
        wanted = wanted | np.isin(groups.ids, _first_distinct(nearest, SOME_PASSING))
    return _whole_figures(groups, wanted)


def worst_of_each_run(levels: Sequence[Comparison], runs: Collection[str]) -> Mask:
    """Of these runs, each figure that breaks a bound or warns, and the worst of the others."""
    figures = levels[0].figures
    names = figures.citations.map(lambda cited: cited.run)
    groups, wanted = _by_figure(figures), figures.has(Flag.WARNED)
    for level in levels:
        wanted = wanted | (level.is_bounded & (level.margins < 0))
        rows = np.flatnonzero(_listable(level))
        rows = rows[np.lexsort((groups.ids[rows], level.margins[rows]))]
        wanted[rows[np.unique(names.codes[rows], return_index=True)[1]]] = True
    return _whole_figures(groups, wanted & names.test(runs.__contains__))


def _by_figure(figures: Figures) -> Groups:
    runs = figures.citations.map(lambda cited: cited.run)
    return Groups.by(runs, figures.subjects, figures.splits)


def _whole_figures(groups: Groups, rows: Mask) -> Mask:
    chosen: Mask = groups.having(rows)[groups.ids]
    return chosen


def _first_distinct(numbers: Rows, count: int) -> Rows:
    return numbers[np.sort(np.unique(numbers, return_index=True)[1])[:count]]


def count_left_out(comparison: Comparison, chosen: Mask) -> int:
    return int(_by_figure(comparison.figures).having(_listable(comparison) & ~chosen).sum())


def _listable(comparison: Comparison) -> Mask:
    figures, criteria = comparison.figures, comparison.criteria
    if criteria.bounds or criteria.names_values or comparison.agreement:
        return figures.has(Flag.JUDGED)
    is_text = figures.texts.test(lambda text: text is not None)
    return figures.has(Flag.TYPICAL) | (figures.has(Flag.JUDGED) & is_text)


def listed(
    comparison: Comparison, large_runs: Collection[str], room: int, own: Mask, chosen: Mask | None
) -> list[Judged]:
    """Each chosen figure's worst value. Of large runs, nodes' failures and the worst of `own`."""
    figures, margins, shown = comparison.figures, comparison.margins, _listable(comparison)
    if chosen is not None:
        shown = shown & chosen
    if large_runs:
        is_large = figures.citations.test(lambda cited: cited.run in large_runs)
        candidates, shown = shown & is_large, shown & ~is_large
        is_failing = candidates & comparison.is_bounded & (margins < 0)
        failing = np.flatnonzero(is_failing)
        nodes = len(figures.subjects.take(failing).used())
        subjects = figures.subjects.codes
        shown[_worst_of_each(subjects, margins, failing, max(room // max(nodes, 1), 1))] = True
        passing = np.flatnonzero(candidates & ~is_failing & own)
        if len(passing) > (nearest := min(room, NEAREST)):
            distances = np.where(comparison.is_bounded[passing], margins[passing], np.inf)
            passing = passing[np.argpartition(distances, nearest)[:nearest]]
        shown[passing] = True
    rows = np.flatnonzero(shown)
    runs = figures.citations.map(lambda cited: cited.run).take(rows)
    groups = Groups.by(runs, figures.subjects.take(rows), figures.splits.take(rows))
    is_broken = comparison.is_bounded[rows] & (margins[rows] < 0)
    broken: dict[int, list[int]] = defaultdict(list)
    for group, row in zip(groups.ids[is_broken].tolist(), rows[is_broken].tolist(), strict=True):
        broken[group].append(row)
    worst = rows[Ranking(margins[rows], groups).rows("min")[0]].tolist()
    return [comparison.judged(row, broken.get(group, ())) for group, row in enumerate(worst)]


def worst_passing(comparison: Comparison) -> Iterator[tuple[str, float, int]]:
    """Each node's value that lies nearest to a bound and within it: its margin and its row."""
    figures, margins = comparison.figures, comparison.margins
    passing = np.flatnonzero(comparison.is_bounded & (margins >= 0) & figures.tied)
    nodes = figures.subjects.map(lambda subject: subject.nodes)
    rows = _worst_of_each(nodes.codes, margins, passing, 1)
    for own, margin, row in zip(
        nodes.take(rows), margins[rows].tolist(), rows.tolist(), strict=True
    ):
        for node in own:
            yield node, margin, row


def _worst_of_each(codes: Rows, margins: Floats, rows: Rows, most: int) -> Rows:
    own = codes[rows]
    order = np.lexsort((margins[rows], own))
    places = np.arange(len(rows)) - np.searchsorted(own[order], own[order])
    return rows[order[places < most]]


def without_narrow_spreads(judged: Sequence[Judged]) -> tuple[Row, ...]:
    """Of the spreads that pass, only each node's widest stays."""

    def is_plain(row: Row) -> bool:
        return row.kind == "spread" and row.within is True and not row.warned

    spreads = sorted((one for one in judged if is_plain(one.row)), key=lambda one: one.margin)
    widest = {one.row.nodes: one for one in reversed(spreads)}
    return tuple(one.row for one in judged if not is_plain(one.row) or widest[one.row.nodes] is one)
