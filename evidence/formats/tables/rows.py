"""Tells a table's measurements from its notes, totals, repeated headers and broken rows."""

import re
from collections.abc import Collection, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from evidence.errors import UnreadableOutput
from evidence.formats.reader import Collector
from evidence.formats.tables.cells import UNAVAILABLE
from evidence.formats.tables.grid import Grid, split
from evidence.formats.tables.header import Header, interpret
from evidence.formats.text import Text
from evidence.outputs import Severity

TOTALS = {"total", "totals", "sum", "average", "mean", "grand total"}

_NOTE = re.compile(r"[^\W\d]{2}:? |^\W+$")
#: What a program that wrote the table prints into it as it dies.
_FAILURE = re.compile(
    r"Traceback \(most recent|(?:[\w.]*(?:Error|Exception)|ERROR|FATAL|error|fatal): "
    r"|Segmentation fault|CUDA (?:error|out of memory)|Aborted \(core"
)
_NUMBER = re.compile(r"[+-]?\d[\d.,]*(?:[eE][+-]?\d+)?")
_DOTTED = re.compile(r"[A-Za-z]\w*(?:\.\w+)+")
_NAMED_IN_WARNINGS = 10


def is_remark(cells: Sequence[str]) -> bool:
    """Whether a row is a comment, a note or a total."""
    is_note = not any(cells[1:]) and bool(_NOTE.search(cells[0]))
    return is_note or _is_comment(cells[0]) or _is_total(cells[0])


def only_data(grid: Grid, header: Header, found: Collector, known: Collection[str]) -> Grid:
    """The rows that hold measurements. Leaving out one that may hold any is a problem."""
    start = next(at for at, heading in enumerate(header.headings) if heading.role != "unnamed")
    first = grid.columns[start]
    alone = _blank_beside(grid, start)
    # Telemetry starts each row with a time, and so needs no closer look.
    worded = alone | ~np.strings.isdigit(first.texts.astype("U1")).take(first.codes)
    keep = np.ones(len(grid.lines), bool)
    if worded.any():
        keep[worded] = _is_data(grid.take(worded), alone[worded], start, header, found, known)
    return _without_misfits(grid.take(keep), header, found)


def report_rows_above(text: Text, header: Header, found: Collector) -> None:
    """Sorting a file can move its header below some rows, which must not pass for titles."""
    at, value_at = header.position("metric"), header.position("value")
    for line, row in islice(text.lines(), header.row):
        cells = split(row, header.delimiter)
        if len(cells) != len(header.headings):
            continue
        if at is not None and value_at is not None:
            is_data = bool(_DOTTED.fullmatch(cells[at]) and _NUMBER.fullmatch(cells[value_at]))
        else:
            is_data = cells[0][:1].isdigit() and all(
                _NUMBER.fullmatch(cells[at]) for at in header.positions("figure")
            )
        if is_data:
            why = "the row was left out because it stands above the header"
            found.problem(Severity.LEFT_OUT, why, line=line, metrics=_metrics_in(cells, header))


def _blank_beside(grid: Grid, start: int) -> NDArray[np.bool_]:
    blank = np.ones(len(grid.lines), bool)
    for at, column in grid.columns.items():
        if at != start and blank.any():
            blank &= ~column.where(str.strip)
    return blank


