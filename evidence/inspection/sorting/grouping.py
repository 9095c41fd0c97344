"""Groups placed files into runs, and writes those in the ordinary layout."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from os.path import commonprefix
from pathlib import Path
from typing import Any

from evidence.documents.model import document_from
from evidence.documents.tree import dump_tree
from evidence.inspection import stages
from evidence.inspection.sorting.dating import dates_of
from evidence.inspection.sorting.excerpts import EXCERPT_NOTE, excerpt
from evidence.inspection.sorting.machines import Found
from evidence.inspection.sorting.placing import Place
from evidence.inspection.sorting.readings import Readings
from evidence.runs.description import RunDescription
from evidence.runs.folder import Run

_NAME_BYTES = 180
_ID_CHARACTERS = 60
#: What a `run.yaml` says of a test that its files do not.
_KEPT_KEYS = ("status", "command", "context", "gpus", "labels")


@dataclass(eq=False)
class Group:
    stage: str
    nodes: tuple[str, ...]
    #: Each file with its node, or with None if it is of several.
    files: list[tuple[Found, str | None]] = field(default_factory=list)
    #: The run that the files came in, if it is a test that stays a run of its own.
    recorded: RunDescription | None = None


def group_files(places: Mapping[Found, Place], store: Path) -> list[Group]:
    own = []
    for file, place in places.items():
        without_jobs = excerpt(file, (), store) if place.jobs and place.nodes else file
        own += [(without_jobs, place, stage) for stage in _own_stages(file, place)]
    together = _sharing_a_file(own)
    groups: dict[tuple[Any, ...], Group] = {}

    def add(file: Found, stage: str, nodes: tuple[str, ...], node: str | None) -> None:
        test = file.recorded if file.content.is_benchmark else None
        test = test if test and set(test.hosts) <= {*nodes} else None
        key = stage, nodes, id(test)
        groups.setdefault(key, Group(stage, nodes, recorded=test)).files.append((file, node))

    for file, place, stage in own:
        nodes = together.get((stage, place.nodes[0]), place.nodes)
        add(file, stage, nodes, place.nodes[0] if len(place.nodes) == 1 else None)
    for file, place in places.items():
        for stage, nodes, hosts in place.jobs:
            add(excerpt(file, hosts, store) if hosts else file, stage, nodes, None)
    order = list(stages.STAGES)
    found = sorted(groups.values(), key=lambda group: (group.nodes[0], order.index(group.stage)))
    _add_unknown_files(found, places)
    return found


def _own_stages(file: Found, place: Place) -> list[str]:
    is_only_a_job = place.jobs and len(file.content.tests) == 1
    if not place.nodes or place.is_spare or is_only_a_job:
        return []
    tests = (test for test in file.content.tests if not (test.job and place.jobs))
    return list(dict.fromkeys(test.stage for test in tests if test.stage != stages.FABRIC))


def _sharing_a_file(own: list[tuple[Found, Place, str]]) -> dict[tuple[str, str], tuple[str, ...]]:
    """For a stage and node, all the nodes that files of that stage join it to."""
    together: dict[tuple[str, str], tuple[str, ...]] = {}
    for _, place, stage in own:
        if len(place.nodes) > 1:
            joined = {id(one): one for n in place.nodes if (one := together.get((stage, n)))}
            nodes = tuple(sorted(set(place.nodes).union(*joined.values())))
            together |= {(stage, node): nodes for node in nodes}
    return together


def _add_unknown_files(groups: list[Group], places: Mapping[Found, Place]) -> None:
    """Each joins the file whose path is most like its own: it may be that tool's errors."""
    of_node: dict[str, list[tuple[str, Group]]] = defaultdict(list)
    for group in groups:
        for file, node in group.files:
            for name in [node] if node else group.nodes:
                of_node[name].append((file.path, group))
    beside: dict[tuple[str, str], list[tuple[str, Group]]] = defaultdict(list)
    for node, known in of_node.items():
        for path, group in known:
            beside[node, path.rpartition("/")[0]].append((path, group))
    for file, place in places.items():
        if file.content.tests or len(place.nodes) != 1 or not file.content.is_evidence:
            continue
        node = place.nodes[0]
        near = beside.get((node, file.path.rpartition("/")[0])) or of_node.get(node, [])[:1]
        # In a shared run, damage that may be anything would hold back every node.
        near = [one for one in near if len(one[1].nodes) == 1 or not file.content.is_damaged]
        if near:
            _, group = max(near, key=lambda one: len(commonprefix([one[0], file.path])))  # noqa: RUF071
            group.files.append((file, node))


