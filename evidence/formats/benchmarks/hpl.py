"""HPL (Linpack), in the Netlib, Intel, AMD and NVIDIA builds.

The mixed-precision benchmark, HPL-MxP or HPL-AI, prints much the same and runs several times
faster. Its rates have metrics of their own, so that they never meet a bound meant for FP64.
"""

import re
from datetime import datetime

from evidence.formats.benchmarks.scanning import (
    Column,
    Labels,
    add_cell,
    add_row,
    is_cell,
    left_out,
    or_crash,
    printed_time,
    reading,
    scan,
    span_of,
)
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.outputs import Coverage, OutputKind, Severity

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
_TALLY = re.compile(r" *([0-9]+) tests (completed and failed|skipped because|completed without)")
_BROKEN_RESULT = re.compile(r"\bW[RC][0-9]\w{0,8} +[0-9]+ +[0-9]")
_DATE = re.compile(r"HPL\w*\(\) (?:start|end) time +(.+)")
_PROGRESS_HOST = re.compile(r"(\S+) +: Column=")
_FAILURES = r"HPL ERROR from process|HPL ERROR in function"
_ERRORS = re.compile(r"HPL ERROR|>>> .{0,200} <<<|CUDA error|cudaError|NCCL error")
#: Linpack's rules allow no more. The tool passes whatever HPL.dat allows.
_LARGEST_RESIDUAL = 16
_NO_TALLY = "The output stops before the tally of its tests."
_COLUMNS = (
    Column("hpl.time", "s"),
    Column("hpl.rate", "Gflop/s"),
    Column("hpl.rate_per_gpu", "Gflop/s"),
)
_MIXED_COLUMNS = (Column("hpl.mxp_time", "s"), Column("hpl.mxp_rate", "Gflop/s"))
_PARAMETERS = ("n", "nb", "p", "q")


def recognise(head: str) -> Match:
    if ("HPL" in head and _BANNER.search(head)) or ("T/V " in head and _HEADER.search(head)):
        return Match.CERTAIN
    if "||Ax-b||" in head and _RESIDUAL.search(head):
        return Match.LIKELY
    has_variant = re.search(r"W[RC][0-9]", head)
    return Match.LIKELY if has_variant and _RESULT.search(head) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    labels: Labels = {}
    #: The lines of results that have had no residual check.
    unchecked: list[int] = []
    awaits_residual = awaits_rate = awaits_tally = False
    has_failed = has_ended = has_tally = are_checks_off = False
    has_amd_mxp = any(_AMD_MXP.search(block.text) for block in text.blocks())
    hosts: dict[str, None] = {}
    times: list[datetime] = []
    seconds = 0.0
    for number, line in scan(text, found, _ERRORS):
        if result := _RESULT.match(line):
            labels = dict(zip(_PARAMETERS, result.groups()[2:], strict=True))
            cells = line[result.end() :].replace("(", " ").replace(")", " ").split()[:3]
            cells = cells if all(map(is_cell, cells)) else cells[:2]
            is_mixed = result[1] or (has_amd_mxp and len(result[2]) == len("WR0"))
            columns = (_MIXED_COLUMNS if is_mixed else _COLUMNS)[: len(cells)]
            add_row(found, columns, cells[: len(columns)], number, labels)
            seconds += reading(cells[0]) or 0
            unchecked.append(number)
            awaits_residual, has_ended = True, False
        elif residual := _RESIDUAL.search(line):
            status = "pass" if residual[2] == "PASSED" else "fail"
            add_cell(found, "hpl.residual", residual[1], line=number, labels=labels)
            found.add("hpl.status", status, line=number, labels=labels)
            if awaits_residual:
                unchecked.pop()
            _check_residual(residual, found, number)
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
            has_ended = has_tally = True
            awaits_tally &= tally[2] != "skipped because"
            if tally[1].strip("0") and tally[2] != "completed and failed":
                found.add("hpl.status", "skip", line=number)
                are_checks_off |= tally[2] == "completed without"
            elif tally[1].strip("0") and not has_failed:
                found.add("hpl.status", "fail", line=number)
        elif _BANNER.search(line) and "MxP Result" not in line:
            if awaits_tally and labels:
                found.cut_off(_NO_TALLY)
            labels, has_ended, has_failed = {}, False, False
            awaits_tally = "MxP" not in line and not has_amd_mxp
        elif (date := _DATE.search(line)) and (time := printed_time(date[1])):
            times.append(time)
        elif progress := _PROGRESS_HOST.match(line):
            hosts[progress[1]] = None
        elif _BROKEN_RESULT.search(line):
            left_out(found, number, "the result is mixed with another message")
    if unchecked:
        # A check that was lost may have failed. With checks turned off, the rates stand.
        why = "the result has no residual check, so nothing shows that its answer was right"
        metrics = ("hpl.status", "hpl.residual") if are_checks_off else None
        found.problem(Severity.LEFT_OUT, why, line=unchecked[0], metrics=metrics)
    if not has_ended:
        found.cut_off("The output stops before the last residual check.")
    elif awaits_rate:
        found.cut_off("The output stops before the last rate.")
    elif awaits_tally:
        found.cut_off(_NO_TALLY)
    if len(times) > 1:
        # The dates take in setting up and checking, which may take as long as solving, and idling.
        naive = [time.replace(tzinfo=None) for time in times]
        seconds = min((max(naive) - min(naive)).total_seconds(), 2 * seconds)
    return Coverage(
        hosts=tuple(hosts),
        cards=(),
        span=span_of(times, seconds or None),
        ending=found.ending(has_closing=has_tally),
        problems=found.problems(),
    )


def _check_residual(residual: re.Match[str], found: Collector, line: int) -> None:
    value = reading(residual[1])
    if residual[2] == "PASSED" and (value is None or value >= _LARGEST_RESIDUAL):
        why = f"a residual of {residual[1][:40]} passed, but it must be below {_LARGEST_RESIDUAL}"
        found.problem(Severity.FAILED, why, line=line)


FORMAT = Format(
    id="hpl",
    title="HPL (Linpack) and HPL-MxP",
    command="mpirun -np 8 xhpl",
    kind=OutputKind.BENCHMARK,
    metrics=(
        "hpl.rate",
        "hpl.rate_per_gpu",
        "hpl.time",
        "hpl.mxp_rate",
        "hpl.mxp_rate_per_gpu",
        "hpl.mxp_time",
        "hpl.residual",
        "hpl.status",
        TOOL_ERROR,
    ),
    failure_lines=or_crash(_FAILURES),
    recognise=recognise,
    read=read,
)
