"""A supplier's packing list, as it was sent: the serial numbers in it, and whose they are."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise

from evidence.errors import InvalidDocument
from evidence.formats.decoding import decode
from evidence.hosts import HostNames, name_some
from evidence.plan import spreadsheet
from evidence.serials.list_columns import HEADER_WITHIN, Columns, columns_of, looks_like_serial
from evidence.serials.spelling import Kind, is_placeholder, kind_named, rounded_range, serial_key

MOST_BYTES, MOST_ROWS, MOST_SERIALS = spreadsheet.MOST_BYTES, 50_000, 100_000
_TOTAL = re.compile(r"(?i)(?:grand |sub-? ?)?totals?:?")
_LABEL = re.compile(r"(?i)\b(?:s/n[:#\s]*|(?:sn|serial(?: no\.?| number)?)\s*[:#]\s*)")


@dataclass(frozen=True)
class Listed:
    serial: str
    #: What the list calls the part.
    part: str
    #: None where its words do not say.
    kind: Kind | None
    #: "sheet “Cards”", if there are several.
    sheet: str
    row: int
    #: The name or label of its server, and that server's serial, as far as the list gives them.
    host: str = ""
    chassis: str = ""
    #: The serials of its row are those of one server.
    is_in_a_servers_row: bool = False

    @property
    def place(self) -> str:
        return _place(self.sheet, self.row)


def _place(sheet: str, row: int) -> str:
    return f"{sheet}, row {row}" if sheet else f"row {row}"


@dataclass(frozen=True)
class Reading:
    items: list[Listed] = field(default_factory=list)
    #: Which columns were read, and what was passed over.
    notes: list[str] = field(default_factory=list)


def read_packing_list(content: bytes, nodes: Sequence[str]) -> Reading:
    """Raises InvalidDocument. `nodes` only help to tell which column names the servers."""
    if len(content) > MOST_BYTES:
        raise InvalidDocument(f"A packing list may have {MOST_BYTES // 2**20} MiB.")
    sheets, hosts, reading = _sheets(content), HostNames(nodes), Reading()
    #: A server's serial that stands beside each of its parts is listed once.
    beside: dict[tuple[str, str], Listed] = {}
    for title, rows in sheets:
        sheet = _Sheet(title, rows, hosts, is_one_of_several=len(sheets) > 1)
        for item, is_beside in sheet.items():
            if is_beside:
                beside.setdefault((serial_key(item.serial), item.host), item)
            else:
                reading.items.append(item)
            if len(reading.items) + len(beside) > MOST_SERIALS:
                raise InvalidDocument(f"A packing list may have {MOST_SERIALS:,} serial numbers.")
        reading.notes.extend(sheet.notes())
    own_rows = {serial_key(item.serial) for item in reading.items}
    named = {key for key, host in beside if host}
    reading.items[:0] = (
        item
        for (key, host), item in beside.items()
        if key not in own_rows and (host or key not in named)
    )
    if not reading.items:
        raise InvalidDocument(
            "No serial numbers were found in it. Give each column of them a heading with the "
            "word “Serial” or “S/N”, such as “GPU 1 serial”."
        )
    return reading


def _sheets(content: bytes) -> list[tuple[str, list[list[str]]]]:
    if content.startswith(b"PK"):
        found = spreadsheet.workbook_sheets(content, MOST_ROWS + 1)
    else:
        found = iter([("", _csv_rows(decode(content)))])
    sheets, count = [], 0
    for title, rows in found:
        count += sum(map(any, rows))
        if count > MOST_ROWS or len(rows) > MOST_ROWS:
            raise InvalidDocument(f"A packing list may have {MOST_ROWS:,} rows.")
        width = max((n + 1 for row in rows for n, text in enumerate(row) if text), default=0)
        if width > spreadsheet.MOST_COLUMNS:
            raise InvalidDocument(f"A packing list may have {spreadsheet.MOST_COLUMNS} columns.")
        if width:
            sheets.append(
                (title, [[*map(_cell, row[:width]), *[""] * width][:width] for row in rows])
            )
    return sheets


def _cell(text: str) -> str:
    """Without the marks that keep a spreadsheet from taking it for a number."""
    text = unicodedata.normalize("NFKC", text).replace("\u200b", "").strip().removeprefix("'")
    return text[2:-1] if text.startswith('="') and text.endswith('"') else text


def _csv_rows(text: str) -> list[list[str]]:
    if "\0" in text:
        raise InvalidDocument("It is neither CSV nor xlsx. Save it as one of those.")

    def rows(delimiter: str, most: int) -> list[list[str]]:
        lines = io.StringIO(text, newline="")
        return list(islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), most))

    try:
        # On a tie the comma comes last, since it may stand in 1,6523E+12.
        parted = {one: sum(len(r) > 1 for r in rows(one, 3 * HEADER_WITHIN)) for one in "\t;|,"}
        return rows(max(parted, key=lambda one: parted[one]), MOST_ROWS + 1)
    except csv.Error as error:
        raise InvalidDocument(f"It is not readable CSV: {error}.") from None


def _serials_in(cell: str) -> list[str] | None:
    """One cell may hold several. None if it holds something else."""
    text = _LABEL.sub("", cell).strip()
    if is_placeholder(text):
        return []
    pieces = re.findall(r"[^\s,;|]+", text)
    is_a_number = rounded_range(text) or serial_key(text).isdecimal()
    if len(pieces) > 1 and "e+" not in text.lower() and all(map(looks_like_serial, pieces)):
        return pieces
    if len(pieces) > 1 and not is_a_number:
        serials = [one for one in pieces if looks_like_serial(one)]
        return serials or None
    is_a_word = text.isalpha() and (len(text) < 7 or not text.isupper())
    is_an_error = text.startswith("#")  # such as #REF!
    return None if is_a_word or is_an_error or not 4 <= len(text) <= 100 else [text]


class _Sheet:
    def __init__(
        self, title: str, rows: list[list[str]], hosts: HostNames, *, is_one_of_several: bool
    ) -> None:
        self._title, self._rows, self._hosts = title, rows, hosts
        self._name = f"sheet “{title}”" if is_one_of_several else ""
        self._columns: Columns = columns_of(rows, hosts)
        self._passed_over: list[str] = []

    def items(self) -> list[tuple[Listed, bool]]:
        """Each with whether it only says which server the row's other parts are in."""
        columns = self._columns
        parts = [column for column in columns.serials if column != columns.chassis]
        found = list(islice(self._items(parts), MOST_ROWS + MOST_SERIALS + 1))
        if len(columns.serials) == 1 and columns.host is None:
            return _under_their_servers(found)
        return found

    def _items(self, parts: Sequence[int]) -> Iterator[tuple[Listed, bool]]:
        columns, host, chassis = self._columns, "", ""
        for number, row in islice(enumerate(self._rows, 1), columns.first_row, None):
            own_host, own_chassis = (
                "" if at is None or is_placeholder(row[at]) else row[at]
                for at in (columns.host, columns.chassis)
            )
            # A server is often named once, on the first row of its parts.
            if own_host or own_chassis or not any(row) or len(parts) != 1:
                host, chassis = own_host, own_chassis
            if row == columns.header or _TOTAL.fullmatch(next(filter(None, row), "")):
                continue
            for column in columns.serials:
                part, kind = self._described(column, row, is_alone=len(parts) <= 1)
                for serial in self._read(row[column], number):
                    item = Listed(
                        serial,
                        part[:100],
                        kind,
                        self._name,
                        number,
                        host[:200] or self._hosts.find(self._title) or "",
                        next(iter(_serials_in(chassis) or ()), ""),
                        columns.names_its_parts,
                    )
                    yield item, column == columns.chassis and bool(parts)

    def _read(self, cell: str, row: int) -> list[str]:
        serials = _serials_in(cell) if cell else []
        if serials is None:
            self._passed_over.append(f"“{cell[:40]}” in {_place(self._name, row)}")
        return serials or []

    def _described(
        self, column: int, row: Sequence[str], *, is_alone: bool
    ) -> tuple[str, Kind | None]:
        heading = " ".join(self._columns.header[column].split())
        if column == self._columns.chassis:
            return "Server", Kind.SERVER
        if (kind := kind_named(heading)) or not is_alone:
            return heading, kind
        texts = [row[at] for at in self._columns.descriptions if row[at]]
        for text in (*texts, self._title):
            if kind := kind_named(text):
                return text, kind
        return max(texts, key=len, default=""), None

    def notes(self) -> Iterator[str]:
        columns, where = self._columns, f" of {self._name}" if self._name else ""

        def named(column: int) -> str:
            return f"“{columns.header[column][:40]}”" if columns.header[column] else f"{column + 1}"

        if not columns.serials:
            yield f"No serial numbers were found in {self._name}."
            return
        listed = name_some([*map(named, columns.serials)], 20)
        yield f"Serials{where} were read from column{'s' * (len(columns.serials) > 1)} {listed}."
        if columns.host is not None:
            yield f"Servers{where} go by column {named(columns.host)}."
        if self._passed_over:
            yield f"Not taken as serial numbers: {name_some(self._passed_over, 5)}."


def _under_their_servers(found: list[tuple[Listed, bool]]) -> list[tuple[Listed, bool]]:
    """For a list in which each server's row is followed by those of its parts."""
    is_server = [item.kind is Kind.SERVER for item, _ in found]
    if sum(is_server) < 2 or not is_server[0] or (True, True) in pairwise([*is_server, True]):
        return found
    placed, chassis = [], ""
    for item, is_beside in found:
        chassis = item.serial if item.kind is Kind.SERVER else chassis
        placed.append((replace(item, chassis=chassis), is_beside))
    return placed
