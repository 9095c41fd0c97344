"""Packs a decision's archive and examines it as `verify` would, but parses no raw file again."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

from django.conf import settings

from acceptance.common import blobs
from acceptance.common.blobs import Blob
from acceptance.jobs import services as jobs
from acceptance.review.archives.bag import Bag
from acceptance.review.models import Amendment, Decision
from acceptance.review.services.conditions import retest_evidence
from acceptance.review.services.retests import measured_for
from acceptance.trials.models import Evaluation
from acceptance.trials.reading.notes import run_keys
from acceptance.trials.reading.summaries import JUDGED, Summaries
from acceptance.trials.verdicts.snapshot import Snapshot
from evidence.archive import layout
from evidence.archive.audit import Audit, Verification
from evidence.archive.evaluated import CHECKING_RUNS
from evidence.archive.verify import examine
from evidence.measuring.measured import MeasuredRun
from evidence.plan.schema import Plan
from evidence.runs.folder import Run
from evidence.workers import Step, Workers

_PACKING, _LOADING = "Packing", "Loading the figures"
#: The percentages of a large order's work at which each step starts and ends.
_SHARES = {_PACKING: (0, 40), CHECKING_RUNS: (50, 65), _LOADING: (65, 80)}


def examine_packed(decision: Decision) -> Verification:
    audit, verified = Audit({}, Workers(progress=_report)), cache(blobs.verified_path)
    runs, done = len(decision.evaluation.manifests), 0

    def count() -> None:
        nonlocal done
        done += 1
        _report(Step(_PACKING, done, runs))

    with tempfile.TemporaryDirectory(dir=str(settings.FILE_UPLOAD_TEMP_DIR)) as scratch:
        bag = Bag(decision, Path(scratch), verified, count)
        _lay_out(bag, audit, Path(scratch), verified)
        verified.cache_clear()
        return examine(audit, kept=_KeptFigures(decision, bag.closures))


def _lay_out(bag: Bag, audit: Audit, scratch: Path, verified: Callable[[str], Path]) -> None:
    """Stored files stay where they are, and each is hashed once."""
    for number, (name, content) in enumerate(bag.files()):
        if isinstance(content, Blob):
            audit.files[name] = path = verified(content.sha256)
            audit.hashes[path] = content.sha256
        elif isinstance(content, Path):
            audit.files[name] = content
        else:
            audit.files[name] = scratch / str(number)
            audit.files[name].write_bytes(content)


def _report(step: Step) -> None:
    if step.what in _SHARES and step.done <= step.total:
        start, end = _SHARES[step.what]
        jobs.report_progress(start + (end - start) * step.done // max(step.total, 1), 100)


class _KeptFigures:
    """Those from which the verdict and its retests were judged."""

    def __init__(self, decision: Decision, closures: Mapping[str, Amendment]) -> None:
        self._evaluation, self._trial = decision.evaluation, decision.trial
        self._closures = closures

    def __call__(self, root: str, plan: Plan, runs: Sequence[Run]) -> list[MeasuredRun]:
        names = [run.description.id for run in runs]
        if closure := self._closures.get(root):
            assert closure.evaluation
            own, record = retest_evidence(closure.condition, closure.evaluation, set(names))
            keys = run_keys(Snapshot.of(closure.evaluation))
            found = measured_for(closure.condition, own, record, keys)
        elif root == layout.BASELINE:
            found = self._of_baseline(plan, names)
        else:
            found = self._summaries(self._evaluation, names, of_baseline=False)
        by_name = {one.run.id: one for one in found}
        return [by_name[name] for name in names]

    def _of_baseline(self, plan: Plan, names: list[str]) -> list[MeasuredRun]:
        """A retest may ask figures of it that the agreed plan did not."""
        assert self._trial.baseline
        retested = (one.condition for one in self._closures.values() if one.evaluation)
        condition = next((one for one in retested if one.plan == plan), None)
        if condition is None or plan.requirements[0].relative_to != "baseline":
            return self._summaries(self._trial.baseline, names, of_baseline=True)
        snapshot = Snapshot.of(self._trial.baseline)
        runs = list(snapshot.runs(set(names)))
        return measured_for(condition, runs, snapshot.record, run_keys(snapshot))

    def _summaries(
        self, evaluation: Evaluation, names: list[str], *, of_baseline: bool
    ) -> list[MeasuredRun]:
        kept = Summaries(self._trial, self._evaluation.plan_version, of_baseline=of_baseline)
        found: list[MeasuredRun] = []
        for one in kept.each(Snapshot.of(evaluation).of_runs(names), JUDGED):
            found.append(one)
            _report(Step(_LOADING, len(found), len(names)))
        return found
