"""A plan's schedules, round by round.

A round is a trial of its own, with its own runs, verdict, findings and audit trail. It is judged by
the part of its parent's plan that the schedule covers, and nothing in it is signed again.
"""

from dataclasses import replace
from datetime import datetime

from django.db import transaction
from django.db.models import Max, Q, QuerySet

from acceptance.accounts.actors import Actor
from acceptance.audit import services as audit
from acceptance.common import clock
from acceptance.trials.models import Party, Round, Run, Trial
from acceptance.trials.services.trials import evidence_changed, lock
from evidence.documents.canonical import canonical_json, sha256_text
from evidence.documents.tree import dump_tree
from evidence.plan.rounds import plan_of_round
from evidence.plan.schedule import Schedule
from evidence.runs.description import RunDescription


def runs_with_rounds(trial: Trial) -> QuerySet[Run]:
    return Run.objects.filter(Q(trial=trial) | Q(trial__parent=trial))


@transaction.atomic
def routed(actor: Actor, description: RunDescription) -> Actor:
    """The actor in the round that a run belongs to. Its start decides which, so nobody chooses."""
    trial = lock(actor)
    if twin := runs_with_rounds(trial).filter(name=description.id).last():
        return replace(actor, scope=twin.trial_id)
    if not trial.plan or not trial.schedules:
        return actor
    open_due_rounds(trial)
    having = [s for s in trial.schedules if description.stage in trial.plan.plan.stages_of(s)]
    for schedule in sorted(having, key=lambda s: (s.id != description.schedule, not s.every)):
        begun = trial.rounds.filter(schedule=schedule.id, opens_at__lte=description.start).last()
        if begun and description.stage in begun.stages:
            return replace(actor, scope=begun.trial_id)
    return actor


def open_due_rounds(trial: Trial) -> None:
    """Call under the lock. A round whose time has passed opens too, and so shows as missed."""
    for schedule in (one for one in trial.schedules if one.every):
        assert trial.plan
        assert trial.plan.proposal.closed_at
        last = trial.rounds.filter(schedule=schedule.id).last()
        # Whole seconds, because a run's start is often typed without a fraction.
        start = trial.plan.proposal.closed_at.replace(microsecond=0)
        start = max(start, last.due_at) if last else start
        while start <= clock.now():
            start = open_round(trial, schedule, start).due_at


def open_round(parent: Trial, schedule: Schedule, start: datetime, cause: str = "") -> Round:
    """Call under the parent's lock."""
    version = parent.plan
    assert version
    number = (parent.rounds.filter(schedule=schedule.id).aggregate(n=Max("number"))["n"] or 0) + 1
    trial = Trial.objects.create(
        title=f"{parent.title[:120]}: {schedule.id[:50]}, round {number}",
        simulated=parent.simulated,
        alone_with=parent.alone_with,
        parent=parent,
        baseline_id=parent.baseline_id,
    )
    Party.objects.bulk_create(
        Party(trial=trial, side=party.side, organisation_id=party.organisation_id)
        for party in parent.parties.all()
    )
    plan = plan_of_round(version.plan, schedule)
    document = canonical_json(plan.as_json())
    trial.plan = trial.plan_versions.create(
        number=version.number,
        source=dump_tree(plan.as_json()),
        document=document,
        digest=sha256_text(document),
        proposal_id=version.proposal_id,
        author_id=version.author_id,
    )
    trial.save(update_fields=["plan"])
    opened = parent.rounds.create(
        trial=trial,
        schedule=schedule.id,
        number=number,
        stages=list(plan.stages),
        opens_at=start,
        due_at=start + schedule.length,
        cause=cause,
    )
    words = f"Opened {opened}, due by {clock.iso(opened.due_at)}. {cause}".strip()
    data = {"round": str(trial.id), "parent": str(parent.id), "plan": version.digest}
    for chain in (parent.id, trial.id):
        audit.append(chain, "round.opened", None, words, **data)
    evidence_changed(trial, words, None)
    return opened
