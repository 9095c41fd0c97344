"""BabelStream, once called GPU-STREAM: its table, its CSV and its triad-only summary."""

import re

from evidence.formats.benchmarks.scanning import (
    TOOL_ERROR,
    Column,
    Labels,
    add_cell,
    add_row,
    is_cell,
    scan,
    unit_spelling,
)
from evidence.formats.reader import Collector, Format, Match, snake_case
from evidence.formats.text import Text

_BANNER = re.compile(r"^ *(?:BabelStream|GPU-STREAM) *\n *Version: ", re.MULTILINE)
_HEADER = re.compile(r"Function +([KMGT]i?B(?:ytes/sec|/s)) +Min \(sec\)")
_CSV_HEADER = "function,num_times,n_elements,"
_CSV_RATE = re.compile(r"(?:max_)?([kmgt])(i?)b(?:ytes)?_per_sec")
_TRIAD_ONLY = re.compile(r"Bandwidth \((Gi?B/s)\): +(\S+)")
_FAILED = re.compile(r"Validation failed|FAILED validation")
_ERRORS = re.compile(r"^(?:Error: |CUDA error|HIP error)|does not have enough memory")


def recognise(head: str) -> Match:
    has_banner = "Version: " in head and _BANNER.search(head)
    return Match.CERTAIN if has_banner or _HEADER.search(head) or _CSV_HEADER in head else Match.NO


def read(text: Text, found: Collector) -> None:
    repeat = 1
    columns: list[Column | None] = []
    has_rates = False
    failed: set[int] = set()
    for number, raw in scan(text, found, _ERRORS):
        line = raw.strip()
        name, *cells = line.replace(",", " ").split() or [""]
        heading = _columns(line)
        if heading or line in ("BabelStream", "GPU-STREAM") or name == "phase":
            repeat += has_rates
            columns, has_rates = heading, False
        elif _FAILED.search(line) and repeat not in failed:
            failed.add(repeat)
            found.add("stream.status", "fail", line=number, labels={"repeat": repeat})
        elif triad := _TRIAD_ONLY.match(line):
            labels: Labels = {"kernel": "triad", "repeat": repeat}
            add_cell(found, "stream.bandwidth", triad[2], triad[1], line=number, labels=labels)
            has_rates = True
        elif columns and name.isalpha() and cells and all(map(is_cell, cells)):
            add_row(found, columns, cells, number, {"kernel": snake_case(name), "repeat": repeat})
            has_rates = True
    if not has_rates:
        found.cut_off("The last run stops before its rates.")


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
    metrics={
        "stream.bandwidth": "Each kernel's rate in its best iteration (MB/s, or as printed)",
        "stream.status": "fail if validation failed; success prints nothing",
        **TOOL_ERROR,
    },
    recognise=recognise,
    read=read,
)
