"""McCalpin's STREAM, and the table that TheBandwidthBenchmark has in common with it."""

import re

from evidence.formats.benchmarks.scanning import (
    TOOL_ERROR,
    Column,
    add_row,
    is_cell,
    scan,
    unit_spelling,
)
from evidence.formats.reader import Collector, Format, Match, snake_case
from evidence.formats.text import Text

_HEADER = re.compile(r"Function +(?:Best Rate |Rate \()MB/s")
_RATE = re.compile(r"Rate ?\(?([MG](?:i?B|Flop)/s)")
_BARE_ROW = re.compile(r"^ *(?:Copy|Scale|Add|Triad):(?: +[0-9]+\.[0-9]+){4} *$", re.MULTILINE)
_TIMES = (None, None, None)


def recognise(head: str) -> Match:
    if "STREAM version $Revision" in head or _HEADER.search(head):
        return Match.CERTAIN
    return Match.WEAK if "Triad:" in head and _BARE_ROW.search(head) else Match.NO


def read(text: Text, found: Collector) -> None:
    columns = [Column("stream.bandwidth", "MB/s"), *_TIMES]
    is_checked = has_failed = False
    for number, line in scan(text, found):
        name, _, rest = line.strip().partition(":")
        cells = rest.split()
        if name.startswith("Function") and (units := _RATE.findall(line)):
            columns = [*map(_rate_column, units), *_TIMES]
            is_checked = has_failed = False
        elif name.isalpha() and len(cells) > 2 and all(map(is_cell, cells)):
            add_row(found, columns, cells, number, {"kernel": snake_case(name)})
        elif "Solution Validates" in line:
            is_checked = True
            found.add("stream.status", "pass", line=number)
        elif "Failed Validation" in line and not has_failed:
            is_checked = has_failed = True
            found.add("stream.status", "fail", line=number)
    if not is_checked:
        found.cut_off("The output stops before the solution is validated.")


def _rate_column(unit: str) -> Column:
    return Column("stream.flop_rate" if "Flop" in unit else "stream.bandwidth", unit_spelling(unit))


FORMAT = Format(
    id="stream",
    title="STREAM",
    command="OMP_NUM_THREADS=$(nproc) ./stream_c.exe",
    metrics={
        "stream.bandwidth": "Each kernel's rate in its best iteration (MB/s)",
        "stream.status": "Whether the solution validated",
        **TOOL_ERROR,
    },
    recognise=recognise,
    read=read,
)
