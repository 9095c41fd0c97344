"""A further offer is a trial of its own, which starts from a private draft of the same plan."""

import json
from typing import Any

from django.db import transaction

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Organisation
from acceptance.audit import services as audit
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.offers.models import Comparison
from acceptance.trials import rivals
from acceptance.trials.models import Side, Trial
from acceptance.trials.services import plans, trials
from evidence.plan.analyses import PRICES
from evidence.plan.schema import Plan

_MOST_OFFERS = 8
#: These name the nodes.
_OF_THESE_NODES = ("slots", "cables", "partitions", "racks")
_OF_ONE_SUPPLIER = ("description", "cooling", "tested", *_OF_THESE_NODES)


def for_another_supplier(plan: Plan) -> dict[str, Any]:
    """Without the first one's prices, order, people, hosts, dates and room."""
    own = ("order", "room", "description", "certificate", "tranches")
    document = {k: v for k, v in plan.as_json().items() if k not in own}
    document["system"] = {k: v for k, v in document["system"].items() if k not in _OF_ONE_SUPPLIER}
    document["system"]["nodes"] = {"count": plan.system.nodes.count}
    document.get("signing", {}).pop("supplier", None)
    for name, stage in document["stages"].items():
        stage.pop("pairs", None)
        stage |= {"nodes": {"count": plan.nodes_in(name).count}} if "nodes" in stage else {}
    for artifact in document.get("artifacts", ()):
        artifact.pop("due", None)
        artifact.pop("inspect_from", None)
    for analysis in (one for one in document.get("analyses", ()) if one["kind"] == "cost"):
        for key in (*PRICES, "egress_gb_per_hour"):
            analysis.pop(key, None)
        analysis["per_gpu_hour"] = None
    return document


@transaction.atomic
def add_offer(
    actor: Actor,
    title: str,
    partner: Organisation | None = None,
    *,
    alone_with: str = "",
    as_tested: bool = False,
) -> tuple[Trial, Actor]:
    """`actor` acts in a trial whose plan is sent on."""
    source = trials.lock(actor)
    if actor.party != Side.CUSTOMER or source.parent_id:
        raise Refused("Only the customer of a trial can set other offers beside it.")
    if (version := source.plan or plans.latest_version(source)) is None:
        raise Refused("Write the plan first. It is what the other suppliers get.")
    is_same = partner is not None and partner == source.sides[Side.SUPPLIER].organisation
    document = version.plan.as_json() if is_same else for_another_supplier(version.plan)
    document.pop("order", None)
    if as_tested:
        if not (is_same or alone_with):
            raise Refused(
                "The tested configuration would show this supplier another's machine. Keep it "
                "only for the same supplier, and write what you need of others as requirements."
            )
        if not (source.evaluation and (tested := source.evaluation.brief.configuration)):
            raise Refused("No run of this trial shows its configuration yet. Add an inventory.")
        document["system"] |= {
            "tested": tested,
            "nodes": {"count": version.plan.system.nodes.count},
        }
        document.pop("tranches", None)
        for key in _OF_THESE_NODES:
            document["system"].pop(key, None)
    comparison = _comparison_of(source, actor)
    if comparison.offers.count() >= _MOST_OFFERS:
        raise Refused(f"A comparison holds up to {_MOST_OFFERS} offers.")
    trial, own = trials.start_trial(
        actor, title, Side.CUSTOMER, partner, alone_with=alone_with, simulated=source.simulated
    )
    trial.drafts.create(party=own.party, text=json.dumps(document | {"title": title}), after=0)
    comparison.offers.create(trial=trial)
    if found := rivals.mentions(own, trial, [rivals.Text("the title", title)]):
        raise Refused(f"This supplier must not learn of the others. {found[0]}")
    words = f"Added the trial {title} to the comparison {comparison}."
    audit.append(actor.organisation.id, "offer.added", actor, words, trial=str(trial.id))
    return trial, own


def _comparison_of(source: Trial, actor: Actor) -> Comparison:
    if (found := actor.organisation.comparisons.filter(offers__trial=source).first()) is None:
        found = actor.organisation.comparisons.create(title=source.title)
        found.offers.create(trial=source)
        jobs.enqueue("keep_workload", source.id)
    return found
