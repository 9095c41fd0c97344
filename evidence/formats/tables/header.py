"""Finds a measurement table's header, under any title rows, and says what each column holds."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from typing import Literal

from evidence.formats.reader import Match
from evidence.formats.tables.cells import TECHNICAL_UNIT, is_unit, narrow
from evidence.formats.tables.grid import DELIMITERS, split

Role = Literal["metric", "value", "unit", "time", "date", "label", "figure", "unnamed"]

#: The header must be among this many lines that are not empty.
TITLE_ROWS = 30
_SEARCHED_LINES = 500
LABELS = {
    *("node", "gpu", "uuid", "bus_id", "rank", "src", "dst", "step", "sample", "size", "test"),
    *("scope", "per", "stat", "percentile", "kind", "direction", "repeat", "checkpoint", "rail"),
    *("progress", "reason", "sensor", "link", "name", "device", "port", "epoch", "host"),
    *("hostname", "status", "result"),
}
_UNIT_IN_NAME = re.compile(r"(.+?) ?(?:\(([^()]{1,30})\)|\[([^\[\]]{1,30})\])")
_DOTTED = re.compile(r"[a-z]\w*(?:\.\w+)+", re.IGNORECASE | re.ASCII)
_LABELLED = re.compile(rf'({_DOTTED.pattern}) ?\{{(\w+)="?([^{{}}"=]+)"?\}}', re.IGNORECASE)
# A header names no column by a number or a time, so a row of data is passed over unsplit.
_DATA_CELL = re.compile(rf"(?:^|[{DELIMITERS}]) *[+-]?\d[\d.]*+(?: *(?:$|[{DELIMITERS}])|[-/:])")
_TIME_NAMES = ("time", "timestamp", "datetime", "date_time", "date/time")


@dataclass(frozen=True)
class Heading:
    name: str
    role: Role
    unit: str | None = None
    #: Of this column alone, from `gpu.clock_event{reason=hw_thermal}`.
    labels: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Header:
    headings: Sequence[Heading]
    match: Match
    delimiter: str = ","
    #: Its last line's position among the lines that were searched.
    row: int = 0

    def position(self, role: Role) -> int | None:
        return next(iter(self.positions(role)), None)

    def positions(self, role: Role) -> list[int]:
        return [at for at, heading in enumerate(self.headings) if heading.role == role]


def first_rows(head: str) -> list[tuple[int, str]]:
    """The lines that may hold the header, each with its position."""
    lines = enumerate(head.split("\n", _SEARCHED_LINES)[:_SEARCHED_LINES])
    filled = ((row, line) for row, line in lines if line.strip(DELIMITERS + ' "'))
    return list(islice(filled, TITLE_ROWS))


def find_header(head: str, known: Collection[str]) -> Header | None:
    """The surest header among the first lines; its match is NO if it only could be one."""
    best = None
    rows = first_rows(head)
    for (row, line), (next_row, below) in zip_longest(rows, rows[1:], fillvalue=(0, "")):
        if _DATA_CELL.search(line) and "metric" not in narrow(line).lower():
            continue
        for delimiter in DELIMITERS:
            if delimiter in line and len(line) < 100_000:
                cells = split(line, delimiter)
                merged = _with_units(cells, below, delimiter)
                header = interpret(merged or cells, known)
                if header and (best is None or header.match > best.match):
                    best = replace(header, delimiter=delimiter, row=next_row if merged else row)
        # A header with figures under it is no title, however sure a later one is.
        if best and best.match and (best.match is Match.CERTAIN or _has_rows(best, rows)):
            break
    return best


def _has_rows(header: Header, rows: Sequence[tuple[int, str]]) -> bool:
    below = split(next((line for row, line in rows if row > header.row), ""), header.delimiter)
    return len(below) == len(header.headings) and all(
        _DATA_CELL.match(below[at]) for at in header.positions("figure")
    )


def _with_units(names: list[str], below: str, delimiter: str) -> list[str] | None:
    """The names with their units, if the line below them holds nothing but units."""
    units = [cell.strip("()[]") for cell in split(below[:100_000], delimiter)]
    given = [unit for unit in units if unit not in ("", "-")]
    if not given or len(units) > len(names) or not all(map(is_unit, given)):
        return None
    return [
        f"{name} ({unit})" if unit in given and _name_and_unit(name)[1] is None else name
        for name, unit in zip_longest(names, units, fillvalue="")
    ]


def interpret(cells: Sequence[str], known: Collection[str]) -> Header | None:
    """The cells as a header, long (metric and value) or wide (a column for each metric)."""
    named = [
        _name_and_unit(cell.removeprefix("#") if at == 0 else cell) for at, cell in enumerate(cells)
    ]
    keys = [re.sub(r"\s+", "_", name.lower()) for name, _ in named]
    is_long = "metric" in keys and "value" in keys
    time_name = next((name for name in (*_TIME_NAMES, "date") if name in keys), None)
    headings = []
    for key, (name, unit) in zip(keys, named, strict=True):
        if not key:
            headings.append(Heading("", "unnamed"))
        elif is_long and key == "metric":
            headings.append(Heading(key, "metric"))
        elif is_long and key == "value":
            headings.append(Heading(key, "value", unit))
        elif is_long and key in ("unit", "units"):
            headings.append(Heading("unit", "unit"))
        elif key == time_name and unit not in ("s", "ms", "min", "h"):
            headings.append(Heading("time", "time", unit))
        elif key == "date" and time_name == "time":
            headings.append(Heading(key, "date"))
        elif not is_long and (labelled := _LABELLED.fullmatch(name)):
            labels = ((labelled[2].lower(), labelled[3]),)
            headings.append(Heading(labelled[1].lower(), "figure", unit, labels))
        elif not is_long and key not in LABELS and (unit or _DOTTED.fullmatch(name)):
            headings.append(Heading(key if key in known else name.lower(), "figure", unit))
        else:
            headings.append(Heading(key, "label", unit))
    if is_long:
        return Header(headings, Match.CERTAIN)
    if not any(heading.role == "figure" for heading in headings):
        return None
    if any(re.match(r"[+-]?[\d.,]+(?:$|[-/:eE])", key) for key in keys):
        return None  # a row of data
    return Header(headings, _wide_match(headings, known))


def _wide_match(headings: Sequence[Heading], known: Collection[str]) -> Match:
    figures = [heading for heading in headings if heading.role == "figure"]
    if any(len(heading.name.split()) > 4 or ":" in heading.name for heading in headings):
        return Match.NO
    if any(figure.name in known for figure in figures):
        return Match.LIKELY
    if any(figure.unit and _DOTTED.fullmatch(figure.name) for figure in figures):
        return Match.WEAK
    labels = {heading.name for heading in headings if heading.role == "label"}
    technical = any(TECHNICAL_UNIT.fullmatch(figure.unit or "") for figure in figures)
    is_placed = len(figures) < len(headings)
    return Match.WEAK if technical and is_placed and labels <= LABELS else Match.NO


def _name_and_unit(cell: str) -> tuple[str, str | None]:
    cell = " ".join(narrow(cell[:200]).split())
    if named := _UNIT_IN_NAME.fullmatch(cell):
        return named[1], (named[2] or named[3]).strip()
    return cell, None
