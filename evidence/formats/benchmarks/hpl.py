"""HPL (Linpack), in the Netlib, Intel, AMD and NVIDIA builds."""

import re

from evidence.formats.benchmarks.scanning import (
    TOOL_ERROR,
    Column,
    Labels,
    add_cell,
    add_row,
    is_cell,
    scan,
)
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text

_BANNER = re.compile(r"HPLinpack [0-9]|HPL-NVIDIA [0-9]")
_HEADER = re.compile(r"T/V +N +NB +P +Q +Time +Gflops")
_RESULT = re.compile(
    r"^ *W[RC]\w* +([0-9]+) +([0-9]+) +([0-9]+) +([0-9]+) +(?=[0-9.]+ +\S)", re.MULTILINE
)
_RESIDUAL = re.compile(r"\|\|Ax-b\|\|[^=]{1,99}= *(\S+) +\.+ *(PASSED|FAILED)")
_TALLY = re.compile(r" *[1-9][0-9]* tests (completed and failed|skipped because|completed without)")
_ERRORS = re.compile(r"HPL ERROR|>>> .{0,200} <<<|CUDA error|cudaError|NCCL error")
_COLUMNS = (
    Column("hpl.time", "s"),
    Column("hpl.rate", "Gflop/s"),
    Column("hpl.rate_per_gpu", "Gflop/s"),
)


def recognise(head: str) -> Match:
    if _BANNER.search(head) or _HEADER.search(head):
        return Match.CERTAIN
    return Match.LIKELY if _RESIDUAL.search(head) or _RESULT.search(head) else Match.NO


def read(text: Text, found: Collector) -> None:
    labels: Labels = {}
    awaits_residual = has_failed = has_ended = is_unchecked = False
    for number, line in scan(text, found, _ERRORS):
        if result := _RESULT.match(line):
            labels = dict(zip(("n", "nb", "p", "q"), result.groups(), strict=True))
            cells = line[result.end() :].replace("(", " ").replace(")", " ").split()[:3]
            cells = cells if all(map(is_cell, cells)) else cells[:2]
            add_row(found, _COLUMNS[: len(cells)], cells, number, labels)
            is_unchecked |= awaits_residual
            awaits_residual, has_ended = True, False
        elif residual := _RESIDUAL.search(line):
            status = "pass" if residual[2] == "PASSED" else "fail"
            add_cell(found, "hpl.residual", residual[1], line=number, labels=labels)
            found.add("hpl.status", status, line=number, labels=labels)
            awaits_residual, has_ended = False, True
            has_failed |= status == "fail"
        elif tally := _TALLY.match(line):
            has_ended = True
            if tally[1] != "completed and failed":
                found.add("hpl.status", "skip", line=number)
            elif not has_failed:
                found.add("hpl.status", "fail", line=number)
        elif _BANNER.search(line):
            has_ended = has_failed = False
    if is_unchecked or (awaits_residual and has_ended):
        found.warn("A result has no residual check, so nothing shows that its answer was right.")
    if not has_ended:
        found.cut_off("The output stops before the last residual check.")


FORMAT = Format(
    id="hpl",
    title="HPL (Linpack)",
    command="mpirun -np 8 xhpl",
    metrics={
        "hpl.rate": "The rate of each solve (Gflop/s)",
        "hpl.rate_per_gpu": "The same for one GPU, in NVIDIA's build (Gflop/s)",
        "hpl.time": "The time of each solve (s)",
        "hpl.residual": "The scaled residual",
        "hpl.status": "The residual check; skip for tests that were skipped or not checked",
        **TOOL_ERROR,
    },
    recognise=recognise,
    read=read,
)
