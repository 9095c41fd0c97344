"""How a requirement's values lie against its limits, in a size that does not grow with a fleet."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median_low

from evidence.judging.bounds import LOWER_BOUNDS, UPPER_BOUNDS, in_unit
from evidence.judging.evaluation import RequirementResult, Row, Shown, Verdict
from evidence.plan.criteria import Criteria
from evidence.plan.requirement import Requirement
from evidence.units import unit_of

BINS = 48
#: Keeps the distance between any two values a finite number.
_LARGEST = 1e100


@dataclass(frozen=True)
class Limit:
    value: float
    #: Values must not lie below it, rather than above.
    is_floor: bool
    only_warns: bool


@dataclass(frozen=True)
class Heap:
    """Values that lie close together, and that were judged alike."""

    middle: float
    count: int
    verdict: Verdict


@dataclass(frozen=True)
class Distribution:
    is_of_spreads: bool
    #: There were too many to list, so each node stands by its worst or its middle value.
    is_by_node: bool
    unit: str | None
    lowest: float
    median: float
    highest: float
    heaps: list[Heap]
    limits: list[Limit]

    @property
    def count(self) -> int:
        return sum(heap.count for heap in self.heaps)


def distributions(rule: Requirement, result: RequirementResult) -> list[Distribution]:
    """One of its values and one of its spreads, where it has them and they are numbers."""
    found = (_of_values(rule, result), _of_spreads(rule, result))
    return [one for one in found if one]


def _of_values(rule: Requirement, result: RequirementResult) -> Distribution | None:
    # A sum or a count is on another scale than the values that make it up.
    kinds = ("across",) if rule.across in ("sum", "count") else ("value", "across")
    rows = [row for row in result.values if row.kind in kinds]
    judged = [(row.value, row.unit, _verdict(row)) for row in rows]
    if result.worst_passing:
        judged = list(_worst_of_each_node(rows, result))
    elif result.typical:
        judged = [(value, unit, Verdict.INFO) for value, unit in result.typical.values()]
    elif result.unlisted and not any(row.within is not None for row in rows if row.kind == "value"):
        return None  # the few that are listed do not show how the rest lie
    units = [unit for value, unit, _ in judged if isinstance(value, int | float)]
    if not units:
        return None
    unit = next((bound.unit for bound in rule.limits), units[0])
    limits = [limit for level in rule.levels for limit in _limits(level, unit, level is not rule)]
    return _gathered(judged, unit, limits, is_by_node=bool(result.worst_passing or result.typical))


def _worst_of_each_node(
    rows: Sequence[Row], result: RequirementResult
) -> Iterator[tuple[Shown, str | None, Verdict]]:
    """All that broke a bound, then one value for each of the other nodes."""
    breaches = [row for row in rows if row.within is False or row.warned]
    yield from ((row.value, row.unit, _verdict(row)) for row in breaches)
    shown = {node for row in breaches for node in row.nodes}
    for node, (value, unit) in result.worst_passing.items():
        if node not in shown:
            yield value, unit, Verdict.PASS


def _of_spreads(rule: Requirement, result: RequirementResult) -> Distribution | None:
    judged = [(row.value, row.unit, _verdict(row)) for row in result.values if row.kind == "spread"]
    limits = [
        Limit(_number(in_unit(level.spread.at_most.amount, "%")), False, level is not rule)
        for level in rule.levels
        if level.spread
    ]
    return _gathered(judged, "%", limits, is_of_spreads=True)


def _verdict(row: Row) -> Verdict:
    if row.within is None:
        return Verdict.INFO
    if not row.within:
        return Verdict.FAIL
    return Verdict.WARN if row.warned else Verdict.PASS


def _limits(criteria: Criteria, unit: str | None, only_warns: bool) -> Iterator[Limit]:
    for key, bound in criteria.bounds.items():
        value = _number(in_unit(bound.amount, unit))
        if key in LOWER_BOUNDS:
            yield Limit(value, True, only_warns)
        if key in UPPER_BOUNDS:
            yield Limit(value, False, only_warns)


def _number(value: Shown) -> float:
    return min(max(float(_LARGEST if value is None else value), -_LARGEST), _LARGEST)


def _gathered(
    judged: Sequence[tuple[Shown, str | None, Verdict]],
    unit: str | None,
    limits: list[Limit],
    *,
    is_of_spreads: bool = False,
    is_by_node: bool = False,
) -> Distribution | None:
    wanted = unit_of(unit)
    factors = {
        own: float(unit_of(own).factor / wanted.factor)
        for own in {own for _, own, _ in judged}
        if unit_of(own).dimension == wanted.dimension
    }
    points = [
        (_number(value) * factors[own], verdict)
        for value, own, verdict in judged
        if own in factors and isinstance(value, int | float)
    ]
    if not points:
        return None
    values = sorted(value for value, _ in points)
    ends = [values[0], values[-1], *(limit.value for limit in limits)]
    start, width = min(ends), (max(ends) - min(ends)) / BINS or 1
    bins: dict[tuple[int, Verdict], list[float]] = defaultdict(list)
    for value, verdict in points:
        bins[round((value - start) / width), verdict].append(value)
    # A heap stays among its own values, so that none is drawn on the wrong side of a limit.
    heaps = [
        Heap(min(max(start + number * width, min(own)), max(own)), len(own), verdict)
        for (number, verdict), own in bins.items()
    ]
    return Distribution(
        is_of_spreads, is_by_node, unit, values[0], median_low(values), values[-1], heaps, limits
    )
