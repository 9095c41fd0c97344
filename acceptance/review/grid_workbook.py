"""What a filter keeps of the grid, as a workbook."""

import io
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import openpyxl
from openpyxl.cell import Cell, WriteOnlyCell
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter

from acceptance.review.grid import GridColumn, Selection, value_in_words, verdict_in_words
from evidence.judging.by_node import NodeResult
from evidence.judging.evaluation import Verdict

_FILLS = {
    Verdict.FAIL: PatternFill("solid", fgColor="F8CFCB"),
    Verdict.INSUFFICIENT: PatternFill("solid", fgColor="FDF3D8"),
    Verdict.WARN: PatternFill("solid", fgColor="FDF3D8"),
}
_BOLD, _WRAPPED = Font(bold=True), Alignment(vertical="top", wrap_text=True)
_NOT_ASKED = "Does not apply"


def grid_workbook(selection: Selection, about: Sequence[tuple[str, str]]) -> bytes:
    """Two sheets of one shape, of verdicts and of values, and one that says what they are."""
    book, content = openpyxl.Workbook(write_only=True), io.BytesIO()
    _fill(book.create_sheet("Verdicts"), selection, _verdict)
    _fill(book.create_sheet("Measured values"), selection, _value)
    sheet = book.create_sheet("About")
    sheet.column_dimensions["A"].width, sheet.column_dimensions["B"].width = 20, 110
    for name, words in about:
        sheet.append([_heading(sheet, name), _heading(sheet, words, is_bold=False)])
    book.save(content)
    return content.getvalue()


def _fill(
    sheet: Any, selection: Selection, entry: Callable[[Any, GridColumn, NodeResult, Verdict], Any]
) -> None:
    columns, tranche_of = selection.columns, selection.plan.tranche_of
    places = ["Server", "Rack", *(["Tranche"] if tranche_of else [])]
    headings = list(_headings(places, columns))
    width = len(headings[0])
    for along in range(1, width + 1):
        sheet.column_dimensions[get_column_letter(along)].width = 22
    sheet.freeze_panes = f"{get_column_letter(len(places) + 2)}{len(headings) + 1}"
    last = f"{get_column_letter(width)}{len(headings) + len(selection.rows)}"
    sheet.auto_filter.ref = f"A{len(headings)}:{last}"
    for number, words in enumerate(headings, 1):
        sheet.append([_heading(sheet, one, is_bold=number == len(headings)) for one in words])
    for row in selection.rows:
        cells = [_text(sheet, row.node), _text(sheet, row.rack)]
        if tranche_of:
            cells.append(_text(sheet, tranche_of.get(row.node, "")))
        cells.append(_coloured(sheet, row.verdict.words, row.verdict))
        for column in columns:
            if result := column.cells.result(row.place):
                shown = entry(sheet, column, result, row.verdict)
                cells.append(_coloured(sheet, shown, result.verdict))
            else:
                cells.append(_NOT_ASKED)
        sheet.append(cells)


def _headings(places: Sequence[str], columns: Sequence[GridColumn]) -> Iterator[list[str]]:
    results, blanks = (one.row.result for one in columns), [""] * len(places)
    yield [*blanks, "Requirement", *(one.row.title for one in columns)]
    yield [*blanks, "Required", *(one.row.criterion for one in columns)]
    yield [*blanks, "Verdict over all", *(one.verdict.words if one else "" for one in results)]
    yield [*blanks, "Measured in", *(_measured_in(one) for one in columns)]
    yield [*places, "Server's verdict", *(one.id for one in columns)]


def _measured_in(column: GridColumn) -> str:
    sample = NodeResult(Verdict.INFO, "", *column.cells.usual_form)
    return value_in_words(sample).strip(", ")


def _verdict(sheet: Any, column: GridColumn, result: NodeResult, of_server: Verdict) -> str:
    return verdict_in_words(result.verdict, of_server)


def _value(sheet: Any, column: GridColumn, result: NodeResult, of_server: Verdict) -> Any:
    """A number stays one where its column's heading says what it is."""
    if result.value is None:
        return "No value"
    is_usual = (result.unit, result.kind, result.is_shared) == column.cells.usual_form
    if is_usual and not isinstance(result.value, str):
        return result.value
    return _text(sheet, value_in_words(result))


def _coloured(sheet: Any, entry: Any, verdict: Verdict) -> Any:
    if verdict not in _FILLS:
        return entry
    cell = entry if isinstance(entry, Cell) else WriteOnlyCell(sheet, entry)
    cell.fill = _FILLS[verdict]
    return cell


def _heading(sheet: Any, words: str, *, is_bold: bool = True) -> Any:
    cell = _text(sheet, words)
    cell.alignment = _WRAPPED
    if is_bold:
        cell.font = _BOLD
    return cell


def _text(sheet: Any, words: str) -> Any:
    """Never a formula, not even once somebody has edited the cell."""
    cell = WriteOnlyCell(sheet, "".join(c if c.isprintable() else " " for c in words))
    cell.data_type, cell.number_format = "s", "@"
    return cell
