"""An answer as a workbook that goes to the supplier, and comes back filled in."""

import io
from collections.abc import Iterable, Mapping

import openpyxl
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.worksheet.worksheet import Worksheet

from evidence.hosts import name_some
from evidence.inspection.answer import Answer, Sign, with_echoes

#: Each column's heading and width.
_ITEMS = {
    **{"No.": 6, "Node": 16, "Status": 12, "Part": 14, "Serial": 18, "What is wrong": 48},
    **{"File": 32, "Line": 8, "Raw line": 56, "What we ask": 44},
    **{"Supplier's answer": 36, "Action taken": 30, "New serial": 18, "Date done": 12},
}
_NODES = {"Node": 20, "Status": 14, "Hardware": 60}
_WRAPPED = Alignment(vertical="top", wrap_text=True)


def punch_list(answer: Answer) -> bytes:
    book, content = openpyxl.Workbook(), io.BytesIO()
    items = (_item(number, *told) for number, told in enumerate(with_echoes(answer.signs), 1))
    book.worksheets[0].title = "Punch list"
    _fill(book.worksheets[0], _ITEMS, items)
    book.worksheets[0].freeze_panes = "C2"
    nodes = (
        (node, status.capitalize(), answer.hardware.get(node))
        for node, status in answer.nodes.items()
    )
    _fill(book.create_sheet("Nodes"), _NODES, nodes)
    unshown = ((sentence,) for sentence in answer.not_shown)
    _fill(book.create_sheet("Not shown"), {"What the files do not show": 110}, unshown)
    book.save(content)
    return content.getvalue()


def _item(number: int, sign: Sign, echoes: list[Sign]) -> tuple[str | int | None, ...]:
    also = [f"{one.file}, line {one.line}" if one.line else one.file or "" for one in echoes]
    return (
        *(number, sign.node or "Not known", sign.severity.capitalize(), sign.part, sign.serial),
        f"{sign.text} Also in {name_some(also)}." if also else sign.text,
        *(sign.file, sign.line, sign.raw_line, sign.request),
    )


def _fill(
    sheet: Worksheet, widths: Mapping[str, int], rows: Iterable[Iterable[str | int | None]]
) -> None:
    for along, (heading, width) in enumerate(widths.items(), 1):
        cell = sheet.cell(1, along, heading)
        cell.font, cell.fill = Font(bold=True), PatternFill("solid", fgColor="E9EDF1")
        sheet.column_dimensions[cell.column_letter].width = width
    for down, row in enumerate(rows, 2):
        for along, value in enumerate(row, 1):
            entry = _storable(value) if isinstance(value, str) else value
            cell = sheet.cell(down, along, entry or None)
            cell.alignment = _WRAPPED
            if isinstance(entry, str):
                # Never a formula, not even once somebody has edited the cell.
                cell.data_type, cell.number_format = "s", "@"
    sheet.freeze_panes, sheet.auto_filter.ref = "A2", sheet.dimensions
    sheet.print_title_rows = "1:1"


def _storable(text: str) -> str:
    """XML cannot hold every character that a log can."""
    return "".join(c if c.isprintable() else " " for c in text)
