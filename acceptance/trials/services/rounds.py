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
from acceptance.trials.run_places import runs_on
from acceptance.trials.services.trials import evidence_changed, lock
from evidence.documents.canonical import canonical_json, sha256_text
from evidence.documents.tree import dump_tree
from evidence.plan.rounds import plan_of_round, runs_of_a_node
from evidence.plan.schedule import Schedule
from evidence.runs.description import RunDescription


def runs_with_rounds(trial: Trial) -> QuerySet[Run]:
    return Run.objects.filter(trial__in=Trial.objects.filter(Q(id=trial.id) | Q(parent=trial)))


def latest_run_of(trial: Trial, stage: str, until: datetime | None = None) -> Run | None:
    """In the trial or any of its rounds."""
    runs = runs_with_rounds(trial).filter(stage=stage)
    runs = runs.filter(started_at__lte=until) if until else runs
    latest: Run | None = runs.order_by("started_at").last()
    return latest


@transaction.atomic
def routed(actor: Actor, description: RunDescription) -> Actor:
    """The actor in the round that a run belongs to. Its start decides which, so nobody chooses."""
    trial = lock(actor)
    if twin := runs_with_rounds(trial).filter(name=description.id).last():
        return replace(actor, scope=twin.trial_id)
    if not trial.plan or not trial.schedules:
        return actor
    open_due_rounds(trial)
    if description.diagnosis and (
        last := latest_run_of(trial, description.stage, description.start)
    ):
        # It belongs with the run that it looks into, even if that round has ended since.
        return replace(actor, scope=last.trial_id)
    having = [s for s in trial.schedules if description.stage in trial.plan.plan.stages_of(s)]
    having.sort(key=lambda one: (one.id != description.schedule, not one.every))
    begun = trial.rounds.filter(opens_at__lte=description.start)
    latest = (begun.filter(schedule=schedule.id).last() for schedule in having)
    fitting = [one for one in latest if one and description.stage in one.stages]
    if not fitting:
        return actor
    chosen = fitting[0]
    if chosen.schedule != description.schedule:
        after_changes = (one for one in fitting[1:] if one.cause and description.start < one.due_at)
        retests = (one for one in after_changes if _is_retest(description, chosen, one))
        chosen = next(retests, chosen)
    return replace(actor, scope=chosen.trial_id)


def _is_retest(description: RunDescription, periodic: Round, after_change: Round) -> bool:
    """The periodic round has had this run already: before the change, or as often as it needs."""
    assert periodic.trial.plan
    plan, stage = periodic.trial.plan.plan, description.stage
    on_its_nodes = runs_on(periodic.trial, plan, description.hosts)
    starts = [run.start for run in on_its_nodes if run.stage == stage and not run.diagnosis]
    is_full = len(starts) >= runs_of_a_node(plan, stage)
    return is_full or any(start < after_change.opens_at for start in starts)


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
    """Call under the parent's lock. After a change, the time allowed runs from now."""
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
    counted_from = clock.now().replace(microsecond=0) if schedule.after else start
    opened = parent.rounds.create(
        trial=trial,
        schedule=schedule.id,
        number=number,
        stages=list(plan.stages),
        opens_at=start,
        due_at=counted_from + schedule.length,
        cause=cause,
    )
    words = f"Opened {opened}, due by {clock.iso(opened.due_at)}. {cause}".strip()
    data = {"round": str(trial.id), "parent": str(parent.id), "plan": version.digest}
    for chain in (parent.id, trial.id):
        audit.append(chain, "round.opened", None, words, **data)
    evidence_changed(trial, words, None)
    return opened
