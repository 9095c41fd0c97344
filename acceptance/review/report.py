"""The PDF report and its addenda."""

from collections.abc import Mapping
from typing import Any

from django.template.loader import render_to_string

from acceptance.common import zones
from acceptance.common.errors import Refused
from acceptance.review import report_content
from acceptance.review.models import Amendment, Decision
from acceptance.signing.models import Proposal
from acceptance.trials.models import Evaluation
from acceptance.trials.snapshot import Snapshot
from evidence.documents.canonical import canonical_json

MISSING_LIBRARIES = (
    "PDF reports need the Pango library. On Debian or Ubuntu run: sudo apt-get install -y "
    "libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fonts-dejavu-core fonts-wqy-microhei"
)


@zones.reading_in("UTC")
def render_pdf(evaluation: Evaluation, decision: Decision | None) -> bytes:
    """Without a signed decision, every page says that it is a draft."""
    context = report_content.report(evaluation, decision)
    attached = {
        "plan.json": evaluation.plan_version.document,
        "evaluation.json": evaluation.outcome,
        "record.json": evaluation.record,
        "findings.json": canonical_json(context["all_findings"]),
        "devices.json": canonical_json({"nodes": context["devices"]}),
        "SHA256SUMS": "".join(
            f"{sha256}  runs/{run.folder}/{path}\n"
            for run in Snapshot.of(evaluation).runs()
            for path, sha256 in run.readable.items()
        ),
        **(_signed(decision.proposal) if decision else {}),
    }
    return _pdf("report/report.html", context, attached)


@zones.reading_in("UTC")
def render_addendum(closure: Amendment) -> bytes:
    if closure.evaluation is None:
        context = report_content.confirmation(closure)
        return _pdf("report/confirmation.html", context, _signed(closure.proposal))
    attached = {"retest.json": closure.outcome, **_signed(closure.proposal)}
    return _pdf("report/addendum.html", report_content.addendum(closure), attached)


def _signed(proposal: Proposal) -> dict[str, str]:
    statements = enumerate(proposal.statements.all(), 1)
    return {
        "proposal.json": proposal.document,
        **{f"statement-{n}-{one.party}.json": one.document for n, one in statements},
    }


def _pdf(template: str, context: dict[str, Any], attached: Mapping[str, str]) -> bytes:
    try:
        from weasyprint import HTML, Attachment
        from weasyprint.urls import URLFetcher
    except OSError:
        raise Refused(MISSING_LIBRARIES) from None
    attachments = [
        Attachment(string=text, name=name, relationship="Data") for name, text in attached.items()
    ]
    # The default fetcher would embed any local file that a page names.
    fetcher = URLFetcher(allowed_protocols={"data"})
    document = HTML(string=render_to_string(template, context), url_fetcher=fetcher)
    pdf: bytes = document.write_pdf(pdf_variant="pdf/a-3b", attachments=attachments)
    return pdf
