"""Ties each observation to its node, card and time, once for the whole run."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from evidence.admission import clock
from evidence.admission.admitted import AdmittedOutput, Origin, Place, Readings
from evidence.admission.files import FoundOutput
from evidence.admission.identities import Identities
from evidence.admission.nodes import Home, Nodes
from evidence.cards import CARD_LABELS, Card, named_card, printed_card
from evidence.columns import Coded, Floats, combined, repeated
from evidence.metrics import METRICS, Kind, Metric, Scope, metric_named
from evidence.observations import BY_DESIGN, Batch, LabelColumn
from evidence.outputs import OutputKind
from evidence.runs.description import RunDescription
from evidence.units import unit_of

_ENDS = ("src", "dst")
_PLACING = frozenset((*clock.POSITIONS, *clock.PASSES))


@dataclass(frozen=True, eq=False)
class PlacedOutput:
    found: FoundOutput
    home: Home
    admitted: AdmittedOutput


class ReadingsOfRun:
    """Works out a metric's readings when they are first asked for."""

    def __init__(
        self,
        run: RunDescription,
        outputs: Sequence[PlacedOutput],
        nodes: Nodes,
        identities: Identities,
        gpus: int,
    ) -> None:
        self._run, self._nodes, self._identities, self._gpus = run, nodes, identities, gpus
        self._holding: dict[str, list[PlacedOutput]] = defaultdict(list)
        for output in outputs:
            for metric in output.admitted.metrics:
                self._holding[metric].append(output)
        self._pieces: dict[tuple[str, frozenset[str], int], list[Readings]] = {}
        self._found_logs: dict[str, list[list[PlacedOutput]]] = {}
        # A table's columns share their times and labels, so these are worked out once.
        self._seconds: dict[int, Floats] = {}
        self._place_of: dict[tuple[Any, ...], Place] = {}
        self._places: dict[tuple[Any, ...], Coded[Place]] = {}

    def pieces(self, metric: str, named: frozenset[str]) -> list[Readings]:
        """A label of position in `named` tells series apart, like any other."""
        return self._of_logs(self._logs_of(metric), metric, named)

    def pieces_from(
        self, metric: str, is_wanted: Callable[[AdmittedOutput], bool]
    ) -> list[Readings]:
        """Those of the other outputs are not worked out."""
        logs = (log for log in self._logs_of(metric) if is_wanted(log[0].admitted))
        return self._of_logs(logs, metric, frozenset())

    def _of_logs(
        self, logs: Iterable[list[PlacedOutput]], metric: str, named: frozenset[str]
    ) -> list[Readings]:
        named, pieces = named & _PLACING, []
        for log in logs:
            if (key := (metric, named, log[0].admitted.number)) not in self._pieces:
                self._pieces[key] = list(self._of_log(log, metric, named))
            pieces += self._pieces[key]
        return pieces

    def _logs_of(self, metric: str) -> list[list[PlacedOutput]]:
        if metric not in self._found_logs:
            self._found_logs[metric] = list(self._logs(metric))
        return self._found_logs[metric]

    def _logs(self, metric: str) -> Iterator[list[PlacedOutput]]:
        """Each output alone, except that those whose steps follow on are one log."""
        stepped: dict[Any, list[tuple[float, float, PlacedOutput]]] = defaultdict(list)
        for output in self._holding.get(metric, ()):
            batches = [batch for batch in _batches(output, metric) if "step" in batch.labels]
            if batches and not np.isnan(steps := np.concatenate(clock.steps_of(batches))).all():
                place = output.home.node, output.admitted.snapshot
                stepped[place].append((np.nanmin(steps), np.nanmax(steps), output))
            else:
                yield [output]
        for parts in stepped.values():
            parts.sort(key=lambda part: part[:2])
            # A job that resumes from a checkpoint repeats some steps, but starts and ends later.
            if all(one[0] < later[0] and one[1] < later[1] for one, later in pairwise(parts)):
                yield [output for *_, output in parts]
            else:
                yield from ([output] for *_, output in parts)

    def _of_log(
        self, log: Sequence[PlacedOutput], metric: str, named: frozenset[str]
    ) -> Iterator[Readings]:
        held = [(output, batch) for output in log for batch in _batches(output, metric)]
        batches = [batch for _, batch in held]
        steps = inferred = [repeated(np.nan, len(batch)) for batch in batches]
        if any(name in batch.labels for batch in batches for name in clock.POSITIONS):
            steps = clock.steps_of(batches)
            inferred = clock.inferred_seconds(batches, steps, *self._stated_span(log))
        for (output, batch), step, untimed in zip(held, steps, inferred, strict=True):
            numbers, texts = _values(batch)
            claimed = frozenset(self._run.labels.keys() - batch.labels.keys())
            first = log[0].admitted.number
            origin = Origin(output.admitted, batch.unit, False, first, claimed_labels=claimed)
            readings = Readings(
                numbers,
                texts,
                untimed,
                step,
                batch.lines,
                Coded.constant(origin, len(batch)),
                self._placed(output, batch),
                self._labels(output, batch, named),
            )
            pieces = [readings] if batch.times is None else self._timed(readings, batch)
            yield from filter(len, map(_without_blanks_by_design, pieces))

    def _timed(self, untimed: Readings, batch: Batch) -> Iterator[Readings]:
        """The rows with a time of their own, then those without."""
        if id(batch.times) not in self._seconds:
            self._seconds[id(batch.times)] = clock.printed_seconds(batch, self._run)
        seconds = self._seconds[id(batch.times)]
        origins = untimed.origins.map(lambda o: o._replace(timed=True, zoneless=not batch.zoned))
        timed, has_none = replace(untimed, seconds=seconds, origins=origins), np.isnan(seconds)
        yield from (timed.take(~has_none), untimed.take(has_none)) if has_none.any() else (timed,)

    def _stated_span(self, log: Sequence[PlacedOutput]) -> tuple[float, float]:
        """The start and length of the time over which untimed readings are spread."""
        length, span = self._run.seconds or 0, log[0].found.output.coverage.span
        if len(log) > 1 or span is None or not span.seconds or span.seconds >= length:
            return 0, length
        start = clock.seconds_of(span.first, self._run) if span.first else 0
        return (start if 0 <= start <= length - span.seconds else 0), span.seconds

    def _labels(
        self, output: PlacedOutput, batch: Batch, named: frozenset[str]
    ) -> dict[str, Coded[str | None]]:
        left_out = {"node", output.home.label, *CARD_LABELS, *_PLACING}
        names = [n for n in {**self._run.labels, **batch.labels} if n in named or n not in left_out]
        return {name: self._label(batch, name) for name in names}

    def _label(self, batch: Batch, name: str) -> Coded[str | None]:
        column, default = _coded(batch.labels.get(name), len(batch)), self._run.labels.get(name)
        if default is None or (name in CARD_LABELS and batch.labels.keys() & CARD_LABELS):
            return column
        return column.map(lambda text: default if text is None else text)

    def _placed(self, output: PlacedOutput, batch: Batch) -> Coded[Place]:
        names = (output.home.label or "node", *CARD_LABELS, "gpu_id", *_ENDS)
        is_a_cards = _is_a_cards_result(metric_named(batch.metric), output.admitted)
        columns = [batch.labels.get(name) for name in names]
        # A file that is the same before and after the run is one reading, and is placed once.
        where = (id(output.found.output), output.home, is_a_cards, len(batch))
        key = (*where, *[column if type(column) is str else id(column) for column in columns])
        if key not in self._places:
            cells = combined(*(self._label(batch, name) for name in names))
            self._places[key] = cells.map(lambda texts: self._place(output, texts, is_a_cards))
        return self._places[key]

    def _place(self, *key: Any) -> Place:
        # functools.cache would make a cycle, and a long run's readings would outlive their use.
        if (place := self._place_of.get(key)) is None:
            place = self._place_of[key] = self._find_place(*key)
        return place

    def _find_place(self, output: PlacedOutput, texts: tuple[Any, ...], is_a_cards: bool) -> Place:
        host, gpu, uuid, bus_id, gpu_id, src, dst = texts
        node = self._nodes.node(output.home, host)
        printed = printed_card({"gpu": gpu, "uuid": uuid, "bus_id": bus_id, "gpu_id": gpu_id})
        if node is None:
            return Place(None, printed, stranger=host)
        if is_a_cards and not any(texts[1:]):
            return Place(node, self._only_card(node))
        cards = (printed, src and named_card(src), dst and named_card(dst))
        tied = [self._identities.card(output.found, node, card) if card else None for card in cards]
        return Place(node, tied[0], tied[1], tied[2])

    def _only_card(self, node: str) -> Card | None:
        """A result that names no card is that of the only card which its tool could see."""
        if declared := self._identities.declared:
            return declared[0] if len(declared) == 1 else None
        cards = self._identities.visible(node) or [Card(index="0")] if self._gpus == 1 else []
        return cards[0] if len(cards) == 1 else None


