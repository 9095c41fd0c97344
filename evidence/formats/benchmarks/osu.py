"""The OSU Micro-Benchmarks."""

import re

from evidence.formats.benchmarks.scanning import (
    TOOL_ERROR,
    Column,
    add_row,
    is_cell,
    is_count,
    scan,
)
from evidence.formats.reader import Collector, Format, Match, snake_case
from evidence.formats.text import Text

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
_ERRORS = re.compile(
    r"DATA VALIDATION ERROR|This test requires|Could Not Allocate|Error allocating"
)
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
    if _TITLE.search(head):
        return Match.CERTAIN
    return Match.LIKELY if _HEADER.search(head) else Match.NO


def read(text: Text, found: Collector) -> None:
    test: str | None = None
    headings: list[str] = []
    has_rows = False
    for number, raw in scan(text, found, _ERRORS, decimals=2):
        line, cells = raw.strip(), raw.split()
        if title := _TITLE.match(line):
            test, headings, has_rows = _test_name(title[1]), [], False
        elif _HEADER.match(line):
            headings = _HEADING.findall(line[1:500])
        elif line.startswith("#bytes"):
            headings = []  # perftest's or IMB's table, in the same job's log
        elif headings and cells and all(is_cell(c) or c in ("Pass", "Fail") for c in cells):
            size = cells[0] if headings[0] == "Size" else None
            if size is not None and not is_count(size):
                continue
            has_rows, labels = True, {"test": test, "size": size}
            add_row(found, [_column(heading) for heading in headings], cells, number, labels)
            if "Fail" in cells or "Pass" in cells:
                status = "fail" if "Fail" in cells else "pass"
                found.add("mpi.status", status, line=number, labels=labels)
    if not has_rows:
        found.cut_off("The last test stops before its first row.")


def _test_name(title: str) -> str:
    """The program's name without `osu_`."""
    name = snake_case(title)
    for words, short in _SHORT_NAMES.items():
        name = name.replace(words, short)
    is_one_sided = name.startswith(("put", "get", "acc"))
    return name if is_one_sided else name.removesuffix("_latency")


def _column(heading: str) -> Column | None:
    if latency := _LATENCY.fullmatch(heading):
        return Column("mpi.latency", "us", {"stat": (latency[1] or "avg").lower()})
    if heading == "Overall(us)":
        return Column("mpi.latency", "us", {"stat": "avg"})
    if tail := _TAIL.match(heading):
        metric, unit = ("mpi.latency", "us") if tail[2] == "Lat" else ("mpi.bandwidth", "MB/s")
        return Column(metric, unit, {"percentile": tail[1]})
    if heading in ("MB/s", "Bandwidth (MB/s)", "Bandwidth(MB/s)"):
        return Column("mpi.bandwidth", "MB/s")
    return None


FORMAT = Format(
    id="osu",
    title="OSU Micro-Benchmarks",
    command="mpirun -np 2 osu_bw",
    metrics={
        "mpi.bandwidth": "Bandwidth, by test and size (MB/s)",
        "mpi.latency": "Latency, by test, size and stat or percentile (us)",
        "mpi.status": "Each size's validation, with `-c`",
        **TOOL_ERROR,
    },
    recognise=recognise,
    read=read,
)
