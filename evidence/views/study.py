"""A run in the detail that its pictures need. Made when someone looks, not for the verdict."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from evidence.admission.admit import admit
from evidence.admission.admitted import AdmittedRun
from evidence.cards import Card
from evidence.measuring import facts
from evidence.measuring.counted import Counted, counted_readings
from evidence.measuring.facts import Fact
from evidence.measuring.measure import Measurer
from evidence.measuring.timeline import KernelEvent
from evidence.measuring.timelines import Timelines
from evidence.metrics import Kind, metric_named
from evidence.observations import plain
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan, Stage
from evidence.runs.folder import Run
from evidence.runs.record import Record
from evidence.units import quantity_or_none
from evidence.views.traces import Trace, traces, zoomed

STRETCHES = 1800
_PAIRED = ("topology.path", "topology.p2p", "p2p.access", "p2p.bandwidth", "p2p.latency")
_NVBANDWIDTH = ("nvbandwidth.bandwidth", "nvbandwidth.latency")
_MOST_ITERATIONS = _MOST_EVENTS = 2000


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
    #: By a requirement's id, the events that it counted.
    counted: dict[str, tuple[Counted, ...]] = field(default_factory=dict)


def study(
    plan: Plan, run: Run, record: Record | None, window: tuple[float, float] | None = None
) -> Study:
    """With `window`, its traces cover only those seconds of the run."""
    admitted = admit(plan, run, record)
    timelines = Timelines(admitted, plan.stages.get(admitted.description.stage, Stage()))
    lines = timelines.by_node
    drawn = zoomed(timelines, STRETCHES, *window) if window else traces(timelines, STRETCHES)
    inventory = (*facts.FACTS, *facts.VERSIONS, *facts.PARTS, *facts.COUNTERS)
    active: dict[tuple[str, Card], set[str]] = defaultdict(set)
    for one in admitted.series("nvlink.active", snapshots=True):
        if one.node and one.card and one.origin.output.snapshot != "after":
            is_up = "link" in one.labels and one.readings.in_unit(None)[-1] == 1
            active[one.node, one.card] |= {one.labels["link"]} if is_up else set()
    return Study(
        run=run.description.id,
        stage=admitted.description.stage,
        length=run.description.seconds or 0,
        warm_up=next((line.warm_up for line in lines.values()), 0),
        traces=tuple(drawn),
        events={node: tuple(line.events) for node, line in lines.items()},
        limits={
            node: tuple(
                {v for card in line.cards if (v := line.constant(card, "gpu.slowdown_temperature"))}
            )
            for node, line in lines.items()
        },
        inventory=tuple(facts.facts(admitted, inventory)),
        matrices=tuple(_matrices(admitted)),
        curves=tuple(_curves(admitted)),
        iterations=tuple(
            one for item in compared(plan) for one in _iterations(plan, admitted, item)
        ),
        active_links=tuple((node, card, len(links)) for (node, card), links in active.items()),
        counted=dict(_counted_events(plan, admitted)),
    )


def _counted_events(plan: Plan, run: AdmittedRun) -> Iterator[tuple[str, tuple[Counted, ...]]]:
    stage = run.description.stage
    for rule in plan.requirements_in(stage) if stage in plan.stages else ():
        if rule.statistic == "count" and metric_named(rule.metric).kind is Kind.EVENT:
            yield rule.id, tuple(islice(counted_readings(plan, rule, run), _MOST_EVENTS))


def _matrices(run: AdmittedRun) -> Iterator[Matrix]:
    for metric in (*_PAIRED, *_NVBANDWIDTH):
        groups: dict[
            tuple[str, str | None, tuple[tuple[str, str], ...]],
            dict[tuple[str, str], float | str | None],
        ] = {}
        for one in run.series(metric, snapshots=True):
            if not one.node or one.origin.output.snapshot == "after":
                continue
            ends = [one.readings.places[0].src, one.readings.places[0].dst]
            if ends[0] and ends[1]:
                src, dst = (end.index or end.key for end in ends if end)
            elif one.card and metric in _NVBANDWIDTH:
                src, dst = "host", one.card.index or one.card.key
            else:
                continue
            labels = tuple(sorted((k, v) for k, v in one.labels.items() if k not in ("src", "dst")))
            values = [plain(one.readings.value(row)) for row in np.flatnonzero(one.readings.known)]
            numeric = [value for value in values if isinstance(value, int | float)]
            worst = (max if metric.endswith("latency") else min)(numeric, default=None)
            cell = float(worst) if worst is not None else str(values[-1]) if values else None
            if src != dst:
                groups.setdefault((one.node, one.origin.unit, labels), {})[src, dst] = cell
        for (node, unit, labels), cells in groups.items():
            yield Matrix(
                metric, node, dict(labels), unit, tuple((*ends, v) for ends, v in cells.items())
            )


def _curves(run: AdmittedRun) -> Iterator[Curve]:
    curves: dict[tuple[tuple[str, str], ...], list[tuple[float, float]]] = defaultdict(list)
    for one in run.series("nccl.busbw"):
        size, rates = quantity_or_none(one.labels.get("size", "")), one.readings.in_unit("GB/s")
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
            if len(values):
                node, card = subject.nodes[0], subject.cards[0]
                yield Iterations(item.id, node, card, unit, tuple(values.tolist()))
