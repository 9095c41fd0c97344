"""Registering and closing runs. A run that is registered can never be taken out of the index."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from itertools import chain, count
from typing import Any

from django.db import transaction
from django.utils.text import slugify

from acceptance.accounts.actors import Actor
from acceptance.audit import services as audit
from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.trials.models import Manifest, Run, RunNode, Trial
from acceptance.trials.services.rounds import runs_with_rounds
from acceptance.trials.services.trials import evidence_changed, lock
from acceptance.trials.storing.embargoes import plan_for_runs
from evidence.documents.model import document_from, nearest
from evidence.hosts import name_some
from evidence.plan.schema import Plan
from evidence.plan.wording import stage_title
from evidence.runs.description import RunDescription

#: How far a node's clock, or a person typing, may be off.
CLOCK_TOLERANCE = timedelta(minutes=2)
ENDING = ("status", "ended", "exit_code")
NO_PLAN = "The trial has no plan yet, so a run has no stage. Write the plan first."


@transaction.atomic
def register_run(
    actor: Actor, description: RunDescription, *, by_agents: bool = False
) -> tuple[Run, bool]:
    """The run, and whether it is new. Registering the same run again changes nothing."""
    trial = lock(actor)
    if existing := trial.runs.filter(name=description.id).first():
        check_same(existing.description, description)
        return existing, False
    check_new(plan_for_runs(trial), description)
    [folder] = free_folders(trial, [description.id])
    run = new_run(trial, actor, description, folder, clock.now())
    run.by_agents = by_agents
    if not run.is_running:
        run.manifest_id = Manifest.keep(run.manifest_with(()))
    run.save()
    RunNode.add_all([(run, description.hosts)])
    audit.append_all(trial.id, actor, [registration_of(run, description)])
    evidence_changed(trial, f"Run {run} was registered.", actor)
    return run, True


def new_run(
    trial: Trial, actor: Actor, description: RunDescription, folder: str, sent_at: datetime
) -> Run:
    """Not saved yet."""
    on_time = description.status == "running" and description.start >= sent_at - CLOCK_TOLERANCE
    return Run(
        trial=trial,
        name=description.id,
        folder=folder,
        fields={**description.as_json(), "reported_afterwards": not on_time},
        stage=description.stage,
        started_at=description.start,
        party=actor.party,
        registered_by=actor.user,
    )


def registration_of(run: Run, description: RunDescription) -> audit.Entry:
    stage = stage_title(description.stage)
    summary = f"Registered run {run} of stage “{stage}” on {name_some(description.hosts)}."
    data = {"run": run.fields, "manifest": run.manifest_id, "nodes": list(description.hosts)}
    return audit.Entry("run.registered", summary, data)


@transaction.atomic
def close_run(actor: Actor, run: Run, ending: Mapping[str, Any], *, by_agents: bool = False) -> Run:
    """Gives a running run its `status`, `ended` and `exit_code`, and fixes its manifest."""
    trial = lock(actor)
    run = trial.runs.get(id=run.id)
    closed = as_closed(actor, run, ending, by_agents=by_agents)
    if not run.is_running:
        return run
    if run.by_agents and not by_agents:
        jobs.enqueue("salvage_parts", trial.id)
    run.fields = closed.as_json()
    run.manifest_id = Manifest.keep(run.manifest_with(run.files.all()))
    run.save(update_fields=["fields", "manifest"])
    summary = f"Closed run {run} as {closed.status}."
    audit.append(
        trial.id,
        "run.closed",
        actor,
        summary,
        run=run.fields,
        manifest=run.manifest_id,
        nodes=list(closed.hosts),
        before="running",
        after=closed.status,
    )
    evidence_changed(trial, f"Run {run} was closed.", actor)
    return run


def as_closed(
    actor: Actor, run: Run, ending: Mapping[str, Any], *, by_agents: bool = False
) -> RunDescription:
    """Raises Refused unless the actor may close it in this way, or already has."""
    if actor.party != run.party:
        raise Refused(f"Only the {run.party}, who registered run {run}, can close it.")
    given = {key: ending[key] for key in ENDING if ending.get(key) is not None}
    kept = {key: value for key, value in run.fields.items() if key not in ENDING}
    if by_agents and ending.get("note"):
        given["note"] = ending["note"]
    closed = document_from(RunDescription, kept | given)
    if closed.status == "running":
        raise Refused("A run closes as completed, failed or aborted.")
    if not run.is_running:
        check_same(run.description, closed)
        return closed
    _check_not_ahead(closed)
    if run.by_agents and not by_agents and closed.status == "completed":
        raise Refused(
            f"Only the agents that record run {run} can complete it. Send its folder with "
            "“rackproof-agent upload” from any enrolled machine, or close it as aborted."
        )
    return closed


def next_run_name(trial: Trial) -> str:
    runs = runs_with_rounds(trial.parent or trial).filter(name__regex=r"^r[0-9]+$")
    taken = set(runs.values_list("name", flat=True))
    return next(f"r{n}" for n in range(len(taken) + 1, 2 * len(taken) + 2) if f"r{n}" not in taken)


def check_new(plan: Plan | None, description: RunDescription) -> None:
    if not re.fullmatch(r"[^/\\.][^/\\]*", description.id) or not description.id.isprintable():
        raise Refused("A run's id cannot begin with a dot or hold a slash.")
    if plan is None:
        raise Refused(NO_PLAN)
    stages = plan.stages
    if description.stage not in stages:
        raise Refused(
            f"The plan has no stage “{description.stage}”; it has {name_some(list(stages), 20)}."
            + nearest(description.stage, stages)
        )
    _check_not_ahead(description)


def _check_not_ahead(description: RunDescription) -> None:
    """Otherwise a run could be dated after an agreement that has yet to be made."""
    latest, now = description.end or description.start, clock.now()
    if latest > now + CLOCK_TOLERANCE:
        raise Refused(
            f"Run {description.id} lies in the future: it says {clock.iso(latest)}, and it is now "
            f"{clock.iso(now)}. Check the time zone and the node's clock."
        )


def check_same(first: RunDescription, again: RunDescription, where: str = "on record") -> None:
    ignored = {"reported_afterwards", "started", "ended", "node", "nodes"}
    derived = ["start", "hosts", "end"]
    if "running" in (first.status, again.status):
        ignored, derived = ignored | set(ENDING), derived[:-1]
    keys = [key for key in (*RunDescription.model_fields, *derived) if key not in ignored]
    if differing := [key for key in keys if getattr(first, key) != getattr(again, key)]:
        differing = ["node" if key == "hosts" else key for key in differing]
        raise Refused(
            f"Run {first.id} is already {where} with another {name_some(differing)}. "
            "Nothing is overwritten: give this run a new id."
        )


def free_folders(trial: Trial, names: Sequence[str]) -> list[str]:
    stems = [slugify(name.replace(".", "-"))[:100] or "run" for name in names]
    folders = trial.runs.order_by().values_list("folder", flat=True)
    taken, searched, free = set(folders.filter(folder__in=stems)), set(), []
    for stem in stems:
        # Only then, since no index serves this search.
        if stem in taken and stem not in searched:
            searched.add(stem)
            taken.update(folders.filter(folder__startswith=stem))
        candidates = chain([stem], (f"{stem}-{number}" for number in count(2)))
        free.append(next(folder for folder in candidates if folder not in taken))
        taken.add(free[-1])
    return free
