"""The OSU Micro-Benchmarks."""

import re

from evidence.formats.benchmarks.scanning import (
    Column,
    add_row,
    anonymous_coverage,
    is_broken_row,
    is_cell,
    is_count,
    left_out,
    or_crash,
    scan,
)
from evidence.formats.reader import Collector, Format, Match, snake_case
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.outputs import Coverage, OutputKind

_TITLE = re.compile(r"# OSU (?:MPI|NCCL|OpenSHMEM|UPC\+*)(?:-\w+)?[ _](.{1,80}?) Test")
_HEADER = re.compile(
    r"# *(?:Size +(?:Bandwidth ?\(MB/s\)|(?:Avg )?Latency ?\(us\)|MB/s|Overall\(us\))"
    r"|Avg Latency\(us\))"
)
_HEADING = re.compile(
    r"Size|Iterations|Validation|Messages/s|MB/s|\w[\w. ]{0,30}\([^()]{1,9}\)|\S+"
)
_LATENCY = re.compile(r"(?:(Avg|Min|Max) )?Latency ?\(us\)")
_TAIL = re.compile(r"P([0-9.]+) Tail (Lat|BW)")
_FAILURES = (
    r"DATA VALIDATION ERROR: |This test requires (?:exactly|at least) \w+ processes"
    r"|Could Not Allocate Memory \[rank|Error allocating (?:host|device|cuda|accelerator) memory"
)
_ERRORS = re.compile(
    r"DATA VALIDATION ERROR|This test requires|Could Not Allocate|Error allocating"
)
_NO_ROWS = "A test stops before its first row."
#: Words of a title, and what the program's name has for them.
_SHORT_NAMES = {
    "multiple_bandwidth_message_rate": "mbw_mr",
    "bi_directional_bandwidth": "bibw",
    "bandwidth": "bw",
    "multi_latency": "multi_lat",
    "multi_threaded_latency": "latency_mt",
    "multi_process_latency": "latency_mp",
    "_personalized_exchange": "",
    "all_to_all": "alltoall",
    "broadcast": "bcast",
    "non_blocking_": "i",
}


def recognise(head: str) -> Match:
    if "# OSU " in head and _TITLE.search(head):
        return Match.CERTAIN
    has_unit = "(us)" in head or "MB/s" in head
    return Match.LIKELY if has_unit and _HEADER.search(head) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    test: str | None = None
    headings: list[str] = []
    has_rows = False
    for number, raw in scan(text, found, _ERRORS, decimals=2):
        line, cells = raw.strip(), raw.split()
        if title := _TITLE.match(line):
            if test and not has_rows:
                found.cut_off(_NO_ROWS)
            test, headings, has_rows = _test_name(title[1]), [], False
        elif _HEADER.match(line):
            headings = _HEADING.findall(line[1:500])
        elif line.startswith(("#bytes", "# nThread")):
            headings = []  # another tool's table, in the same job's log
        elif headings and cells and all(is_cell(c) or c in ("Pass", "Fail") for c in cells):
            size = cells[0] if headings[0] == "Size" else None
            if size is not None and not is_count(size):
                if is_broken_row(cells):
                    left_out(found, number, "the row has no size")
                continue
            has_rows, labels = True, {"test": test, "size": size}
            add_row(found, [_column(heading, test) for heading in headings], cells, number, labels)
            if "Fail" in cells or "Pass" in cells:
                status = "fail" if "Fail" in cells else "pass"
                found.add("mpi.status", status, line=number, labels=labels)
        elif headings and is_broken_row(cells):
            left_out(found, number, "the row is mixed with another message")
    if not has_rows:
        found.cut_off(_NO_ROWS)
    return anonymous_coverage(found, has_closing=False)


def _test_name(title: str) -> str:
    """The program's name without `osu_`."""
    name = snake_case(title)
    for words, short in _SHORT_NAMES.items():
        name = name.replace(words, short)
    is_one_sided = name.startswith(("put", "get", "acc"))
    return name if is_one_sided else name.removesuffix("_latency")


def _column(heading: str, test: str | None) -> Column | None:
    if latency := _LATENCY.fullmatch(heading):
        return Column("mpi.latency", "us", {"stat": (latency[1] or "avg").lower()})
    if heading == "Overall(us)":
        return Column("mpi.latency", "us", {"stat": "avg"})
    if tail := _TAIL.match(heading):
        metric, unit = ("mpi.latency", "us") if tail[2] == "Lat" else ("mpi.bandwidth", "MB/s")
        return Column(metric, unit, {"percentile": tail[1]})
    if heading in ("MB/s", "Bandwidth (MB/s)", "Bandwidth(MB/s)"):
        direction = test and ("bidirectional" if "bibw" in test else "unidirectional")
        return Column("mpi.bandwidth", "MB/s", {"direction": direction})
    return None


FORMAT = Format(
    id="osu",
    title="OSU Micro-Benchmarks",
    command="mpirun -np 2 osu_bw",
    kind=OutputKind.BENCHMARK,
    metrics=("mpi.bandwidth", "mpi.latency", "mpi.status", TOOL_ERROR),
    failure_lines=or_crash(_FAILURES),
    recognise=recognise,
    read=read,
)
