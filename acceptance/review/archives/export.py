"""A trial as files: `report.pdf`, `plan.yaml` and `runs/`, which `rackproof check` reads."""

import shutil
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from django.db import transaction
from django.http import StreamingHttpResponse

from acceptance.common import blobs
from acceptance.common.blobs import Blob
from acceptance.common.errors import Refused
from acceptance.review.archives import run_folders
from acceptance.review.archives.bag import issued_report
from acceptance.review.archives.downloads import zip_response, zipped
from acceptance.review.models import Decision
from acceptance.review.reports.drafts import draft_of
from acceptance.review.reports.report import render_pdf
from acceptance.review.services.decisions import latest_decision
from acceptance.trials.models import Evaluation, Trial
from acceptance.trials.services.plans import latest_version
from acceptance.trials.services.trials import locked_trial, require_no_import
from acceptance.trials.verdicts.snapshot import Snapshot, baselines_of
from evidence.documents.tree import dump_tree

Files = Iterator[tuple[str, bytes | Blob]]


def export_to_folder(trial: Trial, folder: Path) -> None:
    for name, content in _exported_files(trial, None, render_pdf):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Blob):
            shutil.copyfile(blobs.verified_path(content.sha256), folder / name)
        else:
            (folder / name).write_bytes(content)


def export_response(
    trial: Trial, decision: Decision | None, name: str, *, was_awaited: bool
) -> StreamingHttpResponse:
    """Raises DraftAwaited while a job has yet to make its report."""
    files = _exported_files(trial, decision, partial(draft_of, was_awaited=was_awaited))
    return zip_response(zipped(files), name)


def _exported_files(
    trial: Trial, decision: Decision | None, draft: Callable[[Evaluation, Decision | None], bytes]
) -> Files:
    """The trial as it stands, or as it stood for a decision. Withheld files appear by hash only."""
    evaluation: Evaluation | None
    if decision:
        snapshot, evaluation = Snapshot.of(decision.evaluation), decision.evaluation
    else:
        snapshot, evaluation = _current(trial)
        signed = latest_decision(trial, "agreed")
        is_signed = signed and evaluation and signed.evaluation_id == evaluation.id
        decision = signed if is_signed else None
    if decision and decision.proposal.is_agreed:
        yield "report.pdf", issued_report(decision.proposal)
    elif evaluation:
        yield "report.pdf", draft(evaluation, decision)
    yield "plan.yaml", snapshot.plan_version.source.encode()
    yield from _runs("runs", trial.id, snapshot)
    of_baseline = trial.baseline.trial_id if trial.baseline else trial.id
    for number, layer in enumerate(baselines_of(trial), 1):
        yield from _runs(f"baseline-{number}" if number > 1 else "baseline", of_baseline, layer)


@transaction.atomic
def _current(trial: Trial) -> tuple[Snapshot, Evaluation | None]:
    """The evidence, and its evaluation unless that lags behind."""
    trial = locked_trial(trial.id)
    require_no_import(trial)
    version = trial.plan or latest_version(trial)
    if version is None:
        raise Refused("There is nothing to export until the trial has a plan.")
    return Snapshot.take(trial, version), None if trial.is_evaluating else trial.evaluation


def _runs(root: str, trial_id: uuid.UUID, snapshot: Snapshot) -> Files:
    yield f"{root}/record.yaml", dump_tree(snapshot.record.as_json()).encode()
    for run in run_folders.runs_by_node(trial_id, snapshot):
        yield from run_folders.files_of(f"{root}/{run.folder}/", run)
