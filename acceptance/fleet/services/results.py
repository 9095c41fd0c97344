"""After each verdict its results join the history. Only stages that changed are put together."""

import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from django.db import transaction

from acceptance.common.database import in_batches
from acceptance.fleet import store
from acceptance.fleet.services import schedules
from acceptance.jobs import services as jobs
from acceptance.trials.models import Evaluation, Trial
from acceptance.trials.reading.notes import Notes, key_of, run_keys
from acceptance.trials.reading.summaries import DESCRIBED, JUDGED
from acceptance.trials.services.trials import locked_trial
from acceptance.trials.verdicts.evaluation import each_summary
from acceptance.trials.verdicts.snapshot import Snapshot
from evidence.fleet.results import RunResults, results_of, tables_of
from evidence.fleet.sheets import sheets_from
from evidence.judging.counted_runs import as_evaluated
from evidence.judging.evaluation import State
from evidence.plan.schema import Plan

_RESULTS = Notes[RunResults]("results", RunResults)
_RUNS_AT_ONCE = 250


def keep_results(trial_id: uuid.UUID) -> None:
    source = Trial.objects.get(id=trial_id)
    trial, evaluation = source.parent or source, source.evaluation
    if evaluation is None or not trial.has_fleet:
        return
    plan, result = evaluation.plan_version.plan, evaluation.result
    keys, kept = _keys_of_valid_runs(evaluation), store.made_from(trial, source)
    # A stage that has lost its last valid run loses its sheets.
    for stage in dict.fromkeys([*(name for name in plan.stages if name in keys), *kept]):
        runs = keys.get(stage, {})
        failed = [
            (one.id, row.kind, row.node, row.gpu, row.src, row.dst, row.labels)
            for one in result.requirements
            for row in one.failed
            if row.stage == stage
        ]
        made_from = key_of(list(runs.values()), failed)
        if kept.get(stage) != {made_from}:
            notes = _RESULTS.of(trial_id, runs, partial(_read_results, evaluation, stage))
            sheets = sheets_from(plan, list(notes.values()), result)
            store.keep(trial, evaluation, stage, made_from, sheets)
    _RESULTS.forget_all_but(trial_id, (key for own in keys.values() for key in own.values()))
    with transaction.atomic():
        locked_trial(trial.id)
        if kept or not source.parent or store.made_from(trial, source):
            jobs.enqueue("survey_fleet", trial.id)
        if source.parent and Trial.objects.filter(id=trial_id, evaluation=evaluation).exists():
            schedules.tell_of_failure(source.round, evaluation)


def _reference_stages(plan: Plan, stage: str) -> list[str]:
    """Those that its analyses are worked out against."""
    named = (one.reference for one in plan.analyses if one.stage == stage)
    return [name for name in named if name and name in plan.stages]


def _keys_of_valid_runs(evaluation: Evaluation) -> Mapping[str, Mapping[str, str]]:
    """By stage and run, in order of time: how it was read, how it counts, and against what."""
    plan, result = evaluation.plan_version.plan, evaluation.result
    read = run_keys(Snapshot.of(evaluation))
    counted: dict[str, dict[str, str]] = defaultdict(dict)
    for run in result.runs:
        how = run.model_dump_json(include={"state", "repaired", "lapsed", "doubts"})
        counted[run.stage][run.id] = key_of(read[run.id], how)
    against = {
        stage: key_of([counted.get(name) for name in names], result.undelivered)
        for stage in plan.stages
        if (names := _reference_stages(plan, stage))
    }
    keys: dict[str, dict[str, str]] = defaultdict(dict)
    for run in (run for run in result.runs if run.state is State.VALID):
        own = counted[run.stage][run.id]
        keys[run.stage][run.id] = key_of(own, against[run.stage]) if run.stage in against else own
    return keys


def _read_results(
    evaluation: Evaluation, stage: str, names: Sequence[str]
) -> Iterator[tuple[str, RunResults]]:
    plan, result = evaluation.plan_version.plan, evaluation.result
    tables, stages = tables_of(plan), _reference_stages(plan, stage)
    others = {run.id for run in result.runs if run.stage in stages}
    references = list(each_summary(evaluation, others, JUDGED))
    for some in in_batches(names, _RUNS_AT_ONCE):
        runs = [*references, *each_summary(evaluation, some, DESCRIBED)]
        for run in as_evaluated(plan, runs, result):
            if run.id in some:
                yield run.id, results_of(run, tables)
