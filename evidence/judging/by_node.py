"""Each node's verdict and measured value on each requirement.

A verdict here is always the one that the engine gave. Only the value is chosen, from those judged.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from evidence.judging.bounds import LOWER_BOUNDS, UPPER_BOUNDS
from evidence.judging.evaluation import RequirementResult, Row, Shown, Verdict
from evidence.measuring.figures import as_float
from evidence.measuring.subjects import selects_node
from evidence.plan.criteria import Criteria
from evidence.plan.requirement import Requirement
from evidence.units import unit_of


@dataclass(frozen=True)
class NodeResult:
    verdict: Verdict
    #: The worst value that the node answers for; of an informational requirement, the middle one.
    value: Shown = None
    unit: str | None = None
    #: As a row's: a `value`, a `spread`, or a statistic `across` the fleet.
    kind: str = "value"
    #: Other nodes answer for the same value: that of a pair, a joint run or the whole fleet.
    is_shared: bool = False
    #: Where the value was read. Of a large fleet's table, only the worst values have a row.
    row: Row | None = None


def results_by_node(
    rule: Requirement, result: RequirementResult, *, only: str | None = None
) -> dict[str, NodeResult]:
    """For each node that the requirement asks something of."""
    measured = _measured(result, only)
    if result.verdict is Verdict.INFO:
        middles = {node: _middle(own) for node, own in measured.items()}
        middles |= {n: _Value(*own) for n, own in result.typical.items() if only in (None, n)}
        return {node: own.result(Verdict.INFO) for node, own in middles.items()}
    badness, results = _badness(rule), {}
    for node, verdict in result.nodes.items():
        if only not in (None, node):
            continue
        if own := measured.get(node):
            results[node] = min(own, key=badness).result(verdict)
        elif verdict is not Verdict.PASS or _is_asked(rule, node):
            results[node] = NodeResult(verdict)
    return results


def with_typical_values(rule: Requirement, result: RequirementResult) -> RequirementResult:
    """An informational requirement's values give way to their extremes and each node's middle."""
    kept = {id(row) for row in (result.actual_row, *result.extremes)}
    rows = tuple(row for row in result.values if row.kind != "value" or id(row) in kept)
    by_node = results_by_node(rule, result).items()
    typical = {node: (one.value, one.unit) for node, one in by_node if one.kind == "value"}
    unlisted = result.unlisted + len(result.values) - len(rows)
    return result.model_copy(update={"values": rows, "typical": typical, "unlisted": unlisted})


@dataclass(slots=True)
class _Value:
    value: Shown
    unit: str | None
    row: Row | None = None

    def result(self, verdict: Verdict) -> NodeResult:
        row = self.row
        if row is None:
            return NodeResult(verdict, self.value, self.unit)
        return NodeResult(verdict, self.value, self.unit, row.kind, len(row.nodes) > 1, row)


def _measured(result: RequirementResult, only: str | None) -> dict[str, list[_Value]]:
    measured: dict[str, list[_Value]] = defaultdict(list)
    for row in result.values:
        for node in row.nodes:
            if only in (None, node):
                measured[node].append(_Value(row.value, row.unit, row))
    for node, (value, unit) in result.worst_passing.items():
        if only in (None, node):
            measured[node].append(_Value(value, unit))
    return measured


def _is_asked(rule: Requirement, node: str) -> bool:
    """Of a node that passed with no value. Every pair is listed, so it is in none."""
    return rule.subjects != "node_pair" and selects_node(rule, "node", node)


def _middle(values: Sequence[_Value]) -> _Value:
    """A node's own figures come before the fleet's."""
    values = [one for one in values if one.row and one.row.kind == "value"] or values
    numbers = [one for one in values if isinstance(one.value, int | float)]
    if not numbers:
        return values[-1]
    numbers.sort(key=_amount)
    return numbers[(len(numbers) - 1) // 2]


def _badness(rule: Requirement) -> Callable[[_Value], tuple[int, float]]:
    """The least is the worst: a broken bound, a warning, then the value nearest to a bound."""
    to_warning = _margin(rule.warn or rule)
    to_bound = _margin(rule) if rule.bounds else to_warning

    def badness(one: _Value) -> tuple[int, float]:
        row = one.row
        if row is None:
            return 4, to_bound(one)
        is_spread = row.kind == "spread"
        if row.within is None:
            return 6, to_bound(one)
        rank = 0 if not row.within else 2 if row.warned else 4
        if is_spread:
            return rank + 1, -_amount(one)
        return rank, to_warning(one) if row.warned else to_bound(one)

    return badness


def _margin(criteria: Criteria) -> Callable[[_Value], float]:
    bounds = {key: as_float(bound.amount) for key, bound in criteria.bounds.items()}
    lowest = max((bounds[key] for key in LOWER_BOUNDS if key in bounds), default=-math.inf)
    highest = min((bounds[key] for key in UPPER_BOUNDS if key in bounds), default=math.inf)
    return lambda one: min(_amount(one) - lowest, highest - _amount(one))


def _amount(one: _Value) -> float:
    """In base units. Texts have no order."""
    return one.value * _factor(one.unit) if isinstance(one.value, int | float) else 0


@lru_cache(256)
def _factor(unit: str | None) -> float:
    return as_float(unit_of(unit).factor)
