"""A run's raw files. Nothing is overwritten, and a repeated upload is harmless."""

import itertools
import re
import unicodedata
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db import transaction

from acceptance.accounts.actors import Actor
from acceptance.audit import services as audit
from acceptance.common import clock
from acceptance.common.blobs import Blob
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.trials.models import FOR_GOOD, Run, RunFile, Trial
from acceptance.trials.services.runs import fix_manifest
from acceptance.trials.services.trials import evidence_changed, lock, locked_trial
from evidence.errors import EvidenceError
from evidence.hosts import name_some
from evidence.runs.folder import DESCRIPTION_NAMES, is_litter

MAX_PATH_BYTES = 400
MAX_NAME_BYTES = 200


class BadPath(EvidenceError):
    pass


@dataclass(frozen=True)
class Upload:
    """Stored bytes, with the path that they are to have in a run."""

    path: str
    blob: Blob


def clean_path(given: str) -> str:
    """A relative path that stays inside its run's folder, on any system."""
    parts = [
        part
        for part in re.split(r"[/\\]", unicodedata.normalize("NFC", given))
        if part not in ("", ".")
    ]
    path = "/".join(parts)
    if not parts or ".." in parts or not path.isprintable():
        raise BadPath(f"{given[:100]!r} cannot be the path of a file in a run.")
    if len(path.encode()) > MAX_PATH_BYTES or any(
        len(part.encode()) > MAX_NAME_BYTES for part in parts
    ):
        raise BadPath(
            f"The name {parts[-1][:60]}… is too long. Shorten it to {MAX_NAME_BYTES} bytes."
        )
    # In an export these names would be taken for a second run, or passed over.
    if parts[-1].lower() in DESCRIPTION_NAMES:
        return f"{path}.txt"
    if is_litter(path):
        raise BadPath(f"{path} is a file manager's note, not evidence.")
    return path


@transaction.atomic
def add_files(
    actor: Actor, run: Run, uploads: Sequence[Upload], *, keep_both: bool = False
) -> list[tuple[RunFile, bool]]:
    """Each file, and whether it is new.

    Other bytes under a path that is taken are refused or, with `keep_both`, get a numbered name.
    """
    trial = lock(actor)
    run = trial.runs.get(id=run.id)
    held = {file.path.casefold(): file for file in run.files.all()}
    files = []
    for upload in uploads:
        path = _place(run, clean_path(upload.path), upload.blob, held, keep_both)
        is_new = path.casefold() not in held
        if is_new:
            _check_may_add(trial, run, actor, path)
            held[path.casefold()] = run.files.create(
                path=path,
                sha256=upload.blob.sha256,
                size=upload.blob.size,
                party=actor.party,
                uploaded_by=actor.user,
                withheld_until=embargo(trial, run, actor.party, path),
            )
        files.append((held[path.casefold()], is_new))
    if added := [file for file, is_new in files if is_new]:
        if not run.is_running:
            fix_manifest(run)
        summary = f"Added {name_some([file.path for file in added])} to run {run}."
        hashes = {file.path: file.sha256 for file in added}
        audit.append(
            trial.id,
            "run.files_added",
            actor,
            summary,
            run=run.name,
            files=hashes,
            manifest=run.manifest_id,
            nodes=list(run.description.hosts),
        )
        evidence_changed(trial, f"Files were added to run {run}.", actor)
        for time in {file.withheld_until for file in added} - {None, FOR_GOOD}:
            jobs.enqueue("release_files", trial.id, not_before=time)
    return files


@transaction.atomic
def release_file(actor: Actor, file: RunFile) -> None:
    """Lets the other party read a withheld file before its agreed time."""
    trial = lock(actor)
    if file.party != actor.party:
        raise Refused(f"Only the {file.party}, whose file it is, can release it.")
    file.refresh_from_db()
    _release(trial, [file] if file.withheld_until else [], actor)


@transaction.atomic
def release_due_files(trial_id: uuid.UUID) -> None:
    trial = locked_trial(trial_id)
    _release(
        trial, list(RunFile.objects.filter(run__trial=trial, withheld_until__lte=clock.now())), None
    )


def _release(trial: Trial, files: list[RunFile], by: Actor | None) -> None:
    for file in files:
        file.withheld_until = None
        file.save(update_fields=["withheld_until"])
        summary = f"Released {file} of run {file.run} to both parties."
        audit.append(
            trial.id, "run.file_released", by, summary, sha256=file.sha256, run=file.run.name
        )
    if files:
        evidence_changed(trial, "A withheld file was released.", by)


def _place(run: Run, path: str, blob: Blob, held: dict[str, RunFile], keep_both: bool) -> str:
    key = path.casefold()
    if any(key.startswith(f"{other}/") or other.startswith(f"{key}/") for other in held):
        raise Refused(f"In run {run}, {path} would be both a file and a folder. Rename it.")
    folder, slash, name = path.rpartition("/")
    stem, dot, suffix = name.partition(".")
    numbered = (f"{folder}{slash}{stem} ({n}){dot}{suffix}" for n in itertools.count(2))
    for candidate in itertools.chain([path], numbered if keep_both else ()):
        taken = held.get(candidate.casefold())
        if taken is None or taken.sha256 == blob.sha256:
            return candidate
    raise Refused(
        f"Run {run} already holds other bytes as {path}. Nothing is overwritten: "
        "send this file under another name."
    )


def _check_may_add(trial: Trial, run: Run, actor: Actor, path: str) -> None:
    """Every file is judged, so one party must not put readings into the other's recording."""
    if not run.by_agents or actor.party == run.party:
        return
    artifacts = trial.plan.plan.artifacts if trial.plan else ()
    if not any(one.owner == actor.party and one.names(path) for one in artifacts):
        raise Refused(
            f"The {run.party}'s agents recorded run {run}, and the plan does not ask you for "
            f"{path}. Let the {run.party} add it, or add a run of your own."
        )


def embargo(trial: Trial, run: Run, party: str, path: str) -> datetime | None:
    """The time until which the plan lets this party keep the file to itself."""
    version = trial.plan or trial.plan_versions.order_by("number").last()
    assert version
    plan = version.plan
    times = [
        until
        for artifact in plan.artifacts
        if (until := FOR_GOOD if artifact.restricted else artifact.inspect_from)
        and until > clock.now()
        and artifact.owner == party
        and run.fields["stage"] in plan.stages_of(artifact)
        and artifact.names(path)
    ]
    return max(times, default=None)
