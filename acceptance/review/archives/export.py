"""A trial as files: `report.pdf`, `plan.yaml` and `runs/`, which `rackproof check` reads."""

import io
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from django.conf import settings
from django.db import transaction

from acceptance.common import blobs, clock
from acceptance.common.errors import Refused
from acceptance.review.models import Decision, Report
from acceptance.review.reports.report import render_pdf
from acceptance.review.services.decisions import latest_decision
from acceptance.trials.models import Evaluation, Trial
from acceptance.trials.services.plans import latest_version
from acceptance.trials.services.trials import locked_trial, require_no_import
from acceptance.trials.verdicts.snapshot import Snapshot, baselines_of
from evidence.documents.tree import dump_tree

Content = bytes | Path


def exported_files(trial: Trial, decision: Decision | None = None) -> Iterator[tuple[str, Content]]:
    """The trial as it stands, or as it stood for a decision. Withheld files appear by hash only."""
    evaluation: Evaluation | None
    if decision:
        snapshot, evaluation = Snapshot.of(decision.evaluation), decision.evaluation
    else:
        snapshot, evaluation = _current(trial)
        signed = latest_decision(trial, "agreed")
        decision = signed if signed and signed.evaluation == evaluation else None
    if evaluation:
        report = Report.objects.filter(proposal=decision.proposal).first() if decision else None
        yield (
            "report.pdf",
            blobs.verified_path(report.sha256) if report else _unissued(evaluation, decision),
        )
    yield "plan.yaml", snapshot.plan_version.source.encode()
    yield from _runs("runs", snapshot)
    for number, layer in enumerate(baselines_of(trial), 1):
        yield from _runs(f"baseline-{number}" if number > 1 else "baseline", layer)


def export_to_folder(trial: Trial, folder: Path) -> None:
    for name, content in exported_files(trial):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with _opened(content) as source, (folder / name).open("wb") as target:
            shutil.copyfileobj(source, target)


def export_to_zip(trial: Trial, decision: Decision | None = None) -> IO[bytes]:
    """A temporary file, which goes when it is closed."""
    spool = tempfile.TemporaryFile(dir=str(settings.FILE_UPLOAD_TEMP_DIR))  # noqa: SIM115
    with zipfile.ZipFile(spool, "w") as archive:
        for name, content in exported_files(trial, decision):
            entry = zipfile.ZipInfo(name, clock.now().timetuple()[:6])
            entry.compress_type, entry.external_attr = zipfile.ZIP_DEFLATED, 0o644 << 16
            with _opened(content) as source, archive.open(entry, "w", force_zip64=True) as target:
                shutil.copyfileobj(source, target)
    spool.seek(0)
    return spool


@transaction.atomic
def _current(trial: Trial) -> tuple[Snapshot, Evaluation | None]:
    """The evidence, and its evaluation unless that lags behind."""
    trial = locked_trial(trial.id)
    require_no_import(trial)
    version = trial.plan or latest_version(trial)
    if version is None:
        raise Refused("There is nothing to export until the trial has a plan.")
    return Snapshot.take(trial, version), None if trial.is_evaluating else trial.evaluation


def _unissued(evaluation: Evaluation, decision: Decision | None) -> bytes:
    if decision and decision.proposal.is_agreed:
        raise Refused("The signed report is still being prepared. Try again in a moment.")
    return render_pdf(evaluation, decision)


def _runs(root: str, snapshot: Snapshot) -> Iterator[tuple[str, Content]]:
    yield f"{root}/record.yaml", dump_tree(snapshot.record.as_json()).encode()
    for run in snapshot.runs():
        yield f"{root}/{run.folder}/run.yaml", dump_tree(run.description.as_json()).encode()
        for path, sha256 in run.readable.items():
            yield f"{root}/{run.folder}/{path}", blobs.verified_path(sha256)


def _opened(content: Content) -> IO[bytes]:
    return content.open("rb") if isinstance(content, Path) else io.BytesIO(content)
