"""Reads `ethtool -S`. Every driver names its own counters."""

import re
from collections import Counter

from evidence.formats import commands
from evidence.formats.benchmarks.scanning import left_out
from evidence.formats.cleaning import contains
from evidence.formats.fabric.failures import (
    report_failure,
    require_results,
)
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import whole_lines
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind

_HEADING = "NIC statistics:"
# A name may hold spaces and colons: `[0]: rx_ucast_packets`.
_ROW = re.compile(r"(\S.{0,99}?): +([0-9]{1,20})")
_OPENING = re.compile(rf"{_HEADING}\s{{1,80}}{_ROW.pattern}")
#: Frames with a bad checksum, as the drivers of Mellanox, Intel and Broadcom adapters name them.
_DAMAGED = re.compile(r"(?:port\.)?rx_(?:crc_errors(?:_phy|\.nic)?|fcs_err(?:ors|_frames))")
_FAILURE = re.compile(r"Cannot get stats|no stats available")


def recognise(head: str) -> Match:
    if contains(head, _HEADING) and _OPENING.search(head):
        return Match.CERTAIN
    return Match.WEAK if _FAILURE.match(head[:1000].lstrip()) else Match.NO


def _asked_for(command: str | None) -> str | None:
    valued = ("-S", "--statistics")
    return commands.arguments(command, "ethtool", valued).value(*valued)


def read(text: Text, found: Collector) -> Coverage:
    interface = {"interface": _asked_for(text.command)}
    seen: Counter[str] = Counter()
    # A filter takes the heading away.
    is_listing = bool(interface["interface"])
    stray = None
    for number, raw in whole_lines(text, found, lambda line: line.endswith(": 0")):
        line = raw.strip()
        if line == _HEADING:
            seen, is_listing, stray = Counter(), True, None
        elif _FAILURE.match(line):
            report_failure(found, line, number, interface)
        elif is_listing and (row := _ROW.fullmatch(line)):
            if stray:
                left_out(found, stray, "the line is no counter", "nic.counter")
            stray = None
            seen[row[1]] += 1
            # Some drivers use the same names again for each queue.
            repeat = seen[row[1]] if seen[row[1]] > 1 else None
            labels = {**interface, "name": row[1], "repeat": repeat}
            found.add("nic.counter", float(row[2]), line=number, labels=labels)
            if _DAMAGED.fullmatch(row[1]):
                found.add("nic.errors", float(row[2]), line=number, labels=labels)
        elif is_listing and line:
            # One such line is damage. Two are the start of something else.
            is_listing, stray = stray is None, number
    require_results(text, found, interface)
    return coverage(found, has_closing=False, cards=())


def _is_the_command(line: str) -> bool:
    return commands.runs_alone(line.partition("|")[0], "ethtool") and bool(_asked_for(line))


FORMAT = Format(
    id="ethtool-stats",
    title="A network interface's counters",
    command="ethtool -S eth0",
    metrics=metric_names("nic.counter", "nic.errors", "tool.error"),
    kind=OutputKind.REPORT,
    recognise=recognise,
    recognise_command=_is_the_command,
    read=read,
)
