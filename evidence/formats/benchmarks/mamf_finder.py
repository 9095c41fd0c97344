"""mamf-finder, which searches matrix shapes for a card's highest rate."""

import re

from evidence.formats.benchmarks.scanning import add_cell, anonymous_coverage, or_crash, scan
from evidence.formats.cleaning import contains
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.outputs import Coverage, OutputKind

_BEST = re.compile(
    r"(mean|median|max|MAMF|MSMF|The best outcome was)(?: \([^)]{0,60}\))?:? +(\S+?) ?TFLOPS"
    r" @ ([0-9]+)x([0-9]+)x([0-9]+) \(MxNxK\)"
)
_START = "Benchmark started on "
_PRECISION = re.compile(r"(?:\*\* )?Dtype: (?:torch\.)?(\w+)$")
_ERRORS = re.compile(r"Traceback \(most recent call last\)|(?:CUDA|HIP) (?:error|out of memory)")
_UNFINISHED = "A search stops before its closing line."


def recognise(head: str) -> Match:
    if contains(head, "(MxNxK)") and _BEST.search(head):
        return Match.CERTAIN
    return Match.LIKELY if contains(head, _START) and "mamf-finder" in head else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    precision, is_open = None, False
    for number, raw in scan(text, found, _ERRORS):
        line = raw.strip()
        if line.startswith(_START):
            if is_open:
                found.cut_off(_UNFINISHED)
            precision, is_open = None, True
        elif dtype := _PRECISION.match(line):
            precision = dtype[1]
        elif best := _BEST.match(line):
            is_open = True
            labels = {"m": best[3], "n": best[4], "k": best[5], "precision": precision}
            if best[1] in ("MAMF", "MSMF"):
                labels["test"] = best[1].lower()
            else:
                labels["stat"] = best[1] if best[1].islower() else None
            add_cell(found, "gemm.rate", best[2], "Tflop/s", line=number, labels=labels)
        elif line.startswith("Elapsed time: "):
            is_open = False
    if is_open:
        found.cut_off(_UNFINISHED)
    return anonymous_coverage(found, has_closing=True)


FORMAT = Format(
    id="mamf-finder",
    title="mamf-finder",
    command="mamf-finder.py",
    kind=OutputKind.BENCHMARK,
    metrics=("gemm.rate", TOOL_ERROR),
    notes={
        "gemm.rate": "The best shape's, by `stat`, or by `test`: mamf (burst), msmf (sustained)"
    },
    failure_lines=or_crash(),
    recognise=recognise,
    read=read,
)
