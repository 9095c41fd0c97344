"""The PDF report: one evaluation, and the decision on it if there is one."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.conf import settings
from django.template.loader import render_to_string

from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.review.models import Decision, Finding
from acceptance.review.unobserved import unobserved
from acceptance.signing.models import Proposal
from acceptance.trials.matrix import matrix, stage_rows
from acceptance.trials.models import Evaluation
from acceptance.trials.snapshot import Snapshot

#: Laying out 5,000 rows takes most of a minute. What is left out is attached in full.
MOST_ROWS = 500
MISSING_LIBRARIES = (
    "PDF reports need the Pango library. On Debian or Ubuntu run: sudo apt-get install -y "
    "libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fonts-dejavu-core"
)


def render_pdf(evaluation: Evaluation, decision: Decision | None) -> bytes:
    """Without a signed decision, every page says that it is a draft."""
    try:
        from weasyprint import HTML, Attachment
        from weasyprint.urls import URLFetcher
    except OSError:
        raise Refused(MISSING_LIBRARIES) from None
    snapshot = Snapshot.of(evaluation)
    page = render_to_string("report/report.html", _context(evaluation, decision, snapshot))
    attached = {
        "plan.json": evaluation.plan_version.document,
        "evaluation.json": evaluation.outcome,
        "record.json": evaluation.record,
        "SHA256SUMS": "".join(_checksums(snapshot)),
    }
    if decision:
        attached["proposal.json"] = decision.proposal.document
        attached |= {
            f"statement-{s.party}.json": s.document for s in decision.proposal.statements.all()
        }
    attachments = [
        Attachment(string=text, name=name, relationship="Data") for name, text in attached.items()
    ]
    # The default fetcher would embed any local file that a page names.
    document = HTML(string=page, url_fetcher=URLFetcher(allowed_protocols={"data"}))
    pdf: bytes = document.write_pdf(pdf_variant="pdf/a-3b", attachments=attachments)
    return pdf


def _checksums(snapshot: Snapshot) -> Iterator[str]:
    for run in snapshot.runs():
        yield from (
            f"{sha256}  runs/{run.folder}/{path}\n" for path, sha256 in run.readable.items()
        )


def _context(
    evaluation: Evaluation, decision: Decision | None, snapshot: Snapshot
) -> dict[str, Any]:
    trial, version, result = evaluation.trial, evaluation.plan_version, evaluation.result
    signed_at = decision.proposal.closed_at if decision else None
    as_of = signed_at or clock.now()
    frozen = {run.fields["id"]: run for run in snapshot.runs()}
    files = [
        {"run": own.id, "path": path, "withheld": path in frozen[own.id].withheld, **file}
        for own in result.runs
        for path, file in frozen[own.id].files.items()
    ]
    in_record = [entry.proposal for entry in snapshot.record.entries]
    in_record += trial.plan_versions.filter(number__lte=version.number).values_list(
        "proposal__digest", flat=True
    )
    joint = Proposal.objects.filter(digest__in=in_record, state=Proposal.State.AGREED)
    cards: dict[str, dict[str, None]] = {}
    for run in (run for run in result.runs if run.counted):
        for node, uuids in run.cards.items():
            cards.setdefault(node, {}).update(dict.fromkeys(uuids))
    return {
        "stylesheet": (settings.ASSETS / "static" / "report.css").read_text(),
        "trial": trial,
        "evaluation": evaluation,
        "result": result,
        "decision": decision,
        "signed": bool(decision and decision.proposal.is_agreed),
        "as_of": as_of,
        "version": version,
        "plan": version.plan,
        "rows": matrix(version.plan, result),
        "exceptions": decision.exceptions if decision else {},
        "stages": stage_rows(version.plan),
        "runs": [(frozen[own.id].description, own) for own in result.runs],
        "joint": joint.order_by("closed_in").prefetch_related("statements"),
        "findings": _findings(evaluation, as_of),
        "unobserved": unobserved(evaluation),
        "cards": [
            (node, list(cards.get(node, ())), verdict) for node, verdict in result.nodes.items()
        ],
        "files": files,
        "most": MOST_ROWS,
        "first_rows": f":{MOST_ROWS}",
    }


def _findings(evaluation: Evaluation, as_of: datetime) -> list[tuple[Finding, bool, list[Any]]]:
    """Each with whether it stood then, and its comments. Gaps that simply filled are left out."""
    comments = list(
        evaluation.trial.comments.filter(created_at__lte=as_of).select_related("author")
    )
    listed = []
    for finding in evaluation.trial.findings.filter(raised_at__lte=as_of):
        stands = finding.resolved_at is None or finding.resolved_at > as_of
        own = [comment for comment in comments if comment.topic == str(finding)]
        if stands or own or finding.kind == Finding.Kind.FAILURE:
            listed.append((finding, stands, own))
    return listed
