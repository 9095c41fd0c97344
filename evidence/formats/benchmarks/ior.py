"""IOR: the closing summary of each run, printed or in JSON, and the iterations of its CSV."""

import re
from dataclasses import dataclass, field
from datetime import datetime

from evidence.formats.benchmarks.periods import Period, joint_span
from evidence.formats.benchmarks.scanning import (
    Column,
    add_cell,
    add_error,
    add_row,
    is_cell,
    is_count,
    left_out,
    printed_time,
    reading,
    scan,
)
from evidence.formats.json_lines import documents
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.outputs import Coverage, OutputKind, Severity

NO_IO = "the DUMMY interface only pretends to read and write"

_BANNER = "MPI Coordinated Test of Parallel I/O"
_HEADER = re.compile(r"Operation +Max ?\(MiB\) +Min ?\(MiB\)")
_BEGAN = re.compile(r"(?:Began +|Run began): (.*)")
_FINISHED = re.compile(r"(?:Finished +|Run finished):(.*)")
_HOST = re.compile(r"(?:Machine *: \S+|task [0-9]+ on) ([\w.-]+)(?!\S)")
_SIZE = re.compile(
    r"WARNING: (Expected aggregate file size|Using actual aggregate bytes moved) += ([0-9]+)"
)
_DUMMY = re.compile(r"api +[:=] DUMMY")
_OWN_FAILURE = re.compile(
    r"^ior ERROR: |^ERROR: .{1,999}\((?:ior|aiori|utilities)[-\w]*\.c:[0-9]+\)|\*\* error \*\*"
    r"|[Ii]ncorrect data on (?:read|write)|FAILED comparison of buffer"
    r"|WARNING: (?:write|read|fsync|close)\(.{0,200}\) failed"
)
#: Within IOR's own output any error is IOR's, but for the loader's note that it ignores a library.
_FAILURE = re.compile(rf"^ERROR\b(?!: ld\.so:)|{_OWN_FAILURE.pattern}")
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
    is_ior = _BANNER in head or _CSV_HEADER in head or _is_json(head)
    is_ior = is_ior or ("(MiB)" in head and bool(_HEADER.search(head)))
    return Match.CERTAIN if is_ior else Match.NO


def _is_json(head: str) -> bool:
    return '"bwMaxMIB"' in head or ('"Began"' in head and '"Command line"' in head)


@dataclass
class _Run:
    """One start of IOR."""

    repeat: int
    hosts: list[str] = field(default_factory=list)
    began: datetime | None = None
    finished: datetime | None = None
    tasks: set[str] = field(default_factory=set)
    has_banner: bool = False
    has_summary: bool = False
    has_ended: bool = False
    has_failed: bool = False
    #: A deadline stops the transfers early on purpose.
    has_deadline: bool = False
    expected_bytes: str | None = None
    short_line: int | None = None


def read(text: Text, found: Collector) -> Coverage:
    runs: list[_Run] = []
    if _CSV_HEADER in text.head and not _is_json(text.head):
        periods = [Period(seconds=_read_csv(text, found))]
    else:
        runs = _read_json(text, found) if _is_json(text.head) else _read_printed(text, found)
        periods = [Period.between(run.began, run.finished) for run in runs]
    return Coverage(
        hosts=tuple(dict.fromkeys(host for run in runs for host in run.hosts)),
        cards=(),
        span=joint_span(periods),
        ending=found.ending(has_closing=bool(runs) and runs[-1].has_ended),
        problems=found.problems(),
    )


def _read_json(text: Text, found: Collector) -> list[_Run]:
    runs, has_failed = [], False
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
        began, finished = (printed_time(report[key].text or "") for key in ("Began", "Finished"))
        hosts = (report["Machine"].text or "").split()[1:2]
        runs.append(_Run(repeat, hosts, began, finished, has_ended=report.complete))
        for row in (row for row in report["summary"] if row.complete):
            if row["API"].text == "DUMMY":
                found.problem(Severity.FAILED, NO_IO, line=row["API"].line)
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
    return runs


def _read_csv(text: Text, found: Collector) -> float | None:
    """Returns the seconds that the iterations took."""
    headings: list[str] = []
    seconds = 0.0
    for number, line in scan(text, found, _FAILURE):
        cells = line.strip().split(",")
        if line.strip().startswith(_CSV_HEADER):
            headings = cells
        elif headings and cells[0] in ("write", "read"):
            named = dict(zip(headings, cells, strict=False))
            iteration = named.get("iter", "")
            seconds += reading(named.get("total(s)", "")) or 0
            labels = {
                "direction": cells[0],
                "iteration": iteration if is_count(iteration) else None,
            }
            add_row(found, [_CSV_COLUMNS.get(name) for name in headings], cells, number, labels)
    return seconds or None


