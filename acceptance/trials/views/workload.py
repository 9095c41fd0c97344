"""The workload's own results, and the short forms that go with them."""

from functools import partial
from typing import Any

from django import forms
from django.http import Http404, HttpResponse

from acceptance.common.errors import Refused
from acceptance.common.forms import long_text, posted
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.matrix import matrix
from acceptance.trials.services import workload as services
from acceptance.trials.verdicts.snapshot import joint_record
from acceptance.trials.views.joint import short_form
from acceptance.trials.workloads import kept_workload
from evidence.plan.analyses import SHAPE
from evidence.plan.wording import describe_criterion, stage_title
from evidence.runs.record import Approval
from evidence.units import quantity_or_none
from evidence.views.studies.nights import PLACES


class ApprovalForm(forms.Form):
    procedure = long_text("What will be done, and what must not be", max_length=2000)


class AttestationForm(forms.Form):
    answer = forms.CharField(max_length=200)
    evidence = long_text("Evidence", max_length=2000, help_text="What you did or saw.")
    file = forms.CharField(
        max_length=700,
        required=False,
        help_text="Optional: a run's file, such as r3/terraform.log.",
    )


def _an_amount(text: str) -> None:
    if quantity_or_none(text) is None:
        raise forms.ValidationError("Give a number.")


class PlacementForm(forms.Form):
    choice = forms.ChoiceField(label="Where evaluation runs", choices=list(PLACES.items()))
    concurrency = forms.IntegerField(label="Evaluation jobs at once", min_value=1, max_value=10**6)
    suite_version = forms.CharField(max_length=200)
    prompt_lengths = forms.CharField(
        max_length=200, help_text="Such as median 900, p99 3800 tokens."
    )

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.fields |= {k: forms.CharField(max_length=50, validators=[_an_amount]) for k in SHAPE}


@trial_page
def workload(visit: Visit) -> HttpResponse:
    plan, evaluation = services.plan_of(visit.trial), visit.trial.evaluation
    approvals = {entry.stage: entry for entry in joint_record(visit.trial).all(Approval)[::-1]}
    rows = matrix(plan, evaluation.brief if evaluation else None)
    kept, is_current = kept_workload(evaluation) if evaluation else (None, True)
    return visit.render(
        "workload/index.html",
        "workload",
        plan=plan,
        result=kept,
        workload=kept and kept.review,
        is_behind=not is_current,
        questions=[row for row in rows if row.requirement.is_attested],
        disruptive=[(name, approvals.get(name)) for name, s in plan.stages.items() if s.disruptive],
    )


@trial_page
def approve(visit: Visit, stage: str) -> HttpResponse:
    if stage not in services.plan_of(visit.trial).stages:
        raise Http404
    return short_form(
        visit,
        ApprovalForm(**posted(visit.request)),
        partial(services.approve, visit.actor, stage),
        heading=f"Approve the stage “{stage_title(stage)}”",
        lead="It is disruptive. A run of it counts only if it begins after both parties agreed.",
    )


@trial_page
def attest(visit: Visit, requirement_id: str) -> HttpResponse:
    asked = (item for item in services.plan_of(visit.trial).requirements if item.is_attested)
    if (item := next((one for one in asked if one.id == requirement_id), None)) is None:
        raise Http404
    return short_form(
        visit,
        AttestationForm(**posted(visit.request)),
        partial(services.attest, visit.actor, item),
        heading=item.title,
        lead=f"{describe_criterion(item)}. {item.method} The latest answer that is agreed counts.",
    )


@trial_page
def place_evaluation(visit: Visit, stage: str) -> HttpResponse:
    evaluation = visit.trial.evaluation
    kept, is_current = kept_workload(evaluation) if evaluation else (None, True)
    if not is_current:
        raise Refused("The latest runs' figures are still being worked out. Try again in a moment.")
    studies = kept.review.studies if kept else ()
    if (study := next((one for one, _ in studies if one.analysis.stage == stage), None)) is None:
        raise Http404
    return short_form(
        visit,
        PlacementForm(initial={**study.shape, "concurrency": study.cap}, **posted(visit.request)),
        lambda **answers: services.place_evaluation(visit.actor, study, answers),
        heading="Decide where evaluation runs",
        lead=(
            f"{study.advice} The decision keeps today's medians, and holds for this shape of work."
        ),
    )
