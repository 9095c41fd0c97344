"""Measurement tables: any figure that no tool's reader covers."""

from collections.abc import Collection
from functools import partial

from evidence.errors import UnreadableOutput
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.tables import records
from evidence.formats.tables.figures import collect
from evidence.formats.tables.grid import read_grid
from evidence.formats.tables.header import find_header
from evidence.formats.tables.last_row import without_cut_row
from evidence.formats.tables.problems import coverage
from evidence.formats.tables.rows import only_data, report_rows_above
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind


def format_knowing(known: Collection[str]) -> Format:
    """The reader. It tells a wide table by the `known` metrics."""
    return Format(
        id="measurements",
        title="Measurement table",
        command="Any CSV, TSV, xlsx or JSON Lines with the columns metric and value",
        metrics=(),
        kind=OutputKind.TABLE,
        recognise=partial(_recognise, known=known),
        read=partial(_read, known=known),
    )


def _recognise(head: str, known: Collection[str]) -> Match:
    if records.looks_like_json(head):
        return records.recognise(head, known)
    header = find_header(head, known)
    return header.match if header else Match.NO


def _read(text: Text, found: Collector, known: Collection[str]) -> Coverage:
    if records.looks_like_json(text.head):
        for table in records.tables(text, found, known):
            collect(*table, found)
        return coverage(found)
    header = find_header(text.head, known)
    if header is None:
        raise UnreadableOutput(
            "No header was found. A measurement table needs the columns metric and value, or a "
            "column for each metric with its unit, such as `gpu.power (W)`."
        )
    if header.row:
        report_rows_above(text, header, found)
    body = text.after(header.row + 1)
    if not text.terminated:
        body = without_cut_row(body, header, found)
    width = len(header.headings)
    grid = read_grid(body.blocks(), header.delimiter, width, range(width), pad=True)
    collect(header, only_data(grid, header, found, known), found)
    return coverage(found)
