"""nvbandwidth: its printed matrices, and the JSON of `--json`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from evidence.cards import Card
from evidence.formats.benchmarks.scanning import (
    Labels,
    add_cell,
    add_error,
    fits,
    is_broken_row,
    is_count,
    is_row,
    left_out,
    or_crash,
    scan,
)
from evidence.formats.json_lines import Node, documents
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.outputs import Coverage, NamedCard, OutputKind, Severity

_JSON = re.compile(r'"nvbandwidth"\s*:\s*\{')
_RUNNING = re.compile(r"Running (\w+)\.$")
_WAIVED = re.compile(r"Waived:|Waiving (\w+)\.")
_SUM = re.compile(r"SUM (\w+) (\S+)$")
_ONLY_SUM = re.compile(r"^ {0,16}SUM \w+_(?:ce|sm) [0-9]", re.MULTILINE)
_PART_ENDING = re.compile(r"(\w+?)(?:_(read[12]|write[12]|total))?")
_DEVICE = re.compile(
    r"(?:Process +[0-9]+ \((?P<process_host>[^()\s]+)\): device |Device )?(?P<index>[0-9]+): "
    r"(?P<model>[^()]++)(?:\([0-9a-f]{0,4}(?P<bus>[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2})\))?"
    r"(?:: \((?P<host>[^()\s]+)\))?"
)
_HOST = re.compile(r"[A-Za-z0-9][\w.-]{0,252}")
_PART = re.compile(r"\(column\) (Read[12]|Write[12]|Total) ")
_FAILURES = (
    r"ASSERT in expression|\[(?:CUDA|NVML)_ERROR_\w+\] .{0,200} in expression "
    r"|Invalid value when checking the pattern"
)
_FAILURE = re.compile(
    _FAILURES + r"|\] .{0,200} in expression |Invalid value when checking|^(?:ERROR|Error)\b"
)
_STATUSES = {"Passed": "pass", "Waived": "skip", "Not Found": "skip"}


def recognise(head: str) -> Match:
    if "nvbandwidth Version:" in head or ('"nvbandwidth"' in head and _JSON.search(head)):
        return Match.CERTAIN
    is_matrix = "GPU(column)" in head and ("(GB/s)" in head or "(ns)" in head)
    is_sums = "SUM " in head and _ONLY_SUM.search(head)
    return Match.LIKELY if is_matrix or is_sums else Match.NO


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


def read(text: Text, found: Collector) -> Coverage:
    is_json = bool(_JSON.search(text.head))
    cards = _read_json(text, found) if is_json else _read_printed(text, found)
    return Coverage(
        hosts=tuple(dict.fromkeys(host for host, _ in cards if host)),
        cards=tuple(dict.fromkeys(cards)),
        span=None,
        ending=found.ending(has_closing=is_json),
        problems=found.problems(),
    )


def _read_json(text: Text, found: Collector) -> list[NamedCard]:
    cards = []
    for document in documents(text, found):
        report = document["nvbandwidth"]
        for entry in report["GPU Device list"]:
            if device := _DEVICE.match(entry.text or ""):
                cards.append(_add_device(device, None, entry.line, found))
        if error := report["error"].text:
            _add_failure(error, None, report["error"].line, found)
        for case in report["testcases"]:
            _read_case(case, found)
    return cards


def _add_device(device: re.Match[str], host: str | None, line: int, found: Collector) -> NamedCard:
    card = Card(index=device["index"], bus_id=device["bus"] and f"{device['bus']}.0")
    if card.bus_id and not device["process_host"]:
        labels = {"gpu": card.index, "bus_id": card.bus_id}
        found.add("gpu.model", device["model"].strip(), line=line, labels=labels)
    return NamedCard(device["process_host"] or device["host"] or host, card)


def _add_failure(message: str, test: str | None, line: int, found: Collector) -> None:
    add_error(found, message, line, {"test": test})
    if test:
        # All tests use the same cards and links, so a corrupt copy in one speaks against all.
        found.problem(Severity.FAILED, f"{test} failed: {message[:200]}", line=line)


def _read_printed(text: Text, found: Collector) -> list[NamedCard]:
    test: str | None = None
    matrix: _Matrix | None = None
    host: str | None = None
    cards: list[NamedCard] = []
    columns: dict[str, None] = {}
    awaits_sum, before = False, ""
    for number, raw in scan(text, found, decimals=2):
        line, tokens = raw.strip(), raw.split()
        if running := _RUNNING.match(line):
            if matrix:
                found.cut_off("A test stops before its SUM line.")
            test, matrix, awaits_sum = running[1], None, True
        elif waived := _WAIVED.match(line):
            # A bare "Waived:" stands in place of a test's whole output, name included.
            found.add("nvbandwidth.status", "skip", line=number, labels={"test": waived[1]})
            awaits_sum = matrix is not None
        elif _FAILURE.search(line):
            failed = test if awaits_sum else None
            _add_failure(line, failed, number, found)
            found.add("nvbandwidth.status", "fail", line=number, labels={"test": failed})
        elif "(column)" in line and line.endswith(("(GB/s)", "(ns)")):
            matrix, awaits_sum = _Matrix.under(line, test), True
        elif matrix and (total := _SUM.match(line)):
            if not matrix.is_latency:
                labels = {"test": test or total[1], "part": matrix.part}
                add_cell(found, "nvbandwidth.sum", total[2], "GB/s", line=number, labels=labels)
            matrix, awaits_sum = None, False
        elif total := _SUM.match(line):
            _add_lone_sum(total, number, found)
        elif matrix and not matrix.columns and all(map(is_count, tokens)):
            matrix.columns = tokens
            columns |= dict.fromkeys(tokens)
        elif matrix and is_row(tokens) and fits(tokens[1:], len(matrix.columns), found, number):
            matrix.add_row(found, tokens[0], [(cell, number) for cell in tokens[1:]])
        elif matrix and is_broken_row(tokens):
            left_out(found, number, "the row is mixed with another message")
        elif line.startswith(("Device ", "Process ")) and (device := _DEVICE.match(line)):
            if device["index"] == "0":  # recent releases print the host's name above the list
                host = before if _HOST.fullmatch(before) else None
            cards.append(_add_device(device, host, number, found))
        before = line
    if awaits_sum:
        found.cut_off("The last test stops before its SUM line.")
    return cards or [NamedCard(None, Card(index=column)) for column in columns]


def _add_lone_sum(total: re.Match[str], line: int, found: Collector) -> None:
    """What `grep SUM` leaves of a test."""
    text = "only the sums are kept, so the tool's own failures are not shown"
    found.problem(Severity.LEFT_OUT, text, line=line)
    if "latency" not in total[1] and (name := _PART_ENDING.fullmatch(total[1])):
        labels = {"test": name[1], "part": name[2]}
        add_cell(found, "nvbandwidth.sum", total[2], "GB/s", line=line, labels=labels)


def _read_case(case: Node, found: Collector) -> None:
    if (test := case["name"].text) is None:
        left_out(found, case.line, "the test has no name")
        return
    if status := case["status"].text:
        verdict = _STATUSES.get(status, "fail")
        found.add("nvbandwidth.status", verdict, line=case["status"].line, labels={"test": test})
    if error := case["error"].text:
        _add_failure(error, test, case["error"].line, found)
    if not case["bandwidth_matrix"].complete or not case["bandwidth_description"].text:
        if case["bandwidth_matrix"].value:
            left_out(found, case.line, f"the matrix of {test} is cut off or has no title")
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
    kind=OutputKind.BENCHMARK,
    metrics=(
        "nvbandwidth.bandwidth",
        "nvbandwidth.latency",
        "nvbandwidth.sum",
        "nvbandwidth.status",
        "gpu.model",
        TOOL_ERROR,
    ),
    failure_lines=or_crash(_FAILURES),
    recognise=recognise,
    read=read,
)
