"""likwid-bench: one block of `name: value` lines for each kernel that was run."""

import re

from evidence.formats.benchmarks.scanning import add_cell, anonymous_coverage, or_crash, scan
from evidence.formats.reader import Collector, Format, Match, snake_case
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.outputs import Coverage, OutputKind

_BANNER = "LIKWID MICRO BENCHMARK"
_FIGURES = {"MByte/s": ("stream.bandwidth", "MB/s"), "MFlops/s": ("stream.flop_rate", "MFlop/s")}
_NO_RATE = "A run stops before its bandwidth."
_ERRORS = re.compile(r"^(?:ERROR|Error)\b|^Unknown test case")


def recognise(head: str) -> Match:
    if _BANNER in head:
        return Match.CERTAIN
    return Match.LIKELY if "MByte/s:" in head and "Cycles per update:" in head else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    kernel: str | None = None
    has_rate = False
    for number, line in scan(text, found, _ERRORS, decimals=2):
        name, _, value = (part.strip() for part in line.partition(":"))
        if name == _BANNER:
            if kernel and not has_rate:
                found.cut_off(_NO_RATE)
            kernel, has_rate = None, False
        elif name == "Test":
            kernel = snake_case(value)
        elif name in _FIGURES:
            metric, unit = _FIGURES[name]
            is_bandwidth = metric == "stream.bandwidth"
            has_rate |= is_bandwidth and bool(value)
            # Kernels without arithmetic, such as copy, print 0.00 MFlops/s.
            add_cell(
                found,
                metric,
                value,
                unit,
                line=number,
                labels={"kernel": kernel},
                zero_is_unmeasured=not is_bandwidth,
            )
    if not has_rate:
        found.cut_off(_NO_RATE)
    return anonymous_coverage(found, has_closing=True)


FORMAT = Format(
    id="likwid-bench",
    title="likwid-bench",
    command="likwid-bench -t stream -w N:4GB",
    kind=OutputKind.BENCHMARK,
    metrics=("stream.bandwidth", "stream.flop_rate", TOOL_ERROR),
    notes={"stream.bandwidth": "STREAM's triad is called `stream` here"},
    failure_lines=or_crash(r"^Error: Cannot use desired domain|^Unknown test case"),
    recognise=recognise,
    read=read,
)
