"""Reads the text of `nvidia-smi -q`."""

import re
from functools import lru_cache

from evidence.formats.cleaning import contains
from evidence.formats.hardware import nvidia_smi_faults
from evidence.formats.hardware.cells import BUS_ID, Labels, is_unavailable
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import whole_lines
from evidence.formats.hardware.nvidia_smi import FAILURE, report_failure
from evidence.formats.hardware.nvidia_smi_report import METRICS, Report, publish
from evidence.formats.hardware.outline import Field, Fields, Outline, child_path
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind, Severity

_BANNER = "=NVSMI LOG="
_GPU_HEADING = re.compile(rf"GPU ({BUS_ID})")
_ADDRESSED_GPU = re.compile(r"GPU [0-9A-Fa-f]{2,8}+:")
_GPU_SECTION = re.compile(rf"^ {{0,16}}GPU {BUS_ID}[ \t]*\n[ \t]+[A-Z]", re.MULTILINE)
_HEADER_KEYS = {
    "Timestamp": "timestamp",
    "Driver Version": "driver_version",
    "KMD Version": "driver_version",
    "Attached GPUs": "attached_gpus",
}
_WHOLE_ENDING = re.compile(
    r"(?:\d (?:C|W|%|MHz|MiB|mV|us)|\dx|: (?:N/A|None|Yes|Success|Completed"
    r"|(?:Not )?Active|(?:[Ee]n|[Dd]is)abled)"
    r"|(?:able|Error|Total|Other|Reset)\s{1,60}: 0|(?:Pending|Occurred|Exceeded)\s{1,60}: No)\s*$"
)


def recognise(head: str) -> Match:
    if contains(head, _BANNER):
        return Match.CERTAIN
    is_marked = _ADDRESSED_GPU.search(head)
    return Match.LIKELY if is_marked and _GPU_SECTION.search(head) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    current, outline = Report(), Outline()
    positions: dict[str, int] = {}
    cards: list[Labels] = []
    fields: Fields | None = None
    for number, line in whole_lines(text, found, lambda x: _WHOLE_ENDING.search(x[-100:])):
        key, value, is_nested_field = _parts(line)
        if is_nested_field and fields is not None:
            path = outline.path(line, key)
            if value and path not in fields:
                fields[path] = Field(value, number)
            continue
        if _BANNER in line or (key == "Timestamp" and "timestamp" in current.header):
            cards += publish(current, positions, found)
            current, fields = Report(), None
        if key.startswith("GPU ") and (heading := _GPU_HEADING.fullmatch(line.strip())):
            fields, outline = {}, Outline()
            current.gpus.append((heading[1], fields))
        elif _is_a_failure(key):
            report_failure(found, line, number)
        elif fields is None:
            if key in _HEADER_KEYS and value:
                # Newer drivers follow a version with a note in brackets.
                printed = value if is_unavailable(value) else value.partition(" [")[0]
                current.header.setdefault(_HEADER_KEYS[key], Field(printed, number))
        elif key[:1].isalpha():
            # Another program's line in the middle must not adopt the rest of the GPU's keys.
            path = outline.path(line, key) if line[0].isspace() else child_path("", key)
            if value and path not in fields:
                fields[path] = Field(value, number)
    cards += publish(current, positions, found)
    _check_ending(current, found)
    return coverage(found, has_closing=False, cards=cards)


@lru_cache(maxsize=2048)  # cards and printings have most of their lines in common
def _parts(line: str) -> tuple[str, str, bool]:
    """Its key, its value, and whether it can only be an indented field, as nearly all are."""
    key, _, value = line.partition(":")
    key = key.strip()
    is_special = _BANNER in line or key == "Timestamp" or _GPU_HEADING.fullmatch(line.strip())
    is_field = line[:1].isspace() and key[:1].isalpha() and not _is_a_failure(key)
    return key, value.strip(), is_field and not is_special


def _is_a_failure(key: str) -> bool:
    return key == "WARNING" or bool(FAILURE.match(key))


def _check_ending(last: Report, found: Collector) -> None:
    """The text has no closing line, so compare the last GPU with what it should hold."""
    if not last.gpus:
        found.cut_off("The report stops before it describes a GPU.")
        return
    first, final = last.gpus[0][1], last.gpus[-1][1]
    if len(final) > 20 and not any("/" in path for path in final):
        problem = "the report has lost its indentation, so its nested values are left out"
        found.problem(Severity.LEFT_OUT, problem, line=0)
        return
    sections = _sections(final)
    is_short = sections < _sections(first) - {"processes"}
    # The last sections may be the ones that call the card unusable.
    is_short = is_short or ("processes" not in sections and _health(final) < _health(first))
    is_late = "clocks/memory" in final or "processes" in sections
    if not final or is_short or ("product_name" in final and not is_late):
        found.cut_off("The report stops before the end of its last GPU.")


def _health(fields: Fields) -> set[str]:
    return fields.keys() & nvidia_smi_faults.PATHS


def _sections(fields: Fields) -> set[str]:
    return {path.partition("/")[0] for path in fields}


FORMAT = Format(
    id="nvidia-smi-query",
    title="NVIDIA GPU report",
    command="nvidia-smi -q",
    metrics=METRICS,
    kind=OutputKind.REPORT,
    recognise=recognise,
    read=read,
)
