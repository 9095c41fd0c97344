"""A certificate's annex: each accepted server and its cards, by serial number."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import NamedTuple

from evidence.judging.evaluation import Evaluation, State
from evidence.measuring.measured import MeasuredRun
from evidence.plan.schema import Plan
from evidence.runs.record import Record, Repair
from evidence.serials.spelling import is_placeholder, serial_key

NOT_REPORTED, SERVER, CARD = "not reported", "Server", "Card"
_HEADINGS = ("Server", "Part", "Position", "Model", "Serial number", "UUID", "Note")
#: A run that was botched, or is no evidence of this trial, vouches for no part.
_NOT_HEEDED = (State.VOIDED, State.BEFORE_AGREEMENT)


class Row(NamedTuple):
    server: str
    part: str
    position: str
    model: str
    serial: str
    uuid: str
    note: str


@dataclass
class _Part:
    """A server or a card, as the runs up to `seen` show it."""

    seen: datetime
    uuid: str = ""
    index: str = ""
    bus_id: str = ""
    serial: str = ""
    model: str = ""
    note: str = ""

    def is_same(self, other: "_Part") -> bool | None:
        """None if they have no kind of name in common."""
        if self.uuid and other.uuid:
            return self.uuid == other.uuid
        return self.serial == other.serial if self.serial and other.serial else None

    def has_place_of(self, other: "_Part") -> bool:
        if self.bus_id and other.bus_id:
            return self.bus_id == other.bus_id
        return bool(self.index) and self.index == other.index


def rows_of(
    accepted: Mapping[str, str],
    plan: Plan,
    runs: Iterable[MeasuredRun],
    result: Evaluation,
    record: Record,
) -> list[Row]:
    """`accepted` has each server with the note for its row."""
    unheeded = {run.id for run in result.runs if run.state in _NOT_HEEDED}
    servers: dict[str, list[_Part]] = defaultdict(list)
    cards: dict[str, list[list[_Part]]] = defaultdict(list)
    for run in sorted(runs, key=lambda one: (one.run.start, one.run.id), reverse=True):
        if run.run.id not in unheeded:
            for node, (server, own) in _parts_in(run).items():
                servers[node] += [server] if server.serial else []
                cards[node].append(own)
    repairs: dict[str, list[Repair]] = defaultdict(list)
    for repair in sorted(record.all(Repair), key=lambda one: one.at):
        repairs[plan.host_names.spelt(repair.node)].append(repair)
    rows, planned = [], plan.system.gpus_per_node
    for node, note in accepted.items():
        row = _row(node, SERVER, next(iter(servers[node]), None), repairs[node])
        rows.append(row._replace(note=" ".join(filter(None, (note, row.note)))))
        present = _present_cards(cards[node], planned, repairs[node])
        lacking = [None] * (planned - len(present))
        rows += (_row(node, CARD, card, repairs[node]) for card in (*present, *lacking))
    return rows


def _parts_in(run: MeasuredRun) -> dict[str, tuple[_Part, list[_Part]]]:
    servers = {node: _Part(run.run.start) for node in run.nodes}
    cards: dict[str, dict[str, _Part]] = defaultdict(dict)
    facts = [fact for fact in run.facts if fact.metric in ("gpu.serial", "gpu.model")]
    listed = ((node, card) for node, own in run.cards.items() for card in own)
    for node, card in (*listed, *((fact.node, fact.card) for fact in facts)):
        if card and not card.key.startswith("MIG-"):
            names = (card.uuid or "", card.index or "", card.bus_id or "")
            cards[node].setdefault(card.key, _Part(run.run.start, *names))
    for fact in run.facts:
        kind, _, trait = fact.metric.partition(".")
        if trait not in ("serial", "model") or is_placeholder(fact.text):
            continue
        if kind == "system" and fact.node in servers:
            setattr(servers[fact.node], trait, fact.text)
        elif kind == "gpu" and fact.card and fact.card.key in cards[fact.node]:
            setattr(cards[fact.node][fact.card.key], trait, fact.text)
    return {
        node: (server, [card for card in cards[node].values() if card.uuid or card.serial])
        for node, server in servers.items()
    }


def _present_cards(
    sightings: Sequence[Sequence[_Part]], planned: int, repairs: Sequence[Repair]
) -> list[_Part]:
    """From the latest run backwards. An earlier run adds only what no later one has displaced."""
    present: list[_Part] = []
    has_changed = False
    for cards in sightings:
        others = []
        for card in cards:
            same = next((one for one in present if one.is_same(card)), None)
            if not (same or has_changed or any(repair.at > card.seen for repair in repairs)):
                # One tool gave only its UUID, and another only its serial.
                unsure = (one for one in present if one.is_same(card) is None)
                same = next((one for one in unsure if one.has_place_of(card)), None)
            if same is None:
                others.append(card)
                continue
            for trait in ("uuid", "index", "bus_id", "serial", "model"):
                setattr(same, trait, getattr(same, trait) or getattr(card, trait))
        taken = {one.bus_id for one in present} - {""}
        added = [card for card in others if card.bus_id not in taken]
        if present and len(present) + len(added) > planned:
            added = [card for card in added if not any(map(card.has_place_of, present))]
            # If it cannot be told which of them left, none is vouched for.
            added = added if len(present) + len(added) <= planned else []
        for gone in (card for card in others if card not in added):
            has_changed = True
            for new in (one for one in present if not one.serial and one.has_place_of(gone)):
                fitted = _after_repairs(gone, repairs)
                if gone.serial != fitted.serial and fitted.seen <= new.seen:
                    new.serial, new.note = fitted.serial, fitted.note
        present += added
    return sorted(present, key=lambda card: (card.index.zfill(5), card.bus_id, card.uuid))


def _after_repairs(part: _Part, repairs: Sequence[Repair]) -> _Part:
    """What stands in its place by the repairs that were recorded since it was last seen."""
    for repair in [one for one in repairs if one.at > part.seen]:
        day = f"{repair.at.astimezone(UTC):%Y-%m-%d}"
        swaps = {serial_key(one.serial_out): one.serial_in for one in repair.parts}
        if part.serial and (key := serial_key(part.serial)) in swaps:
            note = f"Replaced on {day}. The serial is from the record of that repair."
            note = note if swaps[key] else f"Taken out on {day}."
            part = _Part(repair.at, "", part.index, part.bus_id, swaps[key], note=note)
        elif not swaps or "" in swaps or not part.serial:
            part = replace(part, note=f"Last seen before the repair of {day}.")
    return part


def _row(node: str, kind: str, seen: _Part | None, repairs: Sequence[Repair]) -> Row:
    if seen is None:
        return Row(node, kind, "", "", NOT_REPORTED, "", "")
    part = _after_repairs(seen, repairs)
    position, serial = part.index or part.bus_id, part.serial or NOT_REPORTED
    return Row(node, kind, position, part.model, serial, part.uuid, part.note)


def as_csv(rows: Iterable[Row]) -> bytes:
    """With the mark by which a spreadsheet knows UTF-8, and no cell that it would compute."""
    writer = csv.writer(text := io.StringIO())
    for row in (_HEADINGS, *rows):
        cells = (" ".join(cell.split()) for cell in row)
        writer.writerow(f"'{cell}" if cell[:1] in tuple("=+-@＝＋－＠") else cell for cell in cells)
    return text.getvalue().encode("utf-8-sig")


def from_csv(content: bytes) -> Iterator[Row]:
    _, *rows = csv.reader(io.StringIO(content.decode("utf-8-sig")))
    return (Row(*row) for row in rows)
