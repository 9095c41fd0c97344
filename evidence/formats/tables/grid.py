"""Delimited rows as columns. Each distinct cell is held, and later interpreted, only once."""

import csv
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evidence.errors import UnreadableOutput
from evidence.formats import limits
from evidence.formats.tables.column_cutting import Cells, Rows, cut, joined
from evidence.formats.text import Block
from evidence.observations import label_column

DELIMITERS = ",;\t|"
# A byte more than `parse_time` accepts, so that a longer cell is refused and not read in part.
_VARIED_BYTES = 81


class Column(NamedTuple):
    #: For each row, its cell's position in `texts`.
    codes: NDArray[np.integer[Any]]
    #: str; or bytes, in a column that was read as `varied`.
    texts: NDArray[Any]

    def where(self, test: Callable[[str], object]) -> NDArray[np.bool_]:
        """Which rows have a cell that passes the test."""
        return np.fromiter(map(bool, map(test, self.texts)), bool, len(self.texts)).take(self.codes)

    def take(self, rows: NDArray[Any]) -> "Column":
        """Those rows, without the cells that only other rows had."""
        codes, used = pd.factorize(self.codes[rows])
        return Column(codes.astype(np.int32), self.texts[used])

    def labels(self, spell: Callable[[str], str | None]) -> pd.Categorical:
        return label_column(list(map(spell, self.texts)), self.codes)


@dataclass
class Grid:
    columns: dict[int, Column]
    lines: NDArray[np.int32]
    #: The cells of rows that have fewer than the header, or more that are not empty, by line.
    ragged: dict[int, list[str]] = field(default_factory=dict)

    def take(self, rows: NDArray[np.bool_]) -> "Grid":
        if rows.all():
            return self
        columns = {at: column.take(rows) for at, column in self.columns.items()}
        return Grid(columns, self.lines[rows], self.ragged)

    def row(self, row: int) -> list[str]:
        return [texts[codes[row]] for codes, texts in self.columns.values()]

    def first_line(self, rows: NDArray[np.bool_]) -> int:
        return int(self.lines[rows.argmax()])


def split(line: str, delimiter: str) -> list[str]:
    """One line's cells."""
    if '"' not in line:
        return [cell.strip() for cell in line.split(delimiter)]
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return [line]
    return [cell.strip() for cell in cells]


def read_grid(
    blocks: Iterable[Block],
    delimiter: str,
    width: int,
    wanted: Collection[int],
    *,
    varied: Collection[int] = (),
    pad: bool = False,
) -> Grid:
    """The `wanted` columns of rows `width` cells wide; the `varied` ones hold times.

    Times seldom repeat, so they stay bytes: a str for each would take most of the reading time.
    Blank lines are left out. So are ragged rows, unless `pad` asks to fill up the short ones.
    """
    limits.require(width, limits.TABLE_COLUMNS, "columns")
    ragged: dict[int, list[str]] = {}
    pieces: dict[int, list[Cells]] = {at: [] for at in wanted}
    numbers = [np.empty(0, np.int32)]
    count = 0
    for rows in _regular(iter(blocks), delimiter, width, ragged, pad):
        if len(rows.lines):
            limits.require(count := count + len(rows.lines), limits.TABLE_ROWS, "rows")
            numbers.append(rows.lines)
            for at, cells in zip(pieces, cut(rows, list(pieces)), strict=True):
                pieces[at].append(cells)
    lines = np.concatenate(numbers)
    # Rows that were filled up come after the others of their block.
    order = np.argsort(lines, kind="stable") if (lines[1:] < lines[:-1]).any() else slice(None)
    columns = {}
    for at in wanted:
        codes, distinct = joined(pieces.pop(at))
        columns[at] = Column(codes[order], _trimmed(distinct) if at in varied else _texts(distinct))
    return Grid(columns, lines[order], ragged)


def _texts(cells: NDArray[Any]) -> NDArray[np.object_]:
    text = b"\0".join([*cells.tolist(), b""]).decode()
    texts = text.split("\0")[:-1]
    return np.array([cell.lstrip(" ") for cell in texts] if " " in text else texts, object)