def _batches(output: PlacedOutput, metric: str) -> list[Batch]:
    return output.found.batches.get(metric, [])


def _without_blanks_by_design(readings: Readings) -> Readings:
    if BY_DESIGN not in readings.labels:
        return readings
    is_blank = np.isnan(readings.numbers) & readings.texts.test(lambda text: text is None)
    labels = {name: column for name, column in readings.labels.items() if name != BY_DESIGN}
    by_design = is_blank & readings.labels[BY_DESIGN].test(bool)
    return replace(readings, labels=labels).take(~by_design)


def _is_a_cards_result(metric: Metric, output: AdmittedOutput) -> bool:
    if metric.scope is Scope.JOB and len({host for host, _ in output.cards}) > 1:
        return False  # a collective over several nodes, wherever its output lies
    may_be_a_cards = metric.scope is not Scope.NODE or metric.name not in METRICS
    is_a_result = output.kind in (OutputKind.BENCHMARK, OutputKind.TABLE)
    return may_be_a_cards and is_a_result and metric.kind not in (Kind.EVENT, Kind.FACT)


def _coded(column: LabelColumn | None, count: int) -> Coded[str | None]:
    if column is None or isinstance(column, str):
        return Coded.constant(column, count)
    if isinstance(column, pd.Categorical):
        codes, texts = column.codes, column.categories.tolist()
    else:
        codes, distinct = pd.factorize(column)
        texts = distinct.tolist()
    if count and codes.min() < 0:
        return Coded((codes + 1).astype(np.min_scalar_type(len(texts))), (None, *map(str, texts)))
    return Coded(codes, tuple(map(str, texts)))


