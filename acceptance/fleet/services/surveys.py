"""Surveys the fleet again, once a verdict's results have joined its history."""

import uuid
from collections.abc import Sequence
from dataclasses import asdict, replace

from django.conf import settings
from django.db import transaction
from pydantic import TypeAdapter

from acceptance.common.database import in_batches
from acceptance.fleet import store
from acceptance.fleet.models import View
from acceptance.fleet.services import drift, maintenance
from acceptance.trials.models import Trial
from acceptance.trials.services.trials import locked_trial
from acceptance.trials.verdicts.evaluation import baseline_runs
from acceptance.trials.verdicts.snapshot import baselines_of
from evidence.documents.canonical import digest, sha256_text
from evidence.fleet.history import histories
from evidence.fleet.rollouts import effects
from evidence.fleet.sheets import sheets_of
from evidence.fleet.survey import Survey, survey

SURVEY = TypeAdapter(Survey)
#: Older maintenance keeps the answer that it had.
_LATEST_EVENTS = 20


def survey_fleet(trial_id: uuid.UUID) -> None:
    trial = Trial.objects.get(id=trial_id)
    assert trial.plan
    _keep_baseline(trial)
    state = _state_of_sheets(trial)
    if any(made_from.startswith(store.UNFINISHED) for _, made_from in state):
        return  # the job that is writing them asks for a survey when it has done
    sheets, baseline = store.recent(trial)
    # A baseline that was signed anew mixes nodes of different dates.
    maintenance.detect(trial, sheets if trial.rebaselines.agreed() else [*baseline, *sheets])
    events = list(trial.maintenance.reverse()[:_LATEST_EVENTS])
    for event in events:
        event.effects = []
    watch, views = drift.Watch(trial), list[View]()
    for history in histories(trial.plan.plan, sheets, baseline):
        views.append(_view(trial, survey(trial.plan.plan, history), len(views)))
        watch.look_at(history)
        for event in events:
            event.effects += map(asdict, effects(history, event.at, event.nodes))
    with transaction.atomic():
        locked_trial(trial.id)
        if state == _state_of_sheets(trial):
            _keep_views(trial, views)
            trial.maintenance.bulk_update(events, ["effects"])
            watch.report()


def _state_of_sheets(trial: Trial) -> set[tuple[int, str]]:
    return set(trial.sheets.values_list("id", "made_from"))


def _keep_views(trial: Trial, views: Sequence[View]) -> None:
    """Call under the trial's lock. Most verdicts change the views of one stage."""
    kept = {view.digest: view for view in trial.fleet_views.only("trial", "digest", "place")}
    moved = []
    for view in views:
        if (same := kept.get(view.digest)) and same.place != view.place:
            same.place = view.place
            moved.append(same)
    for some in in_batches(kept.keys() - {view.digest for view in views}, 500):
        trial.fleet_views.filter(digest__in=some).delete()
    View.objects.bulk_update(moved, ["place"], 300)
    View.objects.bulk_create([view for view in views if view.digest not in kept], 100)


def _keep_baseline(trial: Trial) -> None:
    assert trial.plan
    layers = baselines_of(trial)
    made_from = digest(
        {"plan": trial.plan.digest, "of": [one.manifests for one in layers], "by": settings.VERSION}
    )
    kept = store.made_from(trial, None)
    if layers and set().union(*kept.values()) != {made_from}:
        sheets = sheets_of(trial.plan.plan, baseline_runs(trial, trial.plan, layers))
        stages = list(dict.fromkeys([*kept, *(sheet.stage for sheet in sheets)]))
        for stage in stages:
            own = [sheet for sheet in sheets if sheet.stage == stage]
            store.keep(trial, None, stage, store.UNFINISHED, own)
        # Only now, so that a worker that is killed between two stages leaves none out.
        trial.sheets.filter(source=None, made_from=store.UNFINISHED).update(made_from=made_from)


def _view(trial: Trial, whole: Survey, place: int) -> View:
    partitions = [
        replace(one, outliers=[], ranked=[], by_temperature=[], rounds=[])
        for one in whole.partitions
    ]
    pairs = whole.pairs and replace(whole.pairs, lines=[], cells=[])
    text = SURVEY.dump_json(whole).decode()
    return View(
        trial=trial,
        key=whole.measure.key,
        layer=whole.measure.layer,
        outliers=whole.outlier_count,
        brief=SURVEY.dump_json(replace(whole, partitions=partitions, pairs=pairs)).decode(),
        whole=text,
        digest=sha256_text(text),
        place=place,
    )
