"""What somebody is to do next in a trial."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from django.urls import reverse

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Role
from acceptance.common import clock
from acceptance.review.models import Decision, Outcome
from acceptance.signing.models import Proposal
from acceptance.trials.models import Side, Trial
from evidence.hosts import name_some


@dataclass(frozen=True)
class Step:
    #: None when either party may take it.
    party: str | None
    what: str
    button: str
    url: str
    #: Only these people can take it, where the plan names them.
    people: Sequence[str] = ()
    role: Role = Role.ENGINEER
    due: date | None = None
    #: It is offered, and nobody waits for it.
    is_optional: bool = False

    def is_for(self, actor: Actor) -> bool:
        is_asked = not self.people or actor.user.email in self.people
        return self.party in (actor.party, None) and is_asked and actor.has(self.role)

    @property
    def is_overdue(self) -> bool:
        return self.due is not None and self.due < clock.now().date()

    @property
    def who(self) -> str:
        return f"The {self.party}" if self.party else "Either party"


def to_sign(proposal: Proposal, what: str, button: str, url: str) -> Iterator[Step]:
    for side, people in proposal.outstanding.items():
        named = f" ({name_some(people)})" if people else ""
        yield Step(side, what + named, button, url, people, Role.SIGNATORY)


def to_sign_decision(proposed: Decision) -> Iterator[Step]:
    about = f" on “{proposed.tranche['name']}”" if proposed.tranche else ""
    url = reverse("decision", args=[proposed.trial_id, proposed.number])
    what = f"signs the proposed decision{about}, “{proposed}”"
    return to_sign(proposed.proposal, what, "Review the decision", url)


def after_decision(trial: Trial, outcomes: Collection[str], about: str = "") -> Iterator[Step]:
    if Outcome.REPEAT_AFTER_REPAIR in outcomes or Outcome.INSUFFICIENT_EVIDENCE in outcomes:
        party = Side.CUSTOMER if trial.alone_with else Side.SUPPLIER
        what = f"runs the tests that the decision{about} still asks for"
        if Outcome.REPEAT_AFTER_REPAIR in outcomes:
            what = f"records each repair, and {what}"
        yield Step(party, what, "Add a run", reverse("new-run", args=[trial.id]))
