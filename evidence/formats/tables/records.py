"""Measurement tables in JSON: an object on each line, or a list of objects."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from evidence.errors import UnreadableOutput
from evidence.formats import limits
from evidence.formats.cleaning import strip_start
from evidence.formats.reader import Collector, Match
from evidence.formats.tables.grid import Column, Grid
from evidence.formats.tables.header import Header, interpret
from evidence.formats.text import Text

_COMMENT = re.compile(r"\n *(?:#|//).*")
_START = re.compile(r"(?:\s*+(?:#|//).*)*+\s*+(?:\[\s*+)?(?=\{)")
_BETWEEN = re.compile(r"[\s,\[\]]*+")


class _Fields(list[tuple[str, Any]]):
    """An object's members in order, so that a repeated name is seen and not overwritten."""


# Numbers stay text, as in a CSV cell: a version written 12.10 keeps its zero.
_DECODER = json.JSONDecoder(
    object_pairs_hook=_Fields, parse_float=str, parse_int=str, parse_constant=str
)


def looks_like_json(head: str) -> bool:
    return bool(_START.match(head))


def recognise(head: str, known: Collection[str]) -> Match:
    try:
        head = strip_start(_COMMENT, head)
        first, _ = _DECODER.raw_decode(head, head.index("{"))
        header = interpret([name for name, _ in _flat(first, 0)], known)
    except (ValueError, RecursionError, UnreadableOutput):
        return Match.NO
    # Other tools' JSON has dotted names too, so a wide record needs a known metric.
    return header.match if header and header.match >= Match.LIKELY else Match.NO


def tables(text: Text, found: Collector, known: Collection[str]) -> Iterator[tuple[Header, Grid]]:
    """A table for each set of names that the records have."""
    rows: dict[tuple[str, ...], tuple[list[int], list[str]]] = defaultdict(lambda: ([], []))
    distinct: dict[str, str] = {}
    for count, (number, record) in enumerate(_records(text, found), start=1):
        if not isinstance(record, _Fields):
            raise UnreadableOutput(f"Line {number}: expected an object with metric and value.")
        fields = _flat(record, number)
        lines, cells = rows[tuple(name for name, _ in fields)]
        lines.append(number)
        cells += (distinct.setdefault(cell, cell) for _, cell in fields)
        if count % 1000 == 0:
            limits.require(count, limits.TABLE_ROWS, "rows")
            limits.require(len(rows), limits.TABLE_COLUMNS, "kinds of record")
    for names, (lines, cells) in rows.items():
        header = interpret(names, known)
        if header is None:
            raise UnreadableOutput(f"Line {lines[0]}: the record needs a metric and a value.")
        table = np.array(cells, object).reshape(len(lines), len(names))
        columns = {at: Column(*pd.factorize(table[:, at])) for at in range(len(names))}
        yield header, Grid(columns, np.array(lines, np.int32))


def _records(text: Text, found: Collector) -> Iterator[tuple[int, Any]]:
    text = text.edited(partial(strip_start, _COMMENT))
    first = text.head.lstrip().partition("\n")[0].rstrip()
    is_document = first.startswith("[") or not first.endswith("}")
    pieces = [(0, text.whole())] if is_document else text.lines()
    last = text.tail(1)[0][0]
    for number, piece in pieces:
        at = row = counted = 0
        while (at := _skip(piece, at)) < len(piece):
            row, counted = row + piece.count("\n", counted, at), at
            line = number or text.raw_line(row + 1)
            try:
                record, at = _DECODER.raw_decode(piece, at)
            except json.JSONDecodeError as error:
                if (number or text.raw_line(error.lineno)) == last and "}" not in piece[
                    error.pos :
                ]:
                    found.cut_off(f"The file stops inside the record on line {line}.")
                    return
                raise UnreadableOutput(f"Line {line} is not valid JSON: {error.msg}.") from None
            yield line, record
        if first.startswith("[") and not piece.rstrip().endswith("]"):
            found.cut_off("The file stops before the list of records ends.")


def _skip(text: str, at: int) -> int:
    between = _BETWEEN.match(text, at)
    return between.end() if between else at


def _flat(record: _Fields, number: int) -> list[tuple[str, str]]:
    """The record's cells. Labels may be gathered in an object, as `rackproof parse` prints them."""
    fields = []
    for name, value in record:
        for key, cell in value if name == "labels" and type(value) is _Fields else [(name, value)]:
            if isinstance(cell, list):
                raise UnreadableOutput(f"Line {number}: {key!r} must be one value, not several.")
            text = cell if isinstance(cell, str) else "" if cell is None else str(cell).lower()
            if not (text + key).isascii():  # JSON can spell half a character; UTF-8 cannot
                key, text = (part.encode(errors="replace").decode() for part in (key, text))
            fields.append((key, text))
    return fields
