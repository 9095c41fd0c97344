"""Marks a tranche as delivered, and keeps a new plan true to what is delivered and accepted."""

from django.db import transaction

from acceptance.accounts.actors import Actor
from acceptance.common.errors import Refused
from acceptance.signing.models import Proposal
from acceptance.trials.models import Trial
from acceptance.trials.services import joint
from acceptance.trials.services.trials import DECISION, lock
from acceptance.trials.snapshot import joint_record
from evidence.hosts import name_some
from evidence.judging.tranches import delivered_count
from evidence.plan.schema import Plan
from evidence.runs.record import Delivered

DELIVERED = "delivered"


@transaction.atomic
def mark_delivered(actor: Actor, name: str) -> Proposal | None:
    """The second party to do so makes it agreed. None if it is so already."""
    trial = lock(actor)
    plan = trial.plan.plan if trial.plan else None
    names = [one.name for one in plan.tranches] if plan else []
    if plan is None or name not in names:
        raise Refused(f"The agreed plan has no tranche “{name[:200]}”.")
    place, delivered = names.index(name), delivered_count(plan, joint_record(trial))
    if place < delivered:
        return None
    if place > delivered:
        raise Refused(
            f"“{names[delivered]}” comes first. Mark it as delivered, or change the order of the "
            "tranches in the plan."
        )
    nodes = name_some(plan.tranches[place].nodes.names)
    summary = f"Mark the tranche “{name}” as delivered, so that evidence is due for {nodes}."
    return joint.propose(actor, DELIVERED, summary, None, tranche=name)


def check_tranches_kept(trial: Trial, plan: Plan) -> None:
    """No signed entry may lose its tranche, and no server be accepted, and paid for, in two."""
    agreed = Proposal.objects.filter(scope=trial.id, kind=DECISION, state=Proposal.State.AGREED)
    contents = [one.content for one in agreed.order_by("closed_in")]
    decided = [one for one in contents if "tranche" in one]
    signed = [entry.tranche for entry in joint_record(trial).all(Delivered)]
    tranche_of = {node: one.name for one in plan.tranches for node in one.nodes.names}
    for name in (*signed, *(content["tranche"]["name"] for content in decided)):
        if name not in tranche_of.values():
            raise Refused(f"The tranche “{name}” has been delivered, so it must keep its name.")
    accepted_in: dict[str, str] = {}
    for content in decided:
        for node in content["tranche"]["nodes"]:
            accepted_in.pop(node, None)
            if content["nodes"].get(node, content["outcome"]).startswith("accepted"):
                accepted_in[node] = content["tranche"]["name"]
    if moved := [node for node, name in accepted_in.items() if tranche_of.get(node, name) != name]:
        raise Refused(
            f"The parties have accepted {name_some(moved)} in the tranche "
            f"“{accepted_in[moved[0]]}”. An accepted server cannot move to another."
        )
