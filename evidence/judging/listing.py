"""Which figures an evaluation lists: all, unless a run is a whole fleet's table."""

from collections import defaultdict
from collections.abc import Collection, Iterator

import numpy as np

from evidence.columns import Groups, Mask, Rows
from evidence.judging.bounds import Comparison, Judged
from evidence.judging.evaluation import Shown
from evidence.measuring.figures import Flag
from evidence.measuring.statistics import Ranking

#: A run with fewer values for a requirement is always listed whole.
LARGE_RUN = 200
#: So many values of large runs are listed in an evaluation, besides each failing node's worst.
MOST_LISTED = 20_000
NEAREST = 200
#: Ends the note on a requirement whose values are not all listed.
IN_PART = "Each failing node's worst are listed, and those nearest to a bound."


def listed(
    comparison: Comparison, large_runs: Collection[str], room: int, own: Mask
) -> list[Judged]:
    """Each figure's worst value. Of large runs, each node's failures and the worst of `own`."""
    figures, margins = comparison.figures, comparison.margins
    shown = figures.has(Flag.JUDGED)
    criteria = comparison.criteria
    if not (criteria.bounds or criteria.names_values or comparison.agreement):
        is_text = figures.texts.test(lambda text: text is not None)
        shown = figures.has(Flag.TYPICAL) | (shown & is_text)
    if large_runs:
        is_large = figures.citations.test(lambda cited: cited.run in large_runs)
        candidates, shown = shown & is_large, shown & ~is_large
        is_failing = candidates & comparison.is_bounded & (margins < 0)
        failing = np.flatnonzero(is_failing)
        nodes = len(figures.subjects.take(failing).used())
        shown[_worst_of_each_subject(comparison, failing, max(room // max(nodes, 1), 1))] = True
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


def worst_passing(comparison: Comparison) -> Iterator[tuple[str, float, tuple[Shown, str | None]]]:
    """Each node's value that lies nearest to a bound and within it: its margin, value and unit."""
    figures = comparison.figures
    passing = np.flatnonzero(comparison.is_bounded & (comparison.margins >= 0) & figures.tied)
    for row in _worst_of_each_subject(comparison, passing, 1).tolist():
        for node in figures.subjects[row].nodes:
            yield node, float(comparison.margins[row]), comparison.shown(row)


def _worst_of_each_subject(comparison: Comparison, rows: Rows, most: int) -> Rows:
    subjects = comparison.figures.subjects.codes[rows]
    order = np.lexsort((comparison.margins[rows], subjects))
    places = np.arange(len(rows)) - np.searchsorted(subjects[order], subjects[order])
    return rows[order[places < most]]
