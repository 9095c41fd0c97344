"""Reads `dcgmi nvlink`: the state of every link, or one card's error counts."""

import re

from evidence.formats.cleaning import contains
from evidence.formats.hardware.cells import Labels, report
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import report_misfit, whole_lines
from evidence.formats.json_lines import documents
from evidence.formats.reader import Collector, Format, Match, snake_case
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind

_STATUS_TITLE, _ERRORS_TITLE = "NvLink Link Status", "NVLINK Error Counts"
_ENTITY = re.compile(r"(gpuId|physicalId) ([0-9]{1,10}):")
_HEADING = re.compile(r"(GPU|Link) ([0-9]{1,4})")
_KINDS = {"crc_flit": "crc"}
_UNREAD = re.compile(
    r"Warning: Unable to retrieve nvlink (.{1,40}) count for link ([0-9]+) for gpuId ([0-9]+)"
)


def recognise(head: str) -> Match:
    is_titled = contains(head, f"|  {_STATUS_TITLE}") or contains(head, _ERRORS_TITLE)
    return Match.CERTAIN if is_titled else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    _read_states(text, found)
    _read_error_table(text, found)
    if f'"{_ERRORS_TITLE}"' in text.head:
        _read_error_json(text, found)
    return coverage(found, has_closing=True)


def _read_states(text: Text, found: Collector) -> None:
    gpu, switches, is_open = None, 0, False
    for number, raw in whole_lines(text, found, lambda line: line.endswith(("=_", "-+", "}"))):
        line = raw.strip()
        if line.startswith("Error: "):
            report(found, "tool.error", line, number)
        elif _STATUS_TITLE in line:
            if is_open:
                found.cut_off("A report stops before its key.")
            gpu, switches, is_open = None, 0, True
        elif entity := _ENTITY.fullmatch(line):
            gpu = entity[2] if entity[1] == "gpuId" else None
            if gpu is None:
                switches += 1
        elif line.startswith("Key: Up=U") and is_open:
            found.add("nvswitch.count", switches, line=number)
            is_open = False
        elif gpu is not None and line:
            if set(states := line.split()) <= {"U", "D", "X", "_"}:
                for link, state in enumerate(states):
                    if state != "_":
                        labels = {"gpu": gpu, "link": link}
                        found.add("nvlink.active", state == "U", line=number, labels=labels)
            else:
                report_misfit(found, number, {"gpu": gpu})
            gpu = None
    if is_open:
        found.cut_off("The report stops before its key.")


def _read_error_table(text: Text, found: Collector) -> None:
    place: dict[str, str] = {}
    is_open = False
    for number, raw in text.lines():
        line = raw.strip()
        cells = [cell.strip(" ->") for cell in line.split("|")[1:-1]]
        if unread := _UNREAD.match(line):
            if "not supported" not in line.lower():
                _report_count(found, unread[1], "", number, {"gpu": unread[3], "link": unread[2]})
        elif cells == [_ERRORS_TITLE]:
            if is_open:
                found.cut_off("A table of errors stops before its last line.")
            place, is_open = {}, True
        elif is_open and line.startswith("+-") and line.endswith("-+"):
            is_open = False
        elif is_open and cells and (heading := _HEADING.fullmatch(cells[0])):
            place[heading[1].lower()] = heading[2]
        elif is_open and len(cells) == 2:
            of_link = {**place, "link": place.get("link") if "->" in line else None}
            _report_count(found, cells[0], cells[1], number, of_link)
        elif is_open and line.startswith("|") and not line.endswith("|"):
            report_misfit(found, number)
    if is_open:
        found.cut_off("The table of errors stops before its last line.")


def _read_error_json(text: Text, found: Collector) -> None:
    for root in documents(text, found):
        if root["header"][0].text == _ERRORS_TITLE:
            card = {"gpu": (root["header"][1].text or "").removeprefix("GPU ") or None}
            for title, part in root["body"].items():
                link = _HEADING.fullmatch(title)
                labels = {**card, "link": link[2] if link else None}
                for name, count in part["children"].items() if link else [(title, part)]:
                    if count["value"].present:
                        _report_count(found, name, str(count["value"].value), count.line, labels)


def _report_count(found: Collector, name: str, printed: str, line: int, link: Labels) -> None:
    kind = snake_case(name).removesuffix("_error")
    if "Error" in name or "Discard" in name:
        report(found, "nvlink.errors", printed, line, {**link, "kind": _KINDS.get(kind, kind)})


FORMAT = Format(
    id="dcgmi-nvlink",
    title="NVLinks as DCGM sees them",
    command="dcgmi nvlink -s; dcgmi nvlink -g 0 -e",
    metrics=("nvlink.active", "nvlink.errors", "nvswitch.count", "tool.error"),
    kind=OutputKind.REPORT,
    recognise=recognise,
    read=read,
)
