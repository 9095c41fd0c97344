"""Readings as Rackproof's measurement tables."""

from __future__ import annotations

import csv
import io
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Union

Value = Union[int, float, str, bool, None]
#: A table starts a new file after this many rows, far below the reader's limit.
_ROWS_PER_FILE = 1_000_000


class Fact(NamedTuple):
    metric: str
    value: Value
    unit: str = ""
    labels: Mapping[str, object] = {}


def cell(value: Value) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return f"{value:.3f}".rstrip("0").rstrip(".")
    return "N/A" if value is None else " ".join(str(value).split())


def long_table(facts: Sequence[Fact]) -> bytes:
    names = list(dict.fromkeys(name for fact in facts for name in fact.labels))
    rows = (
        [fact.metric, cell(fact.value), fact.unit, *(fact.labels.get(name) for name in names)]
        for fact in facts
    )
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([["metric", "value", "unit", *names], *rows])
    return text.getvalue().encode(errors="replace")


class TimedTable:
    """A gzip file that is flushed with each sample, so a kill loses none."""

    def __init__(self, folder: Path, name: str, columns: Sequence[str]) -> None:
        self._folder, self._name = folder, name
        self._header = ",".join(("time", *columns)) + "\n"
        self._file: io.BufferedWriter | None = None
        self._packer = zlib.compressobj()
        self._files = self._rows = 0

    def add(self, time: str, rows: Iterable[Sequence[Value]]) -> None:
        lines = [f"{time},{','.join(map(cell, row))}\n" for row in rows]
        if self._rows >= _ROWS_PER_FILE:
            self.close()
        if self._file is None:
            self._files, self._rows = self._files + 1, 0
            self._folder.mkdir(parents=True, exist_ok=True)
            self._file = (self._folder / f"{self._name}-{self._files:03}.csv.gz").open("xb")
            self._packer = zlib.compressobj(wbits=31)
            lines.insert(0, self._header)
        self._rows += len(lines)
        packed = self._packer.compress("".join(lines).encode())
        self._file.write(packed + self._packer.flush(zlib.Z_SYNC_FLUSH))
        self._file.flush()

    def close(self) -> None:
        if self._file:
            file, self._file = self._file, None
            with file:
                file.write(self._packer.flush())
