"""Which machine was tested: planned against found, and what differs between two snapshots."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evidence.cards import Card, in_order, named_card
from evidence.judging.evaluation import Evaluation, Verdict
from evidence.measuring import derived
from evidence.measuring.facts import COUNTERS, FACTS, PARTS, VERSIONS, Fact
from evidence.plan.schema import Plan
from evidence.plan.wording import describe_criterion
from evidence.views.study import Study

NAMES = {
    **FACTS,
    **{m: name[0].upper() + name[1:] for m, name in VERSIONS.items()},
    **PARTS,
    **COUNTERS,
}
NAMES |= {
    "gpu.model": "GPU model",
    "gpu.memory_total": "GPU memory",
    "system.serial": "Server's serial",
}
_MOMENTS = {"before": "before", None: "during", "after": "after"}


@dataclass(frozen=True)
class Snapshot:
    id: str
    title: str
    facts: Sequence[Fact]


@dataclass(frozen=True)
class Compared:
    name: str
    planned: str
    found: str
    verdict: Verdict | None = None


@dataclass(frozen=True)
class SlotRow:
    bus_id: str
    card: Card | None
    serial: str
    planned: str
    #: In words; empty if nothing is planned for it.
    state: str
    is_wrong: bool


def snapshots(
    studies: Sequence[Study], node: str | None = None, card: str | None = None
) -> list[Snapshot]:
    found = []
    for study in studies:
        own = [
            f
            for f in study.inventory
            if node in (None, f.node) and (not card or (f.card and f.card.key == card))
        ]
        for moment, word in _MOMENTS.items():
            if facts := [fact for fact in own if fact.snapshot == moment]:
                found.append(
                    Snapshot(f"{word} {study.run}", f"{word.capitalize()} run {study.run}", facts)
                )
    return found


def _by_place(facts: Sequence[Fact]) -> dict[tuple[str, str, str], list[Fact]]:
    places: dict[tuple[str, str, str], list[Fact]] = defaultdict(list)
    for fact in facts:
        places[fact.metric, fact.card.key if fact.card else "", fact.part].append(fact)
    return places


def _texts(facts: Sequence[Fact]) -> str:
    return ", ".join(dict.fromkeys(fact.text for fact in facts))


def _name(fact: Fact) -> str:
    return ", ".join(filter(None, (NAMES[fact.metric], str(fact.card or ""), fact.part)))


def differences(first: Snapshot, second: Snapshot) -> Iterator[tuple[str, str, str]]:
    """A kind of fact that only one of them reports is no difference. A card that is gone is."""
    old, new = _by_place(first.facts), _by_place(second.facts)
    shared = {place[0] for place in old} & {place[0] for place in new}
    for place in (place for place in old | new if place[0] in shared):
        before, after = old.get(place, []), new.get(place, [])
        if _texts(before) != _texts(after):
            yield (
                _name((before or after)[0]),
                _texts(before) or "Not there",
                _texts(after) or "Not there",
            )


def latest(taken: Sequence[Snapshot]) -> list[Fact]:
    """Each kind of fact as the last snapshot with any has it."""
    by_metric: dict[str, list[Fact]] = {}
    for snapshot in taken:
        own: dict[str, list[Fact]] = defaultdict(list)
        for fact in snapshot.facts:
            own[fact.metric].append(fact)
        by_metric |= own
    return [fact for facts in by_metric.values() for fact in facts]


def listed(facts: Sequence[Fact]) -> list[tuple[str, str]]:
    return [
        (", ".join(filter(None, (NAMES[m], part))), _texts(own))
        for (m, _, part), own in _by_place(facts).items()
    ]


def planned_against_found(
    plan: Plan, result: Evaluation, node: str, facts: Sequence[Fact], cards: Sequence[Card]
) -> Iterator[Compared]:
    """What is planned is what the plan's requirements say of each part."""
    planned = plan.system.gpus_per_node
    yield Compared("Cards", str(planned), str(len(cards)) if cards else "Not identified")
    results = {one.id: one for one in result.requirements}
    for metric, name in (NAMES | {"topology.path": "Paths between cards"}).items():
        gates = [r for r in plan.requirements if r.metric == metric and not r.informational]
        counts: dict[str, int] = defaultdict(int)
        for own in _by_place([fact for fact in facts if fact.metric == metric]).values():
            counts[_texts(own)] += 1
        found = "; ".join(
            f"{count} × {text}" if count > 1 else text for text, count in counts.items()
        )
        if metric in COUNTERS or metric == "gpu.serial":
            continue
        for gate in gates:
            values = dict.fromkeys(
                str(row.value) for row in results[gate.id].values if node in row.nodes
            )
            if not values and node in results[gate.id].worst_passing:
                values = {str(results[gate.id].worst_passing[node][0]): None}
            words = found or ", ".join(values) or "Not reported"
            yield Compared(
                name,
                f"{describe_criterion(gate)} ({gate.id})",
                words,
                results[gate.id].nodes.get(node),
            )
        if found and not gates:
            yield Compared(name, "", found)


def slot_map(
    plan: Plan, node: str, facts: Sequence[Fact], cards: Sequence[Card]
) -> Iterator[SlotRow]:
    slots = [s for s in plan.system.slots if plan.host_names.spelt(s.node) == node]
    filled = []
    for card in in_order(cards):
        serial = _texts(
            [f for f in facts if f.metric == "gpu.serial" and f.card and f.card.key == card.key]
        )
        slot = derived.slot_of(plan, node, card) if card.bus_id else None
        wrong = derived.differences(slot, card, facts) if slot else None
        filled.append(slot)
        if slot:
            state = (
                f"Another {' and '.join(wrong)}"
                if wrong
                else "Cannot be told"
                if wrong is None
                else "As planned"
            )
        else:
            state = (
                "" if not slots else "No card is planned here" if card.bus_id else "Cannot be told"
            )
        planned = " ".join(filter(None, (slot.uuid, slot.serial))) if slot else ""
        is_wrong = bool(wrong) or bool(slots and card.bus_id and not slot)
        yield SlotRow(card.bus_id or "", card, serial, planned, state, is_wrong)
    for slot in (slot for slot in slots if slot not in filled):
        bus_id = (named_card(slot.bus_id) or Card()).bus_id or slot.bus_id
        yield SlotRow(
            bus_id,
            None,
            "",
            " ".join(filter(None, (slot.uuid, slot.serial))),
            "No card found here",
            True,
        )