def _trimmed(cells: NDArray[Any]) -> NDArray[np.bytes_]:
    octets = np.strings.lstrip(
        cells.astype(f"S{_VARIED_BYTES}") if cells.dtype == object else cells
    )
    longest = np.strings.str_len(octets).max(initial=1)
    return octets.astype(f"S{min(longest, _VARIED_BYTES)}")


def _regular(
    blocks: Iterator[Block], delimiter: str, width: int, ragged: dict[int, list[str]], pad: bool
) -> Iterator[Rows]:
    """Rows of exactly `width` cells."""
    for block in blocks:
        if not block.numbers:
            continue
        if '"' in block.text:
            rows = _quoted_rows(block, blocks, delimiter)
            while some := list(islice(rows, 10_000)):
                yield _fitted(some, width, ragged, pad)
            return
        data = block.text.encode()
        octets = np.frombuffer(data, np.uint8)
        stops = np.flatnonzero((octets == ord(delimiter)) | (octets == ord("\n")))
        starts = _starts(stops)
        lines = _line_numbers(block.numbers)
        is_full = len(stops) == width * len(lines)
        if is_full and (octets[stops[width - 1 :: width]] == ord("\n")).all():
            yield Rows(data, starts.reshape(-1, width), stops.reshape(-1, width), lines)
            continue
        last_cells = np.flatnonzero(octets[stops] == ord("\n"))
        fits = np.diff(last_cells, prepend=-1) == width
        cells = last_cells[fits, np.newaxis] + np.arange(1 - width, 1)
        yield Rows(data, starts[cells], stops[cells], lines[fits])
        texts = block.text.split("\n")
        odd = [(int(lines[at]), texts[at].split(delimiter)) for at in np.flatnonzero(~fits)]
        yield _fitted(odd, width, ragged, pad)


def _starts(stops: NDArray[np.intp]) -> NDArray[np.intp]:
    starts = np.zeros_like(stops)
    np.add(stops[:-1], 1, out=starts[1:])
    return starts


def _line_numbers(numbers: Sequence[int]) -> NDArray[np.int32]:
    if isinstance(numbers, range):
        return np.arange(numbers.start, numbers.stop, dtype=np.int32)
    return np.array(numbers, np.int32)


def _quoted_rows(
    first: Block, rest: Iterator[Block], delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line that it starts on: a quoted cell may run over several."""
    taken: list[int] = []

    def lines() -> Iterator[str]:
        for blocks in ([first], rest):
            for block in blocks:
                for number, line in block.lines():
                    taken.append(number)
                    yield f"{line}\n"
        taken.append(0)

    try:
        for cells in csv.reader(lines(), delimiter=delimiter, skipinitialspace=True):
            if taken[-1] == 0:
                raise csv.Error
            yield taken[0], cells
            taken.clear()
    except csv.Error:
        raise UnreadableOutput(f"Line {taken[0]}: a quotation mark is never closed.") from None


def _fitted(
    rows: Iterable[tuple[int, list[str]]], width: int, ragged: dict[int, list[str]], pad: bool
) -> Rows:
    kept: list[str] = []
    numbers = []
    for number, cells in rows:
        if not "".join(cells).strip():
            continue
        too_long = len(cells) > width and "".join(cells[width:]).strip()
        if too_long or len(cells) < width:
            ragged[number] = cells
            limits.require(len(ragged), limits.RAGGED_ROWS, "rows that do not fit the header")
            if too_long or not pad:
                continue
            limits.require(len(ragged) * (width - len(cells)), limits.PADDED_CELLS, "missing cells")
        kept += cells[:width] + [""] * (width - len(cells))
        numbers.append(number)
    # Cleaning has removed every zero byte, so one can end each cell.
    data = "\0".join([*kept, ""]).encode()
    stops = np.flatnonzero(np.frombuffer(data, np.uint8) == 0)
    starts = _starts(stops)
    return Rows(data, starts.reshape(-1, width), stops.reshape(-1, width), _line_numbers(numbers))
