"""Joins the steps of sorting."""

import re
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from pathlib import Path

from evidence.doubts import Doubt, Reason, Source
from evidence.errors import EvidenceError, UnreadableOutput
from evidence.formats.limits import PastLimit
from evidence.hosts import HostNames
from evidence.inspection.delivery import DeliveredFile, Delivery
from evidence.inspection.sorting.contents import Content, read_content
from evidence.inspection.sorting.grouping import RunWriter, group_files
from evidence.inspection.sorting.headed import with_headings
from evidence.inspection.sorting.machines import Found
from evidence.inspection.sorting.placing import Place, place_files
from evidence.inspection.sorting.readings import Readings
from evidence.inspection.sorting.recorded import Recorded, recorded_runs
from evidence.inspection.sorting.unpacking import Refused, Unpacked, Unpacking
from evidence.workers import ALONE, Step, Workers

_SEND_AGAIN = "Ask for it again"


def sort_delivery(
    path: Path,
    workdir: Path,
    *,
    corrections: Mapping[str, str] | None = None,
    workers: Workers = ALONE,
) -> Delivery:
    """Writes the runs to `workdir/runs`. They can be judged for as long as `workdir` is kept.

    `corrections` gives a delivered path its node, a host list, or "none".
    A delivery of which nothing can be read or placed has no runs, and its files say why.
    Raises EvidenceError if `path` is missing, a bomb, past a limit or has a path that leads out.
    """
    if not (path.is_dir() or path.is_file()):
        raise UnreadableOutput(f"{path}: no such file or folder.")
    try:
        (workdir / "runs").mkdir(parents=True, exist_ok=True)
        if any((workdir / "runs").iterdir()):
            raise EvidenceError(f"{workdir / 'runs'} is not empty. Name another folder.")
        return _sorted(path.resolve(), workdir.resolve(), corrections or {}, workers)
    except OSError as error:
        raise EvidenceError(f"{error.filename or workdir}: {error.strerror}.") from None


def _sorted(
    path: Path, workdir: Path, corrections: Mapping[str, str], workers: Workers
) -> Delivery:
    unpacking = Unpacking(
        path, workdir / "unpacked", lambda count: workers.progress(Step("Unpacking", count))
    )
    recorded, readings = recorded_runs(unpacking.files), Readings(workdir)
    files = with_headings(list(_read(unpacking, recorded, readings, workers)))
    workers.progress(Step("Sorting the files by server"))
    places = place_files(files, corrections, path.name)
    writer = RunWriter(workdir / "runs", readings)
    runs = tuple(map(writer.write, group_files(places, workdir / "unpacked")))
    nodes = {node for place in places.values() for node in place.all_nodes}
    nodes |= {place.filed_under for place in places.values() if place.filed_under}
    return Delivery(
        nodes=tuple(sorted(nodes, key=_in_natural_order)),
        files=tuple(_listed(file, place) for file, place in places.items()),
        runs=runs,
        doubts=(
            *_doubts_on_files(places, set(writer.origins.values()), path.name),
            *_doubts_on_recordings(recorded, HostNames(nodes)),
        ),
        stored={file.path: file.unpacked.stored for file in files if file.unpacked.stored},
        origins=writer.origins,
    )


def _read(
    unpacking: Unpacking, recorded: Recorded, readings: Readings, workers: Workers
) -> Iterator[Found]:
    files = sorted(unpacking.files.items())
    distinct: dict[str, Unpacked] = {}
    for path, file in files:
        if file.stored and path not in recorded.unread:
            distinct.setdefault(file.digest, file)
    read = partial(read_content, allowance=copy(unpacking.allowance), readings=readings)
    contents: dict[str, Content] = {}
    with workers.map("Reading the files", read, [*distinct.values()], _bytes_of) as results:
        for file, parsed in zip(distinct.values(), results, strict=True):
            try:
                unpacking.allowance.charge(parsed.drawn)
            except PastLimit as error:
                raise Refused(f"{file.path}: {error}") from None
            contents[file.digest] = parsed.content
    for path, file in files:
        if not file.stored or path in recorded.unread:
            content = Content(trouble=file.trouble or recorded.unread[path], is_evidence=False)
        else:
            content = contents[file.digest]
        yield Found(file, content, *recorded.runs.get(path, ()))


def _bytes_of(file: Unpacked) -> list[Path]:
    return [file.stored] if file.stored else []


def _listed(file: Found, place: Place) -> DeliveredFile:
    remark = " ".join(filter(None, (file.content.trouble, place.remark)))
    return DeliveredFile(file.path, file.content.formats, place.all_nodes, place.by, remark)


def _doubts_on_files(
    places: Mapping[Found, Place], in_runs: set[str], delivery_name: str
) -> Iterator[Doubt]:
    for file, place in places.items():
        source = Source(file.path)
        if place.filed_under:
            what = file.path + place.remark.removeprefix("It").removesuffix(".")
            yield Doubt(Reason.ANOTHER_NODE, what, (place.filed_under,), source)
        elif file.unpacked.is_lost or (file.content.is_damaged and file.path not in in_runs):
            # What followed the damage in an archive may be of any node that the archive holds.
            inside = "" if file.path == delivery_name else f"{file.path}/"
            nodes = _nodes_under(inside, places) if file.unpacked.is_archive else ()
            if nodes := tuple(dict.fromkeys([*place.nodes, *nodes])):
                what = f"{file.path} could not be read: {file.content.trouble}"
                yield Doubt(Reason.DAMAGED_FILE, what, nodes, source, _SEND_AGAIN)


def _nodes_under(folder: str, places: Mapping[Found, Place]) -> Sequence[str]:
    inside = (place for file, place in places.items() if file.path.startswith(folder))
    return [node for place in inside for node in place.nodes]


def _doubts_on_recordings(recorded: Recorded, names: HostNames) -> Iterator[Doubt]:
    for path, cause, hosts in recorded.altered:
        if nodes := tuple(filter(None, map(names.find, hosts))):
            yield Doubt(Reason.DAMAGED_FILE, f"{path}: {cause}", nodes, Source(path), _SEND_AGAIN)


def _in_natural_order(name: str) -> list[str]:
    return [word.zfill(20) if word.isdecimal() else word for word in re.split(r"(\d+)", name)]
