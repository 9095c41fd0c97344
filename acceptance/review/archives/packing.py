"""Signing opens once the portal has packed the evidence and found it whole."""

import uuid

from django.db import transaction
from django.urls import reverse

from acceptance.audit import services as audit
from acceptance.common.errors import Refused
from acceptance.notices import services as notices
from acceptance.review.archives.self_check import examine_packed
from acceptance.review.models import Amendment, Decision, Packing
from acceptance.signing.models import Proposal
from acceptance.trials.services.trials import locked_trial


def check_packing(trial_id: uuid.UUID) -> None:
    unchecked = {"proposal__state": Proposal.State.OPEN, "proposal__packing": None}
    for decision in Decision.objects.filter(trial=trial_id, **unchecked):
        _check(decision, decision.proposal, reverse("decision", args=[trial_id, decision.number]))
    closures = Amendment.objects.filter(condition__decision__trial=trial_id, **unchecked)
    for closure in closures.exclude(evaluation=None):
        _check(closure.condition.decision, closure.proposal, closure.condition.url)


def _check(decision: Decision, proposal: Proposal, page: str) -> None:
    result = examine_packed(decision)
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
