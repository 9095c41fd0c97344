"""Someone's own table of results, with a row for each card, node or pair."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from evidence.documents.model import nearest
from evidence.errors import InvalidDocument
from evidence.formats.decoding import decode
from evidence.formats.tables.rows import TOTALS
from evidence.hosts import expand_hosts, name_some
from evidence.importing.fleet import Fleet, near_peers

_MOST_BYTES = 256 * 2**20
#: Each role, with the headings that are taken for it.
ROLES = {
    "node": ("node", "nodes", "host", "hostname"),
    "rack": ("rack", "cabinet"),
    "uuid": ("uuid", "gpu_uuid"),
    "gpu": ("gpu", "device", "dev_id", "index"),
    "temperature": ("temperature", "temp"),
    "power": ("power", "pwr"),
    "clock": ("clock", "sm_clock", "freq"),
}
_CONDITIONS = {
    "temperature": ("gpu.temperature", "degC"),
    "power": ("gpu.power", "W"),
    "clock": ("gpu.sm_clock", "MHz"),
}


@dataclass(frozen=True)
class Mapping:
    value: str | None
    unit: str = ""
    lower_is_better: bool = False
    by: Sequence[str] = ()
    #: A role and its column, where the heading is not a usual one.
    roles: Sequence[tuple[str, str]] = ()


def _rows(source: Path, value: str | None) -> list[dict[str, str]]:
    if source.stat().st_size > _MOST_BYTES:
        raise InvalidDocument(f"a table to import may have {_MOST_BYTES // 2**20} MiB.")
    text = decode(source.read_bytes()).lstrip("\r\n")
    # A title may stand above the header, which is the first line that names the result.
    name = rf'(?im)^(?:[^\n]*[,;\t])?[ "]*{re.escape(value or "")}[ "]*(?:[,;\t]|\r?$)'
    start = found.start() if value and (found := re.search(name, text[:4000])) else 0
    text = "\n" * text.count("\n", 0, start) + text[start:]
    delimiter = max(",;\t", key=text.lstrip("\n").partition("\n")[0].count)
    try:
        lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
        header = [name.strip().lower() for name in next(filter(None, lines), ())]
        rows = [(lines.line_num, row) for row in lines if any(map(str.strip, row))]
    except csv.Error as error:
        raise InvalidDocument(f"it is not readable CSV: {error}.") from None
    for name in (name for name, count in Counter(header).items() if name and count > 1):
        raise InvalidDocument(f"the column `{name}` is there twice.")
    for line in (line for line, row in rows if len(row) != len(header)):
        raise InvalidDocument(f"line {line} does not have the header's {len(header)} cells.")
    if not rows or len(header) < 2:
        raise InvalidDocument("expected a CSV table, SuperBench results or a ReFrame report.")
    return [dict(zip(header, map(str.strip, row), strict=True)) for _, row in rows]


def from_table(source: Path, mapping: Mapping, tolerance: Decimal) -> Fleet:
    try:
        return _Table(_rows(source, mapping.value), mapping).fleet(tolerance)
    except (InvalidDocument, ValueError) as error:
        raise InvalidDocument(f"{source}: {error}") from None


class _Table:
    def __init__(self, rows: list[dict[str, str]], mapping: Mapping) -> None:
        self._rows, self._mapping, header = rows, mapping, [name for name in rows[0] if name]
        self._column = {
            role: found for role, names in ROLES.items() for found in names[::-1] if found in header
        } | {role: name.lower() for role, name in mapping.roles}
        if not mapping.value:
            raise ValueError(f"say with --value which of {name_some(header, 30)} holds the result.")
        self._value, self._by = mapping.value.lower(), [name.lower() for name in mapping.by]
        for name in (
            n for n in (self._value, *self._by, *self._column.values()) if n not in header
        ):
            raise ValueError(f"it has no column `{name}`.{nearest(name, header)}")
        if "node" not in self._column:
            raise ValueError("say with --column node=NAME which column names the node.")
        rows = self._rows = [r for r in rows if self._cell(r, "node").lower() not in TOTALS]
        if {"uuid", "gpu"} <= self._column.keys():
            # Where each job saw one card, every card is number 0.
            cards = {(self._nodes(r), self._cell(r, "gpu"), self._cell(r, "uuid")) for r in rows}
            if len({card[:2] for card in cards}) < len(cards):
                del self._column["gpu"]
        self._metric = "imported." + re.sub(r"\W+", "_", self._value)
        self._labels = [f"by_{name}" if name in ROLES else name for name in self._by]

    def _cell(self, row: dict[str, str], role: str) -> str:
        return row[self._column[role]] if role in self._column else ""

    def _nodes(self, row: dict[str, str]) -> tuple[str, ...]:
        node, rack = self._cell(row, "node"), self._cell(row, "rack")
        # A bare number counts within its rack.
        return (f"{rack or 'node'}-{node}",) if node.isdecimal() else expand_hosts(node)

    def _observations(self, row: dict[str, str]) -> Iterator[list[str]]:
        nodes, by = self._nodes(row), [row[name] for name in self._by]
        result = [self._metric, row[self._value], self._mapping.unit]
        if len(nodes) == 2:
            # A collective between two nodes is a result of both directions.
            yield from ([*result, "", "", "", *ends, *by] for ends in (nodes, nodes[::-1]))
            return
        place = [nodes[0], self._cell(row, "gpu"), self._cell(row, "uuid"), "", ""]
        yield [*result, *place, *by]
        for role, (metric, unit) in _CONDITIONS.items():
            if value := self._cell(row, role):
                yield [metric, value, unit, *place, *[""] * len(by)]

    def fleet(self, tolerance: Decimal) -> Fleet:
        sizes = {len(self._nodes(row)) for row in self._rows}
        if sizes not in ({1}, {2}):
            raise ValueError("each row must name one node, or each row a pair.")
        cards: dict[str, set[str]] = defaultdict(set)
        racks: dict[str, dict[str, None]] = defaultdict(dict)
        table = csv.writer(text := io.StringIO(), lineterminator="\n")
        table.writerow(
            ["metric", "value", "unit", "node", "gpu", "uuid", "src", "dst", *self._labels]
        )
        for row in self._rows:
            table.writerows(self._observations(row))
            for node in self._nodes(row):
                cards[node].add(self._cell(row, "uuid") or self._cell(row, "gpu"))
                racks[self._cell(row, "rack")][node] = None
        gpus = max(len(own - {""}) for own in cards.values()) if sizes == {1} else 0
        rule = {
            "title": self._value,
            "metric": self._metric,
            "each": "node_pair" if sizes == {2} else "gpu" if gpus else "node",
            **({"by": self._labels} if self._by else {}),
            "statistic": "median",
            **near_peers(tolerance, better=-1 if self._mapping.lower_is_better else 1),
        }
        in_racks = {rack: sorted(own) for rack, own in sorted(racks.items()) if rack}
        return Fleet(
            sorted(cards), [rule], {"results.csv": text.getvalue().encode()}, gpus, in_racks
        )
