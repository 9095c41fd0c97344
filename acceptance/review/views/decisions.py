"""Proposing and signing the decision, and taking the report and the evidence away."""

import io
from functools import partial

from django.contrib import messages
from django.http import FileResponse, Http404, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect

from acceptance.accounts.models import Role
from acceptance.common.errors import Refused
from acceptance.common.forms import posted, refusals_shown_on
from acceptance.common.views import error_page, stored_attachment
from acceptance.review.archives import archive
from acceptance.review.archives.export import export_to_zip
from acceptance.review.forms import DecisionForm, FollowUpForm
from acceptance.review.models import Decision, Report
from acceptance.review.reports.certificate_page import ON_SCREEN, CertificatePage, omissions
from acceptance.review.reports.report import render_pdf
from acceptance.review.reports.report_content import (
    condition_rows,
    frozen_findings,
    listed_findings,
)
from acceptance.review.reports.unobserved import unobserved
from acceptance.review.services import decisions
from acceptance.review.services.packing_lists import serials_shown
from acceptance.review.tranches import accepted_baseline, standings_of
from acceptance.signing.forms import SignForm
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.matrix import matrix, problems_first
from evidence.signoff.certificate import certificate_in


def _decision(visit: Visit, number: int) -> Decision:
    return get_object_or_404(visit.trial.decisions.select_related("proposal"), number=number)


@trial_page
def latest(visit: Visit) -> HttpResponse:
    trial = visit.trial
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
    whole, tranche = visit.trial.evaluation, visit.request.GET.get("tranche", "")
    if whole is None or (whole.brief.tranches and not tranche and not visit.request.POST):
        return visit.redirect("decisions")
    evaluation = decisions.part_to_decide(whole, tranche)
    form = DecisionForm(whole, evaluation, **posted(visit.request))
    if not form.is_bound and (earlier := decisions.fallen_through(visit.trial, tranche)):
        form.start_from(earlier)
    if form.is_valid():
        with refusals_shown_on(form):
            proposed = decisions.propose_decision(
                visit.actor, form.cleaned_data["evaluation"], form.terms()
            )
            return visit.redirect("decision", proposed.number)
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


@trial_page
def decision(visit: Visit, number: int) -> HttpResponse:
    decision = _decision(visit, number)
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
        rows=problems_first(matrix(evaluation.plan_version.plan, evaluation.result)),
        exceptions=decision.exceptions,
        sheet=sheet,
        tone=tone if decision.proposal.is_agreed and not replaced_by else "neutral",
        serials=serials_shown(evaluation, decision),
        unobserved=unobserved(evaluation),
        is_a_baseline=accepted_baseline(decision) is not None,
        report=getattr(decision.proposal, "report", None),
        is_packed=hasattr(decision.proposal, "packing"),
        conditions=condition_rows(decision),
        findings=listed_findings(frozen_findings(decision)),
        has_own_files=bool(archive.kept_back(decision, visit.actor.party)),
        replaced_by=replaced_by,
        others=visit.trial.decisions.exclude(id=decision.id).select_related("proposal"),
        form=form,
    )


@trial_page
def report(visit: Visit, number: int | None = None) -> HttpResponseBase:
    """The issued report of a signed decision; otherwise a draft, made on the spot."""
    decision = _decision(visit, number) if number else None
    if decision and (issued := Report.objects.filter(proposal=decision.proposal).first()):
        return stored_attachment(issued.sha256, f"report-{decision.report_id}.pdf")
    evaluation = decision.evaluation if decision else visit.trial.evaluation
    try:
        if evaluation is None or (decision and decision.proposal.is_agreed):
            raise Refused("It follows the verdict and the signatures. Try again in a moment.")
        draft = io.BytesIO(render_pdf(evaluation, decision))
    except Refused as refusal:
        return error_page(visit.request, 409, "The report is not ready", str(refusal))
    return FileResponse(draft, as_attachment=True, filename="report-draft.pdf")


@trial_page
def annex(visit: Visit, number: int) -> HttpResponseBase:
    decision = _decision(visit, number)
    certificate = certificate_in(decision.proposal.content)
    if not (certificate and certificate.annex):
        raise Http404
    return stored_attachment(certificate.annex, f"annex-{decision.report_id}.csv")


@trial_page
def export(visit: Visit, number: int | None = None) -> HttpResponseBase:
    try:
        archive = export_to_zip(visit.trial, _decision(visit, number) if number else None)
    except Refused as refusal:
        return error_page(visit.request, 409, "The export is not ready", str(refusal))
    return FileResponse(
        archive, as_attachment=True, filename=f"trial-{str(visit.trial.id)[:8]}.zip"
    )


@trial_page
def download_archive(visit: Visit, number: int) -> HttpResponseBase:
    owner = visit.actor.party if "restricted" in visit.request.GET else None
    return archive.as_response(_decision(visit, number), owner)


@trial_page
def follow_up(visit: Visit, number: int) -> HttpResponse:
    visit.actor.require(Role.ENGINEER)
    decision = _decision(visit, number)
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
