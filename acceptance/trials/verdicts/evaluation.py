"""The job that turns a trial's evidence into a verdict, through the same code as `check`."""

import json
import uuid
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import F

from acceptance.audit import services as audit
from acceptance.jobs import memory
from acceptance.jobs import services as jobs
from acceptance.notices.gathering import gather
from acceptance.notices.models import News
from acceptance.trials.models import Evaluation, PlanVersion, Trial
from acceptance.trials.models.pieces import as_stored, keep_texts, read_texts
from acceptance.trials.reading import batches
from acceptance.trials.reading.summaries import DESCRIBED, JUDGED, WHOLE, Summaries
from acceptance.trials.services.trials import evidence_changed, locked_trial
from acceptance.trials.verdicts import index, owed
from acceptance.trials.verdicts.snapshot import Snapshot, baselines_of, rebaselines_of
from evidence.documents.canonical import canonical_json, digest, made_canonical, sha256_text
from evidence.judging import evaluation as results
from evidence.judging.baseline import Layer, accepted
from evidence.judging.counted_runs import CountedRun
from evidence.judging.judge import judge
from evidence.judging.reuse import EarlierResults
from evidence.views.summary import RunSummary

#: Judging more runs than this takes memory that a long run being read beside it would need.
_MANY_RUNS = 2000


def evaluate(trial_id: uuid.UUID) -> None:
    """Holds the lock only to fix the inputs and to save, so uploads go on while files are read."""
    with transaction.atomic():
        trial = locked_trial(trial_id)
        if trial.awaits_an_import:
            return
        if trial.plan is None or not trial.is_evaluating or batches.are_being_read(trial):
            return
        snapshot = Snapshot.take(trial, trial.plan)
        inputs = _inputs(trial, trial.plan)
        layers = baselines_of(trial)
    plan, summaries = trial.plan.plan, Summaries(trial, trial.plan)
    with memory.alone_if(len(snapshot.manifests) > _MANY_RUNS):
        if batches.hand_out(trial, summaries.unread(snapshot)):
            return
        runs = list(summaries.each(snapshot, JUDGED))
        baseline = baseline_runs(trial, trial.plan, layers, JUDGED)
        earlier = EarlierResults(digest(inputs), summaries.keys(snapshot), partial(_earlier, trial))
        result = judge(plan, runs, snapshot.record, baseline, earlier=earlier)
        found = owed.deliveries(plan, result, snapshot.record, runs)
        del runs, baseline
        parts = chain(
            index.parts_of(plan, result, snapshot.manifests),
            [("deliveries", owed.as_text(plan, found))],
            ((f"result {key}", one.model_dump_json()) for key, one in earlier.results.items()),
        )
        evaluation = _drawn_up(trial, snapshot, inputs, result, owed.still_owed(plan, found))
        _save(evaluation, result, keep_texts(trial.id, parts))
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


def each_summary(
    evaluation: Evaluation, only: Collection[str] | None = None, parts: Sequence[str] = WHOLE
) -> Iterator[RunSummary]:
    """In no certain order. A large order's fit in memory together unless they are whole."""
    summaries = Summaries(evaluation.trial, evaluation.plan_version)
    return summaries.each(index.snapshot_of(evaluation, only), parts)


def summaries_of(
    evaluation: Evaluation, only: Collection[str] | None = None, parts: Sequence[str] = WHOLE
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


def _inputs(trial: Trial, version: PlanVersion) -> dict[str, Any]:
    """All that a verdict depends on, but for the runs and the record."""
    return {
        "trial": str(trial.id),
        "plan": version.digest,
        "baseline": trial.baseline and trial.baseline.digest,
        "rebaselines": [one.proposal.digest for one in rebaselines_of(trial)],
        "product_version": settings.VERSION,
    }


def _earlier(trial: Trial, key: str) -> results.RequirementResult | None:
    ids = index.kept_parts(trial.evaluation).get(f"result {key}") if trial.evaluation else None
    if ids is None:
        return None
    return results.RequirementResult.model_validate_json(read_texts(trial.id, {key: ids})[key])


def _drawn_up(
    trial: Trial,
    snapshot: Snapshot,
    inputs: dict[str, Any],
    result: results.Evaluation,
    still_owed: dict[str, list[str]],
) -> Evaluation:
    """Its long texts are stored now, so that only a short row waits for the lock."""
    texts = {
        "evidence": made_canonical(json.dumps(snapshot.evidence(), ensure_ascii=False)),
        "record": canonical_json(snapshot.record.as_json()),
        "outcome": result.canonical(),
    }
    digests = {name: sha256_text(text) for name, text in texts.items()}
    document = canonical_json({"type": "evaluation_manifest", "version": 1, **inputs, **digests})
    texts["outline"] = result.in_brief().model_dump_json()
    return Evaluation(
        trial=trial,
        revision=trial.revision,
        plan_version=snapshot.plan_version,
        verdict=result.verdict,
        sentence=result.sentence,
        document=document,
        digest=sha256_text(document),
        owed=still_owed,
        **{name: as_stored(trial.id, text) for name, text in texts.items()},
    )


@transaction.atomic
def _save(evaluation: Evaluation, result: results.Evaluation, parts: dict[str, list[int]]) -> None:
    trial = locked_trial(evaluation.trial_id)
    earlier = trial.evaluation
    if earlier and earlier.revision >= evaluation.revision:
        return
    evaluation.save(force_insert=True)
    trial.evaluation = evaluation
    trial.save(update_fields=["evaluation"])
    index.keep_index(evaluation, parts)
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
    if evaluation.plan_version.plan.has_workload or hasattr(trial, "offer"):
        jobs.enqueue("keep_workload", trial.id)


def _failures(result: results.Evaluation) -> set[str]:
    """People are told when one is added, and not of every upload to a trial that has failed."""
    failed = results.Verdict.FAIL
    if result.verdict is not failed:
        return set()
    nodes = {f"node {node}" for node, own in result.nodes.items() if own is failed}
    return nodes | {f"requirement {one.id}" for one in result.having(failed)}
