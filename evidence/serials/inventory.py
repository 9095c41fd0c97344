"""Which serial numbers each node has shown, and which it holds now."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from evidence.cards import Card
from evidence.measuring.facts import DISK_SERIAL, Fact
from evidence.measuring.measured import MeasuredRun
from evidence.plan.schema import Plan
from evidence.serials.spelling import Kind, is_placeholder, serial_key

_KINDS = {"system.serial": Kind.SERVER, "gpu.serial": Kind.CARD, DISK_SERIAL: Kind.DISK}


@dataclass
class Sighting:
    """One part in one node, from the first run that shows its serial to the last."""

    node: str
    kind: Kind
    serial: str
    #: For people: "Card 5".
    part: str
    card: Card | None
    first_seen: datetime
    last_seen: datetime
    last_run: str
    #: No later run shows that it has left the node.
    is_present: bool = True

    @cached_property
    def key(self) -> str:
        return serial_key(self.serial)


@dataclass(frozen=True)
class Inventory:
    nodes: tuple[str, ...]
    sightings: list[Sighting]
    #: By node, the kinds of part whose serials are all known, and when that was last shown.
    complete: dict[str, dict[Kind, datetime]] = field(default_factory=dict)

    @cached_property
    def _by_key(self) -> dict[str, list[Sighting]]:
        found = defaultdict(list)
        for one in sorted(self.sightings, key=lambda one: one.last_seen):
            found[one.key].append(one)
        return found

    @cached_property
    def _by_node(self) -> dict[str, list[Sighting]]:
        found = defaultdict(list)
        for one in self.sightings:
            found[one.node].append(one)
        return found

    def parts_of(self, node: str) -> list[Sighting]:
        """Those that have left it too."""
        return self._by_node.get(node, [])

    def history_of(self, serial: str) -> list[Sighting]:
        """The latest is last."""
        return self._by_key.get(serial_key(serial), [])

    def holders_of(self, serial: str) -> list[Sighting]:
        return [one for one in self.history_of(serial) if one.is_present]

    def complete_at(self, node: str, kind: Kind) -> datetime | None:
        return self.complete.get(node, {}).get(kind)


@dataclass(frozen=True)
class Look:
    """The parts that one run shows."""

    run: str
    stage: str
    start: datetime
    cards: dict[str, tuple[Card, ...]]
    serials: tuple[Fact, ...]


def look_at(run: MeasuredRun) -> Look:
    serials = (
        Fact(fact.metric, fact.node, fact.card, fact.text, fact.part)
        for fact in run.facts
        if fact.metric in _KINDS
    )
    return Look(run.run.id, run.run.stage, run.run.start, run.cards, (*dict.fromkeys(serials),))


def take_inventories(
    plan: Plan, looks: Iterable[Look], nodes: Iterable[str]
) -> dict[str, Inventory]:
    """Each node's own. It depends on no look at another node."""
    shelves: dict[str, dict[Kind, _Shelf]] = {node: {} for node in nodes}
    for look in sorted(looks, key=lambda one: (one.start, one.run)):
        told: dict[tuple[str, Kind], list[Fact]] = {(node, Kind.CARD): [] for node in look.cards}
        for fact in (fact for fact in look.serials if not is_placeholder(fact.text)):
            told.setdefault((fact.node, _KINDS[fact.metric]), []).append(fact)
        for (node, kind), facts in told.items():
            if node in shelves:
                shelves[node].setdefault(kind, _Shelf(plan, node, kind)).look(look, facts)
    return {
        node: Inventory(
            (node,),
            [one for shelf in own.values() for one in shelf.seen.values()],
            {node: {kind: shelf.complete_at for kind, shelf in own.items() if shelf.complete_at}},
        )
        for node, own in shelves.items()
    }


def joined(inventories: Collection[Inventory]) -> Inventory:
    return Inventory(
        tuple(node for one in inventories for node in one.nodes),
        [sighting for one in inventories for sighting in one.sightings],
        {node: kinds for one in inventories for node, kinds in one.complete.items()},
    )


class _Shelf:
    """One node's parts of one kind, followed from run to run."""

    def __init__(self, plan: Plan, node: str, kind: Kind) -> None:
        self._plan, self._node, self._kind = plan, node, kind
        self.seen: dict[str, Sighting] = {}
        self.complete_at: datetime | None = None

    def look(self, run: Look, facts: Sequence[Fact]) -> None:
        shown = {serial_key(fact.text): fact for fact in facts}
        start, is_cards = run.start, self._kind is Kind.CARD
        cards = run.cards.get(self._node, ()) if is_cards else ()
        wanted = self._plan.system.gpus_per_node
        is_whole = bool(shown) and (not is_cards or len(shown) >= wanted or self._sees_all(run))
        for key, one in self.seen.items():
            if one.is_present and key not in shown:
                one.is_present = not self._has_left(one.card, cards, facts, is_whole=is_whole)
        for key, fact in shown.items():
            earlier = self.seen.get(key)
            if earlier and earlier.is_present and earlier.card == fact.card:
                earlier.last_seen, earlier.last_run = start, run.run
                continue
            card = fact.card if is_cards else None
            if earlier and not (card and card.uuid):
                card = earlier.card or card
            place = (card.index or card.bus_id or "") if card else fact.part * (not is_cards)
            part, since = (
                f"{self._kind.capitalize()} {place}".strip(),
                earlier and earlier.first_seen,
            )
            self.seen[key] = Sighting(
                self._node, self._kind, fact.text, part, card, since or start, start, run.run
            )
        present = sum(one.is_present for one in self.seen.values())
        if is_whole and present >= len(cards):
            self.complete_at = start
        elif is_cards and present < max(len(cards), 1 if self.complete_at else wanted):
            self.complete_at = None
        elif is_cards and not self.complete_at:
            # Card by card: it holds as of the oldest reading.
            self.complete_at = min(one.last_seen for one in self.seen.values() if one.is_present)

    def _sees_all(self, run: Look) -> bool:
        plan, name = self._plan, run.stage
        if name not in plan.stages or plan.stages[name].per == "gpu":
            return False
        return plan.gpus_in(name) >= plan.system.gpus_per_node

    def _has_left(
        self, own: Card | None, cards: Sequence[Card], facts: Sequence[Fact], *, is_whole: bool
    ) -> bool:
        """For a part whose serial the run does not show."""
        uuids = {card.uuid for card in cards if card.uuid}
        if own is None or own.uuid is None:
            return is_whole
        if own.uuid in uuids:
            return any(fact.card and fact.card.uuid == own.uuid for fact in facts)
        is_displaced = own.bus_id and any(c.uuid and c.bus_id == own.bus_id for c in cards)
        return is_whole or bool(is_displaced) or len(uuids) >= self._plan.system.gpus_per_node
