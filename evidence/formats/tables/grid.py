"""Delimited rows as columns. Each distinct cell is held, and later interpreted, only once."""

import csv
import io
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evidence.errors import UnreadableOutput
from evidence.formats import limits
from evidence.formats.text import Block

DELIMITERS = ",;\t|"
# A byte more than `parse_time` accepts, so that a longer cell is refused and not read in part.
_VARIED = "S81"
_CHUNK_BYTES = 4 * limits.MIB


class Column(NamedTuple):
    #: For each row, its cell's position in `texts`.
    codes: NDArray[np.integer[Any]]
    #: str; or bytes, in a column that was read as `varied`.
    texts: NDArray[Any]

    def where(self, test: Callable[[str], object]) -> NDArray[np.bool_]:
        """Which rows have a cell that passes the test."""
        return np.array([bool(test(text)) for text in self.texts], dtype=bool).take(self.codes)

    def take(self, rows: NDArray[Any]) -> "Column":
        """Those rows, without the cells that only other rows had."""
        codes, used = pd.factorize(self.codes[rows])
        return Column(codes.astype(np.int32), self.texts[used])

    def labels(self, spell: Callable[[str], str | None]) -> pd.Categorical:
        codes, distinct = pd.factorize(np.array([spell(text) for text in self.texts], object))
        return pd.Categorical.from_codes(codes[self.codes], pd.Index(distinct, dtype=object))


@dataclass
class Grid:
    columns: dict[int, Column]
    lines: NDArray[np.int64]
    #: The cells of rows that have fewer than the header, or more that are not empty, by line.
    ragged: dict[int, list[str]] = field(default_factory=dict)

    def take(self, rows: NDArray[np.bool_]) -> "Grid":
        if rows.all():
            return self
        columns = {at: column.take(rows) for at, column in self.columns.items()}
        return Grid(columns, self.lines[rows], self.ragged)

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
    pieces: dict[int, list[Column]] = {at: [] for at in wanted}
    lines: list[NDArray[np.int64]] = []
    rows = 0
    for data, numbers in _chunks(_regular(iter(blocks), delimiter, width, ragged, pad)):
        limits.require(rows := rows + len(numbers), limits.TABLE_ROWS, "rows")
        frame = _frame(data, delimiter, width, wanted, varied)
        lines.append(numbers)
        for at in wanted:
            cells = frame[at].to_numpy()
            if at in varied:
                pieces[at].append(Column(np.arange(len(cells), dtype=np.int32), _trimmed(cells)))
            else:
                codes, texts = pd.factorize(cells)
                pieces[at].append(Column(codes.astype(np.int32), texts))
    columns = {at: _joined(pieces.pop(at), at not in varied) for at in list(pieces)}
    return Grid(columns, np.concatenate([np.empty(0, np.int64), *lines]), ragged)


def _frame(
    data: bytes, delimiter: str, width: int, wanted: Collection[int], varied: Collection[int]
) -> pd.DataFrame:
    return pd.read_csv(
        io.BytesIO(data),
        sep=delimiter,
        header=None,
        names=list(range(width)),
        usecols=list(wanted),
        dtype={at: _VARIED if at in varied else "object" for at in wanted},
        na_filter=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
    )


def _trimmed(cells: NDArray[Any]) -> NDArray[np.bytes_]:
    octets = np.asarray(cells, _VARIED)
    return octets.astype(f"S{max(1, np.strings.str_len(octets).max())}")


def _joined(pieces: list[Column], merge: bool) -> Column:
    empty = np.empty(0, object if merge else "S1")
    texts = np.concatenate([empty, *(piece.texts for piece in pieces)])
    starts = np.cumsum([0, *(len(piece.texts) for piece in pieces)], dtype=np.int32)
    shifted = (piece.codes + start for piece, start in zip(pieces, starts, strict=False))
    codes = np.concatenate([np.empty(0, np.int32), *shifted])
    if not merge:
        return Column(codes, texts)
    merged, texts = pd.factorize(texts)
    return Column(merged.astype(np.min_scalar_type(-len(texts) - 1))[codes], texts)


_Rows = tuple[bytes, Sequence[int]]


def _chunks(pieces: Iterable[_Rows]) -> Iterator[tuple[bytes, NDArray[np.int64]]]:
    data: list[bytes] = []
    numbers: list[NDArray[np.int64]] = []
    size = 0
    for rows, lines in pieces:
        if len(lines):
            data.append(rows)
            is_run = isinstance(lines, range)
            numbers.append(np.arange(lines[0], lines[-1] + 1) if is_run else np.array(lines))
        if (size := size + len(rows)) > _CHUNK_BYTES:
            yield b"".join(data), np.concatenate(numbers)
            data, numbers, size = [], [], 0
    if data:
        yield b"".join(data), np.concatenate(numbers)


def _regular(
    blocks: Iterator[Block], delimiter: str, width: int, ragged: dict[int, list[str]], pad: bool
) -> Iterator[_Rows]:
    """Rows of exactly `width` cells, with their lines. pandas would silently shift others."""
    for block in blocks:
        if '"' in block.text:
            rows = _quoted_rows(block, blocks, delimiter)
            while some := list(islice(rows, 10_000)):
                yield _rewritten(some, delimiter, width, ragged, pad)
            return
        data = block.text.encode()
        marks = data.translate(None, bytes(set(range(256)) - {ord(delimiter), ord("\n")}))
        if marks == (delimiter * (width - 1) + "\n").encode() * len(block.numbers):
            yield data, block.numbers
            continue
        octets = np.frombuffer(data, np.uint8)
        ends = np.flatnonzero(octets == ord("\n"))
        counts = np.diff(np.flatnonzero(octets == ord(delimiter)).searchsorted(ends), prepend=0)
        start = row = 0
        odd = np.flatnonzero(counts != width - 1).tolist()
        if len(odd) > 50:
            every = [(number, line.split(delimiter)) for number, line in block.lines()]
            yield _rewritten(every, delimiter, width, ragged, pad)
            continue
        for at in odd:
            begin = ends[at - 1] + 1 if at else 0
            yield data[start:begin], block.numbers[row:at]
            cells = data[begin : ends[at]].decode().split(delimiter)
            yield _rewritten([(block.numbers[at], cells)], delimiter, width, ragged, pad)
            start, row = ends[at] + 1, at + 1
        yield data[start:], block.numbers[row:]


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


def _rewritten(
    rows: Iterable[tuple[int, list[str]]],
    delimiter: str,
    width: int,
    ragged: dict[int, list[str]],
    pad: bool,
) -> _Rows:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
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
        writer.writerow(cells[:width] + [""] * (width - len(cells)))
        numbers.append(number)
    return text.getvalue().encode(), numbers
