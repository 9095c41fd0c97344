"""A statistic over all subjects, for a bound on the fleet as a whole."""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from evidence.columns import Groups, Rows
from evidence.judging.bounds import (
    LOWER_BOUNDS,
    UPPER_BOUNDS,
    Comparison,
    Judged,
    holds,
    in_unit,
    margins_of,
    worst_of,
)
from evidence.judging.coverage import Coverage
from evidence.judging.references import in_its_slot
from evidence.measuring.figures import Flag, as_float
from evidence.measuring.statistics import Ranking, of_amounts


def judge_across(comparison: Comparison, coverage: Coverage) -> Iterator[Judged]:
    """For each split, over each subject's worst figure."""
    figures, rule = comparison.figures, comparison.rule
    usable = (
        figures.has(Flag.JUDGED) & ~figures.has(Flag.PROVISIONAL) & ~np.isnan(comparison.floats)
    )
    rows = np.flatnonzero(usable & (comparison.references is not None or not rule.relative_to))
    tied = figures.tied
    for split in Groups.by(figures.splits.take(rows)).each():
        sides = [
            side
            for keys, end in ((LOWER_BOUNDS, "min"), (UPPER_BOUNDS, "max"))
            if not comparison.criteria.bounds or comparison.criteria.bounds.keys() & keys
            # A reading of no subject can fail a bound on the extreme, and supplies nothing.
            for some in (rows[split][tied[rows[split]]], rows[split][~tied[rows[split]]])
            if len(some) and (tied[some[0]] or rule.across == end)
            if (side := _one_side(comparison, coverage, some, keys, end))
            if tied[some[0]] or side.row.within is False
        ]
        if sides:
            yield worst_of(sides)


def _one_side(
    comparison: Comparison, coverage: Coverage, rows: Rows, keys: tuple[str, ...], worst: str
) -> Judged:
    """While some subjects have no figure, it fails only if no value of theirs could save it."""
    figures, rule, criteria = comparison.figures, comparison.rule, comparison.criteria
    assert rule.across
    # A card that was replaced, or is known by UUID in one run only, is still one of the fleet's.
    slots = Groups.by(figures.subjects.map(in_its_slot).take(rows))
    picked = rows[Ranking(comparison.floats[rows], slots).rows(worst)[0]]
    picked = picked[np.argsort(comparison.floats[picked], kind="stable")]
    runs = figures.citations.map(lambda cited: cited.run).take(rows)
    nodes = figures.subjects.map(lambda subject: subject.nodes).take(rows)
    at_once = Groups.by(nodes, runs, slots).firsts
    most = max(coverage.subject_count, _most_at_once(nodes.codes[at_once], runs.codes[at_once]))
    picked = picked[:most] if worst == "min" else picked[-most:]
    amounts: list[Fraction | float] = [comparison.amount(row) for row in picked.tolist()]
    amount = Fraction(of_amounts(rule.across, amounts))
    within, unknown = holds(criteria, amount, keys), max(coverage.subject_count - len(picked), 0)
    if unknown and not within:
        best_case: Fraction | float = math.inf if worst == "min" else -math.inf
        if rule.across in ("sum", "mean") and worst == "max":
            best_case = Fraction()
        hoped = of_amounts(rule.across, amounts + [best_case] * unknown)
        saved = not math.isfinite(hoped) or holds(criteria, Fraction(hoped), keys)
        within = saved or (rule.across == "count" and worst == "min")
    nearest = picked[np.abs(comparison.floats[picked] - as_float(amount)).argmin()]
    unit = None if rule.across == "count" else comparison.unit(nearest)
    row = comparison.row(
        nearest,
        node=None,
        gpu=None,
        src=None,
        dst=None,
        subject=f"{rule.across} of {len(picked)} subjects",
        kind="across",
        value=in_unit(amount, unit),
        unit=unit,
        nodes=coverage.nodes,
        within=None if not criteria.bounds or (unknown and within) else within,
        runs=tuple(dict.fromkeys(cited.run for cited in figures.citations.take(picked).used())),
    )
    return Judged(row, float(margins_of(criteria, as_float(amount), keys)))


def _most_at_once(nodes: Rows, runs: Rows) -> int:
    """The subjects of each node in the run that shows most of them, added up."""
    pairs, counts = np.unique(np.array([nodes, runs], np.intp), axis=1, return_counts=True)
    most = np.zeros(pairs[0].max() + 1, np.intp)
    np.maximum.at(most, pairs[0], counts)
    return int(most.sum())
