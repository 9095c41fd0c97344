"""Whole uploads from a browser: a run with its files, or folders of runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from django.db import transaction

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Role
from acceptance.common import blobs
from acceptance.common.errors import Refused
from acceptance.trials.models import Run, Wrapping
from acceptance.trials.services.rounds import routed
from acceptance.trials.storing.files import Upload, add_files, unpack_ahead
from acceptance.trials.storing.runs import close_run, register_run
from evidence.documents.model import read_document
from evidence.errors import EvidenceError, InvalidDocument
from evidence.formats import containers
from evidence.runs.description import RunDescription
from evidence.runs.folder import DESCRIPTION_NAMES, group_by_run


def report_run(actor: Actor, description: RunDescription, uploads: Sequence[Upload]) -> Run:
    """All of it or none of it, so that no verdict sees half a run."""
    unpack_ahead(actor, uploads)
    with transaction.atomic():
        actor = routed(actor, description)
        run, _ = register_run(actor, description)
        add_files(actor, run, uploads, keep_both=True)
        if run.is_running and description.status != "running":
            run = close_run(actor, run, description.as_json())
    return run


@dataclass(frozen=True)
class Folders:
    """An upload, sorted into the folders that have a `run.yaml`."""

    runs: list[tuple[RunDescription, list[Upload]]]
    #: The paths that belong to no run.
    strays: list[str]
    #: The hashes of what was sent and becomes no run's file.
    wrappings: set[str]


def read_folders(uploads: Sequence[Upload]) -> Folders:
    unpacked = list(uploads if _describes_a_run(uploads) else _unpacked(uploads))
    for upload in unpacked:
        blobs.check_size(upload.blob.size, upload.path)
    by_path = {upload.path: upload for upload in unpacked}
    if len(by_path) < len(set(unpacked)):
        raise Refused("Two files have the same path. Drag in the folders, or zip them.")
    groups, strays = group_by_run(sorted(by_path))
    if not groups:
        raise Refused(
            "None of these files is a run.yaml. Use “Add a run” to describe the run by hand."
        )
    files_of = {
        path: [
            Upload(member.removeprefix(path[: path.rfind("/") + 1]), by_path[member].blob)
            for member in members
        ]
        for path, members in groups.items()
    }
    runs = [(_description(by_path[path]), files) for path, files in files_of.items()]
    wrappings = {upload.blob.sha256 for upload in uploads} - {u.blob.sha256 for u in unpacked}
    wrappings |= {by_path[path].blob.sha256 for path in (*groups, *strays)}
    return Folders(runs, strays, wrappings)


def import_runs(actor: Actor, folders: Folders) -> list[Run]:
    actor.require(Role.ENGINEER)
    unpack_ahead(actor, [upload for _, files in folders.runs for upload in files])
    with transaction.atomic():
        runs = [report_run(actor, description, files) for description, files in folders.runs]
        Wrapping.objects.bulk_create(
            (Wrapping(trial_id=actor.scope, sha256=sha256) for sha256 in folders.wrappings),
            ignore_conflicts=True,
        )
    return runs


def _describes_a_run(uploads: Sequence[Upload]) -> bool:
    return any(upload.path.rpartition("/")[2].lower() in DESCRIPTION_NAMES for upload in uploads)


def _unpacked(uploads: Sequence[Upload]) -> Iterator[Upload]:
    for upload in uploads:
        stored = blobs.verified_path(upload.blob.sha256)
        if not containers.is_container(stored):
            yield upload
            continue
        try:
            for name, blob in _stored_members(stored).items():
                yield Upload(f"{upload.path}/{name}", blob)
        except EvidenceError as error:
            raise Refused(f"{upload.path}: {error}") from None


def _stored_members(archive: Path) -> dict[str, blobs.Blob]:
    """Most of an agent's files repeat, and a tar may hold each repeat as a hard link."""
    members: dict[str, blobs.Blob] = {}
    stored: set[blobs.Blob] = set()
    for entry in containers.entries(archive, is_delivery=True):
        if entry.content:
            members[entry.name] = blobs.store(entry.content, just_stored=stored)
            stored.add(members[entry.name])
        elif entry.same_as in members:
            members[entry.name] = members[entry.same_as]
    return members


def _description(upload: Upload) -> RunDescription:
    stored = blobs.verified_path(upload.blob.sha256)
    try:
        return read_document(RunDescription, stored)
    except InvalidDocument as error:
        raise Refused(str(error).replace(str(stored), upload.path)) from None
