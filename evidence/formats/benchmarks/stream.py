"""McCalpin's STREAM, and the table that TheBandwidthBenchmark has in common with it."""

import re

from evidence.formats.benchmarks.scanning import (
    Column,
    add_row,
    anonymous_coverage,
    is_cell,
    left_out,
    or_crash,
    scan,
    unit_spelling,
)
from evidence.formats.reader import Collector, Format, Match, snake_case
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.outputs import Coverage, OutputKind, Severity

_HEADER = re.compile(r"Function +(?:Best Rate |Rate \()MB/s")
_RATE = re.compile(r"Rate ?\(?([MG](?:i?B|Flop)/s)")
_BARE_ROW = re.compile(r"^ *(?:Copy|Scale|Add|Triad):(?: +[0-9]+\.[0-9]+){4} *$", re.MULTILINE)
_TICKS = re.compile(r" *\(= ([0-9]{1,12}) clock ticks\)")
#: STREAM's own minimum for a timing that means anything.
_FEWEST_TICKS = 20
_UNVALIDATED = "The output stops before the solution is validated."
_KERNELS = ("Copy", "Scale", "Add", "Triad", "Sum", "Update", "Daxpy", "STriad", "SDaxpy")
_TIMES = (None, None, None)


def recognise(head: str) -> Match:
    if "STREAM version $Revision" in head or ("MB/s" in head and _HEADER.search(head)):
        return Match.CERTAIN
    return Match.WEAK if "Triad:" in head and _BARE_ROW.search(head) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    columns = [Column("stream.bandwidth", "MB/s"), *_TIMES]
    is_checked = has_failed = has_rates = False
    for number, line in scan(text, found):
        name, _, rest = line.strip().partition(":")
        cells = rest.split()
        if name.startswith("Function") and (units := _RATE.findall(line)):
            columns = [*map(_rate_column, units), *_TIMES]
            if has_rates and not is_checked:
                found.cut_off(_UNVALIDATED)
            is_checked = has_failed = has_rates = False
        elif name.isalpha() and len(cells) > 2 and all(map(is_cell, cells)):
            add_row(found, columns, cells, number, {"kernel": snake_case(name)})
            has_rates = True
        elif name in _KERNELS and cells and cells[0][0].isdigit():
            left_out(found, number, "the row is incomplete or mixed with another message")
        elif (ticks := _TICKS.match(line)) and int(ticks[1]) < _FEWEST_TICKS:
            why = f"a test takes only {ticks[1]} clock ticks, too few to time; use larger arrays"
            found.problem(Severity.FAILED, why, line=number, metrics=["stream.bandwidth"])
        elif "Solution Validates" in line:
            is_checked = True
            found.add("stream.status", "pass", line=number)
        elif "Failed Validation" in line and not has_failed:
            is_checked = has_failed = True
            found.add("stream.status", "fail", line=number)
    if not is_checked:
        found.cut_off(_UNVALIDATED)
    return anonymous_coverage(found, has_closing=True)


def _rate_column(unit: str) -> Column:
    return Column("stream.flop_rate" if "Flop" in unit else "stream.bandwidth", unit_spelling(unit))


FORMAT = Format(
    id="stream",
    title="STREAM",
    command="OMP_NUM_THREADS=$(nproc) ./stream_c.exe",
    kind=OutputKind.BENCHMARK,
    metrics=("stream.bandwidth", "stream.status", TOOL_ERROR),
    notes={"stream.bandwidth": "The rate in the best iteration"},
    failure_lines=or_crash(r"Failed Validation on array"),
    recognise=recognise,
    read=read,
)
