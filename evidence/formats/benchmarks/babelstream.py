"""BabelStream, once called GPU-STREAM: its table, its CSV and its triad-only summary."""

import re

from evidence.formats.benchmarks.scanning import (
    Column,
    Labels,
    add_cell,
    add_row,
    add_setting,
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
from evidence.outputs import Coverage, OutputKind

_BANNER = re.compile(r"^ *(?:BabelStream|GPU-STREAM) *\n *Version: ", re.MULTILINE)
_HEADER = re.compile(r"Function +([KMGT]i?B(?:ytes/sec|/s)) +Min \(sec\)")
_CSV_HEADER = "function,num_times,n_elements,"
_CSV_RATE = re.compile(r"(?:max_)?([kmgt])(i?)b(?:ytes)?_per_sec")
_TRIAD_ONLY = re.compile(r"Bandwidth \((Gi?B/s)\): +(\S+)")
_FAILED = re.compile(r"Validation failed|FAILED validation")
_ERRORS = re.compile(r"^(?:Error: |CUDA error|HIP error)|does not have enough memory")
_FAILURES = r"Validation failed on (?:[abc]\[\]|sum)|FAILED validation of "
_PRECISIONS = {"Precision: float": "fp32", "Precision: double": "fp64"}
_CLASSIC_KERNELS = ("copy", "mul", "add", "triad")


def recognise(head: str) -> Match:
    has_banner = ("BabelStream" in head or "GPU-STREAM" in head) and _BANNER.search(head)
    has_header = "Min (sec)" in head and _HEADER.search(head)
    return Match.CERTAIN if has_banner or has_header or _CSV_HEADER in head else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    repeat = 1
    columns: list[Column | None] = []
    kernels: list[str] = []
    banner = ""
    runs_all = False
    failed: set[int] = set()
    for number, raw in scan(text, found, _ERRORS):
        line = raw.strip()
        name, *cells = line.replace(",", " ").split() or [""]
        heading = _columns(line)
        if heading or line in ("BabelStream", "GPU-STREAM") or name == "phase":
            if kernels:
                _check_kernels(kernels, banner, runs_all, found)
                repeat, runs_all = repeat + 1, False
            columns, kernels = heading, []
            banner = banner if heading else line
        elif _FAILED.search(line) and repeat not in failed:
            failed.add(repeat)
            found.add("stream.status", "fail", line=number, labels={"repeat": repeat})
        elif line in _PRECISIONS:
            add_setting(found, "precision", _PRECISIONS[line])
        elif line.startswith("Running kernels "):
            runs_all = True
        elif triad := _TRIAD_ONLY.match(line):
            labels: Labels = {"kernel": "triad", "repeat": repeat}
            add_cell(found, "stream.bandwidth", triad[2], triad[1], line=number, labels=labels)
            kernels.append("triad")
        elif columns and name.isalpha() and cells and all(map(is_cell, cells)):
            add_row(found, columns, cells, number, {"kernel": snake_case(name), "repeat": repeat})
            kernels.append(snake_case(name))
        elif columns and name.lower() in (*_CLASSIC_KERNELS, "dot", "nstream"):
            left_out(found, number, "the row is incomplete or mixed with another message")
    _check_kernels(kernels, banner, runs_all, found)
    return anonymous_coverage(found, has_closing=kernels[-1:] == ["dot"])


def _check_kernels(kernels: list[str], banner: str, runs_all: bool, found: Collector) -> None:
    """The table has no footer, but its kernels come in a fixed order. GPU-STREAM had no Dot."""
    last = "dot" if banner == "BabelStream" else "triad"
    is_classic = kernels[:2] == ["copy", "mul"] or (runs_all and kernels == ["copy"])
    if not kernels or (is_classic and last not in kernels):
        found.cut_off("A run stops before the last of its rates.")


def _columns(line: str) -> list[Column | None]:
    """The columns after the kernel's name, if the line is a header."""
    if header := _HEADER.match(line):
        return [Column("stream.bandwidth", unit_spelling(header[1])), None, None, None]
    if not line.startswith(_CSV_HEADER):
        return []
    rates = (_CSV_RATE.fullmatch(name.lower()) for name in line.split(",")[1:])
    return [rate and Column("stream.bandwidth", f"{rate[1].upper()}{rate[2]}B/s") for rate in rates]


FORMAT = Format(
    id="babelstream",
    title="BabelStream",
    command="cuda-stream --device 0",
    kind=OutputKind.BENCHMARK,
    metrics=("stream.bandwidth", "stream.status", TOOL_ERROR),
    notes={
        "stream.bandwidth": "The rate in the best iteration",
        "stream.status": "Only `fail` is ever reported: success prints nothing",
    },
    failure_lines=or_crash(_FAILURES),
    recognise=recognise,
    read=read,
)
