"""The titled topology matrices that amd-smi and rocm-smi both print."""

from evidence.formats.hardware.cells import report
from evidence.formats.hardware.endings import report_misfit, report_unfinished
from evidence.formats.reader import Collector

_WHOLE_CELLS = ("XGMI", "PCIE", "SELF", "N/A", "0")


class Matrix:
    """Takes the lines under a title: the names of the columns, then a row for each of them."""

    def __init__(self, metric: str, found: Collector) -> None:
        self._metric, self._found = metric, found
        self._columns: list[str] = []
        self._rows_due: set[str] = set()

    def add(self, line: str, number: int, unfinished: bool) -> None:
        cells = line.split()
        if not self._columns:
            self._columns, self._rows_due = cells, set(cells)
        elif cells and cells[0] in self._rows_due:
            self._rows_due.remove(src := cells.pop(0))
            if unfinished and cells and cells[-1] not in _WHOLE_CELLS:
                report_unfinished(self._found, number)
                cells.pop()
            if len(cells) != len(self._columns) and not unfinished:
                report_misfit(self._found, number)
                return
            for dst, cell in zip(self._columns, cells, strict=False):
                if dst != src:
                    report(self._found, self._metric, cell, number, {"src": src, "dst": dst})

    def close(self) -> None:
        if self._rows_due or not self._columns:
            self._found.cut_off("A topology matrix has fewer rows than columns.")
