"""A run's raw files. Nothing is overwritten, and a repeated upload is harmless."""

import itertools
import re
import unicodedata
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from django.db import transaction

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Role
from acceptance.audit import services as audit
from acceptance.common import clock
from acceptance.common.blobs import Blob
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.trials.models import FOR_GOOD, Manifest, Run, RunFile, Trial
from acceptance.trials.services.trials import evidence_changed, lock, locked_trial
from acceptance.trials.storing.embargoes import Embargoes, is_named_by, plan_for_runs, withholds_any
from acceptance.trials.storing.examining import contents_in, formats_in
from acceptance.trials.verdicts.snapshot import refilings
from evidence.errors import EvidenceError
from evidence.hosts import name_some
from evidence.runs.description import RunDescription
from evidence.runs.folder import DESCRIPTION_NAMES, is_litter

MAX_PATH_BYTES = 400
MAX_NAME_BYTES = 200
#: By Unicode category: every kind of space becomes the plain one, and invisible marks go.
_PLAINER = {"Zs": " ", "Cf": ""}


class BadPath(EvidenceError):
    pass


@dataclass(frozen=True, slots=True)
class Upload:
    """Stored bytes, with the path that they are to have in a run."""

    path: str
    blob: Blob
    #: Its `contents` and `formats`, once something has needed them.
    found: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)


class Placed(NamedTuple):
    upload: Upload
    file: RunFile
    is_new: bool


@lru_cache(maxsize=1024)  # the runs of a delivery repeat their paths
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


def examine_ahead(actor: Actor, uploads: Sequence[Upload], run: Run | None = None) -> None:
    """Call before taking the trial's lock, so that nobody waits while files are looked into.

    `run` is the one that they are for, if it is on record.
    """
    actor.require(Role.ENGINEER)
    trial = Trial.objects.get(id=actor.scope)
    if withholds_any(trial, actor.party):
        _find("contents", contents_in, uploads)
    if run and run.party != actor.party:
        formats, unnamed = _owed(run.trial, run, actor.party, uploads)
        _find("formats", formats_in, unnamed if formats else ())


def _find(
    what: str, look: Callable[[Iterable[Blob]], dict[Blob, Any]], uploads: Sequence[Upload]
) -> None:
    unknown = [upload for upload in uploads if what not in upload.found]
    found = look(upload.blob for upload in unknown)
    for upload in unknown:
        upload.found[what] = found[upload.blob]


def add_files(
    actor: Actor, run: Run, uploads: Sequence[Upload], *, keep_both: bool = False, node: str = ""
) -> list[tuple[RunFile, bool]]:
    """Each file, and whether it is new.

    Other bytes under a path that is taken are refused or, with `keep_both`, get a numbered name.
    With `node`, all lie in that node's folder, and the rest of a running run is not looked at.
    """
    examine_ahead(actor, uploads, run)
    with transaction.atomic():
        trial = lock(actor)
        run = trial.runs.get(id=run.id)
        beside = {"path__istartswith": node} if node and run.is_running else {}
        held = list(run.files.filter(**beside))
        placed = place(actor, run, held, uploads, keep_both=keep_both)
        check_may_add(trial, run, actor.party, [one.upload for one in placed if one.is_new])
        if withholds_any(trial, actor.party):
            withhold(trial, run, actor.party, placed)
        if added := [one.file for one in placed if one.is_new]:
            RunFile.objects.bulk_create(added, 1000)
            if not run.is_running:
                [run.manifest_id] = Manifest.keep_briefly([run.manifest_with([*held, *added])])
                run.save(update_fields=["manifest"])
            hosts = [node] if node else run.description.hosts
            audit.append_all(trial.id, actor, [addition_of(run, hosts, added)])
            evidence_changed(trial, f"Files were added to run {run}.", actor)
            schedule_release(trial, added)
    return [(one.file, one.is_new) for one in placed]


def place(
    actor: Actor, run: Run, held: Iterable[RunFile], uploads: Sequence[Upload], *, keep_both: bool
) -> list[Placed]:
    """Each upload's file among those that the run holds. The new ones are not saved."""
    files = {file.path.casefold(): file for file in held}
    paths = _Paths(run.name, {key: file.sha256 for key, file in files.items()})
    placed = []
    for upload in uploads:
        path = paths.take(upload, keep_both)
        if is_new := path.casefold() not in files:
            files[path.casefold()] = RunFile(
                run=run,
                path=path,
                sha256=upload.blob.sha256,
                size=upload.blob.size,
                party=actor.party,
                uploaded_by_id=actor.id,
            )
        placed.append(Placed(upload, files[path.casefold()], is_new))
    return placed


