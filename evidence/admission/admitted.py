"""What admission hands on: a run's readings, each in its place, and the doubts on them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evidence.cards import CARD_LABELS, Card
from evidence.columns import Coded, Floats, Groups, Mask, Table
from evidence.doubts import Doubt, Source
from evidence.metrics.spellings import plain_word
from evidence.outputs import OutputKind
from evidence.runs.description import RunDescription
from evidence.runs.recording import Link
from evidence.units import unit_of

#: A workload may take this share of its stage's duration to start, before its first reading.
START_UP_SHARE = 0.1


class Disposition(StrEnum):
    READ = "read"
    #: It repeats another file of the run, and adds nothing.
    COPY = "copy"
    ATTACHMENT = "attachment"
    WITHHELD = "withheld"
    UNREADABLE = "unreadable"


@dataclass(frozen=True)
class AdmittedFile:
    path: str
    disposition: Disposition
    #: Why it is not simply read.
    why: str = ""
    formats: tuple[str, ...] = ()
    #: How many observations of each metric it holds.
    metrics: tuple[tuple[str, int], ...] = ()
    warnings: tuple[str, ...] = ()
    #: The members of a zip or tar, or the sheets of a workbook, that were read.
    members: tuple[str, ...] = ()
    #: What keeps its figures from passing.
    doubts: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class AdmittedOutput:
    """One command's output in one of the run's files."""

    number: int
    source: Source
    format: str
    kind: OutputKind
    #: The node that it is about, unless its readings name their own. None if that is not known.
    node: str | None
    #: `before` or `after`, if it lies in such a folder.
    snapshot: str | None
    metrics: frozenset[str]
    #: The events that it would have shown.
    watches: frozenset[str] = frozenset()
    #: The cards that it names, each with its node or else its host as printed.
    cards: tuple[tuple[str, Card], ...] = ()
    #: Why it is not this run's evidence. Its readings can then fail, but supply nothing.
    objection: Doubt | None = None
    #: Another node's folder in the run holds the same output of a job that both took part in.
    is_repeat: bool = False
    #: It has its tool's own closing.
    is_whole: bool = False
    #: What it says that it ran with, such as its `precision`.
    settings: tuple[tuple[str, str], ...] = ()

    def line(self, number: int) -> Source:
        return replace(self.source, line=number or None)


class Place(NamedTuple):
    #: None if it cannot be tied to one of the run's nodes.
    node: str | None
    card: Card | None = None
    #: The cards that the labels `src` and `dst` name.
    src: Card | None = None
    dst: Card | None = None
    #: The host that it names, if that is none of the run's nodes.
    stranger: str | None = None

    @property
    def key(self) -> tuple[str | None, str | None]:
        return self.node or self.stranger, self.card.key if self.card else None


class Origin(NamedTuple):
    output: AdmittedOutput
    unit: str | None
    #: Its times were printed, rather than inferred.
    timed: bool
    #: The number of the first of the outputs that carry one untimed series on.
    log: int
    #: Its times were printed without a zone.
    zoneless: bool = False
    #: The labels that come only from `run.yaml`.
    claimed_labels: frozenset[str] = frozenset()


@dataclass(frozen=True, eq=False)
class Readings(Table):
    """Observations of one metric."""

    #: NaN for a text, and where there is no reading.
    numbers: Floats
    texts: Coded[str | None]
    #: From the start of the run. NaN for a tool's own summary.
    seconds: Floats
    #: The step of a job, counted on through its epochs. NaN if it has none.
    steps: Floats
    lines: NDArray[Any]
    origins: Coded[Origin]
    places: Coded[Place]
    #: All labels but those of identity and position.
    labels: dict[str, Coded[str | None]]

    @property
    def known(self) -> Mask:
        return ~np.isnan(self.numbers) | self.texts.test(lambda text: text is not None)

    @property
    def outputs(self) -> list[AdmittedOutput]:
        return list(dict.fromkeys(origin.output for origin in self.origins.used()))

    def value(self, row: Any) -> float | str | None:
        number = float(self.numbers[row])
        return self.texts[row] if np.isnan(number) else number

    def source(self, row: Any) -> Source:
        source, seconds = self.origins[row].output.line(int(self.lines[row])), self.seconds[row]
        return source if np.isnan(seconds) else replace(source, seconds=round(float(seconds), 3))

    def label(self, name: str) -> Coded[str | None]:
        if name == "node":
            return self.places.map(lambda place: place.node or place.stranger)
        if name in CARD_LABELS:
            return self.places.map(lambda place: _card_label(place.card or Card(), name))
        if name in self.labels:
            return self.labels[name]
        # Every reading has these two from its output, so that like can be compared with like.
        if name == "format":
            return self.origins.map(lambda origin: origin.output.format)
        if name == "settings":
            return self.origins.map(lambda origin: _in_words(origin.output.settings))
        return Coded.constant(None, len(self))

    def in_unit(self, unit: str | None) -> Floats:
        """True is 1, and what is no number in such a unit is NaN."""
        numbers, flags = self.numbers, {"true": 1.0, "false": 0.0}
        if self.texts.values != (None,):
            truths = self.texts.floats(lambda text: flags.get(plain_word(text), np.nan))
            numbers = np.where(np.isnan(numbers), truths, numbers)
        return numbers * self.origins.floats(lambda origin: _factor(origin.unit, unit))

    def identities(self) -> Groups:
        """Rows that follow the same thing."""
        return Groups.by(self.places.map(lambda place: place.key), *self.labels.values())

    def series(self) -> Iterator["Series"]:
        """Each thing's readings in order of time. Timed ones are joined across files."""
        stretches = self.origins.map(lambda o: (o.output.snapshot, None if o.timed else o.log))
        for rows in Groups.by(self.identities(), stretches).each():
            readings = self.take(rows[np.argsort(self.seconds[rows], kind="stable")])
            place, origin = readings.places[0], readings.origins[0]
            labels = {name: text for name, one in readings.labels.items() if (text := one[0])}
            yield Series(place.node, place.card, labels, origin, readings)


