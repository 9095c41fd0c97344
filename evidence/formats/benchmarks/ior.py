"""IOR: the closing summary of each run, printed or in JSON, and the iterations of its CSV."""

import re

from evidence.formats.benchmarks.scanning import (
    TOOL_ERROR,
    Column,
    add_cell,
    add_error,
    add_row,
    is_cell,
    is_count,
    scan,
)
from evidence.formats.json_lines import documents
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
_JSON_KEYS = {
    "bwMaxMIB": "Max(MiB)",
    "bwMinMIB": "Min(MiB)",
    "bwMeanMIB": "Mean(MiB)",
    "OPsMax": "Max(OPs)",
    "OPsMin": "Min(OPs)",
    "OPsMean": "Mean(OPs)",
}
_NOT_JSON = re.compile(r"^ *+[A-Za-z*].*", re.MULTILINE)
_CSV_HEADER = "access,bw(MiB/s),"
_CSV_COLUMNS = {"bw(MiB/s)": Column("storage.bandwidth", "MiB/s"), "IOPS": Column("storage.iops")}


def recognise(head: str) -> Match:
    is_ior = _BANNER in head or _CSV_HEADER in head or _is_json(head) or _HEADER.search(head)
    return Match.CERTAIN if is_ior else Match.NO


def _is_json(head: str) -> bool:
    return '"bwMaxMIB"' in head or ('"Began"' in head and '"Command line"' in head)


def read(text: Text, found: Collector) -> None:
    if _is_json(text.head):
        _read_json(text, found)
    elif _CSV_HEADER in text.head:
        _read_csv(text, found)
    else:
        _read_printed(text, found)


def _read_json(text: Text, found: Collector) -> None:
    has_failed = False
    for number, line in scan(text, found):
        if _FAILURE.search(line.strip()):
            add_error(found, line, number)
            if not has_failed:
                found.add("storage.status", "fail", line=number)
            has_failed = True
    # On standard output, IOR's messages fall between the lines of its JSON.
    reports = documents(text.edited(lambda block: _NOT_JSON.sub("", block)), found)
    for repeat, report in enumerate(reports, start=1):
        run, tasks = {"repeat": repeat}, set()
        for row in (row for row in report["summary"] if row.complete):
            for key, heading in _JSON_KEYS.items():
                metric, unit, labels, _ = _COLUMNS[heading]
                if (cell := row[key]).present:
                    labels = {"direction": row["operation"].text, **run, **labels}
                    found.add(metric, cell.number, unit, line=cell.line, labels=labels)
            if (count := row["numTasks"]).present and count.number not in tasks:
                tasks.add(count.number)
                found.add("storage.tasks", count.number, line=count.line, labels=run)
        if report["Finished"].present and not has_failed:
            found.add("storage.status", "pass", line=report["Finished"].line, labels=run)


def _read_csv(text: Text, found: Collector) -> None:
    headings: list[str] = []
    for number, line in scan(text, found, _FAILURE):
        cells = line.strip().split(",")
        if line.strip().startswith(_CSV_HEADER):
            headings = cells
        elif headings and cells[0] in ("write", "read"):
            iteration = dict(zip(headings, cells, strict=False)).get("iter", "")
            labels = {
                "direction": cells[0],
                "iteration": iteration if is_count(iteration) else None,
            }
            add_row(found, [_CSV_COLUMNS.get(name) for name in headings], cells, number, labels)


def _read_printed(text: Text, found: Collector) -> None:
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
        "storage.bandwidth": "Bandwidth, by direction and stat; in CSV, by iteration (MiB/s)",
        "storage.iops": "Transfers a second, by direction and stat",
        "storage.tasks": "MPI tasks that took part",
        "storage.status": "pass if the run finished; fail on an error or incorrect data",
        **TOOL_ERROR,
    },
    recognise=recognise,
    read=read,
)
