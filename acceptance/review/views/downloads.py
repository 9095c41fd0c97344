"""Taking the report and the evidence away."""

import io
from collections.abc import Callable

from django.http import FileResponse, Http404, HttpResponse
from django.http.response import HttpResponseBase

from acceptance.common.errors import Refused
from acceptance.common.views import error_page, stored_attachment
from acceptance.jobs import services as jobs
from acceptance.review.archives import archive
from acceptance.review.archives.export import export_response
from acceptance.review.models import Decision, DraftReport, Report
from acceptance.review.reports import drafts
from acceptance.review.views.decisions import decision_numbered
from acceptance.trials.access import Visit, trial_page
from evidence.signoff.certificate import certificate_in


@trial_page
def report(visit: Visit, number: int | None = None) -> HttpResponseBase:
    """The issued report of a signed decision, and otherwise a draft."""
    decision = decision_numbered(visit, number) if number else None
    if decision and (issued := Report.objects.filter(proposal=decision.proposal).first()):
        return stored_attachment(issued.sha256, f"report-{decision.report_id}.pdf")

    def draft(was_awaited: bool) -> HttpResponseBase:
        evaluation = decision.evaluation if decision else visit.trial.evaluation
        if evaluation is None or (decision and decision.proposal.is_agreed):
            raise Refused("It follows the verdict and the signatures. Try again in a moment.")
        pdf = drafts.draft_of(evaluation, decision, was_awaited=was_awaited, may_be_earlier=True)
        return FileResponse(io.BytesIO(pdf), as_attachment=True, filename="report-draft.pdf")

    return _once_drafted(visit, decision, "draft report", draft)


@trial_page
def export(visit: Visit, number: int | None = None) -> HttpResponseBase:
    decision = decision_numbered(visit, number) if number else None
    name = f"trial-{str(visit.trial.id)[:8]}.zip"

    def zipped(was_awaited: bool) -> HttpResponseBase:
        return export_response(visit.trial, decision, name, was_awaited=was_awaited)

    return _once_drafted(visit, decision, "export", zipped)


def _once_drafted(
    visit: Visit, decision: Decision | None, what: str, download: Callable[[bool], HttpResponseBase]
) -> HttpResponseBase:
    """The waiting page asks again with `waiting`, and then fetches the download with `awaited`."""
    own = visit.trial.draft_reports.filter(decision=decision.number if decision else 0)
    if "waiting" in visit.request.GET:
        return _waiting_page(visit, what, own.defer("pdf").first())
    try:
        return download("awaited" in visit.request.GET)
    except drafts.DraftAwaited as awaited:
        return _waiting_page(visit, what, awaited.draft)
    except Refused as refusal:
        return error_page(visit.request, 409, f"The {what} is not ready", str(refusal))


def _waiting_page(visit: Visit, what: str, draft: DraftReport | None) -> HttpResponse:
    state = {}
    if draft and drafts.is_being_made(draft):
        state = {
            "is_being_made": True,
            "progress": jobs.progress_of(drafts.JOB, draft.id),
            "failure": jobs.trouble_with(draft.id),
        }
    return visit.render("review/drafting.html", "decision", what=what, **state)


@trial_page
def annex(visit: Visit, number: int) -> HttpResponseBase:
    decision = decision_numbered(visit, number)
    certificate = certificate_in(decision.proposal.content)
    if not (certificate and certificate.annex):
        raise Http404
    return stored_attachment(certificate.annex, f"annex-{decision.report_id}.csv")


@trial_page
def download_archive(visit: Visit, number: int) -> HttpResponseBase:
    owner = visit.actor.party if "restricted" in visit.request.GET else None
    return archive.as_response(decision_numbered(visit, number), owner)