@lru_cache(maxsize=1024)
def _factor(unit: str | None, to_unit: str | None) -> float:
    given, wanted = unit_of(unit), unit_of(to_unit)
    return float(given.factor / wanted.factor) if given.dimension == wanted.dimension else np.nan


def _in_words(settings: tuple[tuple[str, str], ...]) -> str:
    return ", ".join(f"{key} {value}" for key, value in settings) or "unstated"


def _card_label(card: Card, name: str) -> str | None:
    return {"gpu": card.index or card.key or None, "uuid": card.uuid, "bus_id": card.bus_id}[name]


class Series(NamedTuple):
    node: str | None
    card: Card | None
    labels: dict[str, str]
    #: Of its first reading.
    origin: Origin
    readings: Readings


@dataclass(frozen=True)
class Result:
    """An output as other runs must be held against it: a result counts once."""

    source: Source
    nodes: tuple[str, ...]
    #: Equal for copies of a measurement. None if it may repeat.
    fingerprint: str | None
    #: It has figures that no time ties to one run.
    has_untimed: bool
    #: The hosts that it names and the plan does not. One may turn out to be another run's node.
    aliases: tuple[str, ...] = ()
    #: The hosts and the date that it gives, each empty if it gives none.
    heading: tuple[str, str] = ("", "")
    #: Of the metrics that it holds.
    families: frozenset[str] = frozenset()


@dataclass(frozen=True)
class AdmittedRun:
    description: RunDescription
    folder: str
    #: As the plan spells them.
    nodes: tuple[str, ...]
    files: tuple[AdmittedFile, ...]
    outputs: tuple[AdmittedOutput, ...]
    doubts: tuple[Doubt, ...]
    #: The cards that the run could see, by node, and those of them that `run.yaml` declares.
    cards: Mapping[str, Sequence[Card]]
    declared_cards: Sequence[Card]
    #: How it differs from what the plan froze, if it does.
    other_configuration: str
    results: tuple[Result, ...]
    #: Its places in the chains of the agents that recorded it.
    links: tuple[Link, ...]
    #: A metric's readings, in pieces of one origin each. The labels named keep their own column.
    pieces: Callable[[str, frozenset[str]], Sequence[Readings]]
    #: The same from some outputs only, and without derived figures.
    pieces_from: Callable[[str, Callable[[AdmittedOutput], bool]], Sequence[Readings]]
    #: The events that happened in the run, or that are in `after/` and not in `before/`.
    events: Callable[[str], Readings | None]
    #: For each metric, a command whose output has it.
    commands: Mapping[str, str] = field(repr=False)

    @cached_property
    def end(self) -> float:
        """In seconds from its start."""
        return np.inf if self.description.seconds is None else self.description.seconds

    def pieces_during(self, metric: str) -> Sequence[Readings]:
        """Outside of `before/` and `after/`."""
        return self.pieces_from(metric, lambda output: not output.snapshot)

    def readings(self, metric: str, *, snapshots: bool = False) -> Readings | None:
        """Those that are this run's own, and are tied to one of its nodes."""
        found = self.pieces(metric, frozenset()) if snapshots else self.pieces_during(metric)
        pieces = [
            piece.take(piece.places.test(lambda place: place.node))
            for piece in found
            if piece.origins[0].output.objection is None
        ]
        return Readings.join(pieces) if any(map(len, pieces)) else None

    def series(self, metric: str, *, snapshots: bool = False) -> Iterator[Series]:
        readings = self.readings(metric, snapshots=snapshots)
        return readings.series() if readings else iter(())
