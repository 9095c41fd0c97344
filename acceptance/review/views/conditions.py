"""One condition of an acceptance: its retest, its deadline and its closure."""

from functools import partial

from django.contrib import messages
from django.http import FileResponse, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from acceptance.accounts.models import Role
from acceptance.common.forms import posted, refusals_shown_on
from acceptance.common.views import stored_attachment
from acceptance.jobs import services as jobs
from acceptance.review.forms import ConfirmationForm, DeadlineForm
from acceptance.review.models import Condition
from acceptance.review.services import conditions
from acceptance.signing.forms import SignForm
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.matrix import matrix


def _condition(visit: Visit, decision: int, number: int) -> Condition:
    own = Condition.objects.filter(decision__trial=visit.trial).select_related("decision__proposal")
    return get_object_or_404(own, decision__number=decision, number=number)


@trial_page
def condition(visit: Visit, **place: int) -> HttpResponse:
    condition, request = _condition(visit, **place), visit.request
    amendments = list(condition.amendments.select_related("proposal"))
    awaiting = [one for one in amendments if one.proposal.awaits(visit.actor)]
    # The form names its proposal, so that a newer one is never signed unseen.
    named = [one for one in amendments if one.proposal.digest == request.POST.get("proposal")]
    chosen = next(iter(named or awaiting[::-1]), None)
    form = chosen and SignForm(chosen.proposal, visit.actor, **(posted(request) if named else {}))
    if chosen and form and form.submit(partial(conditions.sign_amendment, visit.actor, chosen)):
        messages.success(request, "Your answer is on record.")
        return redirect(condition.url)
    return visit.render(
        "review/condition.html",
        "decision",
        condition=condition,
        number=condition.number,
        decision=condition.decision,
        retest=condition.retest,
        rows=matrix(condition.plan, condition.retest) if condition.needs_retest else [],
        amendments=amendments,
        proposal=chosen and chosen.proposal,
        is_packed=chosen and (not chosen.evaluation_id or hasattr(chosen.proposal, "packing")),
        packing=jobs.progress_of("check_packing", visit.trial.id),
        form=form,
    )


@require_POST
@trial_page
def propose_closure(visit: Visit, **place: int) -> HttpResponse:
    return redirect(
        conditions.propose_closure(visit.actor, _condition(visit, **place)).condition.url
    )


@trial_page
def propose_confirmation(visit: Visit, **place: int) -> HttpResponse:
    visit.actor.require(Role.SIGNATORY)
    condition, form = _condition(visit, **place), ConfirmationForm(**posted(visit.request))
    if form.is_valid():
        with refusals_shown_on(form):
            conditions.propose_confirmation(visit.actor, condition, **form.cleaned_data)
            return redirect(f"{condition.url}#sign")
    return visit.render(
        "trials/short_form.html",
        "decision",
        form=form,
        heading=f"Confirm that condition {condition} is met",
        lead=condition.terms["text"],
        button="Propose and review",
    )


@trial_page
def propose_deadline(visit: Visit, **place: int) -> HttpResponse:
    visit.actor.require(Role.SIGNATORY)
    condition, form = _condition(visit, **place), DeadlineForm(**posted(visit.request))
    if form.is_valid():
        with refusals_shown_on(form):
            conditions.propose_deadline(visit.actor, condition, **form.cleaned_data)
            return redirect(condition.url)
    return visit.render(
        "trials/short_form.html",
        "decision",
        form=form,
        heading=f"Move the deadline of condition {condition}",
        lead=f"It stays {condition.deadline} until the new one is signed.",
        button="Propose and review",
    )


@trial_page
def addendum(visit: Visit, **place: int) -> FileResponse:
    issued = _condition(visit, **place).amendments.exclude(proposal__report=None)
    closure = get_object_or_404(issued)
    return stored_attachment(closure.proposal.report.sha256, f"addendum-{closure.report_id}.pdf")
