"""(highest − lowest) / highest, between cards, runs or nodes."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from evidence.columns import Coded, Groups, Rows
from evidence.doubts import Doubt, Reason
from evidence.judging.bounds import Comparison, Judged, in_unit
from evidence.judging.counted_runs import CountedRun
from evidence.judging.coverage import Coverage, count_repeats
from evidence.judging.references import identities
from evidence.measuring.figures import Flag, Subject, as_float
from evidence.measuring.statistics import Medians, Ranking
from evidence.plan.criteria import Spread


def judge_spread(
    spread: Spread, comparison: Comparison, coverage: Coverage
) -> Iterator[Judged | Doubt]:
    figures, system = comparison.figures, coverage.plan.system
    rows = np.flatnonzero(figures.has(Flag.TYPICAL) & ~figures.has(Flag.PROVISIONAL) & figures.tied)
    members = Groups(np.arange(len(rows)), np.arange(len(rows)))
    if spread.between == "nodes":
        # Each node stands by its median. A pair's figure counts for both its ends.
        sizes = figures.subjects.take(rows).floats(lambda subject: len(subject.nodes))
        parts = [(rows[sizes > end], end) for end in range(int(sizes.max(initial=1)))]
        nodes = Coded.join([_nth_node(figures.subjects.take(some), end) for some, end in parts])
        rows = np.concatenate([some for some, _ in parts])
        members = Groups.by(nodes, figures.splits.take(rows))
    all_rows = rows  # the lambda is called after `rows` has changed
    medians = Medians(figures.floats()[rows], members, lambda n: figures.amount(all_rows[n]))
    rows = all_rows[medians.rows]
    subjects, runs = figures.subjects.take(rows), figures.citations.map(lambda c: c.run).take(rows)
    partitions = subjects.map(lambda subject: system.partition_with(subject.nodes))
    per_card = coverage.plan.stages[coverage.stage].per == "gpu"
    together: list[Coded[Any]] = [partitions, figures.splits.take(rows)]
    if spread.between == "runs":
        together.append(identities(figures.subjects).take(rows))
    elif spread.between == "gpus":
        together += [subjects.map(lambda subject: subject.node), *([] if per_card else [runs])]
    groups, by_id = Groups.by(*together), {run.id: run for run in coverage.runs}
    ranking = Ranking(medians.floats, groups)
    extremes = zip(ranking.rows("min")[0], ranking.rows("max")[0], strict=True)
    for group, (low, high) in zip(groups.each(), extremes, strict=True):
        answering = subjects[low].nodes
        if spread.between == "nodes":
            like = (n for n in coverage.nodes if system.partition_of.get(n, "") == partitions[low])
            shown = (node for subject in subjects.take(group).used() for node in subject.nodes)
            answering = tuple(like) or tuple(dict.fromkeys(shown))
        if _distinct(spread, comparison, rows[group], by_id) < 2:
            between = "cards" if spread.between == "gpus" else spread.between
            what = f"{figures.name(rows[low])}: a spread needs results from two {between} or more"
            yield Doubt(Reason.TOO_FEW_SAMPLES, what, answering)
        if len(group) > 1:
            ends = [(int(rows[member]), medians.amount(member)) for member in (low, high)]
            yield _judged(spread, comparison, ends, answering)


def _nth_node(subjects: Coded[Subject], place: int) -> Coded[tuple[str, ...]]:
    return subjects.map(lambda subject: subject.nodes[place : place + 1])


def _distinct(
    spread: Spread, comparison: Comparison, rows: Rows, runs: Mapping[str, CountedRun]
) -> int:
    if spread.between == "runs":
        return count_repeats(
            runs[one.run] for one in comparison.figures.citations.take(rows).used()
        )
    if spread.between == "gpus":
        return len({subject.key for subject in comparison.figures.subjects.take(rows).used()})
    return len(rows)


def _judged(
    spread: Spread, comparison: Comparison, ends: list[tuple[int, Fraction]], nodes: tuple[str, ...]
) -> Judged:
    figures, (lowest, low), (_, high) = comparison.figures, *ends
    percent = 100 * (high - low) / (abs(high) or abs(low) or 1)
    first, last = (
        f"{comparison.as_reported(row, amount)} "
        f"({figures.name(row)}, run {figures.citations[row].run})"
        for row, amount in ends
    )
    row = comparison.row(
        lowest,
        kind="spread",
        value=in_unit(percent, "%"),
        unit="%",
        reference=comparison.in_reported_unit(lowest, high),
        detail=f"from {first} to {last}",
        within=percent <= spread.at_most.amount,
        nodes=nodes,
        runs=tuple(dict.fromkeys(figures.citations[row].run for row, _ in ends)),
    )
    return Judged(row, as_float(spread.at_most.amount - percent))
