"""nvbandwidth: its printed matrices, and the JSON of `--json`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from evidence.formats.benchmarks.scanning import (
    TOOL_ERROR,
    Labels,
    add_cell,
    add_error,
    fits,
    is_count,
    is_row,
    scan,
)
from evidence.formats.json_lines import Node, documents
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text

_JSON = re.compile(r'"nvbandwidth"\s*:\s*\{')
_RUNNING = re.compile(r"Running (\w+)\.$")
_WAIVED = re.compile(r"Waived:|Waiving (\w+)\.")
_SUM = re.compile(r"SUM (\w+) (\S+)$")
_DEVICE = re.compile(
    r"(?:Device )?([0-9]+): ([^()]+) \([0-9a-f]{0,4}([0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2})\)"
)
_PART = re.compile(r"\(column\) (Read[12]|Write[12]|Total) ")
_FAILURE = re.compile(
    r"ASSERT in expression|\] .{0,200} in expression "
    r"|Invalid value when checking|^(?:ERROR|Error)\b"
)
_STATUSES = {"Passed": "pass", "Waived": "skip", "Not Found": "skip"}


def recognise(head: str) -> Match:
    if "nvbandwidth Version:" in head or _JSON.search(head):
        return Match.CERTAIN
    is_matrix = "GPU(column)" in head and ("(GB/s)" in head or "(ns)" in head)
    return Match.LIKELY if is_matrix else Match.NO


@dataclass
class _Matrix:
    test: str | None
    title: str
    #: Which of a two-way test's matrices this is: read1, read2, write1, write2 or total.
    part: str | None
    columns: list[str] = field(default_factory=list)

    @classmethod
    def under(cls, title: str, test: str | None) -> "_Matrix":
        part = _PART.search(title)
        return cls(test, title, part[1].lower() if part else None)

    @property
    def is_latency(self) -> bool:
        return self.title.endswith("(ns)")

    @property
    def labels(self) -> Labels:
        return {"test": self.test, "part": self.part}

    def add_row(self, found: Collector, row: str, cells: Sequence[tuple[str, int]]) -> None:
        # Some multi-node titles say CPU(row) of what are GPUs.
        is_pair = "GPU(row)" in self.title or (
            "(row)" in self.title and "device_to_device" in (self.test or "")
        )
        metric, unit = ("latency", "ns") if self.is_latency else ("bandwidth", "GB/s")
        for column, (cell, line) in zip(self.columns, cells, strict=True):
            src, dst = (column, row) if " <- " in self.title else (row, column)
            labels = {**self.labels, **({"src": src, "dst": dst} if is_pair else {"gpu": column})}
            add_cell(found, f"nvbandwidth.{metric}", cell, unit, line=line, labels=labels)


def read(text: Text, found: Collector) -> None:
    if not _JSON.search(text.head):
        _read_printed(text, found)
        return
    for document in documents(text, found):
        report = document["nvbandwidth"]
        for device in report["GPU Device list"]:
            _add_device(device.text or "", device.line, found)
        if error := report["error"].text:
            add_error(found, error, report["error"].line)
        for case in report["testcases"]:
            _read_case(case, found)


def _add_device(line: str, number: int, found: Collector) -> None:
    if device := _DEVICE.match(line):
        labels = {"gpu": device[1], "bus_id": f"{device[3]}.0"}
        found.add("gpu.model", device[2], line=number, labels=labels)


def _read_printed(text: Text, found: Collector) -> None:
    test: str | None = None
    matrix: _Matrix | None = None
    awaits_sum = False
    for number, raw in scan(text, found, decimals=2):
        line, tokens = raw.strip(), raw.split()
        if running := _RUNNING.match(line):
            test, matrix, awaits_sum = running[1], None, True
        elif waived := _WAIVED.match(line):
            # A bare "Waived:" stands in place of a test's whole output, name included.
            found.add("nvbandwidth.status", "skip", line=number, labels={"test": waived[1]})
        elif _FAILURE.search(line):
            labels = {"test": test if awaits_sum else None}
            add_error(found, line, number, labels)
            found.add("nvbandwidth.status", "fail", line=number, labels=labels)
        elif "(column)" in line and line.endswith(("(GB/s)", "(ns)")):
            matrix, awaits_sum = _Matrix.under(line, test), True
        elif matrix and (total := _SUM.match(line)):
            if not matrix.is_latency:
                labels = {"test": test or total[1], "part": matrix.part}
                add_cell(found, "nvbandwidth.sum", total[2], "GB/s", line=number, labels=labels)
            matrix, awaits_sum = None, False
        elif matrix and not matrix.columns and all(map(is_count, tokens)):
            matrix.columns = tokens
        elif matrix and is_row(tokens) and fits(tokens[1:], len(matrix.columns), found, number):
            matrix.add_row(found, tokens[0], [(cell, number) for cell in tokens[1:]])
        elif line.startswith("Device "):
            _add_device(line, number, found)
    if awaits_sum:
        found.cut_off("The last test stops before its SUM line.")


def _read_case(case: Node, found: Collector) -> None:
    if (test := case["name"].text) is None:
        return
    if status := case["status"].text:
        verdict = _STATUSES.get(status, "fail")
        found.add("nvbandwidth.status", verdict, line=case["status"].line, labels={"test": test})
    if error := case["error"].text:
        add_error(found, error, case["error"].line, {"test": test})
    if not case["bandwidth_matrix"].complete or not case["bandwidth_description"].text:
        return
    matrix = _Matrix.under(case["bandwidth_description"].text, test)
    rows = [[(str(cell.value), cell.line) for cell in row] for row in case["bandwidth_matrix"]]
    matrix.columns = [str(column) for column in range(len(rows[0]) if rows else 0)]
    parts = [matrix.part]
    if matrix.part == "total" and len(rows) == 3 * len(matrix.columns):
        # A two-way test appends its three matrices to one, and keeps the last title and sum.
        way = "write" if "write" in test else "read"
        parts = [f"{way}1", f"{way}2", "total"]
    for index, cells in enumerate(rows):
        which, row = divmod(index, len(rows) // len(parts))
        matrix.part = parts[which]
        if cells and fits([cell for cell, _ in cells], len(matrix.columns), found, cells[0][1]):
            matrix.add_row(found, str(row), cells)
    if (total := case["sum"]).present and not matrix.is_latency:
        found.add("nvbandwidth.sum", total.number, "GB/s", line=total.line, labels=matrix.labels)


FORMAT = Format(
    id="nvbandwidth",
    title="nvbandwidth",
    command="nvbandwidth --json",
    metrics={
        "nvbandwidth.bandwidth": "Each test's bandwidth, for a gpu or from src to dst (GB/s)",
        "nvbandwidth.latency": "Each latency test's figure, for a gpu or from src to dst (ns)",
        "nvbandwidth.sum": "The sum of a matrix, which is no link's rate (GB/s)",
        "nvbandwidth.status": "Each test's status; printed output states only skip and fail",
        "gpu.model": "The card behind each index, with its bus address",
        **TOOL_ERROR,
    },
    recognise=recognise,
    read=read,
)
