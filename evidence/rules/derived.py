"""Figures that Rackproof works out, as if a tool had reported them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from evidence.analysis import validity
from evidence.analysis.validity import Derived
from evidence.observations import Batch
from evidence.outputs import Coverage, ToolOutput
from evidence.plan.schema import Plan
from evidence.plan.system import Slot
from evidence.rules.cards import named_card
from evidence.rules.figures import Card
from evidence.rules.outputs import Output
from evidence.rules.summary import Fact
from evidence.rules.timelines import CONSTANTS, LINES, Timelines

FAMILY = "validity."
#: A damaged file with any of these may hide what a derived figure should have shown.
INPUTS = (*LINES, *CONSTANTS, "gpu.uuid", "gpu.serial")


def without_claims(output: Output) -> Output:
    """Nobody can upload these figures ready-made."""
    batches = tuple(
        batch for batch in output.section.batches if not batch.metric.startswith(FAMILY)
    )
    is_same = len(batches) == len(output.section.batches)
    return output if is_same else Output(output.file, replace(output.section, batches=batches))


def telemetry_figures(timelines: Timelines, gpus: int) -> Iterator[Derived]:
    for timeline in timelines.by_node.values():
        if timeline.cards:
            yield from validity.figures(timeline, gpus)


def differences(slot: Slot, card: Card, facts: Sequence[Fact]) -> list[str] | None:
    """How a card differs from what was planned for its slot. None if that cannot be told."""
    serials = {
        f.text for f in facts if f.metric == "gpu.serial" and f.card and f.card.key == card.key
    }
    planned, found = [], []
    if slot.uuid:
        planned.append(("UUID", (named_card(slot.uuid) or Card(slot.uuid)).key))
        found.append({card.uuid} - {None})
    if slot.serial:
        planned.append(("serial", slot.serial))
        found.append(set(serials))
    wrong = [
        name for (name, text), seen in zip(planned, found, strict=True) if seen and seen != {text}
    ]
    return wrong or ([] if all(found) else None)


def slot_of(plan: Plan, node: str, card: Card) -> Slot | None:
    own = (slot for slot in plan.system.slots if plan.host_names.spelt(slot.node) == node)
    return next((s for s in own if (named_card(s.bus_id) or Card()).bus_id == card.bus_id), None)


def slot_figures(
    plan: Plan, cards: dict[str, tuple[Card, ...]], facts: Sequence[Fact]
) -> Iterator[Derived]:
    for node, own in cards.items() if plan.system.slots else ():
        for card in own:
            slot = slot_of(plan, node, card) if card.bus_id else None
            wrong = differences(slot, card, [f for f in facts if f.node == node]) if slot else None
            matches = (
                None if not card.bus_id or (slot and wrong is None) else bool(slot and not wrong)
            )
            yield Derived("validity.slot_matches", node, card.key, matches)


def as_outputs(figures: Iterable[Derived], files: dict[str, str], otherwise: str) -> list[Output]:
    """`files` names, for each node, the file that people are led to."""
    batches: dict[str, list[Batch]] = {}
    for one in figures:
        labels = {"node": one.node, **({"gpu": one.card} if one.card else {})}
        values = np.array([one.value], object if isinstance(one.value, bool) else np.float64)
        batch = Batch(one.metric, one.unit, values, np.zeros(1, np.int64), labels)
        batches.setdefault(one.node, []).append(batch)
    return [
        Output(
            files.get(node, otherwise),
            ToolOutput(
                "derived",
                None,
                tuple(own),
                Coverage(hosts=(), cards=(), span=None, ending=None, problems=()),
                "",
            ),
        )
        for node, own in batches.items()
    ]
