"""Reads rocm-smi's plain output: the concise table, `GPU[0] : …` lines and the topology."""

import re

from evidence.formats.hardware.amd_matrix import Matrix
from evidence.formats.hardware.cells import Meaning, report
from evidence.formats.hardware.endings import report_unfinished
from evidence.formats.hardware.outline import Field, Fields
from evidence.formats.hardware.partitions import Partitions
from evidence.formats.hardware.rocm_smi_fields import publish
from evidence.formats.hardware.series import Series
from evidence.formats.reader import Collector, snake_case
from evidence.formats.text import Text, flagged_lines

BANNER = "ROCm System Management Interface"
TABLE_HEADER = re.compile(r"^ {0,16}(?:Device|GPU) [^\n]{0,60}Temp [^\n]{0,80}SCLK", re.MULTILINE)
KEY_LINE = re.compile(r"^ {0,16}GPU\[([0-9]{1,4})\]\s{0,24}: ([^:\n]{1,100}): (.*)", re.MULTILINE)

_MATRICES = {
    "Hops between two GPUs": "topology.hops",
    "Link Type between two GPUs": "topology.path",
}
_SENSOR = re.compile(r"\((?:Die)?(Edge|Junction)\)")
#: Spaces inside a cell: `NPS1, SPX`, `[0x74a1 : 0x00]`.
_INNER_SPACE = re.compile(r"(?<=,) ++| : ")
_COLUMNS = {
    "Power": [Meaning("gpu.power")],
    "AvgPwr": [Meaning("gpu.power")],
    "PwrCap": [Meaning("gpu.power_limit")],
    "SCLK": [Meaning("gpu.sm_clock")],
    "MCLK": [Meaning("gpu.memory_clock")],
    "Fan": [Meaning("gpu.fan_speed")],
    "GPU%": [Meaning("gpu.utilization")],
}


def read(text: Text, partitions: Partitions, found: Collector) -> bool:
    """Returns whether the output has the banner, which promises a closing line."""
    printings = sum(block.text.count(BANNER) for block in text.blocks())
    output = _Output(partitions, found, printings > 1)
    for number, line, unfinished in flagged_lines(text):
        output.add(line.strip(), number, unfinished)
    output.end()
    return printings > 0


class _Output:
    def __init__(self, partitions: Partitions, found: Collector, is_series: bool) -> None:
        self._partitions, self._found, self._is_series = partitions, found, is_series
        self._series = Series(found, counts_samples=is_series)
        self._cards: dict[str, Fields] = {}
        self._matrix: Matrix | None = None
        self._printings = 0
        self._is_open = self._has_rules = False
        self._names: list[str] = []
        self._has_name_lines = False
        self._name_due: str | None = None

    def add(self, line: str, number: int, unfinished: bool) -> None:
        if not line:
            return
        name_due, self._name_due = self._name_due, None
        if line.startswith("==="):
            self._add_rule(line.strip("= "))
        elif line.startswith(("ERROR:", "Exception caught")):
            # rocm-smi also calls it an error when a card merely lacks a sensor.
            if not re.search(r"not[ _]supported|not available", line, re.IGNORECASE):
                report(self._found, "tool.error", line, number)
        elif self._matrix:
            self._matrix.add(line, number, unfinished)
        elif TABLE_HEADER.match(line):
            self._names = _INNER_SPACE.sub("", _SENSOR.sub("", line)).split()
            self._set_header(line)
        elif self._names and line[:1].isdecimal():
            self._add_row(line, number, unfinished)
        elif unfinished and (name_due or line.startswith(("GPU[", "Driver"))):
            report_unfinished(self._found, number)
        elif keyed := KEY_LINE.match(line):
            # Piped through grep, only a repeated line shows that the next printing has begun.
            if not self._has_rules and snake_case(keyed[2]) in self._cards.get(keyed[1], ()):
                self._publish_cards()
            fields = self._cards.setdefault(keyed[1], {})
            fields.setdefault(snake_case(keyed[2]), Field(keyed[3].strip(), number))
        elif line.startswith("Driver version:"):
            report(self._found, "driver.version", line.partition(":")[2], number)
        elif name_due:
            report(self._found, "gpu.model", line, number, {"gpu": name_due})
        elif self._names and "(" in line:
            self._set_header(line)

    def _add_row(self, line: str, number: int, unfinished: bool) -> None:
        cells = _INNER_SPACE.sub("", line).split()
        # `NPS1,CPX,3`. Older releases print no number.
        mode = dict(zip(self._names, cells, strict=False)).get("Partitions", "")
        gpu, partition = self._partitions.place(cells[0], mode.rpartition(",")[2])
        self._partitions.check_mode(cells[0], mode, number)
        whole = line.endswith(("%", "W", "Mhz"))
        self._series.add(
            number, ("gpu", gpu), cells, unfinished=unfinished, whole=whole, partition=partition
        )
        self._name_due = gpu if self._has_name_lines else None

    def _set_header(self, line: str) -> None:
        """Either line of the header may name the temperature sensor."""
        sensor = _SENSOR.search(line)
        temperature = Meaning("gpu.temperature", {"sensor": sensor[1].lower()} if sensor else {})
        self._series.set_header(self._names, {**_COLUMNS, "Temp": [temperature]})
        self._has_name_lines = "Name (" in line

    def _add_rule(self, title: str) -> None:
        self._has_rules = True
        if self._matrix:
            self._matrix.close()
        self._matrix = Matrix(_MATRICES[title], self._found) if title in _MATRICES else None
        if title:
            self._names = []
        if title == BANNER:
            self._publish_cards()
            self._printings += 1
            self._is_open = True
        elif title == "End of ROCm SMI Log":
            self._is_open = False

    def _publish_cards(self) -> None:
        sample = max(self._printings - 1, 0) if self._is_series else None
        for gpu, fields in self._cards.items():
            publish(gpu, fields, sample, self._partitions, self._found)
        self._cards = {}

    def end(self) -> None:
        self._add_rule("")
        self._publish_cards()
        self._series.flush()
        if self._is_open:
            self._found.cut_off("The output stops before its closing line.")
