"""Proposing and signing the decision."""

from functools import partial

from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect
from django.utils.http import urlencode

from acceptance.accounts.models import Role
from acceptance.common.errors import Refused
from acceptance.common.forms import posted, refusals_shown_on
from acceptance.jobs import services as jobs
from acceptance.review.archives.restricted import has_kept_back
from acceptance.review.forms import DecisionForm, FollowUpForm
from acceptance.review.models import Decision, ProposalRequest
from acceptance.review.reports.certificate_page import ON_SCREEN, CertificatePage, omissions
from acceptance.review.reports.report_content import (
    condition_rows,
    frozen_findings,
    listed_findings,
)
from acceptance.review.reports.unobserved import unobserved
from acceptance.review.services import decisions, proposal_requests
from acceptance.review.services.packing_lists import serials_shown
from acceptance.review.tranches import accepted_baseline, standings_of
from acceptance.signing.forms import SignForm
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.matrix import matrix, problems_first
from acceptance.trials.models import Evaluation


def decision_numbered(visit: Visit, number: int) -> Decision:
    heavy = ("evaluation__outcome", "evaluation__evidence", "evaluation__record")
    own = visit.trial.decisions.select_related("proposal", "evaluation").defer(*heavy)
    return get_object_or_404(own, number=number)


@trial_page
def latest(visit: Visit) -> HttpResponse:
    trial = visit.trial
    if refused := proposal_requests.refused_request(trial, visit.actor):
        messages.error(visit.request, f"Your proposal was refused. {refused.refusal}")
    if standings := standings_of(trial):
        return visit.render("review/no_decision.html", "decision", standings=standings)
    current = (
        decisions.latest_decision(trial, "open")
        or decisions.latest_decision(trial, "agreed")
        or trial.decisions.last()
    )
    if current:
        return visit.redirect("decision", current.number)
    return visit.render("review/no_decision.html", "decision")


@trial_page
def propose(visit: Visit) -> HttpResponse:
    visit.actor.require(Role.SIGNATORY)
    requested = _requested(visit)
    if requested and (answer := _while_requested(visit, requested)):
        return answer
    whole, tranche = visit.trial.evaluation, visit.request.GET.get("tranche", "")
    if whole is None or (whole.brief.tranches and not tranche and not visit.request.POST):
        return visit.redirect("decisions")
    evaluation = decisions.outline_to_decide(whole, tranche)
    sent = {"data": QueryDict(requested.answers)} if requested else posted(visit.request)
    form = DecisionForm(whole, evaluation, **sent)
    if not form.is_bound and (earlier := decisions.fallen_through(visit.trial, tranche)):
        form.start_from(earlier)
    if form.is_valid():
        with refusals_shown_on(form):
            if requested:
                raise Refused(requested.refusal)
            return _submit(visit, whole, form)
        form.catch_up()
    return visit.render(
        "review/propose.html",
        "decision",
        form=form,
        evaluation=evaluation,
        omissions=list(omissions(evaluation)),
        serials=serials_shown(evaluation, None),
        worsened=[
            one for one in standings_of(visit.trial) if one.name != tranche and one.has_worsened
        ],
    )


def _submit(visit: Visit, whole: Evaluation, form: DecisionForm) -> HttpResponse:
    seen, terms = form.cleaned_data["evaluation"], form.terms()
    if not proposal_requests.is_large(visit.trial, whole):
        proposed = decisions.propose_decision(visit.actor, seen, terms)
        return visit.redirect("decision", proposed.number)
    answers = visit.request.POST.copy()
    answers.pop("csrfmiddlewaretoken", None)
    proposal_requests.request_proposal(visit.actor, seen, terms, answers.urlencode())
    query = urlencode({"tranche": terms.tranche, "requested": ""})
    return redirect(f"{visit.request.path}?{query}")


def _requested(visit: Visit) -> ProposalRequest | None:
    if visit.request.method == "POST":
        return None
    if "requested" in visit.request.GET:
        return visit.trial.proposal_requests.filter(user=visit.actor.user).first()
    refused = proposal_requests.refused_request(visit.trial, visit.actor)
    tranche = visit.request.GET.get("tranche", "")
    return refused if refused and proposal_requests.tranche_of(refused) == tranche else None


def _while_requested(visit: Visit, requested: ProposalRequest) -> HttpResponse | None:
    """None once it is refused, and the form is to be shown again."""
    if not (requested.decision or requested.refusal):
        progress = jobs.progress_of(proposal_requests.JOB, visit.trial.id)
        return visit.render("review/proposing.html", "decision", progress=progress)
    if "HX-Request" in visit.request.headers:
        return HttpResponse(headers={"HX-Refresh": "true"})
    return visit.redirect("decision", requested.decision) if requested.decision else None


@trial_page
def decision(visit: Visit, number: int) -> HttpResponse:
    decision = decision_numbered(visit, number)
    form = SignForm(decision.proposal, visit.actor, **posted(visit.request))
    if form.submit(partial(decisions.sign_decision, visit.actor, decision)):
        messages.success(visit.request, "Your answer is on record.")
        return visit.redirect("decision", number)
    evaluation, replaced_by = decision.evaluation, decisions.replacement_of(decision)
    sheet = CertificatePage(evaluation, decision, ON_SCREEN, may_lack_logos=True)
    tone = "warn" if decision.tone == "pass" and sheet.has_caveats else decision.tone
    return visit.render(
        "review/decision.html",
        "decision",
        decision=decision,
        proposal=decision.proposal,
        evaluation=evaluation,
        rows=problems_first(matrix(evaluation.plan_version.plan, evaluation.brief)),
        exceptions=decision.exceptions,
        sheet=sheet,
        tone=tone if decision.proposal.is_agreed and not replaced_by else "neutral",
        serials=serials_shown(evaluation, decision),
        unobserved=unobserved(evaluation) if decision.unobserved is None else decision.unobserved,
        is_a_baseline=accepted_baseline(decision) is not None,
        report=getattr(decision.proposal, "report", None),
        is_packed=hasattr(decision.proposal, "packing"),
        packing=jobs.progress_of("check_packing", visit.trial.id),
        conditions=condition_rows(decision),
        findings=listed_findings(frozen_findings(decision)),
        has_own_files=has_kept_back(decision, visit.actor.party),
        replaced_by=replaced_by,
        others=visit.trial.decisions.exclude(id=decision.id).select_related("proposal"),
        form=form,
    )


@trial_page
def follow_up(visit: Visit, number: int) -> HttpResponse:
    visit.actor.require(Role.ENGINEER)
    decision = decision_numbered(visit, number)
    form = FollowUpForm(
        initial={"title": f"{visit.trial.title[:180]}: later check"}, **posted(visit.request)
    )
    if form.is_valid():
        with refusals_shown_on(form):
            trial, _ = decisions.start_follow_up(visit.actor, decision, form.cleaned_data["title"])
            return redirect("draft", trial.id)
    lead = (
        "A new trial between the same parties. Its requirements can say relative_to: baseline, "
        "to hold each card and node to the result that was accepted here."
    )
    return visit.render(
        "trials/short_form.html",
        "decision",
        form=form,
        heading="Start a later check",
        lead=lead,
        button="Start the trial",
    )
