"""Reads `nvidia-smi -L`."""

import re

from evidence.formats.cleaning import contains
from evidence.formats.hardware.cells import Labels, report
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import report_unfinished
from evidence.formats.hardware.nvidia_smi import FAILURE, GPU_LINE, report_failure, report_gpu
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text, flagged_lines
from evidence.outputs import Coverage, OutputKind, Severity

_MIG_LINE = re.compile(r"MIG (\S{1,40})\s+Device\s+(\d{1,4}): \(UUID: [^()\s]{1,120}\)")


def recognise(head: str) -> Match:
    if not contains(head, "(UUID: ") and not FAILURE.match(head[:1000].lstrip()):
        return Match.NO
    lines = [line.strip() for line in head.split("\n", 500)[:500] if line.strip()]
    if not any(map(GPU_LINE.match, lines)):
        return Match.WEAK if lines and FAILURE.match(lines[0]) and len(lines) < 20 else Match.NO
    # NVLink reports and gpu-burn logs open with the same lines, and then go on.
    is_bare = all(GPU_LINE.match(x) or _MIG_LINE.match(x) or FAILURE.match(x) for x in lines)
    return Match.LIKELY if is_bare else Match.WEAK


def read(text: Text, found: Collector) -> Coverage:
    card: Labels = {}
    for number, line, unfinished in flagged_lines(text):
        if gpu := GPU_LINE.match(line.strip()):
            card = report_gpu(found, gpu, number)
        elif mig := _MIG_LINE.match(line.strip()):
            report(found, "mig.profile", mig[1], number, {**card, "mig": mig[2]})
        elif report_failure(found, line, number):
            card = {}
        elif unfinished:
            report_unfinished(found, number)
        elif re.match(r"\s*GPU \d+:", line):
            card = {}
            problem = "the card has no product name and UUID, and is left out"
            found.problem(Severity.LEFT_OUT, problem, line=number)
    return coverage(found, has_closing=False)


FORMAT = Format(
    id="nvidia-smi-list",
    title="NVIDIA GPU list",
    command="nvidia-smi -L",
    metrics=metric_names("gpu.model", "gpu.uuid", "mig.profile", "tool.error"),
    kind=OutputKind.REPORT,
    recognise=recognise,
    read=read,
)
