"""IOR: the closing summary of each run."""

import re

from evidence.formats.benchmarks.scanning import (
    TOOL_ERROR,
    Column,
    add_cell,
    add_error,
    add_row,
    is_cell,
    scan,
)
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text

_BANNER = "MPI Coordinated Test of Parallel I/O"
_HEADER = re.compile(r"Operation +Max ?\(MiB\) +Min ?\(MiB\)")
_FINISHED = re.compile(r"Finished +:|Run finished:")
_FAILURE = re.compile(r"^(?:ior )?ERROR\b|\*\* error \*\*|[Ii]ncorrect data on|FAILED comparison")
_COLUMNS = {
    f"{heading}({suffix})": Column(metric, unit, {"stat": stat})
    for suffix, metric, unit in (
        ("MiB", "storage.bandwidth", "MiB/s"),
        ("OPs", "storage.iops", None),
    )
    for heading, stat in (("Max", "max"), ("Min", "min"), ("Mean", "avg"))
}


def recognise(head: str) -> Match:
    return Match.CERTAIN if _BANNER in head or _HEADER.search(head) else Match.NO


def read(text: Text, found: Collector) -> None:
    repeat = 0
    headings: list[str] = []
    tasks: set[str] = set()
    has_failed = has_summary = False
    for number, raw in scan(text, found):
        line, cells = raw.strip(), raw.split()
        if _BANNER in line or (has_summary and line.startswith("Summary of all tests")):
            repeat = repeat + 1 if _BANNER in line else max(repeat, 1) + 1
            headings, tasks, has_failed, has_summary = [], set(), False, False
        run = {"repeat": max(repeat, 1)}
        if _HEADER.match(line):
            headings = line.replace(" (", "(").replace("Std Dev", "StdDev").split()
        elif line.startswith("Summary of all tests"):
            has_summary = True
        elif line.startswith("access "):
            # The rows of single iterations start with "write" and "read" too.
            headings = []
        elif _FAILURE.search(line):
            add_error(found, line, number, run)
            if not has_failed:
                found.add("storage.status", "fail", line=number, labels=run)
            has_failed = True
        elif _FINISHED.match(line) and not has_failed:
            found.add("storage.status", "pass", line=number, labels=run)
        elif headings and len(cells) > 1 and cells[0] in ("write", "read") and is_cell(cells[1]):
            # Versions disagree with their own header about the last columns, which are not read.
            width = max(at for at, name in enumerate(headings, start=1) if name in _COLUMNS)
            columns = [_COLUMNS.get(name) for name in headings[:width]]
            add_row(found, columns, cells[:width], number, {"direction": cells[0], **run})
            count = dict(zip(headings, cells, strict=False)).get("#Tasks")
            if count and count not in tasks:
                tasks.add(count)
                add_cell(found, "storage.tasks", count, line=number, labels=run)
    if not (headings or has_failed):
        found.cut_off("The last run stops before its summary.")


FORMAT = Format(
    id="ior",
    title="IOR",
    command="mpirun -np 16 ior -w -r -t 1m -b 4g -F -C -e -i 3",
    metrics={
        "storage.bandwidth": "Bandwidth over a run's iterations, by direction and stat (MiB/s)",
        "storage.iops": "Transfers a second, by direction and stat",
        "storage.tasks": "MPI tasks that took part",
        "storage.status": "pass if the run finished; fail on an error or incorrect data",
        **TOOL_ERROR,
    },
    recognise=recognise,
    read=read,
)
