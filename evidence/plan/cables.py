"""A cable list, as people save it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from evidence.documents.model import nearest
from evidence.errors import InvalidDocument
from evidence.formats.decoding import decode
from evidence.hosts import HostNames
from evidence.plan import port_names, spreadsheet
from evidence.plan.cable_columns import Columns, columns_in

CABLE_STATUS = "cable.status"
MOST_CABLES = 30_000
#: Rows of titles may stand above the header.
_HEADER_WITHIN = 30
#: Of a whole port of four lanes, in Gb/s.
_GENERATIONS = {"qdr": 40, "fdr": 56, "edr": 100, "hdr": 200, "ndr": 400, "xdr": 800}
_RATE = re.compile(r"(?:[hnx]dr)?(\d{1,7}(?:[.,]\d)?)(?:([gm])(?:be|bits?|bps|b)?(?:/s)?)?")
_NOTHING = ("", "-", "–", "—", "n/a", "none", "unused", "spare", "empty")


@dataclass(frozen=True)
class End:
    """One end of a cable."""

    #: A node as the plan spells it, or a switch.
    name: str
    port: str
    guid: str = ""
    is_node: bool = False

    @cached_property
    def box(self) -> str:
        """Equal for the ports of one node or switch."""
        return self.name if self.is_node else self.guid or port_names.switch_key(self.name)

    @cached_property
    def key(self) -> tuple[str, object]:
        spelling = port_names.node_port_key if self.is_node else port_names.switch_port_key
        return self.box, spelling(self.port)

    @property
    def box_words(self) -> str:
        if self.guid and not self.is_node and port_names.is_factory_name(self.name):
            return self.guid
        return self.name or "an unnamed switch"

    def __str__(self) -> str:
        is_a_number = re.fullmatch(r"[\d/]+", self.port)
        return f"{self.box_words} {'port ' if is_a_number else ''}{self.port}".strip()


@dataclass(frozen=True)
class Cable:
    line: int
    ends: tuple[End, End]
    rate_gb_per_s: float | None


def cable_list_text(content: bytes) -> str:
    """A CSV or xlsx file as the text for a plan's `system.cables`. Raises InvalidDocument."""
    if len(content) > spreadsheet.MOST_BYTES:
        raise InvalidDocument(f"A cable list may have {spreadsheet.MOST_BYTES // 2**20} MiB.")
    if content.startswith(b"PK"):
        rows = _rows_of_all_sheets(content)
    elif "\0" in (text := decode(content)):
        raise InvalidDocument("It is neither CSV nor xlsx. Save it as one of those.")
    else:
        rows = _table(text)[0]
    text = _as_csv(rows)
    read_cables(text, ())
    return text


def _rows_of_all_sheets(content: bytes) -> list[list[str]]:
    """Lists often have a sheet for each switch or rack, and a cover."""
    rows: list[list[str]] = []
    first = None
    for title, own in spreadsheet.workbook_sheets(content, MOST_CABLES + 2 * _HEADER_WITHIN):
        header = next((row for row in own[:_HEADER_WITHIN] if columns_in(row)), None)
        if header and first is None:
            first, rows = header, own
        elif header and first and columns_in(header) == columns_in(first):
            rows += own[own.index(header) + 1 :]
        elif header or any(port_names.is_adapter(cell) for row in own for cell in row):
            raise InvalidDocument(f"Give the sheet “{title}” the same header as the other cables.")
        if sum(map(any, rows)) > MOST_CABLES + _HEADER_WITHIN:
            raise InvalidDocument(f"A cable list may have {MOST_CABLES:,} cables.")
    return rows


def as_download(text: str) -> bytes:
    """For a spreadsheet program, in which no cell may become a formula."""
    rows = [[re.sub(r"^(?=[=+\-@])", "'", cell) for cell in row] for row in _table(text)[0]]
    return _as_csv(rows).encode("utf-8-sig")


