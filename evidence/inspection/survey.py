"""What each node's files hold: enough to choose its peers and checks, and to name its parts."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from evidence.admission.admitted import AdmittedOutput, AdmittedRun, Place, Readings
from evidence.cards import Card, named_card
from evidence.columns import Groups
from evidence.inspection.stages import (
    CLUSTER,
    FABRIC,
    INVENTORY,
    MEASUREMENTS,
    NODE_PAIRS,
    STAGE_OF_FORMAT,
)
from evidence.measuring import card_count
from evidence.measuring.counted import coded
from evidence.observations import Value, plain
from evidence.outputs import CARD_NAME, OutputKind

COLLECTIVE = STAGE_OF_FORMAT["nccl-tests"]
#: The stages whose results are those of several nodes together.
JOINT = (NODE_PAIRS, CLUSTER, FABRIC)
_SHORTEST_BURN_SECONDS = 45
#: The metrics whose values are noted, each with the labels that tell its parts apart.
_NOTED = {
    **dict.fromkeys(("gpu.model", "gpu.device_id", "gpu.serial", "gpu.vbios"), ()),
    **dict.fromkeys(("driver.version", "system.model", "system.serial", "nccl.ranks"), ()),
    **dict.fromkeys(("pci.class", "nvlink.active", "topology.path", "sensor.status"), ()),
    "ib.state": ("device", "port", "link_layer"),
    "ib.rate": ("device", "port", "link_layer"),
    "nic.link_up": ("interface",),
    "nccl.busbw": ("collective", "size"),
    "kernel.pcie_limited": ("narrow",),
    "diag.status": ("test",),
    "disk.model": ("device", "serial"),
}


class Noted(NamedTuple):
    value: Value
    labels: tuple[str | None, ...]
    place: Place
    stage: str
    format: str


@dataclass
class Survey:
    """Of one node."""

    #: The formats that report or watch each metric, by stage.
    reported: dict[str, dict[str, set[str]]] = field(
        default_factory=lambda: defaultdict(partial(defaultdict, set))
    )
    #: A file of each format, as its run and its path there.
    files: dict[str, tuple[str, str]] = field(default_factory=dict)
    noted: dict[str, list[Noted]] = field(default_factory=lambda: defaultdict(list))
    #: The most cards that one output shows, by stage.
    card_counts: Counter[str] = field(default_factory=Counter)
    #: Those of its inventory come first.
    cards: dict[Card, None] = field(default_factory=dict)
    #: For each card's UUID, a file that names it.
    uuids: dict[str, tuple[str, str]] = field(default_factory=dict)
    #: The cards' model, as benchmarks name it.
    card_names: list[str] = field(default_factory=list)
    #: The addresses of the cards that the bus lists.
    on_the_bus: set[str] = field(default_factory=set)
    #: The metrics of the benchmarks that say which cards they ran on.
    by_card: set[str] = field(default_factory=set)
    #: For each test of a collective, whether it is an all-reduce that does not say so.
    unnamed_are_all_reduce: set[bool] = field(default_factory=set)
    #: A card's first batch includes its start, so a burn of a few batches shows no speed.
    has_brief_burn: bool = False
    #: The ids of its runs that hold a burn.
    burn_runs: set[str] = field(default_factory=set)
    #: Each card's median temperature in each burn.
    burn_degrees: list[float] = field(default_factory=list)
    #: The sensors that show a speed above 0 RPM.
    spinning_fans: dict[str, None] = field(default_factory=dict)

    def add(self, later: "Survey", stage: str) -> None:
        """Takes in the survey of one more run, which is of that stage."""
        for metric, formats in later.reported.get(stage, {}).items():
            self.reported[stage][metric] |= formats
        for format, file in later.files.items():
            self.files.setdefault(format, file)
        for metric, noted in later.noted.items():
            self.noted[metric] += noted
        for name, count in later.card_counts.items():
            self.card_counts[name] = max(self.card_counts[name], count)
        self.cards = later.cards | self.cards if stage == INVENTORY else self.cards | later.cards
        for uuid, file in later.uuids.items():
            self.uuids.setdefault(uuid, file)
        self.card_names += later.card_names
        self.on_the_bus |= later.on_the_bus
        self.by_card |= later.by_card
        self.unnamed_are_all_reduce |= later.unnamed_are_all_reduce
        self.has_brief_burn |= later.has_brief_burn
        self.burn_runs |= later.burn_runs
        self.burn_degrees += later.burn_degrees
        self.spinning_fans |= later.spinning_fans

    def values(self, metric: str) -> list[Value]:
        return [one.value for one in self.noted.get(metric, ())]

    def formats_in(self, stage: str) -> set[str]:
        return set().union(*self.reported.get(stage, {}).values())

    def card(self, name: str) -> Card | None:
        """The card with this UUID, address or number."""
        wanted = (named_card(name) or Card(index=name)).key
        known = (card for card in self.cards if wanted in (card.uuid, card.bus_id, card.index))
        return next(known, None)

    def serial_of(self, card: Card) -> str:
        own = (one for one in self.noted.get("gpu.serial", ()) if one.place.card == card)
        return next((str(one.value) for one in own), "")


def surveys_of(run: AdmittedRun, nodes: Container[str]) -> dict[str, Survey]:
    """What one run shows of any of these nodes."""
    surveys: dict[str, Survey] = defaultdict(Survey)
    stage, held = run.description.stage, set[str]()
    # A file that holds several tools' output lies in the runs of several stages.
    own = {one for one in run.outputs if one.objection is None and _belongs(one, stage)}
    for output in (one for one in run.outputs if one in own):
        held |= output.metrics
        for node in (output.node,) if output.node else run.nodes:
            survey = surveys[node]
            survey.files.setdefault(output.format, (run.description.id, output.source.path))
            if "burn.duration" in output.metrics:
                survey.burn_runs.add(run.description.id)
            for metric in output.metrics | output.watches:
                survey.reported[stage][metric].add(output.format)
            if len(run.nodes) == 1 or output.node:
                survey.card_names += filter(None, [dict(output.settings).get(CARD_NAME)])
        for node, card in output.cards if output.kind is not OutputKind.LOG else ():
            if node not in nodes:
                continue
            survey = surveys[node]
            if card.uuid:
                survey.uuids.setdefault(card.uuid, (run.description.id, output.source.path))
            if output.format == "lspci":
                survey.on_the_bus.add(card.bus_id or "")
            elif stage == INVENTORY:
                survey.cards = {card: None, **survey.cards}
            else:
                survey.cards[card] = None
                survey.by_card |= output.metrics
    for node, count, _ in card_count.counts(run):
        surveys[node].card_counts[stage] = max(surveys[node].card_counts[stage], count)
    for metric in held & _NOTED.keys():
        for piece in run.pieces(metric, frozenset()):
            output = piece.origins[0].output
            for value, labels, place in _distinct(piece, metric) if output in own else ():
                noted = Noted(value, labels, place, stage, output.format)
                for node in [place.node] if place.node else run.nodes if stage in JOINT else ():
                    surveys[node].noted[metric].append(noted)
    for series in run.series("burn.rate") if "burn.rate" in held else ():
        is_late = not series.readings.known.all()
        if series.node and is_late and np.ptp(series.readings.seconds) < _SHORTEST_BURN_SECONDS:
            surveys[series.node].has_brief_burn = True
    for series in run.series("burn.temperature") if "burn.temperature" in held else ():
        if series.node and series.readings.known.any():
            surveys[series.node].burn_degrees.append(float(np.nanmedian(series.readings.numbers)))
    for node, fan in _spinning_fans(run) if "sensor.reading" in held else ():
        surveys[node].spinning_fans[fan] = None
    if stage == COLLECTIVE:
        _note_collectives(run, surveys)
    return surveys


def _belongs(output: AdmittedOutput, stage: str) -> bool:
    if stage in JOINT:
        return output.kind is OutputKind.BENCHMARK or STAGE_OF_FORMAT.get(output.format) == stage
    return STAGE_OF_FORMAT.get(output.format) in (stage, MEASUREMENTS)


def _spinning_fans(run: AdmittedRun) -> Iterator[tuple[str, str]]:
    """Each with its node."""
    if not (readings := run.readings("sensor.reading")):
        return
    nodes, names = readings.label("node"), readings.label("sensor")
    spins = readings.origins.test(lambda origin: origin.unit == "RPM") & (readings.numbers > 0)
    sensors = Groups.by(nodes, names)
    for row in sensors.firsts[sensors.having(spins)]:
        if (node := nodes[row]) and (name := names[row]):
            yield node, name


def _note_collectives(run: AdmittedRun, surveys: dict[str, Survey]) -> None:
    """Only in all-reduce does the bus carry more than the algorithm moves."""
    moved = {
        piece.origins[0].output: np.nansum(piece.numbers)
        for piece in run.pieces("nccl.algbw", frozenset())
    }
    for piece in run.pieces("nccl.busbw", frozenset()):
        output = piece.origins[0].output
        if output.node and not output.objection:
            is_all_reduce = np.nansum(piece.numbers) > 1.2 * moved.get(output, np.inf)
            is_unnamed = not piece.label("collective")[0]
            surveys[output.node].unnamed_are_all_reduce.add(bool(is_unnamed and is_all_reduce))


def _distinct(
    piece: Readings, metric: str
) -> Iterator[tuple[Value, tuple[str | None, ...], Place]]:
    labels = [piece.label(name) for name in _NOTED[metric]]
    # These rates differ in every row, and only their labels are wanted.
    numbers = np.zeros(len(piece)) if metric == "nccl.busbw" else piece.numbers
    for row in Groups.by(piece.places, piece.texts, coded(numbers), *labels).firsts.tolist():
        place, value = piece.places[row], plain(piece.value(row))
        if value is not None:
            yield value, tuple(column[row] for column in labels), place
