"""Reads hardware events from a kernel log.

A log without events is evidence that there were none, so only a real kernel log is accepted.
"""

import re
from functools import lru_cache, partial

from evidence.errors import UnreadableOutput
from evidence.formats.cleaning import contains
from evidence.formats.hardware import kernel_host_events, kernel_lines
from evidence.formats.hardware.cells import report
from evidence.formats.hardware.kernel_events import EVENTS, KEYWORDS, Events, holds_event
from evidence.formats.hardware.kernel_lines import KernelLine
from evidence.formats.hardware.kernel_span import extent
from evidence.formats.hardware.kernel_stretch import find_log
from evidence.formats.hardware.searching import picked_lines, places_of
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind, Severity

_NO_ACCESS = re.compile(
    r"dmesg: (?:read kernel buffer failed|klogctl|cannot open)"
    r"|No journal files were (?:found|opened)|Hint: You are currently not seeing messages"
    r"|rackproof-agent: kernel messages may be missing"
)
#: What a person puts in place of lines, or a console in place of those it was too slow for.
_GAP = re.compile(
    r"\s*+(?:[\[(<]?(?:\.{3,6}|…|snip)[\])>]?|\*\* \d+ printk messages dropped.*)\s*+"
)
_WORDS = (*KEYWORDS, "dmesg: ", "journal files", "Hint: ", "-agent: ", "...", "…", "snip", "** ")
_LINES_TO_RECOGNISE = 2000
#: Every file is offered to this reader, so it must decide quickly.
_LINES_TO_DECIDE = 100


def recognise(head: str) -> Match:
    if any(map(_may_be_an_entry, _starts(head, _LINES_TO_DECIDE))):
        entries = _entries(head, _LINES_TO_DECIDE)
        if _is_log(entries) or _is_log(entries := _entries(head, _LINES_TO_RECOGNISE)):
            return Match.CERTAIN
        spoken = sum(entry.sounds_like_kernel for entry in entries)
        if spoken >= 3 and 3 * spoken >= len(entries):
            return Match.LIKELY
    # A whole syslog, or events among other text.
    tagged = head.split("\n") if contains(head, " kernel: ") else []
    if holds_event(head) or any(
        kernel_lines.split(x[:400]).host for x in tagged if " kernel: " in x
    ):
        return Match.WEAK
    return Match.NO


@lru_cache(maxsize=4096)  # a fleet's reports have most of their lines in common
def _may_be_an_entry(line: str) -> bool:
    entry = kernel_lines.split(line)
    return entry.is_stamped or entry.sounds_like_kernel


def _entries(head: str, count: int) -> list[KernelLine]:
    return list(map(kernel_lines.split, _starts(head, count)))


def _starts(head: str, count: int) -> list[str]:
    """Only the start of a line matters here, and a paste may hold a command or a comment."""
    lines = head.split("\n", count)[:count]
    return [x[:400] for x in lines if x.lstrip()[:1] not in "$#-"]


def _is_log(entries: list[KernelLine]) -> bool:
    stamped = [entry for entry in entries if entry.is_stamped or entry.host]
    return 2 * len(stamped) >= len(entries) and any(entry.sounds_like_kernel for entry in stamped)


def read(text: Text, found: Collector) -> Coverage:
    if not any(_is_from_kernel(line) for _, line in text.lines()):
        raise UnreadableOutput(
            "This holds no kernel messages, so it cannot show that there were no errors. "
            "Save the output of `sudo dmesg`."
        )
    hosts, span = extent(text, found)
    # A lone name may be a container's or an old one, and need not be the run's name for the node.
    events = Events(found, names_hosts=len(hosts) > 1)
    for number, line, unfinished in picked_lines(text, partial(places_of, _WORDS)):
        if _NO_ACCESS.match(line):
            report(found, "tool.error", line, number)
        elif _GAP.fullmatch(line):
            found.problem(Severity.LEFT_OUT, "some of the log is left out here", line=number)
        else:
            events.read(kernel_lines.split(line), number, unfinished)
    events.close()
    if not text.terminated and text.tail(1)[0][1].strip():
        found.cut_off(
            "The log's last line has no line ending, so the rest may be cut off. "
            "If it is whole, add a newline after it."
        )
    # A log speaks for all the node's cards, whichever of them it mentions.
    ending = found.ending(has_closing=False)
    return Coverage(hosts=hosts, cards=(), span=span, ending=ending, problems=found.problems())


def _is_from_kernel(line: str) -> bool:
    entry = kernel_lines.split(line)
    return entry.is_stamped or entry.sounds_like_kernel or holds_event(line)


FORMAT = Format(
    id="kernel-log",
    title="Kernel log",
    command="sudo dmesg",
    metrics=metric_names(*EVENTS, "gpu.uuid", "driver.version", "tool.error"),
    kind=OutputKind.LOG,
    recognise=recognise,
    read=read,
    notes={
        "driver.version": "Of each NVIDIA driver as it loads. No requirement is judged on it",
        "tool.error": "A card that does not start or is lost, or messages that are missing",
    },
    watches=EVENTS,
    find_log=find_log,
    keeps_timestamps=True,
    marks=(
        "Xid (",
        "PCIe Bus Error",
        "fallen off the bus",
        "RmInitAdapter",
        "amdgpu 0",
        " kernel: ",
        "DPC: ",
        *kernel_host_events.MARKS,
    ),
)