def _as_csv(rows: Sequence[Sequence[str]]) -> str:
    width = max((n + 1 for row in rows for n, cell in enumerate(row) if cell), default=0)
    text = io.StringIO()
    cut = (row[:width] if any(row) else [] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(cut)
    return text.getvalue().rstrip("\n") + "\n"


@lru_cache(maxsize=4)
def read_cables(text: str, nodes: tuple[str, ...], *, strict: bool = True) -> tuple[Cable, ...]:
    """Raises InvalidDocument with the line. With no `nodes`, any name may be a node's.

    A list that is agreed is read without `strict`, since its nodes may be known only afterwards.
    """
    rows, header, columns = _table(text)
    hosts, cables = HostNames(nodes), []
    for line, row in enumerate(rows[header + 1 :], header + 2):
        if row != rows[header] and not "".join(row).startswith("#"):
            try:
                cables += _cable(line, columns, row, hosts)
            except ValueError as error:
                raise InvalidDocument(f"line {line} of the cable list: {error}") from None
    if not 1 <= len(cables) <= MOST_CABLES:
        raise InvalidDocument(f"Expected from 1 to {MOST_CABLES:,} cables under the header.")
    cables = list(_each_once(cables, strict))
    if nodes and strict:
        _refuse_unknown_nodes(cables, nodes)
    return tuple(cables)


def _table(text: str) -> tuple[list[list[str]], int, Columns]:
    """Its rows, which of them is the header, and what that says."""
    for delimiter in ",;\t":
        lines = io.StringIO(text.removeprefix("\ufeff"), newline="")
        try:
            read = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            rows = [[" ".join(cell.split()).removeprefix("'") for cell in row] for row in read]
        except csv.Error as error:
            raise InvalidDocument(f"The cable list is not readable CSV: {error}.") from None
        for number, row in enumerate(rows[:_HEADER_WITHIN]):
            if columns := columns_in(row):
                return rows, number, columns
    raise InvalidDocument(
        "The cable list needs a header that names both ends, such as "
        "`node,port,switch,switch port` or `from,from port,to,to port`."
    )


def _cable(line: int, columns: Columns, row: list[str], hosts: HostNames) -> list[Cable]:
    """Empty for a row that lists a spare port."""

    def cell(column: int | None) -> str:
        text = row[column] if column is not None and column < len(row) else ""
        return "" if text.casefold() in _NOTHING else text

    sides = [{kind: cell(column) for kind, column in side.items()} for side in columns.sides]
    if not all(any(side.values()) for side in sides):
        if sum(map(bool, row)) > 1 and not any(text.casefold() in _NOTHING[1:] for text in row):
            raise ValueError("it gives only one end. Give the other, or write `unused` there.")
        return []
    first, second = (_end(side, hosts) for side in sides)
    return [Cable(line, (first, second), _rate(cell(columns.rate)))]


def _end(cells: dict[str, str], hosts: HostNames) -> End:
    name, port, adapter, guid = (cells.get(key, "") for key in ("name", "port", "adapter", "guid"))
    if guid and not port_names.guid_in(guid):
        raise ValueError(f"`{guid[:60]}` is no GUID of 16 hexadecimal digits.")
    guid = port_names.guid_in(guid or name)
    host, _, described = name.partition(" ")
    if port_names.is_adapter(described) and not adapter:
        name, adapter = host, described
    if adapter and (port.isdecimal() or not port):
        port = port_names.adapter_port(adapter, port)
    if not (port and (name or guid)):
        raise ValueError("each end needs a name and a port.")
    if node := hosts.find(name):
        return End(node, port, is_node=True)
    return End(port_names.switch_name(name), port, guid)


def _rate(text: str) -> float | None:
    if not text:
        return None
    word = re.sub(r"^(4x|ib-?)|[\s-]", "", text.casefold())
    if word in _GENERATIONS:
        return _GENERATIONS[word]
    found = _RATE.fullmatch(word)
    if not found or "B/s" in text:
        raise ValueError(f"`{text[:60]}` is no rate, such as 400 Gb/s or NDR.")
    number = float(found[1].replace(",", "."))
    # ethtool gives rates in Mb/s, and no port has 1,000 Gb/s.
    is_in_megabits = found[2] == "m" or (not found[2] and number >= 1000 and number != 1600)
    return number / 1000 if is_in_megabits else number


def _each_once(cables: Sequence[Cable], strict: bool) -> Iterator[Cable]:
    """A cable may be listed from both its ends, but no port takes two."""
    kept: dict[int, Cable] = {}
    taken: dict[object, Cable] = {}
    for cable in cables:
        keys = [end.key for end in cable.ends]
        earlier = taken.get(keys[0])
        if earlier and [end.key for end in reversed(earlier.ends)] == keys:
            rate = max(kept[earlier.line].rate_gb_per_s or 0, cable.rate_gb_per_s or 0)
            kept[earlier.line] = replace(earlier, rate_gb_per_s=rate or None)
            continue
        for end in cable.ends:
            if strict and end.key in taken:
                raise InvalidDocument(
                    f"line {cable.line} of the cable list: {end} already has a cable, in line "
                    f"{taken[end.key].line}."
                )
            taken[end.key] = cable
        kept[cable.line] = cable
    return iter(kept.values())


def _refuse_unknown_nodes(cables: Sequence[Cable], nodes: tuple[str, ...]) -> None:
    """What is no node is a switch, unless its port or its name is like a node's."""

    def letters(name: str) -> str:
        return re.sub(r"[\W\d_]", "", port_names.switch_key(name))

    node_letters = set(map(letters, nodes)) - {""}
    leaves = {end.box for one in cables if any(e.is_node for e in one.ends) for end in one.ends}
    for cable in cables:
        for end in (end for end in cable.ends if not end.is_node):
            is_named_like_a_node = letters(end.name) in node_letters and end.box not in leaves
            if is_named_like_a_node or port_names.is_adapter(end.port):
                raise InvalidDocument(
                    f"line {cable.line} of the cable list: `{end.name}` is not among the "
                    f"system's nodes.{nearest(end.name, nodes)}"
                )
    if not leaves:
        raise InvalidDocument("The cable list names none of the system's nodes.")
