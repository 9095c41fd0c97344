"""A run in the detail that its pictures need, node by node. No verdict rests on it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator

from evidence.admission.admitted import AdmittedRun
from evidence.cards import Card
from evidence.measuring import facts
from evidence.measuring.counted import Counted, counted_readings
from evidence.measuring.derived import derived_figures
from evidence.measuring.facts import Fact
from evidence.measuring.measure import Measurer
from evidence.measuring.timeline import KernelEvent, Line, Timeline
from evidence.measuring.timelines import Timelines
from evidence.measuring.validity import Derived
from evidence.metrics import Kind, metric_named
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.views import link_results
from evidence.views.explanations import Observation, Outlier
from evidence.views.link_results import Curve, Matrix
from evidence.views.tiles import Channel, Columns, Tile, TileSource, columns_of, tiles_of

#: In place of a node's name, for the study of what a run's nodes share.
WHOLE_RUN = ""
_MOST_ITERATIONS = _MOST_EVENTS = 2000
_INVENTORY = (*facts.FACTS, *facts.VERSIONS, *facts.PARTS, *facts.COUNTERS)
#: These are followed for the sake of other figures, and have no chart.
_UNDRAWN = ("pcie.", "gpu.memory_used", "gpu.thermal_")


@dataclass(frozen=True)
class Iterations:
    """One card's values of a requirement's metric after warm-up, whichever stage that is for."""

    requirement: str
    node: str
    card: Card
    unit: str | None
    values: tuple[float, ...]


def _as_rows(inventory: Sequence[Fact]) -> list[tuple[str | None, ...]]:
    rows: list[tuple[str | None, ...]] = []
    for one in inventory:
        card = (one.card.uuid, one.card.index, one.card.bus_id) if one.card else ()
        rows.append((one.metric, one.node, one.text, one.part, one.snapshot, one.tool, *card))
    return rows


def _facts_in(rows: Iterable[Sequence[Any]]) -> tuple[Fact, ...]:
    return tuple(_fact(*row) for row in rows)


@lru_cache(maxsize=4096)  # each of a node's runs repeats a thousand of them
def _fact(
    metric: str, node: str, text: str, part: str, snapshot: str | None, tool: str, *card: str | None
) -> Fact:
    return Fact(metric, node, Card(*card) if card else None, text, part, snapshot, tool)


@dataclass(frozen=True)
class Study:
    run: str
    stage: str
    length: float
    warm_up: float = 0
    #: The run's nodes that have telemetry, or else all of them.
    nodes: tuple[str, ...] = ()
    #: The keys of the node's cards.
    cards: tuple[str, ...] = ()
    channels: tuple[Channel, ...] = ()
    events: tuple[KernelEvent, ...] = ()
    #: The slowdown temperatures that the cards report.
    limits: tuple[float, ...] = ()
    observations: tuple[Observation, ...] = ()
    outliers: tuple[Outlier, ...] = ()
    validity: tuple[Derived, ...] = ()
    inventory: Annotated[
        tuple[Fact, ...], PlainSerializer(_as_rows), PlainValidator(_facts_in)
    ] = ()
    matrices: tuple[Matrix, ...] = ()
    curves: tuple[Curve, ...] = ()
    iterations: tuple[Iterations, ...] = ()
    active_links: tuple[tuple[str, Card, int], ...] = ()
    #: By a requirement's id, the events that it counted.
    counted: dict[str, tuple[Counted, ...]] = field(default_factory=dict)
    tiles: Annotated[TileSource | None, Field(exclude=True)] = None

    def joined(self, whole_run: "Study", tiles: TileSource) -> "Study":
        """A node's study, made ready to draw."""
        counted = {
            rule: (*self.counted.get(rule, ()), *whole_run.counted.get(rule, ()))
            for rule in self.counted | whole_run.counted
        }
        shared: dict[str, Any] = {"nodes": whole_run.nodes, "curves": whole_run.curves}
        return replace(self, **shared, counted=counted, tiles=tiles)

    def columns(self, window: tuple[float, float], count: int) -> Columns:
        assert self.tiles
        return columns_of(self.tiles, self.channels, self.length, window, count)


class Studied(NamedTuple):
    """What one reading of a run leaves for its pictures."""

    #: By node, and under WHOLE_RUN.
    studies: dict[str, Study]
    #: Each with its node. They are made as they are taken.
    tiles: Iterator[tuple[str, Tile]]

    def in_memory(self) -> dict[str, Study]:
        """Each node's study, ready to draw, for when there is no database to keep them."""
        kept: dict[tuple[str, int], dict[int, bytes]] = defaultdict(dict)
        for node, tile in self.tiles:
            kept[node, tile.level][tile.place] = tile.data

        def source(node: str) -> TileSource:
            return lambda level, places: {
                place: data for place, data in kept[node, level].items() if place in places
            }

        whole_run = self.studies[WHOLE_RUN]
        return {node: one.joined(whole_run, source(node)) for node, one in self.studies.items()}


