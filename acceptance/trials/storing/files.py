"""A run's raw files. Nothing is overwritten, and a repeated upload is harmless."""

import itertools
import re
import unicodedata
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db import transaction

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Role
from acceptance.audit import services as audit
from acceptance.common import blobs, clock
from acceptance.common.blobs import Blob
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.trials.models import FOR_GOOD, Manifest, Run, RunFile, Trial
from acceptance.trials.services.trials import evidence_changed, lock, locked_trial
from acceptance.trials.storing.contents import Content, contents_of
from acceptance.trials.storing.embargoes import Embargoes, is_named_by, plan_for_runs, withholds_any
from acceptance.trials.verdicts.snapshot import refilings
from evidence import read_file
from evidence.errors import EvidenceError
from evidence.hosts import name_some
from evidence.runs.folder import DESCRIPTION_NAMES, is_litter

MAX_PATH_BYTES = 400
MAX_NAME_BYTES = 200
#: By Unicode category: every kind of space becomes the plain one, and invisible marks go.
_PLAINER = {"Zs": " ", "Cf": ""}


class BadPath(EvidenceError):
    pass


@dataclass(frozen=True)
class Upload:
    """Stored bytes, with the path that they are to have in a run."""

    path: str
    blob: Blob

    @cached_property
    def contents(self) -> list[Content]:
        return contents_of(self.blob)


def clean_path(given: str) -> str:
    """A relative path that stays inside its run's folder, on any system."""
    plain = "".join(_PLAINER.get(unicodedata.category(letter), letter) for letter in given)
    parts = [
        part
        for part in re.split(r"[/\\]", unicodedata.normalize("NFC", plain))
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
        raise BadPath(f"{path} is a file manager's own file, not evidence.")
    return path


def unpack_ahead(actor: Actor, uploads: Sequence[Upload]) -> None:
    """Call before taking the trial's lock, so that nobody waits while archives are searched."""
    actor.require(Role.ENGINEER)
    if withholds_any(Trial.objects.get(id=actor.scope), actor.party):
        for upload in uploads:
            _ = upload.contents


def add_files(
    actor: Actor, run: Run, uploads: Sequence[Upload], *, keep_both: bool = False
) -> list[tuple[RunFile, bool]]:
    """Each file, and whether it is new.

    Other bytes under a path that is taken are refused or, with `keep_both`, get a numbered name.
    """
    unpack_ahead(actor, uploads)
    return _add_files(actor, run, uploads, keep_both)


@transaction.atomic
def _add_files(
    actor: Actor, run: Run, uploads: Sequence[Upload], keep_both: bool
) -> list[tuple[RunFile, bool]]:
    trial = lock(actor)
    run = trial.runs.get(id=run.id)
    held = {file.path.casefold(): file for file in run.files.all()}
    folders = {folder for path in held for folder in _folders_of(path)}
    files = []
    withheld = _withheld(trial, run, actor.party, uploads)
    for upload in uploads:
        path = _place(run, clean_path(upload.path), upload.blob, held, folders, keep_both)
        is_new = path.casefold() not in held
        if is_new:
            _check_may_add(trial, run, actor, upload)
            folders.update(_folders_of(path.casefold()))
            held[path.casefold()] = RunFile(
                run=run,
                path=path,
                sha256=upload.blob.sha256,
                size=upload.blob.size,
                party=actor.party,
                uploaded_by=actor.user,
                **withheld.get(upload, {}),
            )
        files.append((held[path.casefold()], is_new))
    if added := [file for file, is_new in files if is_new]:
        RunFile.objects.bulk_create(added)
        if not run.is_running:
            [run.manifest_id] = Manifest.keep_briefly([run.manifest_with(held.values())])
            run.save(update_fields=["manifest"])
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


def _folders_of(path: str) -> Iterator[str]:
    return itertools.accumulate(path.split("/")[:-1], "{}/{}".format)


def _place(
    run: Run, path: str, blob: Blob, held: dict[str, RunFile], folders: set[str], keep_both: bool
) -> str:
    key = path.casefold()
    if key in folders or any(folder in held for folder in _folders_of(key)):
        raise Refused(f"In run {run}, {path} would be both a file and a folder. Rename it.")
    folder, slash, name = path.rpartition("/")
    stem, dot, suffix = name.partition(".")
    numbered = (f"{folder}{slash}{stem} ({n}){dot}{suffix}" for n in itertools.count(2))
    for candidate in itertools.chain([path], numbered if keep_both else ()):
        taken = held.get(candidate.casefold())
        if taken is None or taken.sha256 == blob.sha256:
            return candidate
    raise Refused(
        f"Run {run} already holds a different file named {path}. Nothing is overwritten: "
        "send this file under another name."
    )


def _check_may_add(trial: Trial, run: Run, actor: Actor, upload: Upload) -> None:
    """Every file is judged, so one party must not put readings into the other's run."""
    if actor.party == run.party:
        return
    plan = plan_for_runs(trial)
    assert plan
    stage = refilings(trial).filed(run.description).stage
    owed = [
        artifact
        for artifact in plan.artifacts
        if artifact.owner == actor.party and stage in plan.stages_of(artifact)
    ]
    if any(is_named_by(artifact, clean_path(upload.path)) for artifact in owed):
        return
    if not _is_only_of({artifact.format for artifact in owed if artifact.format}, upload.blob):
        raise Refused(
            f"Run {run} is the {run.party}'s, and the plan does not ask you for {upload.path} in "
            f"its stage. Let the {run.party} add it, attach it to a comment, or add a run of "
            "your own."
        )


def _is_only_of(formats: set[str], blob: Blob) -> bool:
    try:
        outputs = read_file(blobs.verified_path(blob.sha256)).outputs if formats else ()
    except EvidenceError:
        return False
    return bool(outputs) and all(output.format in formats for output in outputs)


def _withheld(
    trial: Trial, run: Run, party: str, uploads: Sequence[Upload]
) -> dict[Upload, dict[str, Any]]:
    """The columns that say how each file is withheld."""
    if not withholds_any(trial, party):
        return {}
    embargoes = Embargoes(trial, run, party)
    # All are restricted first, since a copy may come before its original.
    restricted = {one: embargoes.restrict(clean_path(one.path), one.contents) for one in uploads}
    return {
        one: {
            "withheld_until": embargoes.on_file(clean_path(one.path), one.contents),
            "restricted_contents": hashes,
        }
        for one, hashes in restricted.items()
    }
