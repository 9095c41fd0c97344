"""The supplier's packing lists, and how they compare with the serial numbers that were found."""

import io
import json
from dataclasses import asdict
from typing import Any

from django.db import transaction

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Role
from acceptance.audit import services as audit
from acceptance.common import blobs, clock
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.review.models import Decision, Finding, PackingList
from acceptance.review.services import positions
from acceptance.review.services.comparisons import comparison_of, in_force
from acceptance.signing import services as signing
from acceptance.trials.models import Evaluation, Manifest, Trial
from acceptance.trials.services.trials import DECISION, lock
from acceptance.trials.storing.examining import table_in
from evidence.archive.layout import safe_name
from evidence.serials.comparison import Standing

_MOST_IN_A_FINDING = 30


def add_list(actor: Actor, name: str, content: bytes, *, is_addition: bool = False) -> PackingList:
    """The earlier lists stay on record, whether this one replaces them or adds to them."""
    actor.require(Role.ENGINEER)
    agreed = Trial.objects.get(id=actor.scope).plan
    blob, nodes = blobs.store(io.BytesIO(content)), agreed.plan.system.nodes.names if agreed else ()
    text, count = table_in("packing list", blob.sha256, nodes)
    with transaction.atomic():
        trial = lock(actor)
        if trial.is_scheduled or trial.parent_id:
            raise Refused("A plan with schedules takes no packing list.")
        standing = in_force(list(trial.packing_lists.defer("reading")))
        twin = next((one for one in standing if one.sha256 == blob.sha256), None)
        if twin and (is_addition or len(standing) == 1):
            return twin
        added = trial.packing_lists.create(
            number=trial.packing_lists.count() + 1,
            name=safe_name(name),
            is_addition=is_addition and bool(standing),
            uploaded_by=actor.user.name,
            party=actor.party,
            reading=text,
            **vars(blob),
        )
        words = f"Added {added}, {added.name}, with {count:,} serial numbers."
        if standing and not is_addition:
            words += " It replaces the earlier lists."
        audit.append(trial.id, "packing_list.added", actor, words, sha256=blob.sha256)
        signing.lapse(trial.id, DECISION, "The packing list changed.", actor)
        jobs.enqueue("compare_packing_lists", trial.id)
        return added


def serials_document(evaluation: Evaluation) -> dict[str, Any] | None:
    """What a decision is signed with. None if the trial has no packing list."""
    if not (lists := list(PackingList.objects.filter(trial=evaluation.trial_id).defer("reading"))):
        return None
    standing = in_force(lists)
    comparison, kept = comparison_of(standing, evaluation), ("number", "name", "sha256", "size")
    return {
        "type": "serials",
        "version": 1,
        "trial": str(evaluation.trial_id),
        "lists": [
            {name: getattr(one, name) for name in (*kept, "party")}
            | {"at": clock.iso(one.uploaded_at), "in_force": one in standing}
            for one in lists
        ],
        "sentence": comparison.sentence,
        "tone": comparison.tone,
        "counts": {standing.value: count for standing, count in comparison.counts.items()},
        "differences": [
            asdict(line) | {"standing": line.standing.value} for line in comparison.differences
        ],
        "not_compared": comparison.not_compared,
    }


def serials_shown(evaluation: Evaluation, decision: Decision | None) -> dict[str, Any] | None:
    """For pages and the report: as the decision was proposed with it, or else as it stands."""
    document = None
    if decision is None:
        document = serials_document(evaluation)
    elif signed := decision.proposal.terms["inputs"].get("serials"):
        document = json.loads(Manifest.objects.get(digest=signed).document)
    if document is None:
        return None
    counts, lines = document["counts"], document["differences"]
    return {
        **document,
        "counts": [(standing, counts[standing]) for standing in Standing if standing in counts],
        "differences": [line | {"standing": Standing(line["standing"])} for line in lines],
    }


def raise_finding(actor: Actor) -> Finding:
    """Of the differences as they stand."""
    actor.require(Role.ENGINEER)
    trial = Trial.objects.get(id=actor.scope)
    comparison = comparison_of(
        in_force(list(trial.packing_lists.defer("reading"))), trial.evaluation
    )
    if not (trial.evaluation and (differences := comparison.differences)):
        raise Refused("The packing list shows no difference from what was found.")
    lines = [comparison.sentence, *map(str, differences[:_MOST_IN_A_FINDING])]
    if (more := len(differences) - _MOST_IN_A_FINDING) > 0:
        lines.append(f"The packing list's page has {more:,} more.")
    concerned = {line.node for line in differences}
    nodes = [node for node in trial.evaluation.brief.nodes if node in concerned]
    title = "The delivery differs from its packing list"
    return positions.raise_finding(actor, title, "\n".join(lines), nodes)
