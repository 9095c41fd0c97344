"""What one valid run brings to the fleet's sheets. Small enough to keep for every run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import numpy as np
from pydantic import ConfigDict, with_config

from evidence.columns import combined
from evidence.fleet.context import context_of
from evidence.judging.counted_runs import CountedRun
from evidence.measuring.figures import Flag, Split, Subject
from evidence.metrics import Kind, family, metric_named
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan

_NO_RESULT = ("validity", "idle", "host", "attested", "pcie")
#: A card's key, and its temperature, power and clock.
CardConditions = tuple[str, float | None, float | None, float | None]
#: By stage and kind of subject.
Tables = dict[tuple[str, str], list[Requirement]]


class Device(NamedTuple):
    #: A card's UUID, so that its history follows it; else its place.
    key: str
    name: str
    nodes: tuple[str, ...]


@with_config(ConfigDict(ser_json_inf_nan="constants"))
@dataclass(frozen=True)
class Cells:
    """One run's values for one table. `rows` count in `devices`, and `columns` in `measures`."""

    devices: list[Device]
    #: Each a requirement's id, a split and a unit.
    measures: list[tuple[str, Split, str | None]]
    rows: list[int]
    columns: list[int]
    values: list[float]
    #: Tests that ran but gave no sound result, by requirement.
    doubted: dict[str, list[tuple[Device, Split]]] = field(default_factory=dict)


@dataclass(frozen=True)
class RunResults:
    id: str
    stage: str
    start: datetime
    #: By kind of subject.
    cells: dict[str, Cells]
    #: By node.
    contexts: dict[str, dict[str, str]]
    conditions: dict[str, list[CardConditions]]
    #: Those of its nodes for which it no longer counts.
    left_out: tuple[str, ...] = ()


def tables_of(plan: Plan) -> Tables:
    tables: Tables = defaultdict(list)
    for item in filter(_is_a_result, plan.requirements):
        for stage in plan.stages_of(item):
            tables[stage, item.subjects].append(item)
    return dict(tables)


def _is_a_result(item: Requirement) -> bool:
    return not (
        item.is_about_identity
        or item.subjects == "gpu_pair"
        or item.statistic in ("count", "increase", "share")
        or metric_named(item.metric).kind is not Kind.GAUGE
        or family(item.metric) in _NO_RESULT
    )


def results_of(run: CountedRun, tables: Tables) -> RunResults:
    own = {kind: items for (stage, kind), items in tables.items() if stage == run.stage}
    conditions: dict[str, list[CardConditions]] = defaultdict(list)
    for one in run.measured.conditions if own else ():
        key = one.card and (one.card.uuid or f"{one.node}/{one.card.key}")
        conditions[one.node].append((key or "", one.temperature, one.power, one.clock))
    return RunResults(
        run.id,
        run.stage,
        run.measured.run.start,
        {kind: _cells(run, items) for kind, items in own.items()},
        context_of(run.measured),
        dict(conditions),
        tuple(node for node in run.measured.nodes if not run.stands_for([node])),
    )


def _cells(run: CountedRun, items: Sequence[Requirement]) -> Cells:
    cells, places = Cells([], [], [], [], []), dict[Device, int]()
    for item in items:
        figures = run.figures(item.id)
        # Without the nodes that have changed since.
        figures = figures.take(
            figures.subjects.test(lambda one: one.tied and not run.lapsed.keys() & one.nodes)
        )
        if (is_doubted := figures.has(Flag.DOUBTED)).any():
            doubted = figures.take(is_doubted)
            unsound = combined(doubted.subjects, doubted.splits).values
            cells.doubted[item.id] = [(_device(subject), split) for subject, split in unsound]
        figures = figures.take(figures.has(Flag.TYPICAL) & ~is_doubted)
        subjects = combined(figures.subjects)
        measures = combined(figures.splits, figures.citations.map(lambda cited: cited.unit))
        rows = [places.setdefault(_device(subject), len(places)) for (subject,) in subjects.values]
        columns = [len(cells.measures) + place for place in range(len(measures.values))]
        cells.measures.extend((item.id, split, unit) for split, unit in measures.values)
        cells.rows.extend(subjects.spread(rows, np.int32).tolist())
        cells.columns.extend(measures.spread(columns, np.int32).tolist())
        cells.values.extend(figures.floats().tolist())
    cells.devices.extend(places)
    return cells


def _device(subject: Subject) -> Device:
    nodes = subject.nodes
    if subject.gpu and subject.cards:
        card = subject.cards[0]
        return Device(card.uuid or f"{nodes[0]}/{card.key}", f"{nodes[0]}, {card}", nodes)
    if subject.src:
        return Device(f"{subject.src}>{subject.dst}", f"{subject.src} → {subject.dst}", nodes)
    return Device(subject.node or "all", subject.node or "All nodes together", nodes)
