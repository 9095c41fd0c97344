"""Registering and closing runs. A run that is registered can never be taken out of the index."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils.text import slugify

from acceptance.accounts.actors import Actor
from acceptance.audit import services as audit
from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.trials.models import Manifest, Run, Trial
from acceptance.trials.services.rounds import runs_with_rounds
from acceptance.trials.services.trials import evidence_changed, lock
from acceptance.trials.storing.embargoes import plan_for_runs
from evidence.documents.model import document_from, nearest
from evidence.hosts import name_some
from evidence.plan.wording import stage_title
from evidence.runs.description import RunDescription

#: How far a node's clock, or a person typing, may be off.
CLOCK_TOLERANCE = timedelta(minutes=2)
ENDING = ("status", "ended", "exit_code")


@transaction.atomic
def register_run(
    actor: Actor, description: RunDescription, *, by_agents: bool = False
) -> tuple[Run, bool]:
    """The run, and whether it is new. Registering the same run again changes nothing."""
    trial = lock(actor)
    if existing := trial.runs.filter(name=description.id).first():
        _check_same(existing, description)
        return existing, False
    _check_new(trial, description)
    _check_not_ahead(description)
    on_time = description.status == "running" and description.start >= clock.now() - CLOCK_TOLERANCE
    run = trial.runs.create(
        name=description.id,
        folder=_free_folder(trial, description.id),
        fields={**description.as_json(), "reported_afterwards": not on_time},
        started_at=description.start,
        party=actor.party,
        registered_by=actor.user,
        by_agents=by_agents,
    )
    if not run.is_running:
        fix_manifest(run)
    stage = stage_title(description.stage)
    summary = f"Registered run {run} of stage “{stage}” on {name_some(description.hosts)}."
    audit.append(
        trial.id,
        "run.registered",
        actor,
        summary,
        run=run.fields,
        manifest=run.manifest_id,
        nodes=list(description.hosts),
    )
    evidence_changed(trial, f"Run {run} was registered.", actor)
    return run, True


@transaction.atomic
def close_run(actor: Actor, run: Run, ending: Mapping[str, Any], *, by_agents: bool = False) -> Run:
    """Gives a running run its `status`, `ended` and `exit_code`, and fixes its manifest."""
    trial = lock(actor)
    run = trial.runs.get(id=run.id)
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
        _check_same(run, closed)
        return run
    _check_not_ahead(closed)
    if run.by_agents and not by_agents:
        if closed.status == "completed":
            raise Refused(
                f"Only the agents that record run {run} can complete it. Send its folder with "
                "“rackproof-agent upload” from any enrolled machine, or close it as aborted."
            )
        jobs.enqueue("salvage_parts", trial.id)
    run.fields = closed.as_json()
    fix_manifest(run)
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


def fix_manifest(run: Run) -> None:
    run.manifest_id = Manifest.keep(run.manifest_with(run.files.all()))
    run.save(update_fields=["fields", "manifest"])


def next_run_name(trial: Trial) -> str:
    runs = runs_with_rounds(trial.parent or trial).filter(name__regex=r"^r[0-9]+$")
    taken = set(runs.values_list("name", flat=True))
    return next(f"r{n}" for n in range(len(taken) + 1, 2 * len(taken) + 2) if f"r{n}" not in taken)


def _check_new(trial: Trial, description: RunDescription) -> None:
    if not re.fullmatch(r"[^/\\.][^/\\]*", description.id) or not description.id.isprintable():
        raise Refused("A run's id cannot begin with a dot or hold a slash.")
    if (plan := plan_for_runs(trial)) is None:
        raise Refused("The trial has no plan yet, so a run has no stage. Write the plan first.")
    stages = plan.stages
    if description.stage not in stages:
        raise Refused(
            f"The plan has no stage “{description.stage}”; it has {name_some(list(stages), 20)}."
            + nearest(description.stage, stages)
        )


def _check_not_ahead(description: RunDescription) -> None:
    """Otherwise a run could be dated after an agreement that has yet to be made."""
    latest, now = description.end or description.start, clock.now()
    if latest > now + CLOCK_TOLERANCE:
        raise Refused(
            f"Run {description.id} lies in the future: it says {clock.iso(latest)}, and it is now "
            f"{clock.iso(now)}. Check the time zone and the node's clock."
        )


def _check_same(run: Run, again: RunDescription) -> None:
    first = run.description
    ignored = {"reported_afterwards", "started", "ended", "node", "nodes"}
    derived = ["start", "hosts", "end"]
    if "running" in (first.status, again.status):
        ignored, derived = ignored | set(ENDING), derived[:-1]
    keys = [key for key in (*RunDescription.model_fields, *derived) if key not in ignored]
    if differing := [key for key in keys if getattr(first, key) != getattr(again, key)]:
        raise Refused(
            f"Run {run} is already on record with another {name_some(differing)}. "
            "Nothing is overwritten: give this run a new id."
        )


def _free_folder(trial: Trial, name: str) -> str:
    stem = slugify(name.replace(".", "-"))[:100] or "run"
    taken = set(trial.runs.filter(folder__startswith=stem).values_list("folder", flat=True))
    candidates = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 2)))
    return next(folder for folder in candidates if folder not in taken)
