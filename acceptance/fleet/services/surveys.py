"""After each verdict: its results join the history, and the fleet is surveyed again."""

import uuid
from dataclasses import asdict, replace

from django.conf import settings
from django.db import transaction
from pydantic import TypeAdapter

from acceptance.fleet import store
from acceptance.fleet.models import View
from acceptance.fleet.nodes.shares import keep_shares
from acceptance.fleet.services import drift, maintenance, schedules
from acceptance.jobs import services as jobs
from acceptance.trials.models import Trial
from acceptance.trials.services.trials import locked_trial
from acceptance.trials.verdicts.evaluation import baseline_runs, counted_runs_of
from acceptance.trials.verdicts.snapshot import baselines_of
from evidence.documents.canonical import digest
from evidence.fleet.history import histories
from evidence.fleet.inventory import inventories
from evidence.fleet.rollouts import effects
from evidence.fleet.sheets import sheets_of
from evidence.fleet.survey import Survey, survey

SURVEY = TypeAdapter(Survey)
#: Older maintenance keeps the answer that it had.
_LATEST_EVENTS = 20


def keep_results(trial_id: uuid.UUID) -> None:
    source = Trial.objects.get(id=trial_id)
    trial, evaluation = source.parent or source, source.evaluation
    if evaluation is None or not trial.has_fleet:
        return
    if not trial.is_scheduled:
        keep_shares(evaluation)
    runs = counted_runs_of(evaluation)
    sheets = sheets_of(evaluation.plan_version.plan, runs, evaluation.result)
    sheets += list(inventories(runs, sheets))
    with transaction.atomic():
        locked_trial(trial.id)
        is_latest = Trial.objects.filter(id=trial_id, evaluation=evaluation).exists()
        if is_latest and (sheets or not source.parent or trial.sheets.filter(source=source)):
            store.keep(trial, source, evaluation.digest, sheets)
            jobs.enqueue("survey_fleet", trial.id)
        if is_latest and source.parent:
            schedules.tell_of_failure(source.round, evaluation)


def survey_fleet(trial_id: uuid.UUID) -> None:
    trial = Trial.objects.get(id=trial_id)
    assert trial.plan
    _keep_baseline(trial)
    state = set(trial.sheets.values_list("id", flat=True))
    sheets, baseline = store.recent(trial)
    # A baseline that was signed anew mixes nodes of different dates.
    maintenance.detect(trial, sheets if trial.rebaselines.agreed() else [*baseline, *sheets])
    events = list(trial.maintenance.reverse()[:_LATEST_EVENTS])
    for event in events:
        event.effects = []
    watch, views = drift.Watch(trial), []
    for history in histories(trial.plan.plan, sheets, baseline):
        views.append(_view(trial, survey(trial.plan.plan, history)))
        watch.look_at(history)
        for event in events:
            event.effects += map(asdict, effects(history, event.at, event.nodes))
    with transaction.atomic():
        locked_trial(trial.id)
        if state == set(trial.sheets.values_list("id", flat=True)):
            trial.fleet_views.all().delete()
            View.objects.bulk_create(views, 100)
            trial.maintenance.bulk_update(events, ["effects"])
            watch.report()


def _keep_baseline(trial: Trial) -> None:
    assert trial.plan
    layers = baselines_of(trial)
    made_from = digest(
        {"plan": trial.plan.digest, "of": [one.manifests for one in layers], "by": settings.VERSION}
    )
    if layers and not trial.sheets.filter(source=None, made_from=made_from).exists():
        runs = baseline_runs(trial, trial.plan, layers)
        sheets = sheets_of(trial.plan.plan, runs)
        sheets += list(inventories(runs, sheets))
        with transaction.atomic():
            store.keep(locked_trial(trial.id), None, made_from, sheets)


def _view(trial: Trial, whole: Survey) -> View:
    partitions = [
        replace(one, outliers=[], ranked=[], by_temperature=[], rounds=[])
        for one in whole.partitions
    ]
    pairs = whole.pairs and replace(whole.pairs, lines=[], cells=[])
    return View(
        trial=trial,
        key=whole.measure.key,
        layer=whole.measure.layer,
        outliers=whole.outlier_count,
        brief=SURVEY.dump_json(replace(whole, partitions=partitions, pairs=pairs)).decode(),
        whole=SURVEY.dump_json(whole).decode(),
    )
