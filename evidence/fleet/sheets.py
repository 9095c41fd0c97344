"""One round's results as tables: a row for each card, node or pair, a column for each measure."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evidence.columns import combined
from evidence.documents.canonical import digest
from evidence.fleet.context import context_of
from evidence.judging.bounds import LOWER_BOUNDS, UPPER_BOUNDS
from evidence.judging.counted_runs import CountedRun
from evidence.judging.evaluation import Evaluation, State
from evidence.measuring.figures import Figures, Flag, Split, Subject
from evidence.metrics import Kind, family, metric_named
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.units import unit_of

Floats = NDArray[np.float64]
LAYERS = ("component", "platform", "workload")
_WORKLOAD = ("train", "serve", "mlperf", "cost", "scaling", "interference", "correctness", "start")
_PLATFORM = ("nccl", "ior", "mdtest", "checkpoint", "mark", "recovery")
_NO_RESULT = ("validity", "idle", "host", "attested", "pcie")


@dataclass(frozen=True)
class Measure:
    #: The same in every round and plan version that measures the same thing.
    key: str
    title: str
    stage: str
    requirements: tuple[str, ...]
    layer: str
    #: Values are kept in this unit's base, and shown in it.
    unit: str | None
    #: 1 where more is better, and -1 where less is.
    better: int
    labels: dict[str, str]

    def shown(self, amount: Any) -> Any:
        return amount / float(unit_of(self.unit).factor)


class Device(NamedTuple):
    #: A card's UUID, so that its history follows it; else its place.
    key: str
    name: str
    nodes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Sheet:
    stage: str
    kind: str
    at: datetime
    measures: list[Measure]
    devices: list[Device]
    #: By device and measure: the median over its runs, their spread, and whether it did not pass.
    values: Floats
    spreads: Floats
    failed: NDArray[np.bool_]
    #: By device: temperature, power and clock; its latest run; what that was made on.
    conditions: Floats
    runs: list[str]
    contexts: list[dict[str, str]]


def sheets_of(
    plan: Plan, runs: Sequence[CountedRun], evaluation: Evaluation | None = None
) -> list[Sheet]:
    """Of the valid runs. Without an evaluation, nothing is marked as failed."""
    valid = [run for run in runs if run.state is State.VALID]
    groups: dict[tuple[str, str], list[Requirement]] = defaultdict(list)
    for item in filter(_is_a_result, plan.requirements):
        for stage in plan.stages_of(item):
            groups[stage, item.subjects].append(item)
    tables = (
        _Table(plan, stage, kind, [run for run in valid if run.stage == stage], items)
        for (stage, kind), items in groups.items()
    )
    return [sheet for table in tables if (sheet := table.sheet(evaluation))]


def _is_a_result(item: Requirement) -> bool:
    return not (
        item.is_about_identity
        or item.subjects == "gpu_pair"
        or item.statistic in ("count", "increase", "share")
        or metric_named(item.metric).kind is not Kind.GAUGE
        or family(item.metric) in _NO_RESULT
    )


def _current(run: CountedRun, item: Requirement) -> Figures:
    """Without the nodes that have changed since."""
    figures = run.figures(item.id)
    return figures.take(figures.subjects.test(lambda s: s.tied and not run.lapsed.keys() & s.nodes))


def _device(subject: Subject) -> Device:
    nodes = subject.nodes
    if subject.gpu and subject.cards:
        card = subject.cards[0]
        return Device(card.uuid or f"{nodes[0]}/{card.key}", f"{nodes[0]}, {card}", nodes)
    if subject.src:
        return Device(f"{subject.src}>{subject.dst}", f"{subject.src} → {subject.dst}", nodes)
    return Device(subject.node or "all", subject.node or "All nodes together", nodes)


def _measure(
    plan: Plan, stage: str, items: Sequence[Requirement], split: Split, unit: str | None
) -> Measure:
    first, dimension = items[0], unit_of(unit).dimension
    keys = {key for item in items for key in item.bound_keys}
    low, high = (bool(keys & set(side)) for side in (LOWER_BOUNDS, UPPER_BOUNDS))
    is_a_cost = dimension in ("time", "temperature") or any(
        word in f"{first.metric} {split}" for word in ("time", "lat", "overhead", "cost.", "loss")
    )
    if better := metric_named(first.metric).better:
        is_a_cost = better == "lower"
    labels = {name: text for name, text in split if text}
    own = family(first.metric)
    layer = "workload" if own in _WORKLOAD else "platform" if own in _PLATFORM else "component"
    chosen = [", ".join(values) for name, values in first.where.items() if name not in first.by]
    words = [*chosen, *(f"{name} {text}" for name, text in labels.items())]
    return Measure(
        digest({"of": [stage, *_question(first), list(labels.items()), dimension]})[:16],
        "; ".join((first.title or first.metric, *words))[:300],
        stage,
        tuple(item.id for item in items),
        plan.stages[stage].layer or layer,
        unit,
        (1 if low else -1) if low != high else -1 if is_a_cost else 1,
        labels,
    )


def _question(item: Requirement) -> tuple[str, ...]:
    """Requirements that differ only in their bounds measure the same."""
    where = sorted(pair for pair in item.where.items() if pair[0] not in item.by)
    statistic = "median" if item.statistic == "every" else item.statistic
    excepted = [repr(sorted(item.excepted.items()))] if item.excepted else []
    return item.metric, item.subjects, statistic, repr(where), *excepted


class _Table:
    def __init__(
        self, plan: Plan, stage: str, kind: str, runs: list[CountedRun], items: list[Requirement]
    ) -> None:
        self._plan, self._stage, self._kind, self._runs = plan, stage, kind, runs
        self._alike: dict[tuple[str, ...], list[Requirement]] = defaultdict(list)
        for item in items:
            self._alike[_question(item)].append(item)
        self._items = items
        self._measures: list[Measure] = []
        self._columns: dict[tuple[Any, ...], int] = {}
        self._rows: dict[str, int] = {}
        self._latest: dict[int, tuple[Device, CountedRun]] = {}

    def _column(self, item: Requirement, split: Split, unit: str | None) -> int:
        key = (_question(item), tuple(pair for pair in split if pair[1]), unit_of(unit).dimension)
        if key not in self._columns:
            self._columns[key] = len(self._measures)
            like = [item, *(one for one in self._alike[key[0]] if one is not item)]
            self._measures.append(_measure(self._plan, self._stage, like, split, unit))
        return self._columns[key]

    def _row(self, device: Device, run: CountedRun) -> int:
        row = self._rows.setdefault(device.key, len(self._rows))
        self._latest[row] = device, run
        return row

    def _cells(self, run: CountedRun) -> Iterator[tuple[Any, Any, Any]]:
        """Each requirement's rows, columns and values."""
        for item in self._items:
            figures = _current(run, item)
            figures = figures.take(figures.has(Flag.TYPICAL) & ~figures.has(Flag.DOUBTED))
            subjects = combined(figures.subjects)
            measures = combined(figures.splits, figures.citations.map(lambda cited: cited.unit))
            rows = [self._row(_device(subject), run) for (subject,) in subjects.values]
            columns = [self._column(item, split, unit) for split, unit in measures.values]
            yield (
                subjects.spread(rows, np.int32),
                measures.spread(columns, np.int32),
                figures.floats(),
            )

    def sheet(self, evaluation: Evaluation | None) -> Sheet | None:
        cells = [list(self._cells(run)) for run in self._runs]
        failures = list(self._failures(evaluation))
        shape = (len(self._rows), len(self._measures))
        if not all(shape):
            return None
        # A device's n-th run goes into the n-th plane.
        planes: list[Floats] = []
        turns = np.zeros(shape, np.int16)
        for own in cells:
            self._place(own, planes, turns)
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore", RuntimeWarning)
            values, spreads = planes[0], np.full(shape, np.nan)
            if len(planes) > 1:
                high, low = np.nanmax(planes, axis=0), np.nanmin(planes, axis=0)
                values = np.nanmedian(planes, axis=0)
                spreads = np.where(turns > 1, (high - low) / np.abs(high), np.nan)
        failed = np.zeros(shape, bool)
        for row, column in failures:
            failed[row, column] = True
        latest = [self._latest[row] for row in range(shape[0])]
        circumstances = {id(run): _Circumstances(run) for run in self._runs}
        return Sheet(
            self._stage,
            self._kind,
            max(run.measured.run.start for _, run in latest),
            self._measures,
            [device for device, _ in latest],
            values,
            spreads,
            failed,
            np.array([circumstances[id(run)].conditions(one) for one, run in latest], np.float64),
            [run.id for _, run in latest],
            [circumstances[id(run)].context(one) for one, run in latest],
        )

    @staticmethod
    def _place(
        cells: Iterable[tuple[Any, Any, Any]], planes: list[Floats], turns: NDArray[np.int16]
    ) -> None:
        rows, columns, values = (np.concatenate(parts) for parts in zip(*cells, strict=True))
        known = ~np.isnan(values)
        rows, columns, values = rows[known], columns[known], values[known]
        turn = turns[rows, columns]
        for number in np.unique(turn).tolist():
            planes += [np.full(turns.shape, np.nan) for _ in range(number + 1 - len(planes))]
            planes[number][rows[turn == number], columns[turn == number]] = values[turn == number]
        turns[rows, columns] = turn + 1

    def _failures(self, evaluation: Evaluation | None) -> Iterator[tuple[int, int]]:
        """Values that broke a bound, and tests that ran but gave no sound result."""
        columns = {key[:2]: column for key, column in self._columns.items()}
        results = {one.id: one for one in evaluation.requirements} if evaluation else {}
        for item in (item for item in self._items if item.id in results):
            broken = [row for row in results[item.id].failed if row.kind == "value"]
            for row in (row for row in broken if row.stage == self._stage):
                keys = (row.gpu, f"{row.node}/{row.gpu}", f"{row.src}>{row.dst}", row.node or "all")
                labels = tuple((name, row.labels[name]) for name in item.by if row.labels.get(name))
                place = next((self._rows[key] for key in keys if key in self._rows), None)
                if place is not None and (_question(item), labels) in columns:
                    yield place, columns[_question(item), labels]
            for run in self._runs:
                figures = _current(run, item)
                figures = figures.take(figures.has(Flag.DOUBTED))
                for subject, split in combined(figures.subjects, figures.splits).values:
                    key = _question(item), tuple(pair for pair in split if pair[1])
                    if key in columns:
                        yield self._row(_device(subject), run), columns[key]


class _Circumstances:
    def __init__(self, run: CountedRun) -> None:
        self._contexts = context_of(run.measured)
        self._cards: dict[str, list[tuple[str, list[float]]]] = defaultdict(list)
        for one in run.measured.conditions:
            key = one.card and (one.card.uuid or f"{one.node}/{one.card.key}")
            three = [np.nan if v is None else v for v in (one.temperature, one.power, one.clock)]
            self._cards[one.node].append((key or "", three))

    def context(self, device: Device) -> dict[str, str]:
        return self._contexts.get(device.nodes[0], {})

    def conditions(self, device: Device) -> list[float]:
        """A card's own; for a node, its hottest card's."""
        own = self._cards.get(device.nodes[0], []) if len(device.nodes) == 1 else []
        fitting = [three for key, three in own if device.key in (key, device.nodes[0])]
        return max(fitting, key=lambda three: np.nan_to_num(three[0]), default=[np.nan] * 3)
