"""The job that turns a trial's evidence into a verdict, through the same code as `check`."""

import uuid
from collections.abc import Container, Iterator, Sequence

from django.conf import settings
from django.db import transaction
from django.db.models import F

from acceptance.audit import services as audit
from acceptance.jobs import services as jobs
from acceptance.notices.gathering import gather
from acceptance.notices.models import News
from acceptance.trials.models import Evaluation, PlanVersion, Trial
from acceptance.trials.reading import batches
from acceptance.trials.reading.summaries import DESCRIBED, JUDGED, WHOLE, Summaries
from acceptance.trials.services.trials import evidence_changed, locked_trial
from acceptance.trials.verdicts.grids import keep_grid
from acceptance.trials.verdicts.owed import still_owed
from acceptance.trials.verdicts.snapshot import Snapshot, baselines_of, rebaselines_of
from evidence.documents.canonical import canonical_json, sha256_text
from evidence.judging import evaluation as results
from evidence.judging.baseline import Layer, accepted
from evidence.judging.counted_runs import CountedRun, as_evaluated
from evidence.judging.judge import judge
from evidence.views.grid import Grid, grid_of
from evidence.views.pictures import workload
from evidence.views.summary import RunSummary


def evaluate(trial_id: uuid.UUID) -> None:
    """Holds the lock only to fix the inputs and to save, so uploads go on while files are read."""
    with transaction.atomic():
        trial = locked_trial(trial_id)
        if trial.awaits_an_import:
            return
        if trial.plan is None or not trial.is_evaluating or batches.are_being_read(trial):
            return
        snapshot = Snapshot.take(trial, trial.plan)
    plan, summaries = trial.plan.plan, Summaries(trial, trial.plan)
    if batches.hand_out(trial, summaries.unread(snapshot)):
        return
    runs = list(summaries.each(snapshot, JUDGED))
    baseline = baseline_runs(trial, trial.plan, baselines_of(trial), JUDGED)
    result = judge(plan, runs, snapshot.record, baseline)
    _save(trial, snapshot, result, grid_of(plan, result))
    summaries.forget_the_rest()


def baseline_runs(
    trial: Trial, version: PlanVersion, layers: Sequence[Snapshot], parts: Sequence[str] = DESCRIBED
) -> list[CountedRun]:
    """Rounds share what was read of the baseline."""
    summaries, stages = (
        Summaries(trial.parent or trial, version, of_baseline=True),
        version.plan.stages,
    )

    def read(layer: Snapshot) -> Layer:
        # A run that was read under this plan is of one of its stages.
        unread = map(layer.record.filed, (run.description for run in summaries.unread(layer)))
        known = layer.manifests.keys() - {run.id for run in unread if run.stage not in stages}
        return list(summaries.each(layer.of_runs(known), parts)), layer.record

    return accepted(version.plan, map(read, layers))


def counted_runs_of(evaluation: Evaluation, parts: Sequence[str] = DESCRIBED) -> list[CountedRun]:
    """Without their traces, and the rest that only a run's own pages show."""
    summaries = each_summary(evaluation, parts=parts)
    return as_evaluated(evaluation.plan_version.plan, summaries, evaluation.result)


def workload_review(evaluation: Evaluation) -> workload.WorkloadReview:
    plan, record = evaluation.plan_version.plan, Snapshot.of(evaluation).record
    return workload.review(plan, counted_runs_of(evaluation, JUDGED), record)


def each_summary(
    evaluation: Evaluation, only: Container[str] | None = None, parts: Sequence[str] = WHOLE
) -> Iterator[RunSummary]:
    """In no certain order. A large order's fit in memory together unless they are whole."""
    summaries = Summaries(evaluation.trial, evaluation.plan_version)
    return summaries.each(Snapshot.of(evaluation).of_runs(only), parts)


def summaries_of(
    evaluation: Evaluation, only: Container[str] | None = None, parts: Sequence[str] = WHOLE
) -> dict[str, RunSummary]:
    """What its runs hold, in the order of their ids."""
    found = sorted(each_summary(evaluation, only, parts), key=lambda one: one.run.id)
    return {one.run.id: one for one in found}


def reevaluate_after_upgrade() -> None:
    """A later version may read a file more correctly. Decisions and closed rounds stand."""
    live = Trial.objects.filter(round__closed_at=None, evaluation__revision=F("revision"))
    for trial_id, document in live.values_list("id", "evaluation__document"):
        if Evaluation(document=document).inputs["product_version"] != settings.VERSION:
            with transaction.atomic():
                trial = locked_trial(trial_id)
                evidence_changed(trial, f"Rackproof was upgraded to {settings.VERSION}.", None)


@transaction.atomic
def _save(
    judged: Trial,
    snapshot: Snapshot,
    result: results.Evaluation,
    grid: Grid,
) -> None:
    trial = locked_trial(judged.id)
    earlier = trial.evaluation
    if earlier and earlier.revision >= judged.revision:
        return
    parts = {
        "evidence": canonical_json(snapshot.evidence()),
        "record": canonical_json(snapshot.record.as_json()),
        "outcome": canonical_json(result.as_json()),
    }
    inputs = {
        "trial": str(trial.id),
        "plan": snapshot.plan_version.digest,
        "baseline": trial.baseline and trial.baseline.digest,
        "rebaselines": [one.proposal.digest for one in rebaselines_of(trial)],
        "product_version": settings.VERSION,
        **{name: sha256_text(text) for name, text in parts.items()},
    }
    document = canonical_json({"type": "evaluation_manifest", "version": 1, **inputs})
    trial.evaluation = trial.evaluations.create(
        revision=judged.revision,
        plan_version=snapshot.plan_version,
        verdict=result.verdict,
        sentence=result.sentence,
        document=document,
        digest=sha256_text(document),
        outline=result.in_brief().model_dump_json(),
        owed=still_owed(snapshot.plan_version.plan, result, snapshot.record),
        **parts,
    )
    trial.save(update_fields=["evaluation"])
    keep_grid(trial.evaluation, grid)
    audit.append(
        trial.id,
        "verdict.computed",
        None,
        f"{result.verdict.words}: {result.sentence}",
        evaluation=trial.evaluation.digest,
        before=earlier and earlier.verdict,
        after=result.verdict.value,
    )
    known = _failures(earlier.brief) if earlier else set()
    # A round has notices of its own.
    if trial.parent_id is None and _failures(result) - known:
        gather(trial.id, News.Kind.VERDICT)
    jobs.enqueue("announce_identities", trial.id)
    jobs.enqueue("keep_inventory", trial.id)
    jobs.enqueue("update_findings", trial.id)
    jobs.enqueue("judge_retests", trial.id)
    jobs.enqueue("keep_results", trial.id)
    if snapshot.plan_version.plan.has_workload or hasattr(trial, "offer"):
        jobs.enqueue("keep_workload", trial.id)


def _failures(result: results.Evaluation) -> set[str]:
    """People are told when one is added, and not of every upload to a trial that has failed."""
    failed = results.Verdict.FAIL
    if result.verdict is not failed:
        return set()
    nodes = {f"node {node}" for node, own in result.nodes.items() if own is failed}
    return nodes | {f"requirement {one.id}" for one in result.having(failed)}
