"""HPL (Linpack), in the Netlib, Intel, AMD and NVIDIA builds.

The mixed-precision benchmark, HPL-MxP or HPL-AI, prints much the same and runs several times
faster. Its rates have metrics of their own, so that they never meet a bound meant for FP64.
"""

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

_BANNER = re.compile(r"HPLinpack [0-9]|HPL-NVIDIA [0-9]|HPL-MxP-NVIDIA|HPL MxP Result")
_HEADER = re.compile(r"T/V +N +NB +P +Q +Time +Gflops")
_RESULT = re.compile(
    r"^ *(HPL_AI +)?(W[RC]\w*) +([0-9]+) +([0-9]+) +([0-9]+) +([0-9]+) +(?=[0-9.]+ +\S)",
    re.MULTILINE,
)
# rocHPL-MxP keeps HPL's banner and table. It names itself only after a result, and before one
# differs in having no factorisation settings between its grid and its broadcast.
_AMD_MXP = re.compile(r"HPLMXP_|\nQ +: +[0-9]+ *\nBCAST ")
_NVIDIA_MXP_SIZE = re.compile(r" *N = ([0-9]+), NB = ([0-9]+), NPROW = ([0-9]+), NPCOL = ([0-9]+),")
_NVIDIA_MXP_RATE = re.compile(r" *GFLOPS = +(\S+), per GPU = +(\S+)")
_RESIDUAL = re.compile(r"\|\|Ax-b\|\|[^=]{1,99}= *(\S+) +\.+ *(PASSED|FAILED)")
_TALLY = re.compile(r" *[1-9][0-9]* tests (completed and failed|skipped because|completed without)")
_ERRORS = re.compile(r"HPL ERROR|>>> .{0,200} <<<|CUDA error|cudaError|NCCL error")
_COLUMNS = (
    Column("hpl.time", "s"),
    Column("hpl.rate", "Gflop/s"),
    Column("hpl.rate_per_gpu", "Gflop/s"),
)
_MIXED_COLUMNS = (Column("hpl.mxp_time", "s"), Column("hpl.mxp_rate", "Gflop/s"))
_PARAMETERS = ("n", "nb", "p", "q")


def recognise(head: str) -> Match:
    if _BANNER.search(head) or _HEADER.search(head):
        return Match.CERTAIN
    return Match.LIKELY if _RESIDUAL.search(head) or _RESULT.search(head) else Match.NO


def read(text: Text, found: Collector) -> None:
    labels: Labels = {}
    awaits_residual = has_failed = has_ended = is_unchecked = False
    has_amd_mxp = any(_AMD_MXP.search(block.text) for block in text.blocks())
    awaits_rate = False
    for number, line in scan(text, found, _ERRORS):
        if result := _RESULT.match(line):
            labels = dict(zip(_PARAMETERS, result.groups()[2:], strict=True))
            cells = line[result.end() :].replace("(", " ").replace(")", " ").split()[:3]
            cells = cells if all(map(is_cell, cells)) else cells[:2]
            is_mixed = result[1] or (has_amd_mxp and len(result[2]) == len("WR0"))
            columns = (_MIXED_COLUMNS if is_mixed else _COLUMNS)[: len(cells)]
            add_row(found, columns, cells[: len(columns)], number, labels)
            is_unchecked |= awaits_residual
            awaits_residual, has_ended = True, False
        elif residual := _RESIDUAL.search(line):
            status = "pass" if residual[2] == "PASSED" else "fail"
            add_cell(found, "hpl.residual", residual[1], line=number, labels=labels)
            found.add("hpl.status", status, line=number, labels=labels)
            awaits_residual, has_ended = False, True
            has_failed |= status == "fail"
        elif size := _NVIDIA_MXP_SIZE.match(line):
            labels = dict(zip(_PARAMETERS, size.groups(), strict=True))
        elif rates := _NVIDIA_MXP_RATE.match(line):
            for metric, cell in (("hpl.mxp_rate", rates[1]), ("hpl.mxp_rate_per_gpu", rates[2])):
                add_cell(found, metric, cell, "Gflop/s", line=number, labels=labels)
            awaits_rate, has_ended = False, True
        elif line.lstrip().startswith("Threshold ") and ". . ." in line:
            labels, awaits_rate = {}, True  # NVIDIA's HPL-MxP gives its residual first
        elif tally := _TALLY.match(line):
            has_ended = True
            if tally[1] != "completed and failed":
                found.add("hpl.status", "skip", line=number)
            elif not has_failed:
                found.add("hpl.status", "fail", line=number)
        elif _BANNER.search(line) and "MxP Result" not in line:
            has_ended = has_failed = False
    if is_unchecked or (awaits_residual and has_ended):
        found.warn("A result has no residual check, so nothing shows that its answer was right.")
    if not has_ended:
        found.cut_off("The output stops before the last residual check.")
    elif awaits_rate:
        found.cut_off("The output stops before the last rate.")


FORMAT = Format(
    id="hpl",
    title="HPL (Linpack) and HPL-MxP",
    command="mpirun -np 8 xhpl",
    metrics={
        "hpl.rate": "The rate of each solve (Gflop/s)",
        "hpl.rate_per_gpu": "The same for one GPU, in NVIDIA's build (Gflop/s)",
        "hpl.time": "The time of each solve (s)",
        "hpl.mxp_rate": "The rate of each mixed-precision solve, HPL-MxP or HPL-AI (Gflop/s)",
        "hpl.mxp_rate_per_gpu": "The same for one GPU, in NVIDIA's build (Gflop/s)",
        "hpl.mxp_time": "The time of each mixed-precision solve (s)",
        "hpl.residual": "The scaled residual",
        "hpl.status": "The residual check; skip for tests that were skipped or not checked",
        **TOOL_ERROR,
    },
    recognise=recognise,
    read=read,
)
