"""Issues the report of a signed decision."""

import io
import uuid

from django.db import transaction

from acceptance.audit import services as audit
from acceptance.common import blobs
from acceptance.review.models import Decision, Report
from acceptance.review.report import render_pdf
from acceptance.signing.models import Proposal
from acceptance.trials.models import Trial


def issue_report(trial_id: uuid.UUID) -> None:
    signed = Decision.objects.filter(trial_id=trial_id, proposal__state=Proposal.State.AGREED)
    for decision in signed.filter(report=None):
        blob = blobs.store(io.BytesIO(render_pdf(decision.evaluation, decision)))
        with transaction.atomic():
            Trial.objects.select_for_update(no_key=True).get(id=trial_id)
            _, is_new = Report.objects.get_or_create(decision=decision, defaults=vars(blob))
            if is_new:
                summary = f"Issued report {decision.report_id}."
                audit.append(
                    trial_id,
                    "report.issued",
                    None,
                    summary,
                    sha256=blob.sha256,
                    proposal=decision.proposal.digest,
                )
