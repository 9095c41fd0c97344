"""The grid of servers against requirements: what a filter keeps of it, with problems first."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

from django import forms

from acceptance.trials.matrix import MatrixRow
from evidence.hosts import HostNames, expand_hosts
from evidence.judging.by_node import NodeResult
from evidence.judging.diagnosis.results import Kind
from evidence.judging.evaluation import Evaluation, Verdict
from evidence.plan.requirement import Requirement
from evidence.plan.retelling import plainly_quoted
from evidence.plan.schema import Plan
from evidence.plan.wording import capital, stage_title
from evidence.units import show_value, unit_of
from evidence.views.grid import NOT_ASKED, VERDICT_MARKED, Column, Grid

_RANKS = {mark: verdict.rank for mark, verdict in VERDICT_MARKED.items()}
_RANKS[NOT_ASKED] = len(_RANKS)
_PROBLEMS = (Verdict.FAIL, Verdict.INSUFFICIENT, Verdict.WARN)


class GridFilter(forms.Form):
    node = forms.CharField(
        label="Servers",
        required=False,
        max_length=2000,
        widget=forms.TextInput({"placeholder": "Name, or gpu-[01-16]"}),
    )
    status = forms.ChoiceField(label="Result", required=False)
    rack = forms.ChoiceField(label="Rack", required=False)
    stage = forms.ChoiceField(label="Stage", required=False)
    requirement = forms.ChoiceField(label="Requirement", required=False)

    def __init__(self, data: Any, plan: Plan, rows: Sequence[MatrixRow]) -> None:
        super().__init__(data)
        never = {Verdict.INFO} if plan.tranches else {Verdict.INFO, Verdict.NOT_DELIVERED}
        choices = {
            "status": [(one.value, one.words) for one in Verdict if one not in never],
            "rack": [(name, name) for name in racks_in_order(plan)],
            "stage": [(name, stage_title(name)) for name in plan.stages],
            "requirement": [(r.requirement.id, f"{r.requirement.id} {r.title}") for r in rows],
        }
        for name, own in choices.items():
            field = self.fields[name]
            assert isinstance(field, forms.ChoiceField)
            field.choices = [("", "Any"), *own]
            field.error_messages["invalid_choice"] = "This trial has no “%(value)s”."
            if len(own) < 2 and not data.get(name):
                del self.fields[name]

    def clean_node(self) -> str:
        text: str = self.cleaned_data["node"]
        if "[" in text:
            try:
                expand_hosts(text)
            except ValueError as error:
                raise forms.ValidationError(capital(plainly_quoted(str(error)))) from None
        return text

    @property
    def chosen(self) -> dict[str, str]:
        """What is asked for. A choice with a mistake in it narrows nothing."""
        self.is_valid()
        return {name: value for name, value in self.cleaned_data.items() if value}

    @property
    def in_words(self) -> str:
        """For paper and the workbook, which do not show the form."""
        words = []
        for name, value in self.chosen.items():
            field = self.fields[name]
            labels = dict(getattr(field, "choices", ()))
            words.append(f"{field.label}: {labels.get(value, value)}")
        return "; ".join(words)


@dataclass(frozen=True)
class GridColumn:
    row: MatrixRow
    cells: Column
    #: Over the servers that the filter keeps.
    worst: Verdict | None

    @property
    def has_problems(self) -> bool:
        return self.worst in _PROBLEMS

    @property
    def id(self) -> str:
        return self.row.requirement.id

    @cached_property
    def shortened(self) -> Callable[[NodeResult], NodeResult]:
        return shortener(self.row.requirement)

    @property
    def verdict_of_no_server(self) -> Verdict | None:
        """Its own verdict, where that is a problem which none of its cells shows."""
        verdict = self.row.result.verdict if self.row.result else None
        if verdict in _PROBLEMS and verdict.symbol not in self.cells.marks:
            return verdict
        return None


class GridRow(NamedTuple):
    node: str
    rack: str
    #: On the whole plan, whichever requirements are shown.
    verdict: Verdict
    #: In the grid's order of nodes.
    place: int


@dataclass(frozen=True)
class Selection:
    """What a filter keeps of the grid."""

    plan: Plan
    brief: Evaluation
    grid: Grid
    requirements: Sequence[MatrixRow]
    chosen: dict[str, str]

    @cached_property
    def _kept_requirements(self) -> list[MatrixRow]:
        name, stage = self.chosen.get("requirement"), self.chosen.get("stage")
        return [
            row
            for row in self.requirements
            if name in (None, row.requirement.id) and (stage is None or stage in row.stages)
        ]

    @cached_property
    def rows(self) -> list[GridRow]:
        """The worst first, and among equals those with the most problems."""
        marks = [self.grid.columns[row.requirement.id].marks for row in self._kept_requirements]
        is_whole = len(marks) == len(self.requirements)
        is_named = _name_test(self.chosen.get("node"), self.grid.nodes)
        rack, status = self.chosen.get("rack"), self.chosen.get("status")
        rack_of, verdicts = self.plan.system.rack_of, self.brief.nodes

        # Most servers of a large order have the same marks.
        @cache
        def urgency(verdict: Verdict, own: str) -> tuple[int, list[int]] | None:
            shown = verdict if is_whole else VERDICT_MARKED.get(_worst_mark(own))
            if shown is None or status not in (None, shown):
                return None
            return shown.rank, _fewest_problems(own)

        kept = []
        for place, own in enumerate(map("".join, zip(*marks, strict=True))):
            node = self.grid.nodes[place]
            row = GridRow(node, rack_of.get(node, ""), verdicts[node], place)
            if (key := urgency(row.verdict, own)) and rack in (None, row.rack) and is_named(node):
                kept.append((key, row))
        kept.sort(key=lambda one: (one[0], one[1].node not in self.culprits))
        return [row for _, row in kept]

    @cached_property
    def culprits(self) -> frozenset[str]:
        """The servers that a search has named, and that are not repaired yet."""
        return frozenset(one.name for one in self.brief.unrepaired if one.kind is Kind.NODE)

    @cached_property
    def columns(self) -> list[GridColumn]:
        """The worst first, and among equals those that concern the most servers."""
        kept = []
        has_every_row = len(self.rows) == len(self.grid.nodes)
        for number, row in enumerate(self._kept_requirements):
            cells = self.grid.columns[row.requirement.id]
            own = cells.marks
            if not has_every_row:
                own = "".join([own[one.place] for one in self.rows])
            # A requirement can fail or lack evidence with no server to answer for it.
            overall = row.result.verdict.symbol if row.result and has_every_row else ""
            mark = _worst_mark(own + overall)
            column = GridColumn(row, cells, VERDICT_MARKED.get(mark))
            kept.append((_RANKS[mark], _fewest_problems(own), number, column))
        return [column for *_, column in sorted(kept)]


def _worst_mark(marks: str) -> str:
    return min(
        (mark for mark in _RANKS if mark in marks), key=_RANKS.__getitem__, default=NOT_ASKED
    )


def _fewest_problems(marks: str) -> list[int]:
    """A sort key that is least for the most failures, then for the most gaps and warnings."""
    return [-marks.count(verdict.symbol) for verdict in _PROBLEMS]


def _name_test(typed: str | None, nodes: Sequence[str]) -> Callable[[str], bool]:
    """A host list or a whole name means exactly those. Any other word is part of a name."""
    if typed is None:
        return lambda node: True
    known, is_list = HostNames(nodes), "[" in typed or ".." in typed
    try:
        words = expand_hosts(typed) if is_list else typed.replace(",", " ").split()
    except ValueError:
        words = [typed]
    exact = {known.find(word) for word in words}
    parts = [] if is_list else [word.lower() for word in words if not known.find(word)]
    return lambda node: node in exact or any(part in node.lower() for part in parts)


def verdict_in_words(own: Verdict, of_server: Verdict) -> str:
    """A server that is there can still wait, with a test that needs the later ones."""
    is_waiting = own is Verdict.NOT_DELIVERED and of_server is not Verdict.NOT_DELIVERED
    return "Waits for a later tranche" if is_waiting else own.words


def value_in_words(result: NodeResult) -> str:
    """Says so where the value is not simply the server's own. Empty if there is none."""
    if result.value is None:
        return ""
    words = show_value(result.value, result.unit)
    if result.kind == "across":
        return f"{words} over all servers"
    if result.kind == "spread":
        return f"{words} spread" + (" between servers" if result.is_shared else "")
    return f"{words}, shared" if result.is_shared else words