def _read_printed(text: Text, found: Collector) -> list[_Run]:
    runs = [_Run(1)]
    headings: list[str] = []
    for number, raw in scan(text, found):
        line, cells, run = raw.strip(), raw.split(), runs[-1]
        is_banner, is_summary = _BANNER in line, line.startswith("Summary of all tests")
        if (is_banner and run.has_banner) or (run.has_summary and (is_banner or is_summary)):
            runs.append(run := _Run(len(runs) + 1))
            headings = []
        run.has_banner |= is_banner
        if _HEADER.match(line):
            headings = line.replace(" (", "(").replace("Std Dev", "StdDev").split()
        elif is_summary:
            run.has_summary = True
        elif line.startswith("access "):
            # The rows of single iterations start with "write" and "read" too.
            headings = []
        elif headings and len(cells) > 1 and cells[0] in ("write", "read") and is_cell(cells[1]):
            _add_summary_row(run, headings, cells, number, found)
        elif headings and cells[:1] in (["write"], ["read"]) and not run.has_ended:
            left_out(found, number, "it does not have the summary's columns")
        else:
            _take_message(run, line, number, found)
    for run in runs:
        if run.has_banner and not (run.has_ended or run.has_failed):
            found.cut_off(f"Run {run.repeat} stops before it says that it has finished.")
        if run.short_line and not run.has_deadline:
            why = "IOR moved other than the bytes that it was asked to"
            labels = {"repeat": run.repeat}
            found.problem(Severity.FAILED, why, line=run.short_line, labels=labels)
    if not (headings or runs[-1].has_failed):
        found.cut_off("The last run stops before its summary.")
    return runs


def _add_summary_row(
    run: _Run, headings: list[str], cells: list[str], number: int, found: Collector
) -> None:
    # Versions disagree with their own header about the last columns, which are not read.
    width = max(at for at, name in enumerate(headings, start=1) if name in _COLUMNS)
    columns = [_COLUMNS.get(name) for name in headings[:width]]
    add_row(found, columns, cells[:width], number, {"direction": cells[0], "repeat": run.repeat})
    count = dict(zip(headings, cells, strict=False)).get("#Tasks")
    if count and count not in run.tasks:
        run.tasks.add(count)
        add_cell(found, "storage.tasks", count, line=number, labels={"repeat": run.repeat})


def _take_message(run: _Run, line: str, number: int, found: Collector) -> None:
    labels = {"repeat": run.repeat}
    if _FAILURE.search(line):
        add_error(found, line, number, labels)
        if not run.has_failed:
            found.add("storage.status", "fail", line=number, labels=labels)
        run.has_failed = True
    elif finished := _FINISHED.match(line):
        run.finished, run.has_ended = printed_time(finished[1]), True
        if not run.has_failed:
            found.add("storage.status", "pass", line=number, labels=labels)
    elif began := _BEGAN.match(line):
        run.began = printed_time(began[1])
    elif host := _HOST.match(line):
        run.hosts.append(host[1])
    elif size := _SIZE.search(line):
        # A size from stat() that lags behind is ordinary on a network file system.
        if size[1].startswith("Expected"):
            run.expected_bytes = size[2]
        elif run.expected_bytes not in (None, size[2]):
            run.short_line = run.short_line or number
    elif _DUMMY.match(line):
        found.problem(Severity.FAILED, NO_IO, line=number, labels=labels)
    elif "tonewall" in line:
        run.has_deadline = True


FORMAT = Format(
    id="ior",
    title="IOR",
    command="mpirun -np 16 ior -w -r -t 1m -b 4g -F -C -e -i 3",
    kind=OutputKind.BENCHMARK,
    metrics=("storage.bandwidth", "storage.iops", "storage.tasks", "storage.status", TOOL_ERROR),
    notes={
        "storage.bandwidth": "In MiB/s, by `stat`; in CSV, by `iteration`",
        "storage.status": "pass if the run finished; fail on an error or incorrect data",
    },
    failure_lines=_OWN_FAILURE,
    recognise=recognise,
    read=read,
)
