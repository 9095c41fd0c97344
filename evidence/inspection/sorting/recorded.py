"""Folders that have a `run.yaml`, as the agent writes them. It is taken for what it claims."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from evidence.documents.model import read_document
from evidence.errors import InvalidDocument
from evidence.inspection.sorting.unpacking import Unpacked
from evidence.runs import recording
from evidence.runs.description import RunDescription
from evidence.runs.folder import DESCRIPTION_NAMES, Run

_BOOKKEEPING = "It describes a run, and holds no results."


@dataclass
class Recorded:
    #: For each file of a run, the run's description and the file's path within it.
    runs: dict[str, tuple[RunDescription, str]] = field(default_factory=dict)
    #: The files that are not evidence, each with the reason.
    unread: dict[str, str] = field(default_factory=dict)
    #: Files that are not as the agent left them, with the cause and the run's nodes.
    altered: list[tuple[str, str, tuple[str, ...]]] = field(default_factory=list)


def recorded_runs(files: Mapping[str, Unpacked]) -> Recorded:
    recorded = Recorded()
    descriptions: dict[str, RunDescription] = {}
    for path, file in files.items():
        folder, slash, name = path.rpartition("/")
        if name.lower() in DESCRIPTION_NAMES and file.stored:
            try:
                descriptions[folder + slash] = read_document(RunDescription, file.stored)
                recorded.unread[path] = _BOOKKEEPING
            except InvalidDocument as error:
                if name.lower() != "run.json":  # which may be a tool's own
                    recorded.unread[path] = str(error).replace(str(file.stored), name)
    members: dict[str, dict[str, Unpacked]] = {folder: {} for folder in descriptions}
    for path, file in files.items() if descriptions else ():
        nearest = next((one for one in _folders_above(path) if one in descriptions), None)
        if nearest is not None:
            name = path.removeprefix(nearest)
            recorded.runs[path], members[nearest][name] = (descriptions[nearest], name), file
            if recording.is_bookkeeping(name):
                recorded.unread[path] = _BOOKKEEPING
    for folder, own in members.items():
        stored = {name: file.stored for name, file in own.items() if file.stored}
        run, hosts = Run(descriptions[folder], stored, folder), descriptions[folder].hosts
        for name, cause in recording.altered_files(run, {one.digest for one in own.values()}, ()):
            part = name.partition("/")[0]
            recorded.altered.append((folder + name, cause, (part,) if part in hosts else hosts))
    return recorded


def _folders_above(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield f"{path}/"
    yield ""
