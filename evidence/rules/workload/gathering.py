"""Takes from a run's files what its stage's analyses need."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from fractions import Fraction
from typing import Any

import numpy as np

from evidence.analysis.timeline import REASON
from evidence.hosts import expand_hosts
from evidence.plan.analyses import SIGNALS, Analysis
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.rules.figures import Gap, Reason, Source
from evidence.rules.measure import Measurer
from evidence.rules.outputs import Output, RunFiles
from evidence.rules.subjects import Subjects
from evidence.rules.timelines import RunSeries, Timelines
from evidence.rules.timing import Window
from evidence.rules.workload.bases import STEP_TIME, Bases
from evidence.rules.workload.inputs import Basis, Inputs, Job, Level, Mark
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
_SLOWDOWNS = (
    "hw_slowdown",
    "hw_thermal",
    "sw_thermal",
    "hw_power_brake",
)
_FAILURES = ("kernel.xid", "kernel.gpu_lost", "kernel.amdgpu")
_CONCURRENCY = re.compile(r"(?:concurrency|users|vus)[-_=]?(\d{1,7})", re.IGNORECASE)
_MOST_LOSSES, _MOST_EVENTS = 100_000, 5000
Found = tuple[Output, dict[str, Any]]


def inputs_of(
    plan: Plan, files: RunFiles, run: RunSeries, timelines: Timelines, nodes: tuple[str, ...]
) -> Inputs:
    own = [one for one in plan.analyses if run.run.stage in (one.stage, one.reference)]
    kinds, bases = {one.kind for one in own}, Bases(plan, files, run, nodes)
    found = {
        d: next(filter(None, (bases.of(m, d) for m in ms)), None) for d, ms in THROUGHPUTS.items()
    }
    metrics = dict.fromkeys((STEP_TIME, DATA_TIME, COLLECTIVE_TIME, *_wanted(own)))
    found |= {metric: bases.of(metric) for metric in metrics}
    doubted = ("train.loss", "mark.event", "serve.latency") if own else ()
    gaps = {metric: tuple(bases.doubts(metric)) for metric in doubted}
    marks = sorted(_marks(run), key=lambda mark: mark.seconds)
    losses = list(_losses(run)) if "correctness" in kinds else []
    for metric, count, most in (
        ("mark.event", len(marks), _MOST_EVENTS),
        ("train.loss", len(losses), _MOST_LOSSES),
    ):
        if count > most and own:
            what = f"run {run.run.id} has over {most:,} values of {metric}; the rest are not read"
            gaps[metric] += (Gap(Reason.GAP, what, nodes),)
    return Inputs(
        bases.gpus,
        {name: basis for name, basis in found.items() if basis},
        tuple(losses[:_MOST_LOSSES]),
        tuple(marks[:_MOST_EVENTS]),
        tuple(_levels(run)) if "inference" in kinds else (),
        tuple(_jobs(run))[:_MOST_EVENTS] if "interference" in kinds else (),
        {metric: doubts for metric, doubts in gaps.items() if doubts},
        _throttled(timelines, plan.gpus_in(run.run.stage), nodes) if "sustained" in kinds else None,
        _failures(plan, files, run, nodes) if "sustained" in kinds else None,
    )


def _wanted(analyses: Sequence[Analysis]) -> Iterator[str]:
    for one in analyses:
        if one.kind == "sustained":
            yield from (*MEMORY, *one.drifting.values())
        elif one.kind == "interference":
            yield from (metric for layer in SIGNALS.values() for metric in layer)


def _observed(run: RunSeries, *metrics: str) -> Iterator[Found]:
    for output in (one for one in run.outputs if one.snapshot is None):
        for batch in (batch for metric in metrics for batch in output.batches(metric)):
            yield from ((output, one) for one in batch.observations())


def _seconds(run: RunSeries, text: str) -> float:
    time = datetime.fromisoformat(text)
    return (
        time if time.tzinfo else time.replace(tzinfo=run.run.zone)
    ).timestamp() - run.run.start.timestamp()


def _losses(run: RunSeries) -> Iterator[tuple[int, float | None, float | None]]:
    by_step: dict[int, list[Any]] = defaultdict(list)
    for _, one in _observed(run, "train.loss"):
        if re.fullmatch(r"[0-9]{1,15}", step := one["labels"].get("step", "")):
            by_step[int(step)].append(one["value"])
    for step in sorted(by_step):
        is_known = all(type(value) in (int, float) for value in by_step[step])
        yield (step, min(by_step[step]), max(by_step[step])) if is_known else (step, None, None)


def _marks(run: RunSeries) -> Iterator[Mark]:
    for output, one in _observed(run, "mark.event"):
        if "time" in one:
            event = re.sub(r"[\s-]+", "_", str(one["value"]).strip().lower())
            seconds = round(_seconds(run, one["time"]), 6)
            yield Mark(event, seconds, one["labels"], output.source(one.get("line", 0)))


def _levels(run: RunSeries) -> Iterator[Level]:
    groups: dict[tuple[Output, str], list[dict[str, Any]]] = defaultdict(list)
    for output, one in _observed(
        run, *(f"serve.{n}" for n in ("latency", "throughput", "requests", "failures"))
    ):
        named = _CONCURRENCY.search(f"{output.file} {output.section.member}")
        level = one["labels"].get("concurrency") or (named[1] if named else "")
        # Locust also lists each endpoint, and its history.
        if one["labels"].get("test", "Aggregated") == "Aggregated" and "time" not in one:
            groups[output, level].append(one)
    for (output, level), own in groups.items():
        yield _level(output, int(level) if level.isdecimal() else None, own)


def _level(output: Output, concurrency: int | None, own: list[dict[str, Any]]) -> Level:
    """Where a file holds one level twice, the worse of each figure."""
    found: dict[str, list[Fraction]] = defaultdict(list)
    for one in (one for one in own if type(one["value"]) in (int, float)):
        labels, unit = one["labels"], unit_of(one["unit"])
        name = {
            "time": f"{labels.get('kind', 'e2e')} {labels.get('percentile')}",
            "": one["metric"],
        }
        found[name.get(unit.dimension, unit.dimension)].append(exact(one["value"]) * unit.factor)
    requests = min(found["serve.requests"], default=None)
    return Level(
        concurrency,
        {name: max(values) for name, values in found.items() if re.search(r" [\d.]+$", name)},
        min(found["requests/s"], default=None),
        None if requests is None else int(requests),
        int(max(found["serve.failures"], default=0)),
        output.source(own[0].get("line", 0)),
    )


def _jobs(run: RunSeries) -> Iterator[Job]:
    jobs: dict[str, dict[str, str]] = defaultdict(dict)
    for _, one in _observed(run, "job.name", "job.nodes", "job.start", "job.end"):
        jobs[one["labels"].get("job", "")][one["metric"]] = str(one["value"])
    for job, own in (pair for pair in jobs.items() if "." not in pair[0]):
        try:
            shared = tuple(filter(None, map(run.ids.host, expand_hosts(own["job.nodes"]))))
            start = _seconds(run, own["job.start"]) if "job.start" in own else -np.inf
            end = _seconds(run, own["job.end"]) if "job.end" in own else np.inf
        except (KeyError, ValueError):
            yield Job(job, own.get("job.name", ""), None)
            continue
        overlaps = start < (run.run.seconds or np.inf) and end > 0
        yield Job(job, own.get("job.name", ""), shared if overlaps else ())


def _throttled(timelines: Timelines, gpus: int, nodes: tuple[str, ...]) -> Basis | None:
    shares, blind = [], []
    for node in nodes:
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
        blind += [node] * (watched < gpus)
    if not shares:
        return None
    what = "not every card's clock-event reasons cover the whole run"
    gaps = (Gap(Reason.GAP, what, tuple(blind)),) * bool(blind)
    source = next(iter(timelines.sources.values()))
    return Basis("gpu.clock_event", "", max(shares), len(shares), source, gaps)


def _failures(plan: Plan, files: RunFiles, run: RunSeries, nodes: tuple[str, ...]) -> Basis | None:
    """Counted as a requirement would, so that a node without a log is a gap."""
    stage, total = run.run.stage, Fraction()
    gaps: list[Gap] = []
    sources: list[Source] = []
    for metric in _FAILURES:
        rule = Requirement(
            id=metric, stage=(stage,), metric=metric, statistic="count", informational=True
        )
        subjects, window = (
            Subjects(plan, rule, stage, nodes, run.ids),
            Window(rule, plan.stages[stage], run.run),
        )
        counted = Measurer(subjects, window, files).measure()
        points = [point for figure in counted.figures for point in figure.points]
        total += sum(point.amount or 0 for point in points)
        sources += [point.source for point in sorted(points, key=lambda point: not point.amount)]
        gaps += counted.gaps if metric == _FAILURES[0] else ()
    return Basis("kernel.xid", "", total, len(nodes), sources[0], tuple(gaps)) if sources else None
