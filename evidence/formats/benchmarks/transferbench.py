"""TransferBench's `a2a` and `p2p` presets. Its GPU numbers are HIP's."""

import re
from dataclasses import dataclass, field

from evidence.cards import Card
from evidence.formats.benchmarks.scanning import add_cell, fits, left_out, or_crash, scan
from evidence.formats.cleaning import contains
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.outputs import Coverage, NamedCard, OutputKind

_A2A_TITLE = "All-To-All benchmark"
_P2P_TITLE = re.compile(r"(Uni|Bi)directional copy peak bandwidth GB/s")
_HEADER = re.compile(r"SRC(?:\+EXE)?\\+(?:EXE\+)?DST[ ,|│]+[CG]PU [0-9]")
_COLUMN = re.compile(r"([CG]PU) ([0-9]{1,4})|NIC|STotal|Actual|Executor")
_ROW = re.compile(r"([CG]PU) ([0-9]{1,4}) +(<->|->|<-|min|max|sd|)(.*)")
_TOTAL = re.compile(r"(Average|Aggregate) +bandwidth \(([GC]PU) Timed\): +(\S+) GB/s")
_TOTALS = {"Average": "p2p.average_bandwidth", "Aggregate": "p2p.total_bandwidth"}
_BOTH_TABLES = re.compile(r"P2P_MODE[ =]+0\b")
# Recent releases draw borders, and OUTPUT_TO_CSV puts commas between the cells.
_SEPARATORS = str.maketrans("|│,", "   ")
_FAILURES = r"Unexpected (?:output )?mismatch at index|Encountered (?:HIP|HSA) error"
_ERRORS = re.compile(rf"{_FAILURES}|\[ERROR\]|Memory access fault by GPU")


@dataclass
class _Matrix:
    #: None for `a2a`.
    direction: str | None
    #: `3` or `CPU0`. None for a column of totals.
    columns: list[str | None] = field(default_factory=list)
    rows: set[str] = field(default_factory=set)
    is_closed: bool = False

    @property
    def labels(self) -> dict[str, str | None]:
        return {"test": "p2p" if self.direction else "a2a", "direction": self.direction}

    def check(self, found: Collector) -> None:
        if not self.columns or set(filter(None, self.columns)) - self.rows:
            found.cut_off("A matrix stops before its last row.")
        elif not (self.is_closed or self.direction):
            found.cut_off("The all-to-all test stops before its totals.")

    def add_row(self, found: Collector, src: str, cells: list[str], line: int) -> None:
        self.rows.add(src)
        if not fits(cells, len(self.columns), found, line):
            return
        for dst, cell in zip(self.columns, cells, strict=True):
            if dst is not None:
                pair = {**self.labels, "src": src, "dst": dst}
                add_cell(found, "p2p.bandwidth", cell, "GB/s", line=line, labels=pair)
                if copy := self._host_copy(src, dst):
                    add_cell(found, "copy.bandwidth", cell, "GB/s", line=line, labels=copy)

    def _host_copy(self, src: str, dst: str) -> dict[str, str] | None:
        if src.isdecimal() == dst.isdecimal():
            return None
        gpu, cpu = (src, dst) if src.isdecimal() else (dst, src)
        test = "device_to_host" if src == gpu else "host_to_device"
        if self.direction == "bidirectional":
            test = "bidirectional"
        return {"test": test, "gpu": gpu, "numa": cpu.removeprefix("CPU")}


def recognise(head: str) -> Match:
    if contains(head, "\\") and "DST" in head and _HEADER.search(head):
        return Match.CERTAIN
    has_begun = contains(head, "TransferBench v") and (
        _A2A_TITLE in head or "P2P_MODE" in head or _ERRORS.search(head)
    )
    return Match.CERTAIN if has_begun else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    matrices: list[_Matrix] = []
    awaits_both_ways = False
    for number, raw in scan(text, found, _ERRORS, decimals=2):
        line = raw.translate(_SEPARATORS).strip()
        matrix = matrices[-1] if matrices else None
        if _BOTH_TABLES.match(line):
            awaits_both_ways = True
        elif _A2A_TITLE in line:
            matrices.append(_Matrix(None))
        elif title := _P2P_TITLE.match(line):
            matrices.append(_Matrix(f"{title[1].lower()}directional"))
            awaits_both_ways &= title[1] != "Bi"
        elif _HEADER.match(line):
            if matrix is None or matrix.columns:
                # Only `a2a` has totals, and the two `p2p` tables differ in their rows alone.
                matrices.append(matrix := _Matrix(None))
            if "(Rnk)" in line or not (matrix.direction or "STotal" in line):
                left_out(found, number, "the table is not of one node's a2a or p2p test")
            else:
                matrix.columns = [_end(*one) if one[0] else None for one in _COLUMN.findall(line)]
        elif matrix and matrix.columns:
            _take(matrix, line, number, found)
    for one in matrices or [_Matrix(None)]:
        one.check(found)
    if awaits_both_ways:
        found.cut_off("The output stops before its bidirectional table.")
    ends = dict.fromkeys(column for one in matrices for column in one.columns)
    return Coverage(
        hosts=(),
        cards=tuple(NamedCard(None, Card(index=end)) for end in ends if end and end.isdecimal()),
        span=None,
        ending=found.ending(has_closing=True),
        problems=found.problems(),
    )


def _take(matrix: _Matrix, line: str, number: int, found: Collector) -> None:
    if (row := _ROW.match(line)) and not matrix.is_closed:
        wanted = {None: "", "unidirectional": "->", "bidirectional": "<->"}[matrix.direction]
        if row[3] == wanted:
            matrix.add_row(found, _end(row[1], row[2]), row[4].split(), number)
    elif total := _TOTAL.match(line):
        matrix.is_closed = total[2] == "CPU"
        if total[2] == "GPU":
            add_cell(found, _TOTALS[total[1]], total[3], "GB/s", line=number, labels=matrix.labels)
    elif line.startswith("Averages (During"):
        matrix.is_closed = True
        # The last of the four is between GPUs.
        if fits(cells := line.partition(":")[2].split(), 4, found, number):
            metric = _TOTALS["Average"]
            add_cell(found, metric, cells[-1], "GB/s", line=number, labels=matrix.labels)


def _end(kind: str, number: str) -> str:
    return f"CPU{int(number)}" if kind == "CPU" else str(int(number))


FORMAT = Format(
    id="transferbench",
    title="TransferBench",
    command="TransferBench a2a; TransferBench p2p",
    kind=OutputKind.BENCHMARK,
    metrics=("p2p.bandwidth", *_TOTALS.values(), "copy.bandwidth", TOOL_ERROR),
    notes={
        "p2p.bandwidth": "By `test`: a2a loads all links at once. Bidirectional is both ways' sum",
        "p2p.average_bandwidth": "The mean between GPUs. Bidirectional is of one way, not the sum",
        "copy.bandwidth": "The CPU rows and columns of `p2p`, for each `gpu` and `numa` node",
    },
    failure_lines=or_crash(_FAILURES),
    recognise=recognise,
    read=read,
)
