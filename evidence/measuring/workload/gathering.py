"""Takes from an admitted run what its stage's analyses need."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pandas as pd

from evidence.admission.admitted import AdmittedOutput, AdmittedRun
from evidence.doubts import Doubt, Reason, Source
from evidence.hosts import HostNames, expand_hosts
from evidence.measuring.measure import measure_requirement
from evidence.measuring.timeline import REASON
from evidence.measuring.timelines import Timelines
from evidence.measuring.workload.bases import STEP_TIME, basis_of, measurer, own_sample
from evidence.measuring.workload.inputs import Basis, Inputs, Job, Level, Mark
from evidence.metrics import family
from evidence.observations import Value, plain
from evidence.plan.analyses import SIGNALS, Analysis
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.units import exact, unit_of

#: Each kind of throughput by its dimension, with the metrics that may supply it.
THROUGHPUTS = {
    "tokens/s": ("train.throughput", "serve.throughput"),
    "samples/s": ("train.throughput",),
    "requests/s": ("serve.throughput",),
    # MLPerf logs a throughput without a unit, which can only be held against its like.
    "": ("train.throughput",),
}
DATA_TIME, COLLECTIVE_TIME = "train.data_time", "train.collective_time"
MEMORY = ("gpu.memory_used", "train.memory")
_SLOWDOWNS = ("hw_slowdown", "hw_thermal", "sw_thermal", "hw_power_brake")
_CONCURRENCY = re.compile(r"(?:concurrency|users|vus)[-_=]?(\d{1,7})", re.IGNORECASE)
_MOST_LOSSES, _MOST_EVENTS = 100_000, 5000
_FELL_OFF_THE_BUS = 79


def inputs_of(plan: Plan, run: AdmittedRun) -> Inputs:
    stage = run.description.stage
    analyses = [one for one in plan.analyses if stage in (one.stage, one.reference)]
    kinds = {one.kind for one in analyses}
    bases = {
        dimension: next(filter(None, (basis_of(plan, run, m, dimension) for m in metrics)), None)
        for dimension, metrics in THROUGHPUTS.items()
    }
    for metric in dict.fromkeys((STEP_TIME, DATA_TIME, COLLECTIVE_TIME, *_wanted(analyses))):
        bases[metric] = basis_of(plan, run, metric)
    doubted = ("train.loss", "mark.event", "serve.latency") if analyses else ()
    doubts = {metric: _doubts_on(plan, run, metric) for metric in doubted}
    marks = sorted(_marks(run), key=lambda mark: mark.seconds)
    losses = _losses(plan, run) if "correctness" in kinds else []
    for metric, count, most in (
        ("mark.event", len(marks), _MOST_EVENTS),
        ("train.loss", len(losses), _MOST_LOSSES),
    ):
        if count > most and analyses:
            what = f"it has over {most:,} values of {metric}, and the rest are not read"
            doubts[metric] += (Doubt(Reason.GAP, what, run.nodes, remedy="Log fewer"),)
    planned = max(plan.gpus_in(stage), 1) * len(run.nodes)
    return Inputs(
        planned,
        {name: basis for name, basis in bases.items() if basis},
        tuple(losses[:_MOST_LOSSES]),
        tuple(marks[:_MOST_EVENTS]),
        tuple(_levels(run)) if "inference" in kinds else (),
        tuple(_jobs(run))[:_MOST_EVENTS] if "interference" in kinds else (),
        {metric: some for metric, some in doubts.items() if some},
        _throttled(plan, run) if "sustained" in kinds else None,
        _failures(plan, run) if "sustained" in kinds else None,
    )


def _wanted(analyses: Sequence[Analysis]) -> Iterator[str]:
    for one in analyses:
        if one.kind == "sustained":
            yield from (*MEMORY, *one.drifting.values())
        elif one.kind == "interference":
            yield from (metric for layer in SIGNALS.values() for metric in layer)


def _doubts_on(plan: Plan, run: AdmittedRun, metric: str) -> tuple[Doubt, ...]:
    selected = measurer(plan, run, metric)
    own_sample(selected)
    return tuple(selected.doubts())


class _Observed(NamedTuple):
    metric: str
    value: Value
    unit: str | None
    labels: dict[str, str]
    #: None unless its time was printed.
    seconds: float | None
    output: AdmittedOutput
    source: Source


def _observed(run: AdmittedRun, *metrics: str) -> Iterator[_Observed]:
    for metric in metrics:
        for piece in run.pieces(metric, frozenset(["step"])):
            output, unit, timed, *_ = piece.origins[0]
            # Marks and a scheduler's jobs rightly tell of times outside the run.
            is_dated = family(metric) in ("mark", "job")
            objection = output.objection
            is_own = not objection or (is_dated and objection.reason is Reason.ANOTHER_TIME)
            if output.snapshot is None and is_own:
                for row in range(len(piece)):
                    labels = {
                        name: text for name, one in piece.labels.items() if (text := one[row])
                    }
                    seconds = round(float(piece.seconds[row]), 6) if timed else None
                    value, source = plain(piece.value(row)), output.line(int(piece.lines[row]))
                    yield _Observed(metric, value, unit, labels, seconds, output, source)


def _losses(plan: Plan, run: AdmittedRun) -> list[tuple[int, float | None, float | None]]:
    if not (sample := own_sample(measurer(plan, run, "train.loss"))):
        return []
    by_step = pd.Series(sample.numbers).groupby(sample.steps).agg(["min", "max", "count", "size"])
    return [
        (int(step), low, high) if known == size else (int(step), None, None)
        for step, low, high, known, size in by_step.itertuples()
    ]


def _marks(run: AdmittedRun) -> Iterator[Mark]:
    for one in _observed(run, "mark.event"):
        if one.seconds is not None:
            event = re.sub(r"[\s-]+", "_", str(one.value).strip().lower())
            yield Mark(event, one.seconds, one.labels, one.source)


def _levels(run: AdmittedRun) -> Iterator[Level]:
    groups: dict[tuple[AdmittedOutput, str, str], list[_Observed]] = defaultdict(list)
    metrics = (f"serve.{name}" for name in ("latency", "throughput", "requests", "failures"))
    for one in _observed(run, *metrics):
        named = _CONCURRENCY.search(one.source.path)
        concurrency = one.labels.get("concurrency") or (named[1] if named else "")
        # Locust also lists each endpoint, and its history.
        if one.labels.get("test", "Aggregated") == "Aggregated" and one.seconds is None:
            groups[one.output, concurrency, one.labels.get("request_rate", "")].append(one)
    for (_, concurrency, rate), observed in groups.items():
        yield _level(int(concurrency) if concurrency.isdecimal() else None, rate, observed)


def _level(concurrency: int | None, request_rate: str, observed: list[_Observed]) -> Level:
    """Where a file holds one level twice, the worse of each figure."""
    found: dict[str, list[Fraction]] = defaultdict(list)
    for one in observed:
        if isinstance(one.value, int | float):
            unit = unit_of(one.unit)
            latency = f"{one.labels.get('kind', 'e2e')} {one.labels.get('percentile')}"
            name = {"time": latency, "": one.metric}.get(unit.dimension, unit.dimension)
            found[name].append(exact(one.value) * unit.factor)
    requests = min(found["serve.requests"], default=None)
    return Level(
        concurrency,
        {name: max(values) for name, values in found.items() if re.search(r" [\d.]+$", name)},
        min(found["requests/s"], default=None),
        None if requests is None else int(requests),
        int(max(found["serve.failures"], default=0)),
        observed[0].source,
        request_rate,
    )


def _jobs(run: AdmittedRun) -> Iterator[Job]:
    def seconds(text: str) -> float:
        time = datetime.fromisoformat(text)
        time = time if time.tzinfo else time.replace(tzinfo=run.description.zone)
        return time.timestamp() - run.description.start.timestamp()

    jobs: dict[str, dict[str, str]] = defaultdict(dict)
    for one in _observed(run, "job.name", "job.nodes", "job.start", "job.end"):
        jobs[one.labels.get("job", "")][one.metric] = str(one.value)
    names = HostNames(run.nodes)
    for job, told in (pair for pair in jobs.items() if "." not in pair[0]):
        try:
            shared = tuple(filter(None, map(names.find, expand_hosts(told["job.nodes"]))))
            start = seconds(told["job.start"]) if "job.start" in told else -np.inf
            end = seconds(told["job.end"]) if "job.end" in told else np.inf
        except (KeyError, ValueError):
            yield Job(job, told.get("job.name", ""), None)
            continue
        yield Job(job, told.get("job.name", ""), shared if start < run.end and end > 0 else ())


def _throttled(plan: Plan, run: AdmittedRun) -> Basis | None:
    stage, metric = run.description.stage, "gpu.clock_event"
    timelines = Timelines(run, plan.stages[stage], [metric])
    shares, blind = [], []
    for node in run.nodes:
        timeline, watched = timelines.by_node.get(node), 0
        for lines in timeline.cards.values() if timeline else ():
            assert timeline
            seconds = np.arange(timeline.warm_up, timeline.length, max(timeline.length / 20_000, 1))
            flags = [
                lines[REASON + name].at(seconds) for name in _SLOWDOWNS if REASON + name in lines
            ]
            if flags and len(seconds) and np.isnan(flags).all(axis=0).mean() <= 0.01:
                watched += 1
                shares.append(Fraction(int((np.array(flags) > 0).any(axis=0).sum()), len(seconds)))
        if watched < plan.gpus_in(stage):
            blind.append(node)
    if not shares:
        return None
    doubts = [one for one in run.doubts if one.reason.hides_evidence and one.bears_on(metric)]
    if blind:
        what = "not every card's clock-event reasons cover the whole run"
        doubts.append(Doubt(Reason.GAP, what, tuple(blind)))
    source = next(iter(timelines.sources.values()))
    return Basis(metric, "", max(shares), len(shares), source, tuple(doubts))


def _failures(plan: Plan, run: AdmittedRun) -> Basis | None:
    """Counted as a requirement would, so that a node without a log is in doubt."""
    counts, sources = {}, []
    doubts: dict[Doubt, None] = {}
    for metric in ("kernel.xid", "kernel.gpu_lost", "kernel.amdgpu"):
        rule = Requirement.model_construct(id=metric, metric=metric, statistic="count")
        counted = measure_requirement(plan, rule, run)
        figures = counted.figures
        counts[metric] = int(np.nansum(figures.numbers))
        sources += [(-figures.numbers[row], figures.source(row)) for row in range(len(figures))]
        doubts |= dict.fromkeys(counted.doubts if metric == "kernel.xid" else ())
    if not sources:
        return None
    # A card that fell off the bus with an Xid 79 is one failure, however often the log says so.
    xids, lost = run.events("kernel.xid"), run.events("kernel.gpu_lost")
    told = set(xids.take(xids.numbers == _FELL_OFF_THE_BUS).places) if xids else set()
    untold = {place for place in (lost.places if lost else ()) if place.card or not told} - told
    total = Fraction(counts["kernel.xid"] + counts["kernel.amdgpu"] + len(untold))
    source = min(sources, key=lambda pair: pair[0])[1]
    return Basis("kernel.xid", "", total, len(run.nodes), source, tuple(doubts))
