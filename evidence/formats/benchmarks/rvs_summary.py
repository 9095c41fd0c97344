"""The table with which the ROCm Validation Suite closes: its cards, and each action's result."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

TITLE = "ROCm Validation Suite (RVS) Summary"
_NAME = re.compile(r"(.+?) - +([0-9]{1,10})")
_ADDRESS = re.compile(r"([0-9]{1,4}) - [0-9]{1,4} - ([0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7])")


class Device(NamedTuple):
    model: str
    gpu: str
    bus_id: str
    line: int


class Row(NamedTuple):
    cells: list[str]
    line: int


@dataclass
class Summary:
    #: By driver id.
    devices: dict[str, Device] = field(default_factory=dict)
    #: Rows of a name and a value, such as `amdgpu version`.
    overview: list[Row] = field(default_factory=list)
    #: Rows of an action, its module and its result.
    results: list[Row] = field(default_factory=list)
    #: Lines among the results that are no whole row.
    broken: list[int] = field(default_factory=list)
    #: Each table's last line, if the table is whole.
    closings: list[int] = field(default_factory=list)


def summary_of(lines: Iterable[tuple[int, str]]) -> Summary:
    summary, section = Summary(), ""
    above: list[str] = []
    for number, raw in lines:
        line = raw.strip()
        cells = [cell.strip() for cell in line.split("|")[1:-1]] if line.endswith("|") else []
        if TITLE in line:
            section = "overview"
        elif cells[:1] == ["Action Name"]:
            section = "results"
        elif section == "results" and line.startswith("+-") and line.endswith("-+"):
            summary.closings.append(number)
        elif section == "results" and len(cells) == 3:
            summary.results.append(Row(cells, number))
        elif section == "results" and line.startswith("|"):
            summary.broken.append(number)
        elif section == "overview" and cells:
            summary.overview.append(Row(cells, number))
            # A card's name and driver id stand above its index and address.
            for top, bottom in zip(above, cells, strict=False):
                if (name := _NAME.fullmatch(top)) and (address := _ADDRESS.fullmatch(bottom)):
                    summary.devices[name[2]] = Device(name[1], address[1], address[2], number)
            above = cells
        elif line.startswith("[") and summary.closings:
            section = ""
    return summary
