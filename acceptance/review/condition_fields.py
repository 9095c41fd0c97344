"""The part of the decision's form that asks for its conditions, and how each one closes."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django import forms

from acceptance.common.forms import long_text
from acceptance.review.services.conditions import OWN_RULE_ID, Stipulation, UnfitTerm, as_terms
from acceptance.trials.models import Side
from evidence.documents.model import document_from
from evidence.hosts import expand_hosts
from evidence.judging.evaluation import RequirementResult
from evidence.metrics import METRICS
from evidence.plan import wording
from evidence.plan.obstacles import known_metrics
from evidence.plan.schema import Plan
from evidence.plan.typed_criteria import Unclear, read_criterion
from evidence.units import quantity_or_none, show_value

MOST_COMMENTS = 10
CONFIRM, REPEAT, OWN_RULE = "confirm", "repeat", "rule"
_ONLY_THE_ACCEPTED = " Those that you do not accept are left out, unless the test needs them."
_SUBJECTS = {
    "gpu": "Each card",
    "node": "Each node",
    "gpu_pair": "Each pair of cards",
    "node_pair": "Each pair of nodes",
    "run": "All the nodes together",
}
_STATISTICS = {
    "every": "Every reading",
    "median": "The median",
    "mean": "The mean",
    "min": "The lowest reading",
    "max": "The highest reading",
    "last": "The last reading",
    "increase": "The increase during the run",
    "count": "How often it occurs",
}
_COMPARISONS = {
    "at_most": "at most",
    "at_least": "at least",
    "below": "below",
    "above": "above",
    "equals": "equal to",
}


def metric_names(plan: Plan) -> dict[str, str]:
    """Each metric that a rule can use, by the name that the form offers for it."""
    named: dict[str, str] = {}
    usable = (known_metrics(plan) | {one.metric for one in plan.requirements}) - {"attested"}
    for metric in sorted(usable):
        title = wording.metric_title(metric)
        named[f"{title} ({metric})" if title in named else title] = metric
    return dict(sorted(named.items()))


@dataclass(frozen=True)
class ConditionGroup:
    """The fields of one condition."""

    form: forms.Form
    suffix: str
    legend: str
    #: The requirement that it is an exception to.
    requirement: str | None = None

    def __getitem__(self, name: str) -> forms.BoundField:
        return self.form[f"{name}_{self.suffix}"]

    @property
    def is_begun(self) -> bool:
        return any(self[name].value() for name in ("text", "deadline", "metric", "limit"))

    def answer(self, name: str) -> Any:
        return self.form.cleaned_data.get(self[name].name)

    def refuse(self, name: str, words: str) -> None:
        if self[name].name not in self.form.errors:
            self.form.add_error(self[name].name, words)


class ConditionFields:
    """Adds to a form an exception for each requirement that did not pass, and some comments."""

    def __init__(
        self,
        form: forms.Form,
        plan: Plan,
        unproved: Iterable[RequirementResult],
        later: Collection[str],
    ) -> None:
        self._plan, self._later, self.metrics = plan, later, metric_names(plan)
        self.exceptions, self.comments = [], []
        for one in unproved:
            legend = f"Exception for {one.id} {one.title}"
            self.exceptions.append(ConditionGroup(form, one.id.encode().hex(), legend, one.id))
            self._add(self.exceptions[-1], one.unproved_on)
        for number in range(1, MOST_COMMENTS + 1):
            suffix = f"n{number}" if number > 1 else ""
            self.comments.append(ConditionGroup(form, suffix, f"Comment {number}"))
            self._add(self.comments[-1], [])

    def _add(self, group: ConditionGroup, nodes: list[str]) -> None:
        def choice(label: str, choices: Iterable[tuple[str, str]], **options: Any) -> forms.Field:
            return forms.ChoiceField(label=label, choices=list(choices), required=False, **options)

        ways = {CONFIRM: "Both parties confirm it", REPEAT: "A requirement passes again"}
        if group.requirement:
            ways = {REPEAT: f"{group.requirement} passes in a retest"}
        ways[OWN_RULE] = "A rule of its own holds in a retest"
        mandatory = (one for one in self._plan.requirements if not one.informational)
        fields = {
            "text": long_text(
                "Why it is accepted" if group.requirement else "What is to be done",
                2,
                required=False,
            ),
            "owner": choice("Owner", Side.choices, initial=Side.SUPPLIER),
            "deadline": forms.DateField(
                label="Deadline",
                required=False,
                widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"),
            ),
            "way": choice(
                "It closes when", ways.items(), initial=next(iter(ways)), widget=forms.RadioSelect
            ),
            "closure": choice(
                "Requirement",
                [("", "—"), *((one.id, f"{one.id} {one.title}") for one in mandatory)],
            ),
            "stage": choice(
                "Stage", ((name, wording.stage_title(name)) for name in self._plan.stages)
            ),
            "metric": forms.CharField(
                label="What is measured",
                required=False,
                max_length=200,
                help_text="Type a word, such as temperature, and pick from the list.",
                widget=forms.TextInput({"list": "condition-metrics", "autocomplete": "off"}),
            ),
            "each": choice("It must hold for", _SUBJECTS.items()),
            "statistic": choice("Judged by", _STATISTICS.items()),
            "comparison": choice(
                "It must be", ((one, one.capitalize()) for one in _COMPARISONS.values())
            ),
            "limit": forms.CharField(
                label="Limit",
                required=False,
                max_length=200,
                help_text="With its unit, such as 80 °C.",
            ),
            "nodes": forms.CharField(
                label="Nodes to retest",
                required=False,
                max_length=100_000,
                initial=", ".join(nodes),
                help_text="All of the stage's nodes, if left empty."
                + (_ONLY_THE_ACCEPTED if group.requirement else ""),
            ),
        }
        group.form.fields |= {f"{name}_{group.suffix}": field for name, field in fields.items()}

    def start_from(self, conditions: Sequence[Mapping[str, Any]]) -> list[str]:
        """Fills in an earlier proposal's. Returns the requirements that need no exception now."""
        exceptions = {group.requirement: group for group in self.exceptions}
        comments, needless = iter(self.comments), []
        for terms in conditions:
            excused = terms["requirement"]
            group = exceptions.get(excused) if excused else next(comments, None)
            if group:
                answers = self._answers_of(terms).items()
                group.form.initial.update({group[name].name: value for name, value in answers})
            elif excused:
                needless.append(excused)
        return needless

    def _answers_of(self, terms: Mapping[str, Any]) -> dict[str, Any]:
        answers = {name: terms[name] for name in ("text", "owner", "deadline")}
        if terms["plan"] is None:
            return answers | {"way": CONFIRM}
        retest = document_from(Plan, terms["plan"])
        (rule,) = retest.requirements
        stages = retest.stages_of(rule)
        nodes = dict.fromkeys(node for stage in stages for node in retest.nodes_in(stage).names)
        is_all = nodes.keys() == set(retest.system.nodes.names)
        answers["nodes"] = "" if is_all else ", ".join(nodes)
        if rule.id != OWN_RULE_ID:
            return answers | {"way": REPEAT, "closure": rule.id}
        names = {metric: name for name, metric in self.metrics.items()}
        answers |= {"way": OWN_RULE, "metric": names.get(rule.metric, rule.metric)}
        answers |= {"stage": stages[0], "each": rule.subjects, "statistic": rule.statistic}
        limits = [(key, limit) for key in _COMPARISONS if (limit := getattr(rule, key))]
        if len(limits) == 1:  # otherwise the form asks for the limit again
            ((key, limit),) = limits
            answers |= {"comparison": _COMPARISONS[key], "limit": str(limit)}
        return answers

    def clean(self) -> list[Stipulation]:
        """Call from the form's `clean`. What is wrong becomes an error of its field."""
        begun = (group for group in (*self.exceptions, *self.comments) if group.is_begun)
        return [given for group in begun if (given := self._stipulation(group))]

    def _stipulation(self, group: ConditionGroup) -> Stipulation | None:
        way = group.answer("way") or group["way"].initial
        needed = ["text", "owner", "deadline"]
        if way == OWN_RULE:
            needed += ["stage", "metric", "each", "statistic", "comparison", "limit"]
        elif way == REPEAT and not group.requirement:
            needed.append("closure")
        if lacking := [name for name in needed if not group.answer(name)]:
            for name in lacking:
                group.refuse(name, f"Fill this in for “{group.legend}”.")
            return None
        try:
            is_retested = way != CONFIRM and group.answer("nodes")
            nodes = expand_hosts(group.answer("nodes")) if is_retested else ()
        except ValueError as error:
            group.refuse("nodes", str(error))
            return None
        closure: str | dict[str, Any] | None = None
        if way == REPEAT:
            closure = group.requirement or group.answer("closure")
        elif way == OWN_RULE and (closure := self._rule(group)) is None:
            return None
        text, owner, deadline = map(group.answer, ("text", "owner", "deadline"))
        given = Stipulation(text, owner, deadline, closure, nodes, group.requirement)
        try:
            as_terms(given, self._plan, self._later)
        except UnfitTerm as refusal:
            group.refuse(refusal.term, str(refusal))
            return None
        return given

    def _rule(self, group: ConditionGroup) -> dict[str, Any] | None:
        typed, limit = group.answer("metric").casefold(), group.answer("limit")
        fitting = (own for name, own in self.metrics.items() if typed in (name.casefold(), own))
        if (metric := next(fitting, None)) is None:
            group.refuse("metric", "Nothing of that name is measured. Pick one from the list.")
            return None
        try:
            bound = read_criterion(f"{group.answer('comparison')} {limit}")
        except Unclear as error:
            group.refuse("limit", str(error))
            return None
        unit = METRICS[metric].unit if metric in METRICS else None
        amount, is_counted = quantity_or_none(limit), group.answer("statistic") == "count"
        if amount and not (amount.dimension or is_counted or unit in (None, "ratio", "IOPS")):
            group.refuse(
                "limit", f"Add its unit, such as {show_value(float(amount.amount), unit)}."
            )
            return None
        chosen = {name: group.answer(name) for name in ("stage", "each", "statistic")}
        return {**chosen, "metric": metric, **bound}