def _values(batch: Batch) -> tuple[Floats, Coded[str | None]]:
    """Its numbers and its texts. An impossible number is no reading."""
    if batch.values.dtype == bool:
        return repeated(np.nan, len(batch)), Coded(batch.values.view(np.uint8), ("false", "true"))
    texts: Coded[str | None] = Coded.constant(None, len(batch))
    numbers = batch.values
    if numbers.dtype == object:
        cells = Coded.of(numbers.tolist())
        numbers = cells.floats(_number)
        texts = cells.map(_text)
    lowest, highest = _possible(batch.metric, batch.unit)
    if (lowest, highest) == (-np.inf, np.inf):
        return numbers, texts
    if (impossible := (numbers < lowest) | (numbers > highest)).any():
        numbers = np.where(impossible, np.nan, numbers)
    return numbers, texts


@lru_cache(maxsize=1024)
def _possible(name: str, unit: str | None) -> tuple[float, float]:
    """The lowest and the highest value of a metric, in this unit."""
    metric = metric_named(name)
    if (metric.lowest, metric.highest) == (-np.inf, np.inf):
        return -np.inf, np.inf
    given, usual = unit_of(unit), unit_of(metric.unit)
    if given.dimension != usual.dimension:
        return (metric.lowest if 0 <= metric.lowest < 1 else -np.inf), np.inf
    scale = float(usual.factor / given.factor) if metric.highest < np.inf else 1
    return metric.lowest * scale, metric.highest * scale


def _number(cell: Any) -> float:
    return cell if type(cell) in (int, float) and math.isfinite(cell) else np.nan


def _text(cell: object) -> str | None:
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    return cell if isinstance(cell, str) else None