def study(
    plan: Plan,
    run: AdmittedRun,
    timelines: Timelines,
    known: Sequence[Fact],
    observations: Sequence[Observation],
    outliers: Sequence[Outlier],
) -> Studied:
    """`known` are the facts that the run's summary has."""
    bare = Study(run.description.id, run.description.stage, run.description.seconds or 0)
    parts: dict[str, dict[str, list[Any]]] = {node: defaultdict(list) for node in run.nodes}

    def share(name: str, items: Iterable[Any], node_of: Callable[[Any], str] | None = None) -> None:
        for item in items:
            parts[node_of(item) if node_of else item.node][name].append(item)

    share("observations", observations)
    share("outliers", outliers)
    share("validity", derived_figures(plan, run, timelines, known))
    share("inventory", _inventory(run, known))
    share("matrices", link_results.matrices(run))
    share("active_links", link_results.active_links(run), lambda links: links[0])
    share("iterations", (one for item in compared(plan) for one in _iterations(plan, run, item)))
    counted: dict[str, dict[str, list[Counted]]] = defaultdict(lambda: defaultdict(list))
    for rule, event in _counted_events(plan, run):
        is_one_nodes = len(event.nodes) == 1 and event.nodes[0] in parts
        counted[event.nodes[0] if is_one_nodes else WHOLE_RUN][rule].append(event)

    lines = {node: _lines(timelines, node) for node in timelines.by_node if bare.length >= 2}
    parts[WHOLE_RUN] = {
        "nodes": [node for node in lines if lines[node]] or list(run.nodes),
        "curves": list(link_results.curves(run)),
    }
    studies = {}
    for node, lists in parts.items():
        fields: dict[str, Any] = {name: tuple(items) for name, items in lists.items()}
        fields["counted"] = {rule: tuple(events) for rule, events in counted[node].items()}
        fields["cards"] = tuple(card.key for card in run.cards.get(node, ()))
        if timeline := timelines.by_node.get(node):
            fields |= _of_timeline(timeline) | {"channels": tuple(lines.get(node, ()))}
        studies[node] = replace(bare, **fields)
    tiles = (
        (node, tile)
        for node, own in lines.items()
        for tile in tiles_of(list(own.values()), bare.length)
    )
    return Studied(studies, tiles)


def _lines(timelines: Timelines, node: str) -> dict[Channel, Line]:
    timeline = timelines.by_node[node]
    owners = [(timelines.cards[node, key], lines) for key, lines in timeline.cards.items()]
    drawn = (
        (card, metric, line)
        for card, lines in (*owners, (None, timeline.host))
        for metric, line in lines.items()
        if not metric.startswith(_UNDRAWN)
    )
    channels: dict[Channel, Line] = {}
    timed_alike: dict[int, Line] = {}
    for row, (card, metric, line) in enumerate(drawn):
        # The lines of one table share their times.
        hold = timed_alike.setdefault(id(line.seconds), line).hold
        channels[Channel(row, metric, card, line.unit, hold)] = line
    return channels


def _of_timeline(timeline: Timeline) -> dict[str, Any]:
    limits = (timeline.constant(card, "gpu.slowdown_temperature") for card in timeline.cards)
    return {
        "warm_up": timeline.warm_up,
        "events": tuple(timeline.events),
        "limits": tuple(sorted(set(filter(None, limits)))),
    }


def _inventory(run: AdmittedRun, known: Sequence[Fact]) -> list[Fact]:
    summarised = (fact for fact in known if fact.metric in _INVENTORY)
    found = [*summarised, *facts.facts(run, (*facts.PARTS, *facts.COUNTERS))]
    order = {metric: place for place, metric in enumerate(_INVENTORY)}
    return sorted(found, key=lambda fact: order[fact.metric])


def _counted_events(plan: Plan, run: AdmittedRun) -> Iterator[tuple[str, Counted]]:
    stage = run.description.stage
    for rule in plan.requirements_in(stage) if stage in plan.stages else ():
        if rule.statistic == "count" and metric_named(rule.metric).kind is Kind.EVENT:
            for event in islice(counted_readings(plan, rule, run), _MOST_EVENTS):
                yield rule.id, event


def compared(plan: Plan) -> list[Requirement]:
    """One requirement for each result that cards can be compared on."""
    distinct: dict[str, Requirement] = {}
    for item in plan.requirements:
        is_state = item.metric.startswith(
            ("gpu.", "validity.", "idle.", "pcie.", "ecc.", "nvlink.")
        )
        if (
            item.subjects == "gpu"
            and not (is_state or item.is_about_identity)
            and item.statistic not in ("count", "increase", "share")
        ):
            chosen = sorted(item.where.items()), sorted(item.excepted.items())
            distinct.setdefault(f"{item.metric} {chosen}", item)
    return list(distinct.values())


def _iterations(plan: Plan, run: AdmittedRun, item: Requirement) -> Iterator[Iterations]:
    if run.description.stage not in plan.stages:
        return
    measurer = Measurer(plan, item, run)
    for sample in measurer.samples():
        is_a_cards = sample.subjects.test(lambda subject: subject.tied and subject.cards)
        sample = measurer.window.measured(sample.take(is_a_cards), measurer.findings)
        for rows in sample.identities().each():
            subject, unit = sample.subjects[rows[0]], sample.origins[rows[0]].unit
            values = sample.take(rows).in_unit(unit)
            values = values[~np.isnan(values)]
            if len(values) > _MOST_ITERATIONS:
                # At the size of a chart the rest lie under these, and both extremes are among them.
                places = np.linspace(0, len(values) - 1, _MOST_ITERATIONS).astype(int)
                values = np.sort(values)[places]
            if len(values) and subject.nodes[0] in run.nodes:
                node, card = subject.nodes[0], subject.cards[0]
                yield Iterations(item.id, node, card, unit, tuple(values.tolist()))
