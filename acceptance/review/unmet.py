"""The nodes that did not pass, each with its reasons."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from acceptance.review.models import Outcome
from acceptance.trials.matrix import MatrixRow
from evidence.judging.evaluation import Evaluation, Row, Verdict
from evidence.plan.demands import describe_spread
from evidence.units import show_value


@dataclass(frozen=True)
class Reason:
    requirement: str
    verdict: Verdict
    words: str


@dataclass(frozen=True)
class Unmet:
    """Nodes with the same reasons and the same outcome share a row."""

    nodes: list[str]
    verdict: Verdict
    outcome: str
    reasons: tuple[Reason, ...]


def unmet_nodes(
    rows: Sequence[MatrixRow], result: Evaluation, outcomes: Mapping[str, str]
) -> list[Unmet]:
    """Failures come first."""
    reasons: dict[str, list[Reason]] = defaultdict(list)
    for row in rows:
        for node, reason in _reasons(row).items():
            reasons[node].append(reason)
    groups: dict[tuple[Verdict, str, tuple[Reason, ...]], list[str]] = defaultdict(list)
    for node, verdict in result.nodes.items():
        if verdict in (Verdict.FAIL, Verdict.INSUFFICIENT):
            own = tuple(sorted(reasons[node], key=lambda one: one.verdict.rank))
            groups[verdict, _outcome_words(outcomes.get(node)), own].append(node)
    found = (Unmet(nodes, *alike) for alike, nodes in groups.items())
    return sorted(found, key=lambda one: one.verdict.rank)


def _outcome_words(outcome: str | None) -> str:
    if outcome is None:
        return ""
    return "Accepted with an exception" if Outcome(outcome).accepts else Outcome(outcome).label


def _reasons(row: MatrixRow) -> dict[str, Reason]:
    result = row.result
    if result is None or result.verdict not in (Verdict.FAIL, Verdict.INSUFFICIENT):
        return {}
    broken: dict[str, list[Row]] = defaultdict(list)
    for value in result.failed:
        for node in value.nodes:
            broken[node].append(value)
    lacks = {node: one.message for one in reversed(result.missing) for node in one.nodes}
    of_all = next((one.message for one in result.missing if not one.nodes), "")
    name = f"{result.id} {row.title}"
    return {
        node: Reason(name, verdict, _breach(row, broken[node]) or lacks.get(node, of_all))
        for node, verdict in result.nodes.items()
        if verdict in (Verdict.FAIL, Verdict.INSUFFICIENT)
    }


def _breach(row: MatrixRow, values: Sequence[Row]) -> str:
    if not values:
        return ""
    first, *others = values
    measured, needed = show_value(first.value, first.unit), row.criterion
    if first.kind == "spread":
        measured, needed = f"a spread of {measured}", describe_spread(row.requirement)
    more = f", and {len(others):,} more outside the limit" if others else ""
    return f"Found {measured} on {first.subject}{more}. Required: {needed[0].lower()}{needed[1:]}."
