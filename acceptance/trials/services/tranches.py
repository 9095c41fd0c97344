"""Marks a tranche as delivered, and keeps a new plan true to what is delivered and accepted."""

from collections.abc import Iterator

from django.db import transaction

from acceptance.accounts.actors import Actor
from acceptance.common.errors import Refused
from acceptance.signing.models import Proposal
from acceptance.trials.models import PlanVersion, Trial
from acceptance.trials.services import joint
from acceptance.trials.services.trials import DECISION, lock
from acceptance.trials.verdicts.snapshot import joint_record
from evidence.hosts import name_some
from evidence.judging.tranches import delivered_count
from evidence.plan.schema import Plan
from evidence.plan.tranches import milestone_of
from evidence.runs.record import Delivered
from evidence.signoff.certificate import certificate_in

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
    tranche_of = plan.tranche_of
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


def payment_warnings(trial: Trial, version: PlanVersion) -> Iterator[str]:
    """For whoever is to sign a new version: where payments and servers no longer go together."""
    if trial.plan is None or not version.proposal.is_open or not version.plan.tranches:
        return
    agreed = Proposal.objects.filter(scope=trial.id, kind=DECISION, state=Proposal.State.AGREED)
    certified: dict[str, str] = {}
    for content in (one.content for one in agreed.order_by("closed_in")):
        if (certificate := certificate_in(content)) and certificate.count.accepted:
            name = content.get("tranche", {}).get("name", version.plan.tranches[0].name)
            certified[name] = certificate.payment_milestone
    old = trial.plan.plan
    before = {
        one.name: (set(one.nodes.names), milestone_of(old, number))
        for number, one in enumerate(old.tranches, 1)
    }
    for number, one in enumerate(version.plan.tranches, 1):
        nodes, was = before.get(one.name, (set(), None))
        now, has = milestone_of(version.plan, number), set(one.nodes.names)
        if now != was and certified.get(one.name, now) != now:
            yield (
                f"“{one.name}” is already certified with the payment milestone "
                f"“{certified[one.name] or 'none'}”. This version changes it to “{now or 'none'}”. "
                "The signed certificate stays as it is."
            )
        elif now and now == was and nodes != has:
            moves = (("gains", has - nodes), ("loses", nodes - has))
            how = " and ".join(f"{verb} {name_some(sorted(own))}" for verb, own in moves if own)
            yield f"“{one.name}” {how}, but its payment milestone stays “{now}”."