class RunWriter:
    def __init__(self, folder: Path, readings: Readings) -> None:
        self._folder, self._readings = folder, readings
        self._ids: set[str] = set()
        #: Each file's delivered path, by its run's id and its name in the run.
        self.origins: dict[tuple[str, str], str] = {}

    def write(self, group: Group) -> Run:
        id = _unused(f"{group.stage}-{_named_after(group.nodes)}", self._ids, "{}-{}")
        files: dict[str, Path] = {}
        digests: dict[Path, str] = {}
        taken: set[str] = set()
        held = set()
        for file, node in group.files:
            if (file.unpacked.digest, node) in held:
                continue
            held.add((file.unpacked.digest, node))
            folder = f"{node}/" if node and len(group.nodes) > 1 else ""
            name = _unused(folder + _flat_name(file.path), taken, "{} ({})")
            assert file.unpacked.stored
            files[name] = _linked(file.unpacked.stored, self._folder / id / name)
            digests[files[name]] = file.unpacked.digest
            self.origins[id, name] = file.path
        document = {"id": id, **dict(_description(group))}
        (self._folder / id / "run.yaml").write_text(dump_tree(document), encoding="utf-8")
        readings = self._readings.of(digests.values())
        description = document_from(RunDescription, document, is_ours=True)
        return Run(description, files, id, readings, digests)


def _description(group: Group) -> Iterator[tuple[str, Any]]:
    dates = dates_of([file for file, _ in group.files])
    yield "stage", group.stage
    yield ("node", group.nodes[0]) if len(group.nodes) == 1 else ("nodes", list(group.nodes))
    yield "started", dates.started.isoformat()
    yield "ended", dates.ended.isoformat()
    is_parted = any(file.is_excerpt for file, _ in group.files)
    yield "note", f"{dates.note} {EXCERPT_NOTE}" if is_parted else dates.note
    said = group.recorded.model_dump(mode="json", exclude_defaults=True) if group.recorded else {}
    if group.stage == stages.NODE_PAIRS:
        said["labels"] = {"src": group.nodes[0], "dst": group.nodes[1]} | said.get("labels", {})
    yield from ((key, said[key]) for key in _KEPT_KEYS if key in said)


def _named_after(nodes: tuple[str, ...]) -> str:
    name = "-".join(nodes) if len(nodes) < 3 else f"{nodes[0]}-to-{nodes[-1]}"
    return name.replace(":", "_")[:_ID_CHARACTERS]


def _flat_name(path: str) -> str:
    """With no folder, since one called `before` or after a node means something in a run."""
    name = re.sub(r'[/<>:"|?*]', "_", path).encode()[-_NAME_BYTES:].decode(errors="ignore")
    is_reserved = re.match(r"\.|(?:run|record)s?\b.*\.(?:ya?ml|json)", name, re.IGNORECASE)
    return f"_{name}" if is_reserved else name


def _unused(name: str, taken: set[str], numbered: str) -> str:
    chosen, number = name, 1
    while chosen.casefold() in taken:
        number += 1
        chosen = numbered.format(name, number)
    taken.add(chosen.casefold())
    return chosen


def _linked(source: Path, target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target)
    except OSError:  # another disk, or one that has no links
        shutil.copyfile(source, target)
    return target
