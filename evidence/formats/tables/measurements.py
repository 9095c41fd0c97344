"""Measurement tables: any figure that no tool's reader covers."""

import re
from collections.abc import Collection
from functools import partial

import numpy as np

from evidence.errors import UnreadableOutput
from evidence.formats.reader import Collector, Format, Match, cut_message
from evidence.formats.tables import records
from evidence.formats.tables.cells import UNAVAILABLE
from evidence.formats.tables.figures import collect
from evidence.formats.tables.grid import Grid, read_grid, split
from evidence.formats.tables.header import Header, find_header, interpret
from evidence.formats.text import Text

TOTALS = {"total", "totals", "sum", "average", "mean", "grand total"}


def format_knowing(known: Collection[str]) -> Format:
    """The reader. It tells a wide table by the `known` metrics, and spells them as they are."""
    return Format(
        id="measurements",
        title="Measurement table",
        command="Any CSV, TSV, xlsx or JSON Lines with the columns metric and value",
        metrics={},
        recognise=partial(_recognise, known=known),
        read=partial(_read, known=known),
    )


def _recognise(head: str, known: Collection[str]) -> Match:
    if records.looks_like_json(head):
        return records.recognise(head, known)
    header = find_header(head, known)
    return header.match if header else Match.NO


def _read(text: Text, found: Collector, known: Collection[str]) -> None:
    if records.looks_like_json(text.head):
        for table in records.tables(text, found, known):
            collect(*table, found, known)
        return
    header = find_header(text.head, known)
    if header is None:
        raise UnreadableOutput(
            "No header was found. A measurement table needs the columns metric and value, or a "
            "column for each metric with its unit, such as `gpu.power (W)`."
        )
    body = text.after(header.row + 1)
    if not text.terminated:
        body = _without_cut_row(body, header, found)
    width = len(header.headings)
    grid = read_grid(body.blocks(), header.delimiter, width, range(width), pad=True)
    grid = _only_data(grid, header, found, known)
    collect(header, grid, found, known)


def _without_cut_row(body: Text, header: Header, found: Collector) -> Text:
    """Editors and spreadsheets often save no final newline, so a row that looks whole stays."""
    tail = body.tail(200)
    if not tail or not tail[-1][1].strip():
        return body
    number, last = tail.pop()
    cells = split(last, header.delimiter)
    width = len(header.headings)
    if len(cells) >= width and last.endswith('"') and last.count('"') % 2 == 0:
        return body
    rows = [row for _, line in tail if len(row := split(line, header.delimiter)) == width]
    role = header.headings[-1].role
    if (
        (at := header.position("metric")) is not None
        and len(cells) == width
        and role in ("value", "unit")
    ):
        rows = [row for row in rows if row[at] == cells[at]]
    above = [row[-1] for row in rows]
    if len(cells) < width or last.count('"') % 2 or _looks_cut(cells[-1], above, role):
        found.cut_off(cut_message(number))
        return body.without_last()
    is_number = role in ("value", "figure") and cells[-1][-1:].isdigit()
    if is_number or (role in ("time", "label") and not above):
        found.cut_off(
            f"Line {number} has no line ending. Its last cell was read as {cells[-1][:60]}; "
            "check that the file was not cut off there."
        )
    return body


def _looks_cut(cell: str, above: list[str], role: str) -> bool:
    """Whether the last cell is shorter than its column leads one to expect."""
    if cell in above and role not in ("value", "figure"):
        return False
    if role in ("value", "figure") and (
        not cell or cell[-1] in ".,+-" or re.search(r"\d[eE]$", cell)
    ):
        return True
    if role in ("unit", "label"):
        return any(other.startswith(cell) for other in above)
    enough = 1 if role == "time" else 3
    return len(above) >= enough and all(len(cell) < len(other) for other in above)


def _is_comment(cell: str) -> bool:
    """A spreadsheet's `#N/A` is a cell, and its row counts."""
    return cell.startswith("#") and cell.strip().lower() not in UNAVAILABLE


def _only_data(grid: Grid, header: Header, found: Collector, known: Collection[str]) -> Grid:
    """The rows without empty ones, notes, totals and repeats of the header."""
    width = len(header.headings)
    for number, cells in grid.ragged.items():
        if len(cells) > width and not _is_comment(cells[0].lstrip()):
            raise UnreadableOutput(
                f"Line {number} has {len(cells)} cells, but the header has {width}. "
                f"Put quotation marks around a cell that contains {header.delimiter!r}."
            )
    filled = np.array([column.where(str.strip) for column in grid.columns.values()])
    start = next(at for at, heading in enumerate(header.headings) if heading.role != "unnamed")
    first = grid.columns[start]
    keep = filled.any(axis=0) & ~first.where(_is_comment)
    notes = keep & filled[start] & (filled.sum(axis=0) == 1)
    notes[notes] = first.take(notes).where(lambda text: re.search(r"[^\W\d]{2}:? |^\W+$", text))
    totals = first.where(lambda text: text.strip().lower().rstrip(":") in TOTALS)
    totals &= header.headings[start].name not in ("stat", "kind", "scope")
    for rows, what in ((notes, "a note"), (totals, "a total")):
        for number in grid.lines[rows][:10]:
            found.warn(f"Line {number} was left out: it is {what}, not a measurement.")
    keep &= ~notes & ~totals
    names = {heading.name.lower() for heading in header.headings if heading.name}
    headings = keep & first.where(
        lambda text: text[:1].isalpha() and re.split(r" ?[(\[]", text.strip().lower())[0] in names
    )
    for row in np.flatnonzero(headings):
        again = interpret([texts[codes[row]] for codes, texts in grid.columns.values()], known)
        if again and again.headings != header.headings:
            raise UnreadableOutput(
                f"Line {grid.lines[row]} starts a table with other columns. "
                "Give each table its own file or sheet."
            )
        keep[row] = again is None
    grid = grid.take(keep)
    _require_figures(grid, header)
    return grid


def _require_figures(grid: Grid, header: Header) -> None:
    """A row may leave off cells at its end, but not a value."""
    needed = max(
        header.positions("value") + header.positions("figure") + header.positions("metric")
    )
    short = [number for number, cells in grid.ragged.items() if len(cells) <= needed]
    if (rows := np.isin(grid.lines, short)).any():
        number = grid.first_line(rows)
        raise UnreadableOutput(
            f"Line {number} has {len(grid.ragged[number])} of the header's "
            f"{len(header.headings)} cells, and so no value."
        )
