"""What the inventories say of a repair: which parts it changed, and where they contradict it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC

from evidence.cards import is_card
from evidence.judging.evaluation import Evaluation
from evidence.runs.record import Repair, RepairedPart
from evidence.serials.inventory import Inventory, Sighting
from evidence.serials.spelling import Kind, kind_named, serial_key


@dataclass(frozen=True)
class Swap:
    """A part that a repair of its node is likely to be about."""

    out: Sighting
    came_in: Sighting | None = None


def likely_swaps(
    inventory: Inventory, result: Evaluation, node: str, recorded: Sequence[Repair]
) -> list[Swap]:
    """The parts that have left the node, then its cards that failed, unless a repair has them."""
    known = {
        serial_key(part.serial_out) for one in recorded if one.node == node for part in one.parts
    }
    own = inventory.parts_of(node)
    gone = sorted((one for one in own if not one.is_present), key=lambda one: one.last_seen)
    swaps = [Swap(out, _successor(inventory, out)) for out in gone]
    failing = _failing_cards(result, node)
    swaps += (Swap(one) for one in own if one.is_present and _is_among(one, failing))
    return [swap for swap in swaps if swap.out.key not in known]


def _successor(inventory: Inventory, out: Sighting) -> Sighting | None:
    """The part that next stood in its place, or the only one that came for the only one to go."""
    alike = [one for one in inventory.parts_of(out.node) if one.kind is out.kind]
    later = [one for one in alike if one.first_seen > out.last_seen]
    if len(later) == 1 == sum(not one.is_present for one in alike):
        return later[0]
    in_its_place = (one for one in later if _is_same_place(one, out))
    return min(in_its_place, key=lambda one: one.first_seen, default=None)


def _is_same_place(first: Sighting, second: Sighting) -> bool:
    if first.card and second.card and first.card.bus_id and second.card.bus_id:
        return first.card.bus_id == second.card.bus_id
    return first.part == second.part


def _failing_cards(result: Evaluation, node: str) -> set[str]:
    rows = (row for one in result.requirements for row in one.failed if row.node == node)
    return {card for row in rows for card in (row.gpu, *row.event_cards) if card}


def _is_among(sighting: Sighting, names: Collection[str]) -> bool:
    return any(sighting.card and is_card(sighting.card, name) for name in names)


def repair_name(repair: Repair) -> str:
    return f"the repair of {repair.node} on {repair.at.astimezone(UTC):%Y-%m-%d}"


def contradictions(inventory: Inventory, repair: Repair, recorded: Sequence[Repair]) -> list[str]:
    """What runs since the repair show against it. `recorded` may explain a part's later moves."""
    later = [one for one in recorded if one.at >= repair.at and one != repair]
    moves = [(one.node, part) for one in later for part in one.parts]
    # One repair may exchange two cards of a node.
    put_in = {(node, serial_key(part.serial_in)) for node, part in moves}
    put_in |= {(repair.node, serial_key(part.serial_in)) for part in repair.parts}
    taken_out = {(node, serial_key(part.serial_out)) for node, part in moves}
    found = []
    for part in repair.parts:
        for seen in inventory.history_of(part.serial_out):
            if seen.last_seen > repair.at and (seen.node, seen.key) not in put_in:
                where = "still shows it in" if seen.node == repair.node else "shows it in"
                found.append(
                    f"{part.part}: serial {part.serial_out} was taken out of {repair.node}, but "
                    f"run {seen.last_run} {where} {seen.node}."
                )
        is_meant_to_stay = (repair.node, serial_key(part.serial_in)) not in taken_out
        if part.serial_in and is_meant_to_stay and _is_absent(inventory, repair, part):
            found.append(
                f"{part.part}: serial {part.serial_in} was put into {repair.node}, but the node's "
                "latest inventory does not show it."
            )
    return found


def _is_absent(inventory: Inventory, repair: Repair, part: RepairedPart) -> bool:
    known = (*inventory.history_of(part.serial_in), *inventory.history_of(part.serial_out))
    kind = known[0].kind if known else kind_named(part.part) or Kind.OTHER
    taken = inventory.complete_at(repair.node, kind)
    is_there = any(one.node == repair.node for one in inventory.holders_of(part.serial_in))
    return taken is not None and taken > repair.at and not is_there


def never_seen(inventory: Inventory, repair: Repair) -> Iterator[str]:
    """Serials that are said to have gone out, though the node never showed them."""
    kinds = {one.kind for one in inventory.parts_of(repair.node) if one.first_seen < repair.at}
    for part in (one for one in repair.parts if one.serial_out and kind_named(one.part) in kinds):
        if all(one.node != repair.node for one in inventory.history_of(part.serial_out)):
            yield f"{part.part}: no inventory of {repair.node} has shown serial {part.serial_out}."


def new_part(inventory: Inventory, repair: Repair, part: RepairedPart) -> Sighting | None:
    """What a run since the repair shows to have come in, even if the repair did not yet know it."""
    if part.serial_in:
        seen = inventory.history_of(part.serial_in)
    else:
        gone = (one for one in inventory.history_of(part.serial_out) if not one.is_present)
        seen = [new for one in gone if (new := _successor(inventory, one))]
    return next(
        (one for one in seen if one.node == repair.node and one.last_seen > repair.at), None
    )
