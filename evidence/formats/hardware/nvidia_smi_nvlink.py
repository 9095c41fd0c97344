"""Reads `nvidia-smi nvlink -s` and `nvidia-smi nvlink -e`."""

import re
from dataclasses import dataclass

from evidence.formats.cleaning import contains
from evidence.formats.hardware.cells import Labels, report, value_of
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import whole_lines
from evidence.formats.hardware.nvidia_smi import FAILURE, GPU_LINE, report_failure, report_gpu
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.reader import Collector, Format, Match, snake_case
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind

_LINK = re.compile(r"Link (\d{1,3}): (.+)")
_ANY_LINK = re.compile(r"^[ \t]{0,24}Link \d{1,3}[:,] ", re.MULTILINE)
_ALL_DOWN = re.compile(r"all links are inactive", re.IGNORECASE)
_UNSUPPORTED = re.compile(r"not (?:have or )?support|\bunsupported", re.IGNORECASE)
#: Healthy Blackwell links count raw and FEC errors by the million, and traffic too.
_ERROR_COUNTER = re.compile(r"(?!Raw|FEC)(.{1,60}?) [Ee]rrors|(.{1,60} (?:discards|events))")
_ERROR_RATE = re.compile(r"(Effective|Symbol) BER")
_WHOLE_ENDINGS = ("GB/s", "<inactive>", "Errors: 0", "events: 0", "discards: 0", ": N/A", ")")


@dataclass
class _Listed:
    card: Labels
    model: str
    link_lines: int = 0


def recognise(head: str) -> Match:
    first_gpu = GPU_LINE.search(head) if contains(head, "(UUID: ") else None
    if first_gpu is None:
        return Match.NO
    following = head[first_gpu.end() : first_gpu.end() + 2000]
    if _ANY_LINK.search(following) or _ALL_DOWN.search(following):
        return Match.CERTAIN
    next_line = following.strip().partition("\n")[0]
    if _UNSUPPORTED.search(next_line):
        return Match.CERTAIN if "nvlink" in next_line.lower() else Match.LIKELY
    return Match.NO


def read(text: Text, found: Collector) -> Coverage:
    card: Labels = {}
    card_line = 0
    listed: list[_Listed] = []
    for number, raw in whole_lines(text, found, _is_whole):
        line = raw.strip()
        if gpu := GPU_LINE.match(line):
            card, card_line = report_gpu(found, gpu, number), number
            listed.append(_Listed(card, gpu[2]))
        elif link := _LINK.fullmatch(line):
            _read_link(link[2], number, {**card, "link": link[1]}, found)
            if listed:
                listed[-1].link_lines += 1
        elif _ALL_DOWN.search(line):
            found.add("nvlink.active", False, line=number, labels=card)
        elif report_failure(found, line, number):
            card = {}
        elif re.match(r"GPU \d{1,4}:", line):
            card, card_line = {"gpu": line[4:].partition(":")[0]}, number
        elif _UNSUPPORTED.search(line) and not line.startswith("Link"):
            if number <= card_line + 2 or "nvlink" in line.lower():
                found.add("nvlink.active", None, line=number, labels=card)
        elif line.startswith(("NVML: ", "Unable to ", "Error")):
            report(found, "tool.error", line, number, card)
    if len(listed) > 1 and _stops_early(*listed[-2:]):
        found.cut_off("The last card has fewer lines than the one before it, so links are missing.")
    return coverage(found, has_closing=False, cards=[one.card for one in listed])


def _stops_early(previous: _Listed, last: _Listed) -> bool:
    is_alike = previous.model == last.model and previous.card != last.card
    return is_alike and 0 < last.link_lines < previous.link_lines


def _is_whole(line: str) -> bool:
    if line.rstrip().endswith(_WHOLE_ENDINGS) or FAILURE.match(line.strip()):
        return True
    return bool(_ALL_DOWN.search(line) or _UNSUPPORTED.search(line))


def _read_link(reading: str, line: int, labels: Labels, found: Collector) -> None:
    name, colon, printed = reading.partition(":")
    if not colon:
        if reading.lower() == "<inactive>":
            found.add("nvlink.active", False, line=line, labels=labels)
            return
        speed = value_of("nvlink.speed", reading, found, line, labels)
        found.add("nvlink.active", None if speed is None else bool(speed), line=line, labels=labels)
        found.add("nvlink.speed", speed, "GB/s", line=line, labels=labels)
    elif counter := _ERROR_COUNTER.fullmatch(name):
        kind = snake_case(counter[1] or counter[2])
        report(found, "nvlink.errors", printed, line, {**labels, "kind": kind})
    elif rate := _ERROR_RATE.fullmatch(name):
        report(found, "nvlink.bit_error_rate", printed, line, {**labels, "kind": rate[1].lower()})


FORMAT = Format(
    id="nvidia-smi-nvlink",
    title="NVLink status and error counters",
    command="nvidia-smi nvlink -s; nvidia-smi nvlink -e",
    metrics=metric_names(
        "nvlink.active",
        "nvlink.speed",
        "nvlink.errors",
        "nvlink.bit_error_rate",
        "gpu.model",
        "gpu.uuid",
        "tool.error",
    ),
    kind=OutputKind.REPORT,
    recognise=recognise,
    read=read,
)
