"""A requirements matrix as a file: the tables in a customer's spreadsheet, and the export."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from evidence.errors import InvalidDocument
from evidence.formats.decoding import decode
from evidence.plan import cells
from evidence.plan.sheet_columns import COLUMNS, CRITERION, MANDATORY, NOTE, guess, guesses

MOST_BYTES, MOST_ROWS, MOST_COLUMNS, MOST_SHEETS = 4 * 2**20, 5000, 100, 30
#: Each is a field of one form.
_MOST_COLUMNS_IN_ALL = 600
_HEADER_WITHIN, _TALLEST_CELL = 30, 500
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})"')


class Row(NamedTuple):
    cells: list[str]
    #: Some of its cells are merged sideways, as those of a section's heading are.
    is_merged: bool = False


@dataclass(frozen=True)
class Sheet:
    name: str
    header: list[str]
    rows: list[Row]
    is_hidden: bool = False

    @property
    def guesses(self) -> list[str]:
        return guesses(self.header, [row.cells for row in self.rows])

    @property
    def looks_like_a_matrix(self) -> bool:
        """Rather than a cover, a list of revisions or the like."""
        judging = {CRITERION, MANDATORY, "metric", *cells.BOUNDS}
        is_named = any(name.casefold().startswith("requirement") for name in self.header)
        return not self.is_hidden and (is_named or not judging.isdisjoint(self.guesses))


def read_sheets(content: bytes) -> list[Sheet]:
    """Each table, with its header, which may stand under title rows."""
    if len(content) > MOST_BYTES:
        raise InvalidDocument(f"A matrix may have {MOST_BYTES // 2**20} MiB.")
    if content.startswith(b"PK"):
        found = _tables_in_workbook(content)
    else:
        found = iter([_table_in("", [Row(row) for row in _text(decode(content))])])
    sheets: list[Sheet] = []
    for sheet in filter(None, found):
        sheets.append(sheet)
        if sum(len(one.rows) for one in sheets) >= MOST_ROWS:
            raise InvalidDocument(f"A matrix may have {MOST_ROWS - 1:,} rows.")
        if sum(len(one.header) for one in sheets) > _MOST_COLUMNS_IN_ALL:
            raise InvalidDocument(f"Its sheets may have {_MOST_COLUMNS_IN_ALL} columns together.")
    if not sheets:
        raise InvalidDocument("Expected a header, and a requirement in each row below it.")
    return sheets


def _table_in(name: str, rows: list[Row], is_hidden: bool = False) -> Sheet | None:
    rows = [row._replace(cells=list(map(_cell, row.cells))) for row in rows if any(row.cells)]
    rows = [row for row in rows if any(row.cells)]
    if len(rows) < 2:
        return None
    first = max(range(min(len(rows) - 1, _HEADER_WITHIN)), key=lambda n: _as_header(rows[n].cells))
    width = max(n + 1 for row in rows[first:] for n, text in enumerate(row.cells) if text)
    if width > MOST_COLUMNS:
        raise InvalidDocument(f"A sheet may have {MOST_COLUMNS} columns.")
    top, *below = (row._replace(cells=(row.cells + [""] * width)[:width]) for row in rows[first:])
    header, second = top.cells, below[0].cells
    if len(below) > 1 and {"at_least", "at_most"} <= set(map(guess, second)):
        # "Min" and "Max" stand under one "Limit".
        header = [lower or upper for upper, lower in zip(header, second, strict=True)]
        del below[0]
    below = [row for row in below if row.cells not in (top.cells, header)]
    used = [at for at in range(width) if header[at] or any(row.cells[at] for row in below)]
    below = [row._replace(cells=[row.cells[at] for at in used]) for row in below]
    return Sheet(name, [header[at] for at in used], below, is_hidden) if below else None


def _as_header(row: list[str]) -> tuple[int, int]:
    """How much a row looks like the header. One word that happens to be known proves little."""
    known = len(set(map(guess, filter(None, row))) - {""})
    return known if known > 1 else 0, sum(map(bool, row))


def _cell(text: str) -> str:
    return re.sub(r"^'(?=[=+\-@])", "", text.strip())


def _text(text: str) -> list[list[str]]:
    if "\0" in text:
        raise InvalidDocument("It is neither CSV nor xlsx. Save it as one of those.")
    try:
        tried = [
            list(islice(csv.reader(io.StringIO(text, newline=""), delimiter=d), 2 * MOST_ROWS))
            for d in ",;\t"
        ]
    except csv.Error as error:
        raise InvalidDocument(f"It is not readable CSV: {error}.") from None
    return max(
        tried,
        key=lambda rows: max(
            ((sum(map(bool, map(guess, row))), len(row)) for row in rows[:30]), default=(0, 0)
        ),
    )


@contextmanager
def _opened(content: bytes) -> Iterator[Any]:
    import openpyxl  # slow to load, and every command that reads a plan imports this module

    try:
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
        if sum(member.file_size for member in members) > 16 * MOST_BYTES:
            raise InvalidDocument("The workbook expands to more than is accepted. Save it as CSV.")
        yield openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except InvalidDocument:
        raise
    except Exception:  # openpyxl has no one error for a damaged file
        raise InvalidDocument("The workbook is damaged. Save it again as xlsx or CSV.") from None


def _shown(cell: Any) -> str:
    is_number = isinstance(cell.value, int | float) and not isinstance(cell.value, bool)
    if is_number and "%" in (cell.number_format or ""):
        return f"{cell.value * 100:.12g} %"
    return "" if cell.value is None else f"{cell.value:.15g}" if is_number else str(cell.value)


def _rows_of(sheet: Any, most: int) -> list[list[str]]:
    sheet.reset_dimensions()  # some programs state too few rows
    rows = islice(sheet.iter_rows(max_col=MOST_COLUMNS + 1), most)
    return [list(map(_shown, row)) for row in rows]


def workbook_sheets(content: bytes, most: int) -> Iterator[tuple[str, list[list[str]]]]:
    """Each sheet's title and its first rows, as they are shown."""
    with _opened(content) as workbook:
        for sheet in workbook.worksheets:
            yield sheet.title, _rows_of(sheet, most)


