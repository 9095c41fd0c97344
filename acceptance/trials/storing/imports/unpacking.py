"""Stores what an upload's archives hold, and sorts the files into the folders of runs."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from sys import intern

from acceptance.common import blobs
from acceptance.common.blobs import Blob
from acceptance.common.errors import Refused
from acceptance.trials.storing.files import Upload
from evidence.checking import objection_to_stray
from evidence.errors import EvidenceError
from evidence.formats import containers
from evidence.hosts import name_some
from evidence.runs.folder import (
    DESCRIPTION_NAMES,
    RENAME_IT,
    group_by_run,
    is_litter,
    misnamed_descriptions,
)

MOST_PROBLEMS = 20
#: Told how many of the bytes that were sent have been dealt with.
Reach = Callable[[int], None]


@dataclass(frozen=True)
class Folders:
    #: Each `run.yaml`, with the files of its run.
    runs: list[tuple[Upload, list[Upload]]]
    #: For people: what was left out, and why.
    remarks: list[str]
    #: The hashes of what was sent and becomes no run's file.
    wrappings: set[str]


def read_folders(uploads: Sequence[Upload], reach: Reach) -> Folders:
    by_path: dict[str, Blob] = {}
    links = []
    for path, blob in _unpacked(uploads, reach):
        if blob is None:
            links.append(path)
            continue
        blobs.check_size(blob.size, path)
        if by_path.setdefault(path, blob) != blob:
            raise Refused("Two files have the same path. Drag in the folders, or zip them.")
    groups, strays = group_by_run(sorted(by_path))
    if misnamed := list(islice(misnamed_descriptions(by_path, groups), MOST_PROBLEMS)):
        raise Refused("\n".join(f"{path}: {RENAME_IT}" for path in misnamed))
    if not groups:
        raise Refused(
            "None of these files is a run.yaml. Use “Add a run” to describe the run by hand."
        )
    if objections := list(islice(_objections_to(strays, by_path), MOST_PROBLEMS)):
        raise Refused("\n".join(objections))
    runs = []
    for path, members in groups.items():
        start = path.rfind("/") + 1
        files = [Upload(intern(member[start:]), by_path[member]) for member in members]
        runs.append((Upload(path, by_path[path]), files))
    wrappings = {upload.blob.sha256 for upload in uploads if upload.path not in by_path}
    wrappings |= {by_path[path].sha256 for path in (*groups, *strays)}
    left_out = {"lie in no run's folder": strays, "are only links": links}
    remarks = [
        f"Not imported, as they {why}: {name_some(own)}." for why, own in left_out.items() if own
    ]
    return Folders(runs, remarks, wrappings)


def _objections_to(strays: Sequence[str], by_path: dict[str, Blob]) -> Iterator[str]:
    for path in (path for path in strays if not is_litter(path)):
        if objection := objection_to_stray(blobs.verified_path(by_path[path].sha256)):
            yield f"{path} {objection}"


def _unpacked(uploads: Sequence[Upload], reach: Reach) -> Iterator[tuple[str, Blob | None]]:
    """A link has no bytes. Beside a `run.yaml`, an archive is one of the run's files."""
    if any(one.path.rpartition("/")[2].lower() in DESCRIPTION_NAMES for one in uploads):
        yield from ((one.path, one.blob) for one in uploads)
        return
    before = 0
    for upload in uploads:
        stored = blobs.verified_path(upload.blob.sha256)
        try:
            if not containers.is_container(stored):
                yield upload.path, upload.blob
                continue
            for name, blob in _stored_members(stored, before, reach):
                yield f"{upload.path}/{name}", blob
        except EvidenceError as error:
            raise Refused(f"{upload.path}: {error}") from None
        before += upload.blob.size


def _stored_members(archive: Path, before: int, reach: Reach) -> Iterable[tuple[str, Blob | None]]:
    """Most of an agent's files repeat. A tar may hold each repeat as a hard link."""
    members: dict[str, Blob | None] = {}
    unpacked: dict[Hashable, Blob] = {}
    with blobs.Storing() as storing:
        for entry in containers.entries(archive, is_delivery=True):
            if entry.content is None:
                members[entry.name] = members.get(entry.same_as or "")
            else:
                key = entry.fingerprint() if entry.fingerprint else entry.name
                if key not in unpacked:
                    unpacked[key] = storing.add(entry.content, entry.name)
                members[entry.name] = unpacked[key]
            reach(before + entry.position)
    return members.items()
