"""Runs in the detail that their pictures need, kept until the run or the plan changes."""

import uuid
from collections.abc import Container

from pydantic import TypeAdapter

from acceptance.trials.models import CachedStudy, Evaluation, Trial
from acceptance.trials.reading.summaries import reading_key
from acceptance.trials.verdicts.evaluation import summaries_of
from acceptance.trials.verdicts.snapshot import FrozenRun, Snapshot
from evidence.runs.record import Record
from evidence.views.pictures.review import NodeReview, of_node
from evidence.views.study import Study, study

_STUDY = TypeAdapter(Study)
#: A longer run is studied ahead, so that nobody waits for its files to be read.
_LONG_SECONDS = 3600
#: Of a node's runs, only the latest are drawn together.
MOST_RUNS = 60


def studies_of(evaluation: Evaluation, only: Container[str]) -> dict[str, Study]:
    snapshot = Snapshot.of(evaluation)
    runs = snapshot.runs(only)
    return {run.fields["id"]: _study(evaluation, run, snapshot.record) for run in runs}


def _study(evaluation: Evaluation, run: FrozenRun, record: Record) -> Study:
    key, place = (
        reading_key(evaluation.plan_version, run, record),
        {"trial": evaluation.trial, "run": run.fields["id"]},
    )
    if cached := CachedStudy.objects.filter(**place, key=key).first():
        return _STUDY.validate_json(cached.study)
    made = study(evaluation.plan_version.plan, run.to_read(), record)
    row = CachedStudy(**place, key=key, study=_STUDY.dump_json(made).decode())
    CachedStudy.objects.bulk_create(
        [row], update_conflicts=True, unique_fields=["trial", "run"], update_fields=["key", "study"]
    )
    return made


def close_up(evaluation: Evaluation, name: str, window: tuple[float, float]) -> Study:
    """Reads the raw files again, for a stretch that is finer than the kept study."""
    snapshot = Snapshot.of(evaluation)
    run = next(snapshot.runs([name]))
    return study(evaluation.plan_version.plan, run.to_read(), snapshot.record, window)


def node_review(evaluation: Evaluation, node: str) -> NodeReview:
    names = [run.id for run in evaluation.result.runs if node in run.nodes][-MOST_RUNS:]
    summaries, studies = summaries_of(evaluation, names), studies_of(evaluation, names)
    runs = [(summaries[name], studies[name]) for name in names]
    return of_node(evaluation.plan_version.plan, evaluation.result, node, runs)


def study_long_runs(trial_id: uuid.UUID) -> None:
    if evaluation := Trial.objects.get(id=trial_id).evaluation:
        snapshot = Snapshot.of(evaluation)
        kept = set(CachedStudy.objects.filter(trial=trial_id).values_list("key", flat=True))
        for run in snapshot.runs():
            is_long = (run.description.seconds or 0) > _LONG_SECONDS
            if is_long and reading_key(evaluation.plan_version, run, snapshot.record) not in kept:
                _study(evaluation, run, snapshot.record)
