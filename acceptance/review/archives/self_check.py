"""Packs a decision's archive and examines it as `verify` would, but parses no raw file again."""

import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from django.conf import settings

from acceptance.common import blobs
from acceptance.common.blobs import Blob
from acceptance.jobs import services as jobs
from acceptance.review.archives.bag import Bag
from acceptance.review.models import Decision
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
    with tempfile.TemporaryDirectory(dir=str(settings.FILE_UPLOAD_TEMP_DIR)) as scratch:
        return examine(_packed(decision, Path(scratch)), kept=_KeptFigures(decision))


def _packed(decision: Decision, scratch: Path) -> Audit:
    """Stored files stay where they are, and each is hashed once."""
    audit, verified = Audit({}, Workers(progress=_report)), cache(blobs.verified_path)
    runs, done = len(decision.evaluation.manifests), 0

    def count() -> None:
        nonlocal done
        done += 1
        _report(Step(_PACKING, done, runs))

    for number, (name, content) in enumerate(Bag(decision, scratch, verified, count).files()):
        if isinstance(content, Blob):
            audit.files[name] = path = verified(content.sha256)
            audit.hashes[path] = content.sha256
        elif isinstance(content, Path):
            audit.files[name] = content
        else:
            audit.files[name] = scratch / str(number)
            audit.files[name].write_bytes(content)
    return audit


def _report(step: Step) -> None:
    if step.what in _SHARES and step.done <= step.total:
        start, end = _SHARES[step.what]
        jobs.report_progress(start + (end - start) * step.done // max(step.total, 1), 100)


class _KeptFigures:
    """Those from which the verdict was judged. They are kept under their files' hashes."""

    def __init__(self, decision: Decision) -> None:
        self._evaluation, self._trial = decision.evaluation, decision.trial

    def __call__(self, root: str, plan: Plan, runs: Sequence[Run]) -> list[MeasuredRun] | None:
        version, baseline = self._evaluation.plan_version, self._trial.baseline
        if not root:
            summaries, snapshot = Summaries(self._trial, version), Snapshot.of(self._evaluation)
        elif root == layout.BASELINE and baseline and not _measures_anew(plan, version.plan):
            summaries = Summaries(self._trial, version, of_baseline=True)
            snapshot = Snapshot.of(baseline)
        else:
            return None  # a retest has a rule of its own, and few runs
        names, found = [run.description.id for run in runs], {}
        for done, one in enumerate(summaries.each(snapshot.of_runs(names), JUDGED), 1):
            found[one.run.id] = one
            _report(Step(_LOADING, done, len(names)))
        return [found[name] for name in names]


def _measures_anew(plan: Plan, agreed: Plan) -> bool:
    """Whether a retest asks figures of the baseline that the agreed plan did not."""
    relative = (rule for rule in plan.requirements if rule.relative_to == "baseline")
    return plan != agreed and any(relative)
