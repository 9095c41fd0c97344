"""A run in the detail that its pictures need. Made when someone looks, not for the verdict."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from evidence.analysis.timeline import KernelEvent
from evidence.observations import plain
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan, Stage
from evidence.rules import circumstances
from evidence.rules.figures import Card
from evidence.rules.reduction import Reduction, measured_series
from evidence.rules.summarise import read_run
from evidence.rules.summary import Fact, Trace
from evidence.rules.timelines import RunSeries, Timelines, numbers, thinned
from evidence.rules.timing import Window
from evidence.runs.folder import Run
from evidence.runs.record import Record
from evidence.units import quantity_or_none

STRETCHES = 1800
_PAIRED = ("topology.path", "topology.p2p", "p2p.access", "p2p.bandwidth", "p2p.latency")
_NVBANDWIDTH = ("nvbandwidth.bandwidth", "nvbandwidth.latency")
_MOST_ITERATIONS = 2000


@dataclass(frozen=True)
class Matrix:
    metric: str
    node: str
    labels: dict[str, str]
    unit: str | None
    #: From, to, and the value. A host transfer's ends are `host` and a card.
    cells: tuple[tuple[str, str, float | str | None], ...]


@dataclass(frozen=True)
class Curve:
    """Bus bandwidth by message size."""

    labels: dict[str, str]
    points: tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Iterations:
    """One card's values of a requirement's metric after warm-up, whichever stage that is for."""

    requirement: str
    node: str
    card: Card
    unit: str | None
    values: tuple[float, ...]


@dataclass(frozen=True)
class Study:
    run: str
    stage: str
    length: float
    warm_up: float
    traces: tuple[Trace, ...]
    #: By node: what the kernel logged, and each card's own slowdown temperature.
    events: dict[str, tuple[KernelEvent, ...]]
    limits: dict[str, tuple[float, ...]]
    inventory: tuple[Fact, ...]
    matrices: tuple[Matrix, ...]
    curves: tuple[Curve, ...]
    iterations: tuple[Iterations, ...]
    active_links: tuple[tuple[str, Card, int], ...]


def study(
    plan: Plan, run: Run, record: Record | None, window: tuple[float, float] | None = None
) -> Study:
    """With `window`, its traces cover only those seconds of the run."""
    series = read_run(plan, run, record)[1]
    stage = plan.stages.get(run.description.stage, Stage())
    timelines = Timelines(series, stage)
    lines = timelines.by_node
    traces = list(_zoomed(timelines, *window) if window else timelines.traces(STRETCHES))
    facts = (
        *circumstances.FACTS,
        *circumstances.VERSIONS,
        *circumstances.PARTS,
        *circumstances.COUNTERS,
    )
    active: dict[tuple[str, Card], set[str]] = defaultdict(set)
    for one in series.of("nvlink.active"):
        if one.node and one.card and one.snapshot != "after":
            is_up = "link" in one.labels and numbers(one, None)[-1] == 1
            active[one.node, one.card] |= {one.labels["link"]} if is_up else set()
    return Study(
        run=run.description.id,
        stage=run.description.stage,
        length=run.description.seconds or 0,
        warm_up=next((line.warm_up for line in lines.values()), 0),
        traces=tuple(traces),
        events={node: tuple(line.events) for node, line in lines.items()},
        limits={
            node: tuple(
                {v for card in line.cards if (v := line.constant(card, "gpu.slowdown_temperature"))}
            )
            for node, line in lines.items()
        },
        inventory=tuple(circumstances.facts(series, facts)),
        matrices=tuple(_matrices(series)),
        curves=tuple(_curves(series)),
        iterations=tuple(
            one for item in compared(plan) for one in _iterations(series, stage, item)
        ),
        active_links=tuple((node, card, len(links)) for (node, card), links in active.items()),
    )


def _zoomed(timelines: Timelines, start: float, end: float) -> Iterator[Trace]:
    count = min(STRETCHES, max(int(end - start), 1))
    for node, timeline in timelines.by_node.items():
        owners = [(timelines.cards[node, key], lines) for key, lines in timeline.cards.items()]
        for card, lines in (*owners, (None, timeline.host)):
            for metric, line in lines.items():
                yield thinned(
                    line, Trace(metric, node, card, (end - start) / count, start=start), count
                )


def _matrices(series: RunSeries) -> Iterator[Matrix]:
    for metric in (*_PAIRED, *_NVBANDWIDTH):
        groups: dict[
            tuple[str, str | None, tuple[tuple[str, str], ...]],
            dict[tuple[str, str], float | str | None],
        ] = {}
        for one in (one for one in series.of(metric) if one.snapshot != "after"):
            assert one.node
            ends = [one.ends.get(end) for end in ("src", "dst")]
            if ends[0] and ends[1]:
                src, dst = (end.index or end.key for end in ends if end)
            elif one.card and metric in _NVBANDWIDTH:
                src, dst = "host", one.card.index or one.card.key
            else:
                continue
            labels = tuple(sorted((k, v) for k, v in one.labels.items() if k not in ("src", "dst")))
            values = [plain(value) for value in one.readings.values[one.readings.known].tolist()]
            numeric = [value for value in values if isinstance(value, int | float)]
            worst = (max if metric.endswith("latency") else min)(numeric, default=None)
            cell = float(worst) if worst is not None else str(values[-1]) if values else None
            if src != dst:
                groups.setdefault((one.node, one.readings.unit(0), labels), {})[src, dst] = cell
        for (node, unit, labels), cells in groups.items():
            yield Matrix(
                metric, node, dict(labels), unit, tuple((*ends, v) for ends, v in cells.items())
            )


def _curves(series: RunSeries) -> Iterator[Curve]:
    curves: dict[tuple[tuple[str, str], ...], list[tuple[float, float]]] = defaultdict(list)
    for one in series.of("nccl.busbw"):
        size, rates = quantity_or_none(one.labels.get("size", "")), numbers(one, "GB/s")
        if size and size.amount > 0 and not np.isnan(rates).all():
            labels = tuple(
                (k, one.labels[k]) for k in ("collective", "test", "placement") if k in one.labels
            )
            curves[labels].append((float(size.amount), float(np.nanmin(rates))))
    yield from (Curve(dict(labels), tuple(sorted(points))) for labels, points in curves.items())


def compared(plan: Plan) -> list[Requirement]:
    """One requirement for each result that cards can be compared on."""
    distinct: dict[str, Requirement] = {}
    for item in plan.requirements:
        is_state = item.metric.startswith(
            ("gpu.", "validity.", "idle.", "pcie.", "ecc.", "nvlink.")
        )
        if (
            item.subjects == "gpu"
            and not (is_state or item.equals)
            and item.statistic not in ("count", "increase")
        ):
            distinct.setdefault(f"{item.metric} {sorted(item.where.items())}", item)
    return list(distinct.values())


def _iterations(series: RunSeries, stage: Stage, item: Requirement) -> Iterator[Iterations]:
    declared = {card.key for card in series.ids.declared}
    chosen = [
        one
        for one in series.of(item.metric)
        if one.card
        and one.snapshot is None
        and (not declared or not one.card.uuid or one.card.key in declared)
        and all(any(one.has(name, v) for v in values) for name, values in item.where.items())
    ]
    window = Window(item, stage, series.run)
    inside = [kept for one in chosen if len((kept := window.inside(one)).readings)]
    for one in measured_series(inside, window, Reduction()):
        assert one.node
        assert one.card
        values = numbers(one, unit := one.readings.unit(0))
        values = values[~np.isnan(values)]
        if len(values) > _MOST_ITERATIONS:
            # At the size of a chart the rest lie under these, and both extremes are among them.
            values = np.sort(values)[np.linspace(0, len(values) - 1, _MOST_ITERATIONS).astype(int)]
        if len(values):
            yield Iterations(item.id, one.node, one.card, unit, tuple(values.tolist()))