def _is_data(
    grid: Grid,
    alone: NDArray[np.bool_],
    start: int,
    header: Header,
    found: Collector,
    known: Collection[str],
) -> NDArray[np.bool_]:
    """`alone`: the rows with nothing but their first cell."""
    first = grid.columns[start]
    comments = first.where(_is_comment)
    notes = alone & ~comments & first.where(_NOTE.search)
    # A name that other rows give a value to is no note: here its value is missing.
    notes &= ~np.isin(first.codes, first.codes[~alone]) if notes.any() else False
    totals = first.where(_is_total) & (header.headings[start].name not in ("stat", "kind", "scope"))
    for rows, what in ((notes, "a note"), (totals, "a total")):
        for number in grid.lines[rows][:_NAMED_IN_WARNINGS]:
            found.warn(f"Line {number} was left out: it is {what}, not a measurement.")
    if notes.any() and (failures := notes & first.where(_FAILURE.match)).any():
        message = first.texts[first.codes[failures.argmax()]][:200]
        found.problem(Severity.FAILED, message, line=grid.first_line(failures))
    if comments.any():
        _report_commented_rows(grid.take(comments), header, found)
    keep = ~(comments | notes | totals | (alone & ~first.where(str.strip)))
    names = {heading.name for heading in header.headings if heading.name}
    headings = keep & first.where(
        lambda text: re.split(r" ?[(\[]", text.strip().lower())[0] in names
    )
    for row in np.flatnonzero(headings).tolist():
        again = interpret(grid.row(row), known)
        if again and again.headings != header.headings:
            raise UnreadableOutput(
                f"Line {grid.lines[row]} starts a table with other columns. "
                "Give each table its own file or sheet."
            )
        keep[row] = again is None
    return keep


def _report_commented_rows(comments: Grid, header: Header, found: Collector) -> None:
    figures = header.positions("value") + header.positions("figure")
    for row, line in enumerate(comments.lines.tolist()):
        cells = [cell.lstrip("# ") for cell in comments.row(row)]
        if line not in comments.ragged and any(_NUMBER.fullmatch(cells[at]) for at in figures):
            text = "the row has values, but was left out because it starts with #"
            found.problem(Severity.LEFT_OUT, text, line=line, metrics=_metrics_in(cells, header))


def _without_misfits(grid: Grid, header: Header, found: Collector) -> Grid:
    """A row may leave off cells at its end, but not a value. Nor may it have too many."""
    if not grid.ragged:
        return grid
    width = len(header.headings)
    needed = max(
        header.positions("value") + header.positions("figure") + header.positions("metric")
    )
    short = np.isin(grid.lines, [n for n, cells in grid.ragged.items() if len(cells) <= needed])
    long = [
        line
        for line, cells in grid.ragged.items()
        if len(cells) > width and not _is_comment(cells[0].lstrip())
    ]
    misfits = sorted([*grid.lines[short].tolist(), *long])
    fitting = np.count_nonzero(~short)
    for line in misfits:
        cells = grid.ragged[line]
        if len(cells) > width:
            why = f"has {len(cells)} cells, but the header has {width}"
            advice = f" Put quotation marks around a cell that contains {header.delimiter!r}."
        else:
            why, advice = f"has {len(cells)} of the header's {width} cells, and so no value", ""
        # If most rows do not fit, the others may do so by chance.
        if len(misfits) >= fitting:
            raise UnreadableOutput(f"Line {line} {why}.{advice}")
        text = f"the row was left out because it {why}"
        found.problem(Severity.LEFT_OUT, text, line=line, metrics=_metrics_in(cells, header))
    return grid.take(~short)


def _metrics_in(cells: Sequence[str], header: Header) -> set[str] | None:
    """The metrics that a row may hold. None if that cannot be told."""
    at, value_at = header.position("metric"), header.position("value")
    if at is None or value_at is None:
        return {header.headings[at].name for at in header.positions("figure")}
    extra = len(cells) - len(header.headings)
    if extra > 0:
        # A comma in the value explains it. Otherwise it may be two rows run together.
        pieces = cells[value_at : value_at + extra + 1]
        is_placed = at < value_at and all(_NUMBER.fullmatch(piece.strip()) for piece in pieces)
    else:
        is_placed = extra == 0 or (at == 0 and len(cells) > 1)
    return {cells[at].strip().lower()} if is_placed and cells[at].strip() else None


def _is_comment(cell: str) -> bool:
    """A spreadsheet's `#N/A` is a cell, and its row counts."""
    return cell.startswith("#") and cell.strip().lower() not in UNAVAILABLE


def _is_total(cell: str) -> bool:
    return cell.strip().lower().rstrip(":") in TOTALS
