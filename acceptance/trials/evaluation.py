"""The job that turns a trial's evidence into a verdict, through the same code as `check`."""

import uuid
from collections.abc import Iterable

from django.conf import settings
from django.db import transaction
from pydantic import TypeAdapter

from acceptance.audit import services as audit
from acceptance.common import blobs
from acceptance.jobs import services as jobs
from acceptance.trials.models import CachedSummary, Evaluation, PlanVersion, Trial
from acceptance.trials.services.trials import evidence_changed
from acceptance.trials.snapshot import FrozenRun, Snapshot
from evidence.documents.canonical import canonical_json, digest, sha256_text
from evidence.rules import results
from evidence.rules.judge import judge
from evidence.rules.standing import standings
from evidence.rules.summarise import summarise
from evidence.rules.summary import RunSummary
from evidence.runs.folder import Run
from evidence.runs.record import FormatCorrected, Record

_SUMMARY = TypeAdapter(RunSummary)


def evaluate(trial_id: uuid.UUID) -> None:
    """Holds the lock only to fix the inputs and to save, so uploads go on while files are read."""
    with transaction.atomic():
        trial = Trial.objects.select_for_update(no_key=True).get(id=trial_id)
        if trial.plan is None or not trial.is_evaluating:
            return
        snapshot = Snapshot.take(trial, trial.plan)
    plan, summaries = trial.plan.plan, _Summaries(trial, trial.plan)
    accepted = []
    if baseline := snapshot.baseline:
        known = (run for run in baseline.runs() if run.description.stage in plan.stages)
        accepted = standings(plan, summaries.of(known, baseline.record), baseline.record, voided=())
    result = judge(plan, summaries.of(snapshot.runs(), snapshot.record), snapshot.record, accepted)
    _save(trial, snapshot, result)
    summaries.forget_the_rest()


def reevaluate_after_upgrade() -> None:
    """A later version may read a file more correctly. Signed decisions keep their evaluation."""
    for trial_id, document in Trial.objects.exclude(evaluation=None).values_list(
        "id", "evaluation__document"
    ):
        if Evaluation(document=document).inputs["product_version"] != settings.VERSION:
            with transaction.atomic():
                trial = Trial.objects.select_for_update(no_key=True).get(id=trial_id)
                evidence_changed(trial, f"Rackproof was upgraded to {settings.VERSION}.", None)


class _Summaries:
    """Reads a run's files only when its manifest, the plan or the product has changed."""

    def __init__(self, trial: Trial, version: PlanVersion) -> None:
        self._trial = trial
        self._version = version
        self._unused = dict(CachedSummary.objects.filter(trial=trial).values_list("key", "summary"))

    def of(self, runs: Iterable[FrozenRun], record: Record) -> list[RunSummary]:
        return [self._summary(run, record) for run in runs]

    def forget_the_rest(self) -> None:
        CachedSummary.objects.filter(trial=self._trial, key__in=self._unused).delete()

    def _summary(self, run: FrozenRun, record: Record) -> RunSummary:
        name = run.fields["id"]
        key = digest(
            {
                "manifest": run.digest,
                "plan": self._version.digest,
                "withheld": sorted(run.withheld),
                "formats": [
                    [e.file, e.format] for e in record.all(FormatCorrected) if e.run == name
                ],
                "product_version": settings.VERSION,
            }
        )
        if cached := self._unused.pop(key, None):
            return _SUMMARY.validate_json(cached)
        files = {path: blobs.verified_path(sha256) for path, sha256 in run.readable.items()}
        summary = summarise(self._version.plan, Run(run.description, files, run.folder), record)
        text = _SUMMARY.dump_json(summary, exclude_defaults=True).decode()
        row = CachedSummary(trial=self._trial, key=key, summary=text)
        CachedSummary.objects.bulk_create([row], ignore_conflicts=True)
        return summary


@transaction.atomic
def _save(judged: Trial, snapshot: Snapshot, result: results.Evaluation) -> None:
    trial = Trial.objects.select_for_update(no_key=True).get(id=judged.id)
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
        **parts,
    )
    trial.save(update_fields=["evaluation"])
    audit.append(
        trial.id,
        "verdict.computed",
        None,
        f"{result.verdict.words}: {result.sentence}",
        evaluation=trial.evaluation.digest,
        before=earlier and earlier.verdict,
        after=result.verdict.value,
    )
    jobs.enqueue("update_findings", trial.id)
