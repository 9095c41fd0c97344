"""A workbook's sheets as CSV text, a line for each row, so that every table reader can use them."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from functools import partial
from itertools import islice
from typing import IO, Any

from evidence.errors import UnreadableOutput
from evidence.formats import containers, limits
from evidence.formats.limits import Allowance, PastLimit
from evidence.formats.spool import Spool
from evidence.formats.text import Block, Text

_EXCEL_ROWS = 2**20


def sheets(content: IO[bytes], allowance: Allowance, spool: Spool) -> list[tuple[str | None, Text]]:
    """Each sheet that holds anything, with its title if there are several."""
    import openpyxl  # slow to load, and seldom needed

    with containers.open_zip(content) as archive:
        entries = archive.infolist()
    size = sum(entry.file_size for entry in entries)
    if size > limits.WORKBOOK_BYTES:
        raise PastLimit(
            f"The workbook expands to more than {limits.in_words(limits.WORKBOOK_BYTES)}. "
            "Save the table as CSV."
        )
    allowance.spend(size)
    if {entry.compress_type for entry in entries} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise UnreadableOutput("The workbook is compressed in a way that spreadsheets do not use.")
    try:
        # openpyxl warns of styles and extensions that it skips. It parses with defusedxml.
        with warnings.catch_warnings(action="ignore"):
            workbook = openpyxl.load_workbook(content, read_only=True, data_only=True)
            kept = {
                sheet.title: [spool.keep(block) for block in _blocks(sheet, allowance)]
                for sheet in workbook.worksheets
            }
    except UnreadableOutput:
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise
        cause = error.__cause__ or error
        if type(cause).__module__.startswith("defusedxml"):
            raise UnreadableOutput(
                "The workbook declares XML entities, which are refused."
            ) from None
        raise UnreadableOutput(f"The workbook is damaged ({str(cause)[:100]}).") from None
    filled = {title: blocks for title, blocks in kept.items() if blocks}
    return [
        (title if len(filled) > 1 else None, Text(partial(spool.fetch, blocks)))
        for title, blocks in filled.items()
    ]


def _blocks(sheet: Any, allowance: Allowance) -> Iterator[Block]:
    rows = _rows(sheet, allowance)
    while some := list(islice(rows, 10_000)):
        yield Block.of(some)


def _rows(sheet: Any, allowance: Allowance) -> Iterator[tuple[int, str]]:
    sheet.reset_dimensions()  # the stated size is often wrong, and would hide rows
    width = 0
    for number, row in enumerate(sheet.iter_rows(max_col=None), start=1):
        limits.require(number, _EXCEL_ROWS, "rows in a sheet")
        # A cell far to the right, or one long text used often, costs the file nothing.
        allowance.spend(len(row) * 8)
        cells = [_text(cell) if cell.value is not None else "" for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            limits.require(width := max(width, len(cells)), limits.TABLE_COLUMNS, "columns")
            allowance.spend(sum(map(len, cells)))
            line = io.StringIO()
            csv.writer(line, lineterminator="").writerow(cells + [""] * (width - len(cells)))
            yield number, line.getvalue()


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return _number(value, cell.number_format or "")
    if isinstance(value, datetime | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return f"{value.total_seconds():.15g} s"
    return " ".join(str(value).split())


def _number(value: float, style: str) -> str:
    """The number as the sheet shows it, but never rounded: 95%, 12.10, 007."""
    if "%" in re.sub(r'"[^"]*"|\\.', "", style):
        return f"{value * 100:.15g}%"
    text = str(int(value)) if value % 1 == 0 and abs(value) < 1e17 else repr(value)
    if fixed := re.fullmatch(r"(0{1,30})(?:\.(0{1,30}))?", style):
        shown = f"{value:0{len(style)}.{len(fixed[2] or '')}f}"
        return shown if float(shown) == value else text
    return text
