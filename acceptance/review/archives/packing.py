"""Before anyone signs, the portal packs the evidence and runs `verify` on it."""

import tempfile
import uuid
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.urls import reverse

from acceptance.audit import services as audit
from acceptance.common import blobs
from acceptance.common.errors import Refused
from acceptance.notices import services as notices
from acceptance.review.archives import archive
from acceptance.review.models import Amendment, Decision, Packing
from acceptance.signing.models import Proposal
from acceptance.trials.services.trials import locked_trial
from evidence.archive.audit import Audit
from evidence.archive.verify import examine


def check_packing(trial_id: uuid.UUID) -> None:
    unchecked = {"proposal__state": Proposal.State.OPEN, "proposal__packing": None}
    for decision in Decision.objects.filter(trial=trial_id, **unchecked):
        _check(decision, decision.proposal, reverse("decision", args=[trial_id, decision.number]))
    closures = Amendment.objects.filter(condition__decision__trial=trial_id, **unchecked)
    for closure in closures.exclude(evaluation=None):
        _check(closure.condition.decision, closure.proposal, closure.condition.url)


def _check(decision: Decision, proposal: Proposal, page: str) -> None:
    with tempfile.TemporaryDirectory(dir=str(settings.FILE_UPLOAD_TEMP_DIR)) as scratch:
        files = {}
        for number, (name, content) in enumerate(archive.bag(decision).items()):
            if isinstance(content, bytes):
                files[name] = Path(scratch, str(number))
                files[name].write_bytes(content)
            else:
                files[name] = blobs.verified_path(content.sha256)
        result = examine(Audit(files))
    if not result.intact:
        raise Refused(f"The packed evidence failed its check. {result.problems[0].message}")
    with transaction.atomic():
        trial = locked_trial(decision.trial_id)
        proposal.refresh_from_db()
        if not proposal.is_open or not Packing.objects.get_or_create(proposal=proposal)[1]:
            return
        words = f"Packed and checked the evidence for: {proposal}"
        audit.append(trial.id, f"{proposal.kind}.packed", None, words, proposal.digest)
        for party in trial.parties.exclude(organisation=None):
            assert party.organisation
            signatories = party.organisation.memberships.filter(
                role__in=("signatory", "administrator"), user__is_active=True
            )
            notices.tell(
                party.organisation,
                f"{proposal.digest} ready",
                "signature.awaited",
                f"Ready to sign in {trial.title}: {proposal}",
                page=page,
                data={"trial": str(trial.id), "proposal": proposal.digest},
                emails=proposal.outstanding.get(party.side)
                or signatories.values_list("user__email", flat=True),
            )
