"""Issues the sealed report of a signed decision, and the addendum of a signed closure."""

import io
import uuid

from django.conf import settings
from django.db import transaction

from acceptance.audit import services as audit
from acceptance.common import blobs, clock
from acceptance.common.errors import Refused
from acceptance.review.models import CLOSING_KINDS, Amendment, Decision, Report
from acceptance.review.reports.drafts import forget_drafts
from acceptance.review.reports.report import render_addendum, render_pdf
from acceptance.signing.keys import portal_key
from acceptance.signing.models import Proposal
from acceptance.trials.services.trials import locked_trial
from evidence.errors import BrokenProof
from evidence.signoff import pdf_seal


def issue_report(trial_id: uuid.UUID) -> None:
    unissued = {"proposal__state": Proposal.State.AGREED, "proposal__report": None}
    for decision in Decision.objects.filter(trial=trial_id, **unissued):
        _issue(decision.proposal, decision.report_id, render_pdf(decision.evaluation, decision))
    closures = Amendment.objects.filter(condition__decision__trial=trial_id, **unissued)
    for closure in closures.filter(proposal__kind__in=CLOSING_KINDS):
        _issue(closure.proposal, closure.report_id, render_addendum(closure))
    forget_drafts(trial_id)


def _issue(proposal: Proposal, name: str, pdf: bytes) -> None:
    signer = (
        pdf_seal.signer_from(settings.SEAL_PKCS12, settings.SEAL_PASSWORD)
        if settings.SEAL_PKCS12
        else pdf_seal.own_signer(portal_key())
    )
    sealed, certificate = pdf_seal.seal_pdf(pdf, signer, settings.TIMESTAMP_URL)
    try:
        pdf_seal.check_pdf_seal(sealed, certificate, clock.now())
    except BrokenProof as error:
        raise Refused(
            f"The report was not issued. {error} Check that the seal's certificate is valid "
            "today, and permits signing."
        ) from None
    blob = blobs.store(io.BytesIO(sealed))
    with transaction.atomic():
        locked_trial(proposal.scope)
        if Report.objects.get_or_create(proposal=proposal, defaults=vars(blob))[1]:
            data = {"sha256": blob.sha256, "certificate": certificate, "proposal": proposal.digest}
            words = f"Issued report {name}."
            audit.append(proposal.scope, "report.issued", None, words, proposal.digest, **data)
