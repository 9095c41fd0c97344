"""Tells people that their signature is awaited, or that a proposal was declined."""

from datetime import timedelta

from django.db.models import QuerySet
from django.urls import reverse

from acceptance.accounts.models import Role
from acceptance.common import clock
from acceptance.notices import services as notices
from acceptance.signing.models import Proposal
from acceptance.trials.models import Trial
from acceptance.trials.services.committees import able_to
from evidence.signoff.record import ENTRY_KINDS

#: For this long a declined proposal shows on the home page, unless another takes its place.
_NEWS = timedelta(days=14)
_PAGES = {
    **dict.fromkeys(ENTRY_KINDS, "runs"),
    "outage": "burn-in",
    "plan": "plan",
    "decision": "decisions",
    "admitted": "admit",
    "delivered": "decisions",
}


def page_of(proposal: Proposal) -> str:
    return reverse(_PAGES.get(proposal.kind, "trial"), args=[proposal.scope])


def ask_to_sign(trial: Trial, proposal: Proposal) -> None:
    """Nobody is asked twice, so it may be called again when a party has joined."""
    for side, people in proposal.outstanding.items():
        if organisation := trial.sides[side].organisation:
            role = Role(proposal.terms["signers"][side]["role"])
            able = able_to(organisation.id, role)
            notices.tell(
                organisation,
                f"{proposal.digest} ready",
                "signature.awaited",
                f"Ready to sign in {trial.title}: {proposal}",
                page=page_of(proposal),
                data={"trial": str(trial.id), "proposal": proposal.digest},
                emails=sorted(able.intersection(people or able)),
            )


def lately_declined() -> QuerySet[Proposal]:
    recent = Proposal.objects.filter(closed_at__gt=clock.now() - _NEWS)
    return recent.filter(state=Proposal.State.DECLINED).exclude(kind="finding")


def unanswered_refusals(trial: Trial) -> list[Proposal]:
    """What was declined lately, and not proposed afresh since."""
    own = Proposal.objects.filter(scope=trial.id)
    return [
        declined
        for declined in lately_declined().filter(scope=trial.id).order_by("closed_in")
        if not own.filter(kind=declined.kind, created_at__gte=declined.closed_at).exists()
    ]
