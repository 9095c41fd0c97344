"""Reads `dcgmi discovery -l`."""

import re

from evidence.formats.hardware.cells import bus_id, report
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import whole_lines
from evidence.formats.hardware.outline import Field, Fields
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind

_HEADER = re.compile(r"GPU ID {1,8}\| Device Information")
_COUNT = re.compile(r"([0-9]{1,4}) (GPU|NvSwitch)(?:e?s)? found")
_COUNTS = {"GPU": "gpu.attached", "NvSwitch": "nvswitch.count"}
_KEYS = {"Name": "gpu.model", "Device UUID": "gpu.uuid"}


def recognise(head: str) -> Match:
    return Match.CERTAIN if _HEADER.search(head) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    gpus: list[tuple[str, Fields]] = []
    in_gpu_table, stated = False, 0
    for number, line in whole_lines(text, found, _is_whole):
        # A logger's `time | ` prefix can take the left edge away with it.
        cells = [cell.strip() for cell in line.removeprefix("|").split("|")[:-1]]
        if count := _COUNT.match(line.strip()):
            report(found, _COUNTS[count[2]], count[1], number)
            stated += int(count[1]) if count[2] == "GPU" else 0
        elif line.startswith("Error"):
            report(found, "tool.error", line, number)
        elif cells and cells[0] and not cells[0].isdecimal():
            # The CPU table has the same shape as the GPU table.
            in_gpu_table = cells[0] == "GPU ID"
        elif in_gpu_table and len(cells) == 2:
            if cells[0]:
                gpus.append((cells[0], {}))
            key, _, value = cells[1].partition(":")
            if gpus:
                gpus[-1][1].setdefault(key, Field(value.strip(), number))
    for index, fields in gpus:
        _publish(index, fields, found)
    if sum("Device UUID" in fields for _, fields in gpus) < stated:
        found.cut_off("The table describes fewer GPUs than were found.")
    return coverage(found, has_closing=stated > 0)


def _is_whole(line: str) -> bool:
    return "|" not in line or line.count("|") == 3


def _publish(index: str, fields: Fields, found: Collector) -> None:
    uuid, address = (fields.get(key, Field("", 0)).printed for key in ("Device UUID", "PCI Bus ID"))
    card = {
        "gpu": index,
        "uuid": uuid if uuid.startswith("GPU-") else None,
        "bus_id": bus_id(address),
    }
    for key, metric in _KEYS.items():
        if key in fields:
            report(found, metric, *fields[key], card)


FORMAT = Format(
    id="dcgmi-discovery",
    title="DCGM device list",
    command="dcgmi discovery -l",
    metrics=metric_names(*_KEYS.values(), *_COUNTS.values(), "tool.error"),
    kind=OutputKind.REPORT,
    recognise=recognise,
    read=read,
)
