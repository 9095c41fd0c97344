from typing import Any

from django import forms
from django.http import QueryDict

from acceptance.common.forms import long_text
from acceptance.review.condition_fields import ConditionFields
from acceptance.review.models import Finding, Outcome
from acceptance.review.services.conditions import open_conditions
from acceptance.review.services.decisions import Terms
from acceptance.trials.models import Evaluation
from evidence.hosts import expand_hosts
from evidence.judging.evaluation import Verdict


class DecisionForm(forms.Form):
    """The outcome, with its conditions."""

    evaluation = forms.UUIDField(widget=forms.HiddenInput)
    outcome = forms.ChoiceField(
        label="The delivery is", choices=Outcome.choices, widget=forms.RadioSelect
    )
    remarks = long_text("Remarks", required=False, help_text="Printed on the report's first page.")

    def __init__(self, evaluation: Evaluation, **arguments: Any) -> None:
        initial = {
            "evaluation": evaluation.id,
            "outcome": Outcome.ACCEPTED if evaluation.result.verdict.passes else None,
        }
        super().__init__(initial=initial, **arguments)
        self._evaluation = evaluation
        unproved = evaluation.result.having(Verdict.FAIL, Verdict.INSUFFICIENT)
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
        for outcome in Outcome if len(evaluation.result.nodes) > 1 else ():
            self.fields[f"nodes_{outcome}"] = forms.CharField(
                label=outcome.label, required=False, max_length=100_000
            )

    def node_fields(self) -> list[forms.BoundField]:
        return [self[name] for outcome in Outcome if (name := f"nodes_{outcome}") in self.fields]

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
        return self.cleaned_data

    def terms(self) -> Terms:
        return Terms(
            Outcome(self.cleaned_data["outcome"]),
            self._nodes,
            self._given,
            self.cleaned_data["remarks"],
            self.cleaned_data.get("ends", ()),
        )

    def catch_up(self) -> None:
        """After the page has shown the newer verdict, the same answers may be sent again."""
        assert isinstance(self.data, QueryDict)
        self.data = answers = self.data.copy()
        answers["evaluation"] = str(self._evaluation.id)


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
