"""The short forms behind the small joint decisions."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django import forms
from django.contrib import messages
from django.http import Http404, HttpResponse
from django.views.decorators.http import require_POST

from acceptance.accounts.models import Role
from acceptance.common.forms import posted, refusals_shown_on
from acceptance.signing.models import Proposal, Statement
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.forms import (
    AnswerForm,
    FormatForm,
    RefileForm,
    SignalForm,
    WhyForm,
)
from acceptance.trials.refiling import what_is_lost
from acceptance.trials.run_places import field_text
from acceptance.trials.services import joint
from acceptance.trials.verdicts.snapshot import refilings
from acceptance.trials.views.files import file_named
from acceptance.trials.views.runs import run_named
from evidence.plan.schema import Stage

_ABOUT_A_RUN: dict[str, tuple[Callable[..., Proposal], str, str]] = {
    "fault": (
        joint.confirm_fault,
        "Confirm a fault in run {}",
        "Once both parties confirm the fault, a later run may replace this one, if the stage has "
        "a rerun left.",
    ),
    "void": (
        joint.void_run,
        "Void run {}",
        "For a botched run with no failing value. It stops counting, and stays on record "
        "and in the report.",
    ),
    "rehearsal": (
        joint.agree_rehearsal,
        "Take run {} as a rehearsal",
        "It was reported after it began, so it counts like any other unless both parties agree.",
    ),
    "diagnosis": (
        joint.agree_rehearsal,
        "Take run {} as diagnosis",
        "It was reported after it began, so it holds up its stage unless both parties agree.",
    ),
}


def proposed(visit: Visit, proposal: Proposal) -> HttpResponse:
    if awaited := proposal.awaited:
        messages.success(visit.request, f"Proposed. It takes effect when the {awaited[0]} agrees.")
    else:
        messages.success(visit.request, "It is agreed.")
    return visit.redirect("burn-in" if proposal.kind == "outage" else "runs")


def short_form(
    visit: Visit,
    form: forms.Form,
    propose: Callable[..., Proposal],
    page: str = "runs",
    **words: Any,
) -> HttpResponse:
    visit.actor.require(Role.ENGINEER)
    if form.is_valid():
        with refusals_shown_on(form):
            return proposed(visit, propose(**form.cleaned_data))
    button = f"Propose for the {visit.actor.party}"
    return visit.render("trials/short_form.html", page, form=form, button=button, **words)


@trial_page
def about_run(visit: Visit, name: str, kind: str) -> HttpResponse:
    if kind not in _ABOUT_A_RUN:
        raise Http404
    (propose, heading, lead), run = _ABOUT_A_RUN[kind], run_named(visit, name)
    reruns = visit.trial.runs.alias(replaces=field_text("replaces")).filter(replaces=name)
    if kind == "void":
        lead = f"{lead} {joint.culprits_beside(visit.trial, run)}"
    rerun = reruns.first() if kind == "fault" else None
    form = WhyForm(initial={"why": rerun and rerun.description.fault}, **posted(visit.request))
    return short_form(
        visit, form, partial(propose, visit.actor, run), heading=heading.format(run), lead=lead
    )


@trial_page
def refile(visit: Visit, name: str) -> HttpResponse:
    run, version = run_named(visit, name), visit.trial.plan
    now = refilings(visit.trial).filed(run.description)
    lead = (
        "Once both parties agree, its files are judged afresh where you file it. "
        + what_is_lost(visit.trial, run)
    )
    form = RefileForm(
        version.plan.stages if version else {now.stage: Stage()},
        initial={"stage": now.stage, "nodes": ", ".join(now.hosts)}
        | {end: now.labels.get(end) for end in ("src", "dst")},
        **posted(visit.request),
    )
    propose = partial(joint.refile_run, visit.actor, run)
    return short_form(visit, form, propose, heading=f"Refile run {run}", lead=lead)


@trial_page
def correct_format(visit: Visit, name: str, path: str) -> HttpResponse:
    propose = partial(joint.correct_format, visit.actor, file_named(visit, name, path))
    lead = (
        "The file itself never changes. Both parties must agree, since the reading decides "
        "the verdict."
    )
    form = FormatForm(**posted(visit.request))
    return short_form(visit, form, propose, heading=f"Correct the format of {path}", lead=lead)


@trial_page
def derived_signal(visit: Visit, name: str, path: str) -> HttpResponse:
    file = file_named(visit, name, path)
    readable = file.run.files.filter(withheld_until=None).values_list("path", flat=True)
    lead = (
        "Once both parties agree, the chosen file is judged instead, and the withheld one no "
        "longer holds the verdict up. The report says so, and gives its hash."
    )
    form = SignalForm(list(readable), **posted(visit.request))
    propose = partial(joint.agree_signal, visit.actor, file)
    return short_form(visit, form, propose, heading=f"A derived signal for {path}", lead=lead)


@require_POST
@trial_page
def answer(visit: Visit) -> HttpResponse:
    ids = [str(id) for id in joint.proposals_of(visit.trial).values_list("id", flat=True)]
    form = AnswerForm(ids, data=visit.request.POST)
    stance = Statement.Stance.DECLINE if "decline" in form.data else Statement.Stance.AGREE
    if form.is_valid():
        with refusals_shown_on(form):
            joint.answer(
                visit.actor, form.cleaned_data["proposals"], stance, form.cleaned_data["reason"]
            )
            messages.success(visit.request, "Your answer is on record.")
            answered = Proposal.objects.filter(id__in=form.cleaned_data["proposals"])
            if answered.filter(kind=joint.ADMITTED).exists():
                return visit.redirect("trial")
            if not answered.exclude(kind="outage").exists():
                return visit.redirect("burn-in")
    for errors in form.errors.values():
        messages.error(visit.request, " ".join(map(str, errors)))
    return visit.redirect("runs")
