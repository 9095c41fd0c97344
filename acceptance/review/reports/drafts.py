"""Draft reports. A job makes one, and it is kept for as long as all that it shows stands."""

import uuid
from datetime import timedelta

from django.conf import settings
from django.db import transaction

from acceptance.audit import services as audit
from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.review.models import Decision, DraftReport
from acceptance.review.reports.report import render_pdf
from acceptance.review.services.certificates import letterheads
from acceptance.signing.models import Proposal
from acceptance.trials.models import Evaluation, Trial
from evidence.documents.canonical import digest

JOB = "make_draft"
#: While agents upload, a draft is out of date at once. Whoever waited for it still gets it.
_COLLECTED_WITHIN = timedelta(minutes=15)


class DraftAwaited(Exception):
    def __init__(self, draft: DraftReport) -> None:
        super().__init__("The draft report is being made. Try again in a moment.")
        self.draft = draft


def draft_of(
    evaluation: Evaluation,
    decision: Decision | None,
    *,
    was_awaited: bool,
    may_be_earlier: bool = False,
) -> bytes:
    """Raises DraftAwaited if there is none to hand out, and then has one made.

    With `may_be_earlier`, one that was awaited may show the verdict from when it was begun.
    """
    trial = Trial.objects.get(id=evaluation.trial_id)
    draft, _ = DraftReport.objects.defer("pdf").get_or_create(
        trial=trial, decision=decision.number if decision else 0
    )
    is_fresh = draft.key == _key(trial)
    is_recent = bool(draft.made_at and draft.made_at > clock.now() - _COLLECTED_WITHIN)
    if was_awaited and is_recent and draft.refusal:
        raise Refused(draft.refusal)
    is_same = draft.evaluation == evaluation.digest
    if (is_same and is_fresh) or (was_awaited and is_recent and (is_same or may_be_earlier)):
        own = DraftReport.objects.filter(id=draft.id, evaluation=draft.evaluation)
        if pdf := own.values_list("pdf", flat=True).first():
            return bytes(pdf)
    jobs.enqueue(JOB, draft.id)
    raise DraftAwaited(draft)


def is_being_made(draft: DraftReport) -> bool:
    return jobs.is_owed(JOB, draft.id)


def make_draft(draft_id: uuid.UUID) -> None:
    if (draft := DraftReport.objects.defer("pdf").filter(id=draft_id).first()) is None:
        return
    # Taken first, so that a change during the work leaves the draft out of date.
    key, trial = _key(draft.trial), Trial.objects.get(id=draft.trial_id)
    decision = trial.decisions.filter(number=draft.decision).first()
    evaluation = decision.evaluation if decision else trial.evaluation
    if evaluation is None or (key, evaluation.digest) == (draft.key, draft.evaluation):
        return
    try:
        if decision and decision.proposal.is_agreed:
            raise Refused("The decision has been signed. Its page has the issued report.")
        made = {"key": key, "pdf": render_pdf(evaluation, decision), "refusal": ""}
    except Refused as refusal:
        made = {"key": "", "pdf": b"", "refusal": str(refusal)}
    with transaction.atomic():
        own = DraftReport.objects.filter(id=draft_id)
        own.update(**made, evaluation=evaluation.digest, made_at=clock.now())
        forget_drafts(trial.id, but=draft.decision)


def forget_drafts(trial_id: uuid.UUID, but: int = 0) -> None:
    """Those of the decisions that await no signature."""
    still_open = Decision.objects.filter(trial=trial_id, proposal__state=Proposal.State.OPEN)
    wanted = [0, but, *still_open.values_list("number", flat=True)]
    made = DraftReport.objects.filter(trial=trial_id).exclude(made_at=None)
    made.exclude(decision__in=wanted).delete()


def _key(trial: Trial) -> str:
    """Whatever else a report shows changes only with an event of the audit trail."""
    parties = {side: party.model_dump() for side, party in letterheads(trial).items()}
    return digest(
        {
            "trail": audit.chain_of(trial.id).head,
            "revision": trial.revision,
            "findings_lag": jobs.is_owed("update_findings", trial.id),
            "parties": parties,
            "day": clock.now().date().isoformat(),
            "product_version": settings.VERSION,
        }
    )
