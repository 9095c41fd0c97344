"""`validity.` figures, which Rackproof works out and then measures like any other reading."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from evidence.admission.admitted import AdmittedOutput, AdmittedRun, Origin, Place, Readings
from evidence.cards import Card, named_card
from evidence.columns import Coded, repeated
from evidence.doubts import Source
from evidence.measuring import card_count, validity
from evidence.measuring.burn_in.uptime import Uptime
from evidence.measuring.facts import Fact
from evidence.measuring.timelines import Timelines
from evidence.measuring.validity import Derived
from evidence.outputs import OutputKind
from evidence.plan.schema import Plan, Stage
from evidence.plan.system import Slot

SLOT_MATCHES = "validity.slot_matches"
#: The metrics that each figure is worked out from.
INPUTS = {**validity.INPUTS, SLOT_MATCHES: ("gpu.uuid", "gpu.serial")}


def with_derived(
    plan: Plan,
    run: AdmittedRun,
    asked: Collection[str],
    facts: Sequence[Fact],
    uptimes: Sequence[Uptime],
) -> AdmittedRun:
    """The run with those figures that are asked for. Each inherits the doubts on its inputs."""
    if card_count.METRIC in asked:
        run = _with_card_counts(run)
    if not (wanted := [metric for metric in INPUTS if metric in asked]):
        return run
    inputs = {one for metric in wanted for one in INPUTS[metric]}
    timelines = Timelines(run, plan.stages[run.description.stage], inputs, uptimes)
    cards = {(node, card.key): card for node, some in run.cards.items() for card in some}
    cards |= timelines.cards
    otherwise = run.outputs[0].source if run.outputs else Source("")
    pieces: dict[str, list[Readings]] = {metric: [] for metric in wanted}
    for figure in derived_figures(plan, run, timelines, facts, wanted):
        place = Place(figure.node, cards.get((figure.node, figure.card or "")))
        source = timelines.sources.get(figure.node, otherwise)
        pieces[figure.metric].append(_as_reading(figure, place, source))
    doubts = (
        replace(doubt, metrics=frozenset([metric]), outputs=None, in_snapshot=False, labels={})
        for metric in wanted
        for doubt in run.doubts
        if doubt.metrics is not None and any(map(doubt.bears_on, INPUTS[metric]))
        if doubt.reason.hides_evidence and (not doubt.in_snapshot or metric == SLOT_MATCHES)
    )
    return replace(
        run,
        pieces=lambda metric, named: pieces.get(metric) or run.pieces(metric, named),
        doubts=(*run.doubts, *doubts),
    )


def _with_card_counts(run: AdmittedRun) -> AdmittedRun:
    counts = [
        _as_reading(Derived(card_count.METRIC, node, None, count), Place(node), source)
        for node, count, source in card_count.counts(run)
    ]
    pieces = {card_count.METRIC: counts}
    return replace(run, pieces=lambda name, named: pieces.get(name) or run.pieces(name, named))


def derived_figures(
    plan: Plan,
    run: AdmittedRun,
    timelines: Timelines,
    facts: Sequence[Fact],
    wanted: Collection[str] = tuple(INPUTS),
) -> Iterator[Derived]:
    name = run.description.stage
    gpus = plan.gpus_in(name) if name in plan.stages else 0
    for timeline in timelines.by_node.values():
        if timeline.cards:
            at_once = 1 if plan.stages.get(name, Stage()).per == "gpu" else gpus
            yield from validity.figures(timeline, at_once, wanted)
    if SLOT_MATCHES in wanted:
        yield from _slot_figures(plan, run.cards, facts)


def _as_reading(figure: Derived, place: Place, source: Source) -> Readings:
    metrics = frozenset([figure.metric])
    output = AdmittedOutput(-1, source, "derived", OutputKind.REPORT, figure.node, None, metrics)
    is_a_truth = isinstance(figure.value, bool)
    return Readings(
        repeated(np.nan if is_a_truth or figure.value is None else figure.value, 1),
        Coded.constant(str(figure.value).lower() if is_a_truth else None, 1),
        repeated(np.nan, 1),
        repeated(np.nan, 1),
        repeated(0, 1, np.int32),
        Coded.constant(Origin(output, figure.unit, False, -1), 1),
        Coded.constant(place, 1),
        {},
    )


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


def _slot_figures(
    plan: Plan, cards: Mapping[str, Sequence[Card]], facts: Sequence[Fact]
) -> Iterator[Derived]:
    for node, own in cards.items() if plan.system.slots else ():
        for card in own:
            slot = slot_of(plan, node, card) if card.bus_id else None
            wrong = differences(slot, card, [f for f in facts if f.node == node]) if slot else None
            matches = (
                None if not card.bus_id or (slot and wrong is None) else bool(slot and not wrong)
            )
            yield Derived(SLOT_MATCHES, node, card.key, matches)
