"""A table's last row, when no newline follows it.

Editors and spreadsheets often save a table so, and a file that was cut off looks much the same.
The rows above it tell which.
"""

import re
from collections.abc import Sequence

from evidence.formats.reader import Collector, cut_message
from evidence.formats.tables import cells
from evidence.formats.tables.grid import split
from evidence.formats.tables.header import Header
from evidence.formats.tables.rows import is_remark
from evidence.formats.text import Text
from evidence.metrics import Kind, metric_named
from evidence.outputs import Severity

_ROWS_COMPARED = 200
_NUMBER = re.compile(r"[+-]?(\d+)(?:[.,](\d+))?([eE][+-]?\d+)?")
_UNFINISHED_NUMBER = re.compile(r"|.*[.,+-]|.*\d[eE]")
_WORDS = ("true", "false", "passed", "failed", "warning", "skipped", "error")


def without_cut_row(body: Text, header: Header, found: Collector) -> Text:
    """The rows, less the last if it may have lost its end."""
    tail = body.tail(_ROWS_COMPARED)
    if not tail or not tail[-1][1].strip():
        return body
    number, line = tail.pop()
    row = split(line, header.delimiter)
    width = len(header.headings)
    is_quote_open = line.count('"') % 2 == 1
    if not is_quote_open and (is_remark(row) or (len(row) >= width and line.endswith('"'))):
        return body
    if len(row) > width and not is_quote_open:
        return body
    heading = header.headings[-1]
    metric = heading.name
    rows = [other for _, text in tail if len(other := split(text, header.delimiter)) == width]
    if len(row) == width and heading.role in ("value", "unit"):
        (at,) = header.positions("metric")
        metric, rows = row[at].lower(), [other for other in rows if other[at] == row[at]]
    above = [other[-1] for other in rows]
    if len(row) < width or is_quote_open or _looks_cut(row[-1], above, heading.role, metric):
        found.cut_off(cut_message(number))
        return body.without_last()
    if heading.role in ("value", "figure") and row[-1][-1:].isdigit():
        _report_last_number(row[-1], above, metric, number, found)
    elif heading.role in ("time", "label") and not above:
        found.warn(_read_as(row[-1], number))
    return body


def _read_as(cell: str, line: int) -> str:
    return f"Line {line} has no line ending. Its last cell was read as {cell[:60]}."


def _report_last_number(
    cell: str, above: Sequence[str], name: str, line: int, found: Collector
) -> None:
    metric = metric_named(name)
    # Lost digits would make a whole number larger, which matters unless larger is better.
    may_be_worse = (
        cell.lstrip("+-").isdigit()
        and not any(map(_NUMBER.fullmatch, above))
        and metric.better != "higher"
        and not (cell == "0" and metric.kind is Kind.COUNTER)
    )
    if may_be_worse:
        text = (
            f"the file ends without a newline, so the value read as {cell[:60]} may have lost "
            "digits; if it is whole, add a newline after it"
        )
        found.problem(Severity.LEFT_OUT, text, line=line, metrics=[name])
    else:
        found.warn(_read_as(cell, line))


def _looks_cut(cell: str, above: Sequence[str], role: str, metric: str) -> bool:
    if role in ("value", "figure") and not cells.is_text_metric(metric):
        if number := _NUMBER.fullmatch(cell):
            return _may_lack_digits(number, [n for n in map(_NUMBER.fullmatch, above) if n])
        if cell not in above and _UNFINISHED_NUMBER.fullmatch(cell):
            return True
    if cell in above:
        return False
    if role == "time":
        return bool(above) and all(len(cell) < len(other) for other in above)
    word = cell.lower()
    is_half_a_word = (
        role != "unit"
        and len(word) > 1
        and not cells.is_status(word)
        and any(whole.startswith(word) and whole != word for whole in _WORDS)
    )
    return is_half_a_word or any(other.startswith(cell) for other in above)


def _may_lack_digits(number: re.Match[str], above: Sequence[re.Match[str]]) -> bool:
    """Whether more digits would make it more like the numbers above it."""
    if not above:
        return False
    whole, decimals, exponent = number.groups("")
    if all(other[3] for other in above):
        return len(exponent) < min(len(other[3]) for other in above)
    # A program that pads with zeros always prints all its decimals. A spreadsheet drops them.
    printed = [other[2] or "" for other in above]
    is_padded = len(set(map(len, printed))) == 1 and any(text.endswith("0") for text in printed)
    if is_padded and len(decimals) < len(printed[0]):
        return True
    if decimals or exponent:
        return False
    if whole == "0":
        return all(other[0] != "0" for other in above)
    wholes = [other[1] for other in above]
    return len(whole) < min(map(len, wholes)) or 10 * float(whole) <= 2 * max(map(float, wholes))