def _tables_in_workbook(content: bytes) -> Iterator[Sheet | None]:
    with _opened(content) as workbook:
        if len(workbook.worksheets) > MOST_SHEETS:
            raise InvalidDocument(f"A workbook may have {MOST_SHEETS} sheets.")
        for sheet in workbook.worksheets:
            # openpyxl tells of merged cells only if it loads them all, however many they are.
            with sheet._get_source() as source:
                ranges = [one.decode() for one in _MERGED.findall(source.read())]
            rows = _unmerged(_rows_of(sheet, 2 * MOST_ROWS), ranges[: 4 * MOST_ROWS])
            yield _table_in(sheet.title, rows, sheet.sheet_state != "visible")


def _unmerged(rows: list[list[str]], ranges: Iterable[str]) -> list[Row]:
    """A cell that is merged downwards holds for each of its rows."""
    from openpyxl.utils import range_boundaries

    sideways = set()
    for left, top, right, bottom in map(range_boundaries, ranges):
        if not (left and top and bottom) or top > len(rows) or left > MOST_COLUMNS:
            continue
        if right != left:
            sideways.add(top - 1)
        for row in filter(any, rows[top : min(bottom, top + _TALLEST_CELL)]):
            row[left - 1] = rows[top - 1][left - 1]
    return [Row(row, at in sideways) for at, row in enumerate(rows)]


def _table(requirements: Iterable[Mapping[str, Any]]) -> list[list[str]]:
    """With what a draft has not settled as it was typed, and then the notes."""
    items = [{**item, **item.get("unsettled", {})} for item in requirements]
    keys = [*COLUMNS, *(key for key in (CRITERION, MANDATORY) if any(key in i for i in items))]
    notes = list(dict.fromkeys(name for item in items for name in item.get(NOTE) or {}))

    def row(item: Mapping[str, Any]) -> Iterator[str]:
        for key in keys:
            yield item.get("unsettled", {}).get(key) or cells.to_text(key, item.get(key), "; ")
        yield from (str((item.get(NOTE) or {}).get(name) or "") for name in notes)

    header = [*(key.replace("_", " ").capitalize() for key in keys), *notes]
    return [header, *(list(row(item)) for item in items)]


def as_csv(requirements: Iterable[Mapping[str, Any]]) -> bytes:
    text = io.StringIO()
    rows = ([re.sub(r"^\s*(?=[=+\-@])", "'", cell) for cell in row] for row in _table(requirements))
    csv.writer(text).writerows(rows)
    return text.getvalue().encode("utf-8-sig")


def as_workbook(requirements: Iterable[Mapping[str, Any]]) -> bytes:
    import openpyxl

    book, content = openpyxl.Workbook(), io.BytesIO()
    sheet = book.worksheets[0]
    sheet.title, sheet.freeze_panes = "Requirements", "C2"
    for down, row in enumerate(_table(requirements), 1):
        for along, text in enumerate(row, 1):
            cell = sheet.cell(down, along, re.sub(r"[\x00-\x08\x0b-\x1f]", " ", text))
            cell.data_type, cell.number_format = "s", "@"  # never a formula
            width = sheet.column_dimensions[cell.column_letter]
            width.width = min(max(width.width, len(text) + 2), 50)
    book.save(content)
    return content.getvalue()
