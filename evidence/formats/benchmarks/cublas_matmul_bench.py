"""cublasMatmulBench. Its source is not public: these lines are those of NVIDIA's GPU stress test,
which derives from it."""

import re

from evidence.formats.benchmarks.scanning import (
    Labels,
    add_cell,
    anonymous_coverage,
    left_out,
    or_crash,
    scan,
)
from evidence.formats.cleaning import contains
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.outputs import Coverage, OutputKind

_ARGUMENTS = re.compile(r"#### args: ta=([NTC]) tb=([NTC]) m=([0-9]+) n=([0-9]+) k=([0-9]+)")
_RESULT = "^^^^ CUDA : elapsed = "
_RATE = re.compile(r"Gflops = (\S+)")
_PRECISION = re.compile(r" -P=(\w+)")
_FAILURES = r"CUBLAS_STATUS_(?!SUCCESS)\w+"
_ERRORS = re.compile(rf"{_FAILURES}|testing cublasLt fail|\bFAILED\b|CUDA error")


def recognise(head: str) -> Match:
    # cuDNN's samples print the same result line, but not these arguments.
    is_marked = contains(head, "#### args: ta=")
    return Match.CERTAIN if is_marked and _ARGUMENTS.search(head) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    precision = _PRECISION.search(text.command or "")
    shape: Labels | None = None
    for number, line in scan(text, found, _ERRORS, decimals=3):
        if given := _ARGUMENTS.search(line):
            if shape:
                found.cut_off("A test stops before its result.")
            shape = {"transpose": given[1] + given[2], "m": given[3], "n": given[4], "k": given[5]}
        elif _RESULT in line:
            if rate := _RATE.search(line):
                labels = {**(shape or {}), "precision": precision[1] if precision else None}
                add_cell(found, "gemm.rate", rate[1], "Gflop/s", line=number, labels=labels)
            else:
                left_out(found, number, "the result has no rate")
            shape = None
        elif "cublasMatmulBench" in line:
            precision = _PRECISION.search(line)
    if shape:
        found.cut_off("The last test stops before its result.")
    return anonymous_coverage(found, has_closing=False)


FORMAT = Format(
    id="cublas-matmul-bench",
    title="cublasMatmulBench",
    command="cublasMatmulBench -P=hsh -m=M -n=N -k=K -T=1000",
    kind=OutputKind.BENCHMARK,
    metrics=("gemm.rate", TOOL_ERROR),
    notes={"gemm.rate": "`precision` is the code after `-P=`, if the file shows the command"},
    failure_lines=or_crash(_FAILURES),
    recognise=recognise,
    read=read,
)
