"""Finds the runs under a folder."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from evidence.documents.model import read_document
from evidence.errors import InvalidDocument, UnreadableOutput
from evidence.outputs import Reading
from evidence.runs.description import RunDescription
from evidence.runs.record import Record

DESCRIPTION_NAMES = ("run.yaml", "run.yml", "run.json")
RECORD_NAMES = ("record.yaml", "record.yml", "record.json")
RENAME_IT = "rename it to run.yaml, or remove it."
_MISNAMED = re.compile(r"run(?: ?\(\d+\)| - copy)?\.ya?ml(?:\.\w+)?", re.IGNORECASE)
_MISNAMED_RECORD = re.compile(r"records?(?: ?\(\d+\))?\.ya?ml(?:\.\w+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Run:
    description: RunDescription
    #: Where each raw file lies, by its path within the run.
    files: Mapping[str, Path]
    #: The run's folder under RUNS, which people see in front of its files' paths.
    folder: str
    #: What its files gave when they were read before, with no options, by their SHA-256.
    readings: Mapping[str, Reading | UnreadableOutput] = field(default_factory=dict, compare=False)
    #: The SHA-256 of those of its files that the caller has just hashed, by where they lie.
    digests: Mapping[Path, str] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class RunsFolder:
    runs: tuple[Run, ...]
    record: Record | None
    #: Files that belong to no run, and so are not judged.
    strays: tuple[str, ...]


def files_of(run: Run) -> Iterable[Path]:
    return run.files.values()


def first_node(run: Run) -> str:
    return run.description.hosts[0]


def is_litter(path: str) -> bool:
    """What file managers leave in folders and zips."""
    parts = path.split("/")
    return "__MACOSX" in parts or parts[-1] in (".DS_Store", "Thumbs.db") or parts[-1][:2] == "._"


def group_by_run(paths: list[str]) -> tuple[dict[str, list[str]], list[str]]:
    """Each description's path with the paths of its run's files; then the files of no run."""
    descriptions: dict[str, str] = {}
    for path in paths:
        folder, _, name = path.rpartition("/")
        if name.lower() in DESCRIPTION_NAMES and descriptions.setdefault(folder, path) != path:
            raise InvalidDocument(
                f"{path}: its folder also holds {descriptions[folder]}. Keep one."
            )
    groups: dict[str, list[str]] = {path: [] for path in descriptions.values()}
    strays: list[str] = []
    for path in (path for path in paths if path not in groups):
        folder = path.rpartition("/")[0]
        while folder and folder not in descriptions:
            folder = folder.rpartition("/")[0]
        (groups[descriptions[folder]] if folder in descriptions else strays).append(path)
    return groups, strays


def misnamed_descriptions(paths: Iterable[str], descriptions: Iterable[str]) -> Iterator[str]:
    """Windows hides the `.txt` that Notepad adds, and a browser numbers a second download."""
    described = {path.rpartition("/")[0] for path in descriptions}
    for path in paths:
        folder, _, name = path.rpartition("/")
        if _MISNAMED.fullmatch(name) and folder not in described:
            yield path


def read_runs(root: Path) -> RunsFolder:
    """Raises InvalidDocument for an unusable description or record."""
    if not root.is_dir():
        raise InvalidDocument(f"{root}: no such folder.")
    paths = sorted(path for path in _files_under(root) if not is_litter(path))
    records = [path for path in paths if path.lower() in RECORD_NAMES]
    if len(records) > 1:
        raise InvalidDocument(f"{root}: holds both {records[0]} and {records[1]}. Keep one.")
    groups, strays = group_by_run([path for path in paths if path not in records])
    if misnamed := next(misnamed_descriptions(paths, groups), None):
        raise InvalidDocument(f"{root / misnamed}: {RENAME_IT}")
    for path in paths if not records else ():
        if _MISNAMED_RECORD.fullmatch(path):
            raise InvalidDocument(f"{root / path}: rename it to record.yaml, or remove it.")
    for path in strays:
        # Passing over a record would take the runs at their word, which can hide a failure.
        if path.rpartition("/")[2].lower() in RECORD_NAMES:
            raise InvalidDocument(f"{root / path}: a record belongs directly in the runs' folder.")
    runs: dict[str, Run] = {}
    for path, members in groups.items():
        description = read_document(RunDescription, root / path)
        folder = path.rpartition("/")[0]
        if twin := runs.get(description.id):
            raise InvalidDocument(
                f"{root / path}: the run id `{description.id}` is also used in {twin.folder}."
            )
        files = {member.removeprefix(f"{folder}/"): root / member for member in members}
        runs[description.id] = Run(description, files, folder)
    record = read_document(Record, root / records[0]) if records else None
    return RunsFolder(tuple(runs.values()), record, tuple(strays))


def _files_under(root: Path) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise InvalidDocument(f"{error.filename}: {error.strerror}.")

    visited = set()
    for folder, subfolders, names in os.walk(root, onerror=refuse, followlinks=True):
        subfolders.sort()
        if (real := Path(folder).resolve()) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        prefix = "".join(f"{part}/" for part in Path(folder).relative_to(root).parts)
        yield from (prefix + name for name in names)
