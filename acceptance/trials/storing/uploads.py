"""Runs that come together with their files."""

from collections.abc import Sequence
from datetime import datetime

from django.db import transaction

from acceptance.accounts.actors import Actor
from acceptance.audit import services as audit
from acceptance.common import clock
from acceptance.trials.models import Manifest, Run, RunFile, RunNode, Trial
from acceptance.trials.services.rounds import routed, runs_with_rounds
from acceptance.trials.services.trials import evidence_changed, lock
from acceptance.trials.storing import files, runs
from acceptance.trials.storing.embargoes import kept_back, plan_for_runs, withholds_any
from acceptance.trials.storing.files import Upload
from acceptance.trials.storing.misfiling import RunWithFiles
from evidence.hosts import name_some
from evidence.runs.description import RunDescription


def report_run(
    actor: Actor,
    description: RunDescription,
    uploads: Sequence[Upload],
    sent_at: datetime | None = None,
) -> Run:
    """All of it or none of it, so that no verdict sees half a run."""
    files.examine_ahead(actor, uploads, _twin_of(actor, description))
    with transaction.atomic():
        actor = routed(actor, description)
        trial = lock(actor)
        if (run := trial.runs.filter(name=description.id).first()) is None:
            runs.check_new(plan_for_runs(trial), description)
            return add_new_runs(trial, actor, [(description, uploads)], sent_at or clock.now())[0]
        runs.check_same(run.description, description)
        files.add_files(actor, run, uploads, keep_both=True)
        if run.is_running and description.status != "running":
            return runs.close_run(actor, run, description.as_json())
    return trial.runs.get(id=run.id)


def check_report(
    actor: Actor, run: Run, description: RunDescription, uploads: Sequence[Upload]
) -> list[files.Placed]:
    """Where `report_run` would put the files of a run that is on record, or what it would raise."""
    runs.check_same(run.description, description)
    placed = files.place(actor, run, run.files.all(), uploads, keep_both=True)
    new = [one.upload for one in placed if one.is_new]
    files.check_may_add(run.trial, run, actor.party, new)
    if run.is_running and description.status != "running":
        runs.as_closed(actor, run, description.as_json())
    return placed


def add_new_runs(
    trial: Trial, actor: Actor, reported: Sequence[RunWithFiles], sent_at: datetime
) -> list[Run]:
    """In a few queries for all. Call under the lock, once they are checked and examined."""
    folders = runs.free_folders(trial, [description.id for description, _ in reported])
    withheld = kept_back(trial, actor.party) if withholds_any(trial, actor.party) else None
    made = []
    for (description, uploads), folder in zip(reported, folders, strict=True):
        run = runs.new_run(trial, actor, description, folder, sent_at)
        placed = files.place(actor, run, (), uploads, keep_both=True)
        if withheld is not None:
            files.withhold(trial, run, actor.party, placed, withheld)
        made.append((run, description, [one.file for one in placed if one.is_new]))
    closed = [(run, own) for run, _, own in made if not run.is_running]
    digests = Manifest.keep_all(run.manifest_with(own) for run, own in closed)
    for (run, _), digest in zip(closed, digests, strict=True):
        run.manifest_id = digest
    added = Run.objects.bulk_create(run for run, _, _ in made)
    RunNode.add_all((run, description.hosts) for run, description, _ in made)
    rows = [file for _, _, own in made for file in own]
    RunFile.objects.bulk_create(rows, 1000)
    entries = []
    for run, description, own in made:
        entries.append(runs.registration_of(run, description))
        if own:
            entries.append(files.addition_of(run, description.hosts, own))
    audit.append_all(trial.id, actor, entries)
    names = name_some([run.name for run in added])
    why = f"Run {names} was registered." if len(added) == 1 else f"Runs {names} were registered."
    evidence_changed(trial, why, actor)
    files.schedule_release(trial, rows)
    return added


def _twin_of(actor: Actor, description: RunDescription) -> Run | None:
    return runs_with_rounds(Trial(id=actor.scope)).filter(name=description.id).last()