def shortener(rule: Requirement) -> Callable[[NodeResult], NodeResult]:
    """Cuts a value to four digits, or as many more as keep it on its own side of every limit."""
    edges_in = cache(partial(_edges, rule))

    def shortened(result: NodeResult) -> NodeResult:
        value, edges = result.value, edges_in(result.unit, result.kind)
        if not isinstance(value, float) or edges is None:
            return result
        for digits in range(4, 7):
            short = float(round(value) if abs(value) >= 10**digits else f"{value:.{digits}g}")
            if not any(min(short, value) <= edge <= max(short, value) for edge in edges):
                return replace(result, value=short)
        return result

    return shortened


def _edges(rule: Requirement, unit: str | None, kind: str) -> list[float] | None:
    """Its limits in this unit. None if such a value must be shown whole."""
    known = unit_of(unit)
    limits = [limit for level in rule.levels for limit in level.bounds.values()]
    if kind == "spread":
        limits = [level.spread.at_most for level in rule.levels if level.spread]
    if (
        unit in ("h", "min")  # they are shown as a clock would
        or any(level.same or level.one_of or level.none_of for level in rule.levels)
        or any(limit.amount and limit.dimension != known.dimension for limit in limits)
    ):
        return None
    return [float(limit.amount / known.factor) for limit in limits]


def racks_in_order(plan: Plan) -> list[str]:
    """As their nodes are listed. The signed plan sorts their names, with 10 before 2."""
    rack_of = plan.system.rack_of
    return list(dict.fromkeys(rack_of[node] for node in plan.system.nodes.names if node in rack_of))


def tally(plan: Plan, brief: Evaluation) -> tuple[Counter[Verdict], int]:
    """How many servers have each verdict, and how many the plan counts that no run has named."""
    return Counter(brief.nodes.values()), max(plan.system.nodes.count - len(brief.nodes), 0)
