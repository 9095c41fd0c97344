"""What changed between two versions of a trial's plan, and which party changed it."""

from itertools import pairwise
from typing import NamedTuple

from acceptance.trials.models import PlanVersion
from evidence.plan.differences import Change, differences
from evidence.plan.loosening import Effect


class MadeChange(NamedTuple):
    change: Change
    party: str

    def __str__(self) -> str:
        return f"{self.change}, by the {self.party}"


def changes_between(old: PlanVersion, new: PlanVersion) -> list[MadeChange]:
    """The loosened first. Each is put down to the party that last saved it differently."""
    changes = differences(old.plan, new.plan)
    between = new.trial.plan_versions.filter(number__gt=old.number, number__lt=new.number)
    steps = list(pairwise([old, *between.select_related("proposal").order_by("number"), new]))
    parties: dict[Change, str] = {}
    for before, after in reversed(steps[1:]):
        if len(parties) == len(changes):
            break
        places = {one.place for one in differences(before.plan, after.plan)}
        within = {place[:depth] for place in places for depth in range(2, len(place) + 1)}
        for one in changes:
            if one.place in within or one.place in places or one.place[:2] in places:
                parties.setdefault(one, after.proposal.terms["proposed_by"])
    first = steps[0][1].proposal.terms["proposed_by"]
    order = (Effect.LOOSENED, Effect.DIFFERENT, Effect.NONE)
    changes.sort(key=lambda one: order.index(one.effect))
    return [MadeChange(one, parties.get(one, first)) for one in changes]
