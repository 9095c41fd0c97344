"""The PDF report and its addenda."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from django.template.loader import render_to_string

from acceptance.common import blobs, zones
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.review.models import Amendment, Decision
from acceptance.review.reports import report_content
from acceptance.review.reports.certificate_page import ROOMS, CertificatePage
from acceptance.signing.models import Proposal
from acceptance.trials.models import Evaluation

MISSING_LIBRARIES = (
    "PDF reports need the Pango library. On Debian or Ubuntu run: sudo apt-get install -y "
    "libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fonts-dejavu-core fonts-wqy-microhei"
)


@zones.reading_in("UTC")
def render_pdf(evaluation: Evaluation, decision: Decision | None) -> bytes:
    """Without a signed decision, every page says that it is a draft."""
    context = report_content.report(evaluation, decision)
    context["sheet"] = sheet = _fitted(context)
    jobs.report_progress(1, 2)  # laying it out is the other half
    attached = context["attachments"].attached | (_signed(decision.proposal) if decision else {})
    if sheet.content.annex:
        attached["annex.csv"] = blobs.verified_path(sheet.content.annex).read_bytes()
    return _pdf("report/report.html", context, attached)


def _fitted(context: dict[str, Any]) -> CertificatePage:
    """Only laying a text out tells how long it is. The last room fits the longest of all."""
    for room in ROOMS:
        sheet: CertificatePage = replace(context["sheet"], room=room)
        if len(_html("report/fitting.html", context | {"sheet": sheet}).render().pages) == 1:
            break
    return sheet


@zones.reading_in("UTC")
def render_addendum(closure: Amendment) -> bytes:
    if closure.evaluation is None:
        context = report_content.confirmation(closure)
        return _pdf("report/addendum.html", context, _signed(closure.proposal))
    attached = {"retest.json": closure.outcome, **_signed(closure.proposal)}
    return _pdf("report/addendum.html", report_content.addendum(closure), attached)


def _signed(proposal: Proposal) -> dict[str, str]:
    statements = enumerate(proposal.statements.all(), 1)
    return {
        "proposal.json": proposal.document,
        **{f"statement-{n}-{one.party}.json": one.document for n, one in statements},
    }


def _html(template: str, context: dict[str, Any]) -> Any:
    try:
        from weasyprint import HTML
        from weasyprint.urls import URLFetcher
    except OSError:
        raise Refused(MISSING_LIBRARIES) from None
    # The default fetcher would embed any local file that a page names.
    fetcher = URLFetcher(allowed_protocols={"data"})
    return HTML(string=render_to_string(template, context), url_fetcher=fetcher)


def _pdf(template: str, context: dict[str, Any], attached: Mapping[str, str | bytes]) -> bytes:
    document = _html(template, context)
    from weasyprint import Attachment

    attachments = [
        Attachment(string=text, name=name, relationship="Data") for name, text in attached.items()
    ]
    pdf: bytes = document.write_pdf(pdf_variant="pdf/a-3b", attachments=attachments)
    return pdf
