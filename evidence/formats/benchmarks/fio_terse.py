"""fio's terse output (`--minimal`), versions 2 to 5: one line of unnamed fields for each job."""

import re

from evidence.formats.benchmarks.periods import Period
from evidence.formats.benchmarks.scanning import Labels, add_cell, left_out, percentile, reading
from evidence.formats.reader import Collector
from evidence.formats.text import Text, flagged_lines

#: Version, job, group, error, and then the first direction's fields up to its first percentile.
JOB = re.compile(
    r"^ *(?:(2)|([345]);fio-[^;\n]{1,60});([^;\n]{0,200});([0-9]+);(-?[0-9]+);"
    r"(?=(?:[0-9.]{1,30};){12}[0-9.]{1,12}%=)",
    re.MULTILINE,
)
_OPENING = re.compile(r" *[345];fio-")
#: Each version's directions, and how many fields each of them has.
_LAYOUTS = {
    "2": (("read", "write", "trim"), 41),
    "3": (("read", "write"), 41),
    "4": (("read", "write", "trim"), 41),
    "5": (("read", "write", "trim"), 47),
}
_RATES = (("storage.bandwidth", "KiB/s"), ("storage.iops", None), ("storage.runtime", "ms"))
#: Where each latency's min, max and mean start.
_LATENCIES = {"slat": 4, "clat": 8, "lat": 32}
_PERCENTILES = slice(12, 32)
#: CPU use, queue depths and the spread of latencies follow the directions.
_CLOSING_FIELDS = 34


def read(text: Text, found: Collector, without_error: str) -> list[Period]:
    # A group's jobs run together, and groups one after another.
    ms_by_group: dict[str, float] = {}
    for number, line, is_open in flagged_lines(text):
        if not (job := JOB.match(line)):
            if is_open and line.strip():
                found.cut_off(f"The file stops inside line {number}.")
            elif _OPENING.match(line):
                left_out(found, number, "it does not have the fields of its terse version")
            continue
        directions, width = _LAYOUTS[job[1] or job[2]]
        fields = line[job.end() :].split(";")
        blocks: list[list[str]] = []
        while len(blocks) < 4 and all("%=" in cell for cell in fields[_PERCENTILES] or [""]):
            blocks.append(fields[:width])
            fields = fields[width:]
        # `unified_rw_reporting` prints the directions' sum after them, or instead of them.
        names = {1: ("mixed",), len(directions): directions}.get(len(blocks))
        if len(blocks) == len(directions) + 1:
            names = (*directions, "mixed")
        if names is None or len(fields) < _CLOSING_FIELDS:
            left_out(found, number, "it does not have the fields of its terse version")
            continue
        status = without_error if job[5] == "0" else "fail"
        found.add("storage.status", status, line=number, labels={"test": job[3]})
        for direction, block in zip(names, blocks, strict=True):
            if any(map(reading, block[:3])):
                _add_direction(block, number, {"test": job[3], "direction": direction}, found)
                ms_by_group[job[4]] = max(ms_by_group.get(job[4], 0), reading(block[3]) or 0)
    return [Period(seconds=ms / 1000) for ms in ms_by_group.values()]


def _add_direction(fields: list[str], number: int, labels: Labels, found: Collector) -> None:
    def add_latency(cell: str, **more: str) -> None:
        add_cell(found, "storage.latency", cell, "us", line=number, labels={**labels, **more})

    for (metric, unit), cell in zip(_RATES, fields[1:], strict=False):
        add_cell(found, metric, cell, unit, line=number, labels=labels)
    for kind, at in _LATENCIES.items():
        # A latency that was not measured is all zeros.
        if reading(fields[at + 2]):
            for stat, cell in zip(("min", "max", "avg"), fields[at:], strict=False):
                add_latency(cell, kind=kind, stat=stat)
    ranks = [field.partition("%=") for field in fields[_PERCENTILES]]
    if any(reading(cell) for _, _, cell in ranks):
        for rank, _, cell in ranks:
            if reading(rank):  # unused places hold percentile 0
                add_latency(cell, kind="clat", percentile=percentile(rank))
