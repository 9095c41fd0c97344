"""Tells the audit trail of each run's cards, so that a search for a UUID or serial finds it."""

import uuid

from django.db import transaction
from django.template.defaultfilters import pluralize

from acceptance.audit import services as audit
from acceptance.common.database import in_batches
from acceptance.trials.models import Trial
from acceptance.trials.reading.summaries import DESCRIBED, Summaries, identities_of
from acceptance.trials.services.trials import locked_trial
from acceptance.trials.verdicts.snapshot import Snapshot
from evidence.documents.canonical import digest
from evidence.measuring.measured import MeasuredRun

#: So many events are appended under one lock.
_AT_ONCE = 20


def announce_identities(trial_id: uuid.UUID) -> None:
    trial = Trial.objects.get(id=trial_id)
    if (evaluation := trial.evaluation) is None:
        return
    summaries, snapshot = Summaries(trial, evaluation.plan_version), Snapshot.of(evaluation)
    told = dict(trial.runs.values_list("name", "identified"))
    untold = [name for name, found in summaries.identities(snapshot).items() if told[name] != found]
    for runs in in_batches(summaries.each(snapshot.of_runs(untold), DESCRIBED), _AT_ONCE):
        with transaction.atomic():
            locked_trial(trial_id)
            news = [_entry(run) for run in runs if _mark_as_told(trial, run)]
            audit.append_all(trial_id, None, news)


def _mark_as_told(trial: Trial, run: MeasuredRun) -> bool:
    """False if another worker has."""
    told = digest(identities_of(run))
    return bool(trial.runs.filter(name=run.run.id).exclude(identified=told).update(identified=told))


def _entry(run: MeasuredRun) -> audit.Entry:
    name, found = run.run.id, identities_of(run)
    uuids, serials = found["uuids"], found["serials"]
    words = (
        f"Run {name} names {len(uuids)} card{pluralize(uuids)} and "
        f"{len(serials)} serial number{pluralize(serials)}."
    )
    return audit.Entry("run.identified", words, {"run": name, "nodes": [*run.nodes], **found})
