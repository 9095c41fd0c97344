"""The workload's figures and charts. They take many runs to make, so a job keeps them."""

import json
import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from django.conf import settings
from pydantic import ConfigDict, TypeAdapter

from acceptance.jobs import services as jobs
from acceptance.trials.models import CachedWorkload, Evaluation, Trial
from acceptance.trials.reading.summaries import JUDGED, reading_keys
from acceptance.trials.verdicts.evaluation import each_summary
from acceptance.trials.verdicts.parts import requirement_result, run_results
from evidence.documents.canonical import sha256_text
from evidence.judging.counted_runs import as_evaluated
from evidence.judging.evaluation import RequirementResult, RunResult
from evidence.measuring.workload.working import RATES
from evidence.plan.schema import Plan
from evidence.runs.record import Placement
from evidence.views.pictures.workload import WorkloadReview, review
from evidence.views.studies.offers import TitledCell, cells_of, compared_requirements

_KEY_LENGTH = 16


@dataclass(frozen=True)
class Workload:
    __pydantic_config__ = ConfigDict(ser_json_inf_nan="constants")

    review: WorkloadReview
    #: The runs that used a permitted substitute.
    substituted: list[RunResult]
    #: What is set beside other offers.
    cells: list[TitledCell]


_WORKLOAD = TypeAdapter(Workload)


def kept_workload(evaluation: Evaluation) -> tuple[Workload | None, bool]:
    """The latest that is kept, and whether it holds for this evaluation. If not, a job is due."""
    trial_id = evaluation.trial_id
    rows = CachedWorkload.objects.filter(trial=trial_id, product_version=settings.VERSION)
    kept = rows.defer("examined").first()
    is_current = kept is not None and kept.revision >= evaluation.revision
    if not (is_current or jobs.is_owed("keep_workload", trial_id)):
        jobs.enqueue("keep_workload", trial_id)
    return _WORKLOAD.validate_json(kept.workload) if kept else None, is_current


def keep_workload(trial_id: uuid.UUID) -> None:
    """Most runs and most verdicts change nothing in it, and then no summary is loaded again."""
    trial = Trial.objects.get(id=trial_id)
    if (evaluation := trial.evaluation) is None:
        return
    kept = CachedWorkload.objects.filter(trial=trial).first() or CachedWorkload(trial=trial)
    kept.examined, inputs = _inputs_of(evaluation, kept.examined or {})
    if kept.inputs != inputs.digest:
        kept.workload = _WORKLOAD.dump_json(inputs.work_out(), exclude_unset=True).decode()
    kept.inputs, kept.revision = inputs.digest, evaluation.revision
    kept.product_version = settings.VERSION
    kept.save()


def workload_review(evaluation: Evaluation) -> WorkloadReview:
    """For jobs, which may ask about an earlier evaluation or one tranche's."""
    kept = CachedWorkload.objects.filter(trial=evaluation.trial_id).first()
    _, inputs = _inputs_of(evaluation, kept.examined if kept else {})
    if kept and kept.inputs == inputs.digest:
        return _WORKLOAD.validate_json(kept.workload).review
    return inputs.work_out().review


@dataclass(frozen=True)
class _Inputs:
    evaluation: Evaluation
    runs: dict[str, RunResult]
    requirements: list[RequirementResult]
    digest: str

    def work_out(self) -> Workload:
        evaluation, plan = self.evaluation, self.evaluation.plan_version.plan
        summaries = list(each_summary(evaluation, self.runs, JUDGED))
        summaries.sort(key=lambda one: (one.run.start.timestamp(), one.run.id))
        in_order = tuple(self.runs[one.run.id] for one in summaries)
        runs = as_evaluated(plan, summaries, evaluation.brief.model_copy(update={"runs": in_order}))
        substituted = [run for run in in_order if run.substitutions]
        return Workload(
            review(plan, runs, evaluation.joint_record),
            [run.model_copy(update={"files": (), "cards": {}}) for run in substituted],
            list(cells_of(plan, runs, self.requirements)),
        )


def _inputs_of(
    evaluation: Evaluation, known: Mapping[str, bool]
) -> tuple[dict[str, bool], _Inputs]:
    """Also which of its runs belong to the workload. Only those not `known` are looked into."""
    version, record = evaluation.plan_version, evaluation.joint_record
    whole_keys = reading_keys(version, evaluation.manifests, record)
    keys = {name: key[:_KEY_LENGTH] for name, key in whole_keys.items()}
    examined = {key: known[key] for key in keys.values() if key in known}
    stages = _workload_stages(version.plan)
    for one in each_summary(evaluation, {n for n in keys if keys[n] not in known}, JUDGED):
        has_a_rate = any(rate in one.workload.bases for rate in RATES)
        examined[keys[one.run.id]] = has_a_rate or one.run.stage in stages
    runs = run_results(evaluation, {name for name, key in keys.items() if examined[key]})
    results = (
        requirement_result(evaluation, one.id) for one in compared_requirements(version.plan)
    )
    requirements = list(filter(None, results))
    said = [
        [settings.VERSION, version.digest, evaluation.brief.undelivered],
        [[keys[name], runs[name].model_dump_json(exclude={"files"})] for name in sorted(runs)],
        [one.model_dump_json() for one in (*requirements, *record.all(Placement))],
    ]
    return examined, _Inputs(evaluation, runs, requirements, sha256_text(json.dumps(said)))


def _workload_stages(plan: Plan) -> Collection[str | None]:
    """Those whose runs bear on the figures even if they report no rate."""
    return {
        *(stage for one in plan.analyses for stage in (one.stage, one.reference)),
        *(stage for one in compared_requirements(plan) for stage in plan.stages_of(one)),
        *(name for name, stage in plan.stages.items() if stage.substitutions),
    }