def check_paths(run_name: str, uploads: Sequence[Upload]) -> None:
    """That a new run could take these files."""
    paths = _Paths(run_name, {})
    for upload in uploads:
        paths.take(upload, keep_both=True)


def addition_of(run: Run, nodes: Sequence[str], added: Sequence[RunFile]) -> audit.Entry:
    summary = f"Added {name_some([file.path for file in added])} to run {run}."
    data = {
        "run": run.name,
        "files": {file.path: file.sha256 for file in added},
        "manifest": run.manifest_id,
        "nodes": list(nodes),
    }
    return audit.Entry("run.files_added", summary, data)


def schedule_release(trial: Trial, added: Iterable[RunFile]) -> None:
    for time in {file.withheld_until for file in added} - {None, FOR_GOOD}:
        jobs.enqueue("release_files", trial.id, not_before=time)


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


def check_may_add(trial: Trial, run: Run, party: str, uploads: Sequence[Upload]) -> None:
    """Every file is judged, so one party must not put readings into the other's run."""
    if party == run.party:
        return
    formats, unnamed = _owed(trial, run, party, uploads)
    _find("formats", formats_in, unnamed if formats else ())
    for upload in unnamed:
        found = upload.found["formats"] if formats else ()
        if not found or not formats.issuperset(found):
            raise Refused(
                f"Run {run} is the {run.party}'s, and the plan does not ask you for "
                f"{upload.path} in its stage. Let the {run.party} add it, attach it to a comment, "
                "or add a run of your own."
            )


def _owed(
    trial: Trial, run: Run, party: str, uploads: Sequence[Upload]
) -> tuple[set[str], list[Upload]]:
    """The formats that the party owes in the run's stage, and the uploads not owed by name."""
    plan = plan_for_runs(trial)
    assert plan
    stage = refilings(trial).filed(run.description).stage
    owed = [one for one in plan.artifacts if one.owner == party and stage in plan.stages_of(one)]
    unnamed = [u for u in uploads if not any(is_named_by(one, clean_path(u.path)) for one in owed)]
    return {artifact.format for artifact in owed if artifact.format}, unnamed


def withhold(
    trial: Trial,
    run: Run,
    party: str,
    placed: Sequence[Placed],
    by_hash: dict[str, datetime] | None = None,
) -> None:
    """Says of each new file until when it is withheld."""
    _find("contents", contents_in, [one.upload for one in placed])
    embargoes = Embargoes(trial, run, party, by_hash)
    named = [(clean_path(one.upload.path), one.upload.found["contents"]) for one in placed]
    # All are restricted first, since a copy may come before its original.
    restricted = [embargoes.restrict(path, contents) for path, contents in named]
    for one, (path, contents), hashes in zip(placed, named, restricted, strict=True):
        if one.is_new:
            one.file.withheld_until = embargoes.on_file(path, contents)
            one.file.restricted_contents = hashes


def restricted_first(
    actor: Actor, description: RunDescription, uploads: Sequence[Upload]
) -> Sequence[Upload]:
    """For a run that is added in parts, so that no copy is shared ahead of its original."""
    trial = Trial.objects.get(id=actor.scope)
    if not withholds_any(trial, actor.party):
        return uploads
    _find("contents", contents_in, uploads)
    run = Run(name=description.id, fields=description.as_json())
    restrict = Embargoes(trial, run, actor.party).restrict
    return sorted(
        uploads, key=lambda one: not restrict(clean_path(one.path), one.found["contents"])
    )


class _Paths:
    """The paths that a run's files take, on a file system that ignores letter case."""

    def __init__(self, run_name: str, hashes: dict[str, str]) -> None:
        self._run_name, self._hashes = run_name, hashes
        self._folders = {folder for path in hashes for folder in _folders_of(path)}

    def take(self, upload: Upload, keep_both: bool) -> str:
        path = clean_path(upload.path)
        above = list(_folders_of(path.casefold()))
        if path.casefold() in self._folders or any(one in self._hashes for one in above):
            raise Refused(
                f"In run {self._run_name}, {path} would be both a file and a folder. Rename it."
            )
        self._folders.update(above)
        folder, slash, name = path.rpartition("/")
        stem, dot, suffix = name.partition(".")
        numbered = (f"{folder}{slash}{stem} ({n}){dot}{suffix}" for n in itertools.count(2))
        for candidate in itertools.chain([path], numbered if keep_both else ()):
            key, sha256 = candidate.casefold(), upload.blob.sha256
            if key not in self._folders and self._hashes.setdefault(key, sha256) == sha256:
                return candidate
        raise Refused(
            f"Run {self._run_name} already holds a different file named {path}. Nothing is "
            "overwritten: send this file under another name."
        )


def _folders_of(path: str) -> Iterator[str]:
    return itertools.accumulate(path.split("/")[:-1], "{}/{}".format)
