"""(highest − lowest) / highest, between cards, runs or nodes."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from evidence.plan.requirement import Spread
from evidence.rules.bounds import Entry, Judged, in_unit, row_of
from evidence.rules.coverage import count_repeats
from evidence.rules.figures import Gap, Reason
from evidence.rules.references import subject_key
from evidence.rules.results import show_value
from evidence.rules.statistics import median

Member = tuple[Fraction, Entry]


def judge_spread(
    spread: Spread, entries: Sequence[Entry], per_card: bool, nodes: tuple[str, ...]
) -> tuple[list[Judged], list[Gap]]:
    groups: dict[Any, list[Member]] = defaultdict(list)
    for entry in entries:
        figure = entry.figure
        if figure.tied and figure.typical is not None:
            group = {
                "gpus": (figure.subject.node, figure.split, None if per_card else entry.run.id),
                "runs": subject_key(figure),
                "nodes": figure.split,
            }[spread.between]
            groups[group].append((figure.typical, entry))
    judged, gaps = [], []
    for members in groups.values():
        members = _node_medians(members) if spread.between == "nodes" else members
        first = members[0][1].figure
        owners = nodes if spread.between == "nodes" else first.nodes
        if _distinct(spread, members) < 2:
            between = "cards" if spread.between == "gpus" else spread.between
            what = f"{first.name}: a spread needs results from two {between} or more"
            gaps.append(Gap(Reason.TOO_FEW_SAMPLES, what, owners))
        if len(members) > 1:
            judged.append(_judge(spread, members, owners))
    return judged, gaps


def _node_medians(members: list[Member]) -> list[Member]:
    by_node: dict[str, list[Member]] = defaultdict(list)
    for member in members:
        for node in member[1].figure.nodes:
            by_node[node].append(member)
    medians = [(median([amount for amount, _ in own]), own) for own in by_node.values()]
    return [(mid, min(own, key=lambda member: abs(member[0] - mid))[1]) for mid, own in medians]


def _distinct(spread: Spread, members: list[Member]) -> int:
    if spread.between == "runs":
        return count_repeats(entry.run for _, entry in members)
    if spread.between == "gpus":
        return len({entry.figure.subject for _, entry in members})
    return len(members)


def _judge(spread: Spread, members: list[Member], nodes: tuple[str, ...]) -> Judged:
    (low, lowest), (high, highest) = (pick(members, key=lambda m: m[0]) for pick in (min, max))
    percent = 100 * (high - low) / (abs(high) or abs(low) or 1)

    def describe(amount: Fraction, entry: Entry) -> str:
        unit = entry.figure.unit
        return (
            f"{show_value(in_unit(amount, unit), unit)} ({entry.figure.name}, run {entry.run.id})"
        )

    row = row_of(
        lowest,
        lowest.figure.typical_source or lowest.figure.points[0].source,
        kind="spread",
        value=in_unit(percent, "%"),
        unit="%",
        detail=f"from {describe(low, lowest)} to {describe(high, highest)}",
        within=percent <= spread.at_most.amount,
        nodes=nodes,
        runs=tuple(dict.fromkeys((lowest.run.id, highest.run.id))),
    )
    return Judged(row, spread.at_most.amount - percent)
