from collections import Counter
from collections.abc import Sequence
from typing import Any

from django import forms
from django.forms.boundfield import BoundWidget
from django.http import QueryDict

from acceptance.common.forms import long_text
from acceptance.review.condition_fields import ConditionFields
from acceptance.review.models import Decision, Finding, Outcome
from acceptance.review.services.conditions import open_conditions
from acceptance.review.services.decisions import Terms
from acceptance.trials.models import Evaluation
from acceptance.trials.verdicts.parts import problems_of
from evidence.hosts import expand_hosts, name_some
from evidence.judging.evaluation import Verdict

_MEANINGS = {
    Outcome.ACCEPTED: "The customer takes them as they are. Only for servers that passed.",
    Outcome.ACCEPTED_WITH_COMMENTS: "The customer takes them, and something is still to be done.",
    Outcome.REPEAT_AFTER_REPAIR: "Not taken yet. The supplier repairs them, and tests them again.",
    Outcome.REJECTED: "The customer does not take them.",
    Outcome.INSUFFICIENT_EVIDENCE: "Not taken yet. More test results are needed first.",
}
#: The servers that can be set apart in one choice, by their verdict.
_SET_APART = {Verdict.FAIL: "that failed", Verdict.INSUFFICIENT: "with too little evidence"}


class DecisionForm(forms.Form):
    """The outcome, with its conditions."""

    evaluation = forms.UUIDField(widget=forms.HiddenInput)
    outcome = forms.ChoiceField(
        label="The delivery is", choices=Outcome.choices, widget=forms.RadioSelect
    )
    remarks = long_text("Remarks", required=False, help_text="Printed on the report's first page.")
    #: The proposal that it is filled in from, and those of its exceptions that are left out.
    earlier: Decision | None = None
    needless: Sequence[str] = ()

    def __init__(self, whole: Evaluation, evaluation: Evaluation, **arguments: Any) -> None:
        """`evaluation` is the `whole`, or the outline of its part about one tranche."""
        initial = {
            "evaluation": whole.id,
            "outcome": Outcome.ACCEPTED if evaluation.brief.verdict.passes else None,
        }
        super().__init__(initial=initial, **arguments)
        self._whole, self._evaluation = whole, evaluation
        unproved = evaluation.brief.having(Verdict.FAIL, Verdict.INSUFFICIENT)
        if unproved:  # the brief does not say on which nodes
            problems = problems_of(whole)
            own = problems.of_tranche(evaluation.tranche) if evaluation.tranche else problems
            unproved = own.having(Verdict.FAIL, Verdict.INSUFFICIENT)
        self.conditions = ConditionFields(
            self, evaluation.plan_version.plan, unproved, evaluation.later_nodes
        )
        if earlier := open_conditions(evaluation.trial):
            self.fields["ends"] = forms.MultipleChoiceField(
                label="Earlier conditions that this decision ends unmet",
                required=False,
                choices=[(str(one), f"{one}: {one.terms['text']}") for one in earlier],
                widget=forms.CheckboxSelectMultiple,
            )
        for verdict, words in _SET_APART.items():
            if 0 < len(nodes := self._having(verdict)) < len(evaluation.brief.nodes):
                servers = "the server" if len(nodes) == 1 else f"the {len(nodes):,} servers"
                self.fields[f"apart_{verdict}"] = forms.ChoiceField(
                    label=f"But for {servers} {words}",
                    help_text=name_some(nodes),
                    required=False,
                    choices=[("", "The same as the others"), *Outcome.choices[1:]],
                )
        for outcome in Outcome if len(evaluation.brief.nodes) > 1 else ():
            self.fields[f"nodes_{outcome}"] = forms.CharField(
                label=outcome.label, required=False, max_length=100_000
            )

    def start_from(self, earlier: Decision) -> None:
        """So that no condition is lost with a proposal that lapsed or was declined."""
        content = earlier.proposal.content
        self.earlier, self.needless = earlier, self.conditions.start_from(content["conditions"])
        self.initial.update({name: content.get(name) for name in ("outcome", "remarks", "ends")})
        for outcome in Outcome:
            named = (node for node, own in content["nodes"].items() if own == outcome)
            self.initial[f"nodes_{outcome}"] = ", ".join(
                node for node in named if node in self._evaluation.brief.nodes
            )

    def _having(self, verdict: Verdict) -> list[str]:
        return [node for node, own in self._evaluation.brief.nodes.items() if own is verdict]

    def outcome_choices(self) -> list[tuple[BoundWidget, str]]:
        return list(zip(self["outcome"], _MEANINGS.values(), strict=True))

    def tally(self) -> list[tuple[Verdict, int]]:
        counts = Counter(self._evaluation.brief.nodes.values())
        return [(verdict, counts[verdict]) for verdict in Verdict if counts[verdict]]

    def apart_fields(self) -> list[forms.BoundField]:
        return [self[name] for verdict in _SET_APART if (name := f"apart_{verdict}") in self.fields]

    def node_fields(self) -> list[forms.BoundField]:
        return [self[name] for outcome in Outcome if (name := f"nodes_{outcome}") in self.fields]

    def names_nodes(self) -> bool:
        return any(field.value() for field in self.node_fields())

    def clean(self) -> dict[str, Any]:
        self._given = self.conditions.clean()
        self._nodes: dict[str, Outcome] = {}
        for outcome in (o for o in Outcome if self.cleaned_data.get(f"nodes_{o}")):
            try:
                for node in expand_hosts(self.cleaned_data[f"nodes_{outcome}"]):
                    if self._nodes.setdefault(node, outcome) is not outcome:
                        raise ValueError(f"{node} already has another outcome.")
            except ValueError as error:
                self.add_error(f"nodes_{outcome}", str(error))
        for verdict in _SET_APART:
            if chosen := self.cleaned_data.get(f"apart_{verdict}"):
                self._nodes = dict.fromkeys(self._having(verdict), Outcome(chosen)) | self._nodes
        return self.cleaned_data

    def terms(self) -> Terms:
        return Terms(
            Outcome(self.cleaned_data["outcome"]),
            self._nodes,
            self._given,
            self.cleaned_data["remarks"],
            self.cleaned_data.get("ends", ()),
            self._evaluation.tranche,
        )

    def catch_up(self) -> None:
        """After the page has shown the newer verdict, the same answers may be sent again."""
        assert isinstance(self.data, QueryDict)
        self.data = answers = self.data.copy()
        answers["evaluation"] = str(self._whole.id)


