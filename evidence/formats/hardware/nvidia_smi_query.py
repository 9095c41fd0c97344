"""Reads the text of `nvidia-smi -q`."""

import re

from evidence.formats.hardware.cells import BUS_ID, is_unavailable
from evidence.formats.hardware.endings import whole_lines
from evidence.formats.hardware.nvidia_smi import report_failure
from evidence.formats.hardware.nvidia_smi_report import METRICS, Report, publish
from evidence.formats.hardware.outline import Field, Fields, Outline, child_path
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text

_BANNER = "=NVSMI LOG="
_GPU_HEADING = re.compile(rf"GPU ({BUS_ID})")
_GPU_SECTION = re.compile(rf"^ {{0,16}}GPU {BUS_ID}[ \t]*\n[ \t]+[A-Z]", re.MULTILINE)
_HEADER_KEYS = {
    "Timestamp": "timestamp",
    "Driver Version": "driver_version",
    "KMD Version": "driver_version",
    "Attached GPUs": "attached_gpus",
}
_WHOLE_ENDING = re.compile(
    r"(?:\d (?:C|W|%|MHz|MiB|mV|us)|\dx|: (?:N/A|None|Yes|(?:Not )?Active|(?:[Ee]n|[Dd]is)abled)"
    r"|(?:able|Error|Total|Other|Reset)\s{1,60}: 0|(?:Pending|Occurred|Exceeded)\s{1,60}: No)\s*$"
)


def recognise(head: str) -> Match:
    if _BANNER in head:
        return Match.CERTAIN
    return Match.LIKELY if _GPU_SECTION.search(head) else Match.NO


def read(text: Text, found: Collector) -> None:
    current, outline = Report(), Outline()
    positions: dict[str, int] = {}
    fields: Fields | None = None
    for number, line in whole_lines(text, found, lambda x: _WHOLE_ENDING.search(x[-100:])):
        key, colon, value = (part.strip() for part in line.partition(":"))
        if _BANNER in line or (key == "Timestamp" and "timestamp" in current.header):
            publish(current, positions, found)
            current, fields = Report(), None
        if heading := _GPU_HEADING.fullmatch(line.strip()):
            fields, outline = {}, Outline()
            current.gpus.append((heading[1], fields))
        elif report_failure(found, line, number):
            continue
        elif fields is None:
            if key in _HEADER_KEYS and value:
                # Newer drivers follow a version with a note in brackets.
                printed = value if is_unavailable(value) else value.partition(" [")[0]
                current.header.setdefault(_HEADER_KEYS[key], Field(printed, number))
        elif key[:1].isalpha():
            # Another program's line in the middle must not adopt the rest of the GPU's keys.
            path = outline.path(line, key) if line[0].isspace() else child_path("", key)
            if colon and value:
                fields.setdefault(path, Field(value, number))
    publish(current, positions, found)
    _check_ending(current, found)


def _check_ending(last: Report, found: Collector) -> None:
    """The text has no closing line, so compare the last GPU with what it should hold."""
    if not last.gpus:
        found.cut_off("The report stops before it describes a GPU.")
        return
    first, final = last.gpus[0][1], last.gpus[-1][1]
    if len(final) > 20 and not any("/" in path for path in final):
        found.warn("The report has lost its indentation, so its nested values are left out.")
        return
    is_short = _sections(final) < _sections(first) - {"processes"}
    if not final or is_short or ("product_name" in final and "clocks/memory" not in final):
        found.cut_off("The report stops before the end of its last GPU.")


def _sections(fields: Fields) -> set[str]:
    return {path.partition("/")[0] for path in fields}


FORMAT = Format(
    id="nvidia-smi-query",
    title="NVIDIA GPU report",
    command="nvidia-smi -q",
    metrics=METRICS,
    recognise=recognise,
    read=read,
)
