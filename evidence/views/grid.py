"""Every node's result on every requirement, small enough to read for each view of a page."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from evidence.judging.by_node import NodeResult, results_by_node
from evidence.judging.evaluation import Evaluation, RequirementResult, Verdict
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.views.distribution import Distribution, distributions

#: The mark of a node that a requirement asks nothing of. Any other is its verdict's symbol.
NOT_ASKED = "·"
VERDICT_MARKED = {verdict.symbol: verdict for verdict in Verdict}

#: A value's unit and kind, and whether it is shared.
Form = tuple[str | None, str, bool]


@dataclass(frozen=True)
class Column:
    """One requirement. Its marks and values are in the order of the grid's nodes."""

    marks: str
    values: list[Any]
    usual_form: Form
    other_forms: dict[int, Form]
    distributions: list[Distribution]

    def result(self, place: int) -> NodeResult | None:
        if (mark := self.marks[place]) == NOT_ASKED:
            return None
        form = self.other_forms.get(place, self.usual_form)
        return NodeResult(VERDICT_MARKED[mark], self.values[place], *form)

    @property
    def tally(self) -> list[tuple[Verdict, int]]:
        """How many nodes have each verdict, the worst first."""
        counts = ((verdict, self.marks.count(verdict.symbol)) for verdict in Verdict)
        return [(verdict, count) for verdict, count in counts if count]

    @property
    def asked(self) -> int:
        return len(self.marks) - self.marks.count(NOT_ASKED)


@dataclass(frozen=True)
class Grid:
    nodes: list[str]
    #: By requirement id.
    columns: dict[str, Column]


def grid_of(plan: Plan, evaluation: Evaluation) -> Grid:
    nodes, rules = list(evaluation.nodes), {rule.id: rule for rule in plan.requirements}
    columns = {one.id: _column(rules[one.id], one, nodes) for one in evaluation.requirements}
    return Grid(nodes, columns)


def _column(rule: Requirement, result: RequirementResult, nodes: list[str]) -> Column:
    found = results_by_node(rule, result)
    results = [found.get(node) for node in nodes]
    forms = {
        place: (one.unit, one.kind, one.is_shared)
        for place, one in enumerate(results)
        if one and one.value is not None
    }
    usual = Counter(forms.values()).most_common(1)[0][0] if forms else (None, "value", False)
    return Column(
        marks="".join(one.verdict.symbol if one else NOT_ASKED for one in results),
        values=[one.value if one else None for one in results],
        usual_form=usual,
        other_forms={place: form for place, form in forms.items() if form != usual},
        distributions=distributions(rule, result),
    )
