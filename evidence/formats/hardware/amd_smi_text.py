"""Reads amd-smi's plain output: indented keys, the monitor's table and the topology matrices."""

import re

from evidence.formats.hardware.amd_matrix import Matrix
from evidence.formats.hardware.amd_smi_fields import MONITOR_COLUMNS, publish
from evidence.formats.hardware.cells import report, unix_time
from evidence.formats.hardware.endings import report_misfit, report_unfinished
from evidence.formats.hardware.outline import Field, Fields, Outline
from evidence.formats.hardware.partitions import Partitions
from evidence.formats.hardware.series import Series
from evidence.formats.reader import Collector
from evidence.formats.text import Text, flagged_lines

_RECORD = re.compile(r"(GPU|CPU|CORE): ([0-9]{1,4})")
_TITLE = re.compile(r"([A-Z][A-Z -]{1,30}) TABLE:")
_MATRICES = {"LINK TYPE": "topology.path", "HOPS": "topology.hops"}
_MONITOR_HEADER = re.compile(r"(?:TIMESTAMP\s++)?GPU(?:\s++[A-Z_%]++)++")
#: Spaces inside a cell: before a unit, in a list, and after the slash of `0.3/ 48.0 GB`.
_INNER_SPACE = re.compile(
    r"(?<=[0-9A]) (?=(?:W|%|.?C|MHz|[MG]B|Mb/s|mV)(?![^\s,\]]))|(?<=[0-9]/) ++|(?<=,) "
)
_WHOLE_ENDING = re.compile(
    r"[0-9] ?(?:W|%|°?C|MHz|[MG]B|Mb/s|GT/s)$|N/A$|(?:ABL|THROTTL)ED$|(?i:count): 0$"
)
FAILURE = re.compile(r"ERROR:|amdsmi\S{0,40}(?:Exception|Error)|Error: ")


def read(text: Text, partitions: Partitions, found: Collector) -> None:
    output = _Output(partitions, found)
    for number, line, unfinished in flagged_lines(text):
        output.add(line, number, unfinished)
    output.end_part()
    output.series.flush()


class _Output:
    """The output is a run of parts, each a record, a matrix or a stretch of the monitor's table."""

    def __init__(self, partitions: Partitions, found: Collector) -> None:
        self.series = Series(found)
        self._partitions, self._found = partitions, found
        self._names: list[str] = []
        self._record: tuple[str, Fields, Outline] | None = None
        self._matrix: Matrix | None = None
        self._gpu_column: int | None = None
        self._timestamp: Field | None = None

    def add(self, line: str, number: int, unfinished: bool) -> None:
        bare = line.strip()
        doubtful = unfinished and not _WHOLE_ENDING.search(bare[-20:])
        if record := _RECORD.fullmatch(bare):
            self.end_part()
            if record[1] == "GPU":
                fields = {"timestamp": self._timestamp} if self._timestamp else {}
                self._record, self._timestamp = (record[2], fields, Outline()), None
        elif title := _TITLE.fullmatch(bare):
            self.end_part()
            if title[1] in _MATRICES:
                self._matrix = Matrix(_MATRICES[title[1]], self._found)
        elif _MONITOR_HEADER.fullmatch(bare):
            self.end_part()
            self._names = bare.split()
            self.series.set_header(self._names, MONITOR_COLUMNS)
            # The table of processes has a GPU column too.
            self._gpu_column = None if "PID" in self._names else self._names.index("GPU")
        elif FAILURE.match(bare):
            report(self._found, "tool.error", bare, number)
        elif self._matrix:
            self._matrix.add(line, number, unfinished)
        elif self._gpu_column is not None:
            self._add_monitor_row(bare, self._gpu_column, number, unfinished, doubtful)
        elif doubtful and self._record:
            report_unfinished(self._found, number)
        elif line.startswith("TIMESTAMP:"):
            # While watching, the time comes just before the record that it belongs to.
            self._timestamp = Field(bare.partition(":")[2], number)
        elif self._record and ":" in bare:
            _, fields, outline = self._record
            key, _, value = bare.partition(":")
            path = outline.path(line, key)
            if value and key.isupper():
                fields.setdefault(path, Field(value.strip(), number))

    def _add_monitor_row(
        self, row: str, gpu_column: int, number: int, unfinished: bool, doubtful: bool
    ) -> None:
        cells = _INNER_SPACE.sub("", row).split()
        if cells[gpu_column:] and cells[gpu_column].isdecimal():
            time = unix_time(cells[0]) if gpu_column else None
            printed = dict(zip(self._names, cells, strict=False)).get("XCP", "")
            gpu, partition = self._partitions.place(cells[gpu_column], printed)
            self.series.add(
                number,
                ("gpu", gpu),
                cells,
                time,
                unfinished=unfinished,
                whole=not doubtful,
                partition=partition,
            )
        elif row[:1].isdecimal():
            report_misfit(self._found, number)

    def end_part(self) -> None:
        if self._record:
            publish(self._record[0], self._record[1], self._partitions, self._found)
        if self._matrix:
            self._matrix.close()
        self._record = self._matrix = self._gpu_column = None
