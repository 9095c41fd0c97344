"""The Intel MPI Benchmarks."""

import re

from evidence.formats.benchmarks.scanning import (
    TOOL_ERROR,
    Column,
    add_row,
    is_count,
    is_row,
    scan,
)
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text

_BANNER = re.compile(r"Intel ?\(R\) MPI Benchmark")
_BENCHMARK = re.compile(r"# Benchmarking (\S+)")
_PROCESSES = re.compile(r"# #processes = ([0-9]+)")
_GROUPS = re.compile(r"# \( *([0-9]+) groups of +([0-9]+) process")
_HEADER = re.compile(r"#repetitions +(?:t\w*\[usec\]|Mbytes/sec)")
_NOT_RUN = re.compile(r"([0-9]+) +(?:time-out|out-of-mem|int-overflow)")
_ERRORS = re.compile(r"^ *(?:[0-9]+: )?Error [A-Z]|Application error code")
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
    return Match.CERTAIN if _BANNER.search(head) or _HEADER.search(head) else Match.NO


def read(text: Text, found: Collector) -> None:
    table: dict[str, str | None] = {}
    headings: list[str] = []
    is_unfinished = False
    for number, raw in scan(text, found, _ERRORS, decimals=2):
        line, cells = raw.strip(), raw.split()
        if _BANNER.search(line) or "All processes entering MPI_Finalize" in line:
            is_unfinished, headings = "MPI_Finalize" not in line, []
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
    if is_unfinished:
        found.cut_off("The output stops before the processes enter MPI_Finalize.")


FORMAT = Format(
    id="imb",
    title="Intel MPI Benchmarks",
    command="mpirun -np 2 IMB-MPI1 PingPong Allreduce",
    metrics={
        "mpi.bandwidth": "Bandwidth, by test, ranks and size (MB/s)",
        "mpi.latency": "Time of one operation, by test, ranks, size and stat (us)",
        "mpi.wrong": "Defects, in a build that checks its results",
        **TOOL_ERROR,
    },
    recognise=recognise,
    read=read,
)