class FollowUpForm(forms.Form):
    title = forms.CharField(max_length=200)


class DeadlineForm(forms.Form):
    deadline = forms.DateField(label="New deadline", widget=forms.DateInput({"type": "date"}))
    why = long_text("Why", 2, max_length=1000)


class ConfirmationForm(forms.Form):
    note = long_text(
        "What was done",
        2,
        max_length=1000,
        help_text="The parties sign these words, and the addendum prints them.",
    )


class NodesField(forms.CharField):
    def clean(self, value: Any) -> tuple[str, ...]:
        try:
            return expand_hosts(text) if (text := super().clean(value)) else ()
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


class RaiseForm(forms.Form):
    title = forms.CharField(max_length=200)
    summary = long_text(
        "What was found", 4, help_text="The card, the test, and what was expected and seen."
    )
    nodes = NodesField(required=False, max_length=100_000, help_text="Such as gpu-[01-04].")


class AssessmentForm(forms.Form):
    cause = forms.ChoiceField(choices=Finding.Cause.choices)
    outcome = forms.ChoiceField(
        required=False, choices=[("", "Leave as it is"), *Finding.NodeOutcome.choices]
    )
    nodes = NodesField(
        label="For these nodes", required=False, max_length=100_000, help_text="All, if left empty."
    )


class PositionForm(forms.Form):
    wording = forms.CharField(widget=forms.HiddenInput)
    reason = long_text("Your position", 2, required=False, help_text="Needed if you dissent.")
