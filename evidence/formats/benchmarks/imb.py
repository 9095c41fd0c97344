"""The Intel MPI Benchmarks."""

import re
from datetime import datetime

from evidence.formats.benchmarks.scanning import (
    Column,
    add_row,
    is_broken_row,
    is_count,
    is_row,
    left_out,
    or_crash,
    printed_time,
    scan,
)
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.outputs import Coverage, OutputKind, Span

_BANNER = re.compile(r"Intel ?\(R\) MPI Benchmark")
_BENCHMARK = re.compile(r"# Benchmarking (\S+)")
_PROCESSES = re.compile(r"# #processes = ([0-9]+)")
_GROUPS = re.compile(r"# \( *([0-9]+) groups of +([0-9]+) process")
_HEADER = re.compile(r"#repetitions +(?:t\w*\[usec\]|Mbytes/sec)")
_NOT_RUN = re.compile(r"([0-9]+) +(?:time-out|out-of-mem|int-overflow)")
_DATE = re.compile(r"# Date +: (.+)")
_FAILURES = r"Application error code [0-9]|Got invalid buffer: *$|!!!! .{0,20}BENCHMARKS? FAILED"
_ERRORS = re.compile(_FAILURES + r"|^ *(?:[0-9]+: )?Error [A-Z]")
_UNFINISHED = "The output stops before the processes enter MPI_Finalize."
_COLUMNS = {
    "t[usec]": Column("mpi.latency", "us", {"stat": "avg"}),
    "t_avg[usec]": Column("mpi.latency", "us", {"stat": "avg"}),
    "t_min[usec]": Column("mpi.latency", "us", {"stat": "min"}),
    "t_max[usec]": Column("mpi.latency", "us", {"stat": "max"}),
    "t_ovrl[usec]": Column("mpi.latency", "us", {"stat": "avg"}),
    "Mbytes/sec": Column("mpi.bandwidth", "MB/s"),
    "defects": Column("mpi.wrong"),
}


def recognise(head: str) -> Match:
    if "MPI Benchmark" in head and _BANNER.search(head):
        return Match.CERTAIN
    return Match.CERTAIN if "#repetitions" in head and _HEADER.search(head) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    table: dict[str, str | None] = {}
    headings: list[str] = []
    started: datetime | None = None
    has_closing = is_unfinished = False
    for number, raw in scan(text, found, _ERRORS, decimals=2):
        line, cells = raw.strip(), raw.split()
        if _BANNER.search(line):
            if is_unfinished and table:
                found.cut_off(_UNFINISHED)
            is_unfinished, table, headings = True, {}, []
        elif "All processes entering MPI_Finalize" in line:
            has_closing, is_unfinished, headings = True, False, []
        elif date := _DATE.match(line):
            started = started or printed_time(date[1])
        elif benchmark := _BENCHMARK.match(line):
            table, headings = {"test": benchmark[1].lower()}, []
        elif processes := _PROCESSES.match(line):
            table["ranks"] = processes[1]
        elif groups := _GROUPS.match(line):
            table |= {"groups": groups[1], "ranks": groups[2]}
        elif _HEADER.search(line):
            headings = cells
        elif not_run := _NOT_RUN.match(line):
            # The size was given up, so its figures are unavailable rather than absent.
            columns = [_COLUMNS.get(heading) for heading in headings]
            add_row(found, columns, ["N/A"] * len(columns), number, table | {"size": not_run[1]})
        elif headings and is_row(cells):
            row = dict(zip(headings, cells, strict=False))
            labels = table | {"size": row.get("#bytes"), "group": row.get("Group")}
            if is_count(labels["size"] or "0"):
                add_row(found, [_COLUMNS.get(name) for name in headings], cells, number, labels)
            else:
                left_out(found, number, "the row has no size")
        elif headings and is_broken_row(cells):
            left_out(found, number, "the row is mixed with another message")
    if is_unfinished:
        found.cut_off(_UNFINISHED)
    return Coverage(
        hosts=(),
        cards=(),
        span=Span(started, started) if started else None,
        ending=found.ending(has_closing=has_closing),
        problems=found.problems(),
    )


FORMAT = Format(
    id="imb",
    title="Intel MPI Benchmarks",
    command="mpirun -np 2 IMB-MPI1 PingPong Allreduce",
    kind=OutputKind.BENCHMARK,
    metrics=("mpi.bandwidth", "mpi.latency", "mpi.wrong", TOOL_ERROR),
    failure_lines=or_crash(_FAILURES),
    recognise=recognise,
    read=read,
)
