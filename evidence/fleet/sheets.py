"""One round's results as tables: a row for each card, node or pair, a column for each measure."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evidence.documents.canonical import digest
from evidence.fleet.results import Device, RunResults, results_of, tables_of
from evidence.judging.bounds import LOWER_BOUNDS, UPPER_BOUNDS
from evidence.judging.counted_runs import CountedRun
from evidence.judging.evaluation import Evaluation, State
from evidence.measuring.figures import Split
from evidence.metrics import family, metric_named
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.units import unit_of

Floats = NDArray[np.float64]
INVENTORY = "inventory"
LAYERS = ("component", "platform", "workload")
_WORKLOAD = ("train", "serve", "mlperf", "cost", "scaling", "interference", "correctness", "start")
_PLATFORM = ("nccl", "ior", "mdtest", "checkpoint", "mark", "recovery")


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
    tables = tables_of(plan)
    valid = [results_of(run, tables) for run in runs if run.state is State.VALID]
    return sheets_from(plan, valid, evaluation)


def sheets_from(
    plan: Plan, runs: Sequence[RunResults], evaluation: Evaluation | None = None
) -> list[Sheet]:
    """`runs` are in order of time. No stage's sheets depend on another stage's runs."""
    stages: dict[str, list[RunResults]] = defaultdict(list)
    for run in runs:
        stages[run.stage].append(run)
    tables = (
        _Table(plan, stage, kind, stages[stage], items)
        for (stage, kind), items in tables_of(plan).items()
        if stage in stages
    )
    measured = [sheet for table in tables if (sheet := table.sheet(evaluation))]
    covered = {sheet.stage for sheet in measured}
    inventories = (_inventory(stage, own) for stage, own in stages.items() if stage not in covered)
    return [*measured, *filter(None, inventories)]


def _inventory(stage: str, runs: Sequence[RunResults]) -> Sheet | None:
    """A sheet without measures. Often only such a stage names the driver and the GPU model."""
    latest = {
        node: (run.id, context)
        for run in runs
        for node, context in run.contexts.items()
        if context and node not in run.left_out
    }
    if not latest:
        return None
    nothing = np.empty((len(latest), 0))
    return Sheet(
        stage=stage,
        kind=INVENTORY,
        at=max(run.start for run in runs),
        measures=[],
        devices=[Device(node, node, (node,)) for node in latest],
        values=nothing,
        spreads=nothing,
        failed=nothing.astype(bool),
        conditions=np.full((len(latest), 3), np.nan),
        runs=[name for name, _ in latest.values()],
        contexts=[context for _, context in latest.values()],
    )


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
        self, plan: Plan, stage: str, kind: str, runs: list[RunResults], items: list[Requirement]
    ) -> None:
        self._plan, self._stage, self._kind, self._runs = plan, stage, kind, runs
        self._items = {item.id: item for item in items}
        self._questions = {item.id: _question(item) for item in items}
        self._measures: list[Measure] = []
        self._columns: dict[tuple[Any, ...], int] = {}
        self._rows: dict[str, int] = {}
        self._latest: dict[int, tuple[Device, RunResults]] = {}

    def _column(self, name: str, split: Split, unit: str | None) -> int:
        question = self._questions[name]
        key = (question, tuple(pair for pair in split if pair[1]), unit_of(unit).dimension)
        if key not in self._columns:
            self._columns[key] = len(self._measures)
            alike = (other for other, own in self._questions.items() if own == question)
            like = [self._items[one] for one in dict.fromkeys((name, *alike))]
            self._measures.append(_measure(self._plan, self._stage, like, split, unit))
        return self._columns[key]

    def _row(self, device: Device, run: RunResults) -> int:
        row = self._rows.setdefault(device.key, len(self._rows))
        self._latest[row] = device, run
        return row

    def _cells(self, run: RunResults) -> tuple[Any, Any, Floats]:
        """Its rows, columns and values."""
        cells = run.cells[self._kind]
        rows = np.array([self._row(device, run) for device in cells.devices], np.intp)
        columns = np.array([self._column(*measure) for measure in cells.measures], np.intp)
        return rows[cells.rows], columns[cells.columns], np.array(cells.values, np.float64)

    def sheet(self, evaluation: Evaluation | None) -> Sheet | None:
        cells = [self._cells(run) for run in self._runs]
        failures = list(self._failures(evaluation))
        shape = (len(self._rows), len(self._measures))
        if not all(shape):
            return None
        # A device's n-th run goes into the n-th plane.
        planes = [np.full(shape, np.nan)]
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
        return Sheet(
            self._stage,
            self._kind,
            max(run.start for _, run in latest),
            self._measures,
            [device for device, _ in latest],
            values,
            spreads,
            failed,
            np.array([_conditions(run, one) for one, run in latest], np.float64),
            [run.id for _, run in latest],
            [run.contexts.get(one.nodes[0], {}) for one, run in latest],
        )

    @staticmethod
    def _place(
        cells: tuple[Any, Any, Floats], planes: list[Floats], turns: NDArray[np.int16]
    ) -> None:
        rows, columns, values = cells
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
        for item in (item for item in self._items.values() if item.id in results):
            question = self._questions[item.id]
            broken = [row for row in results[item.id].failed if row.kind == "value"]
            for row in (row for row in broken if row.stage == self._stage):
                keys = (row.gpu, f"{row.node}/{row.gpu}", f"{row.src}>{row.dst}", row.node or "all")
                labels = tuple((name, row.labels[name]) for name in item.by if row.labels.get(name))
                place = next((self._rows[key] for key in keys if key in self._rows), None)
                if place is not None and (question, labels) in columns:
                    yield place, columns[question, labels]
            for run in self._runs:
                for device, split in run.cells[self._kind].doubted.get(item.id, ()):
                    key = question, tuple(pair for pair in split if pair[1])
                    if key in columns:
                        yield self._row(device, run), columns[key]


def _conditions(run: RunResults, device: Device) -> Sequence[float | None]:
    """A card's own; for a node, its hottest card's."""
    own = run.conditions.get(device.nodes[0], []) if len(device.nodes) == 1 else []
    fitting = [one[1:] for one in own if device.key in (one[0], device.nodes[0])]
    return max(fitting, key=lambda three: three[0] or 0, default=[None] * 3)
