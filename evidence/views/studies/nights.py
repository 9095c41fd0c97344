"""Evaluation interference over nights: whether to split, how, and what to check if noise stays."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from fnmatch import fnmatch
from itertools import pairwise
from statistics import median

from evidence.hosts import name_some
from evidence.judging.counted_runs import CountedRun
from evidence.measuring.workload.analyses import work_out
from evidence.measuring.workload.bases import STEP_TIME
from evidence.measuring.workload.interference import concurrency_cap
from evidence.plan.analyses import SHAPE, SIGNALS, Analysis
from evidence.plan.schema import Plan
from evidence.plan.wording import metric_title
from evidence.runs.record import Placement, Record
from evidence.units import quantity_or_none
from evidence.views.studies.figures import case_of, valid_in

PLACES = {
    "share": "Keep sharing the training nodes",
    "pool": "A separate pool",
    "window": "A separate window on the same nodes",
}
_NEXT_NIGHT = (timedelta(hours=12), timedelta(hours=36))
#: A signal that differs by less between clean and noisy nights is taken as unchanged.
_NOTABLE, _NOTABLE_CLOCK, _NOTABLE_POINTS, _NOTABLE_DEGREES = 0.2, 0.03, 2, 3


@dataclass(frozen=True)
class Night:
    run: str
    at: datetime
    step: float
    slowdown: float
    variance_ratio: float | None
    added_minutes: float
    gpu_hours: float


@dataclass(frozen=True)
class Check:
    title: str
    words: str
    found: bool = False


@dataclass(frozen=True)
class NightStudy:
    analysis: Analysis
    clean: float
    shared: float
    nights: list[Night]
    #: Why a split is advised. Empty if it is not.
    reasons: list[str]
    #: GPU-hours a night, by place.
    costs: dict[str, float]
    cap: int | None
    slurm: list[str]
    checks: list[Check]
    decision: Placement | None
    stale: list[str]
    #: As the latest run states it.
    shape: dict[str, str]

    @property
    def decided(self) -> str:
        """The decision and the shape of work that it holds for, in words."""
        if (made := self.decision) is None:
            return ""
        shape = ", ".join(f"{key.replace('_', ' ')} {text}" for key, text in made.shape.items())
        return f"{PLACES[made.choice]}, with at most {made.concurrency} at once, for {shape}."

    @property
    def advice(self) -> str:
        splits = {place: hours for place, hours in self.costs.items() if place != "share"}
        if not self.reasons:
            return "No split is advised."
        if len(splits) < 2:
            return "A split is advised."
        cheaper = PLACES[min(splits, key=splits.__getitem__)].lower()
        return f"A split is advised, and {cheaper} costs less."

    @property
    def options(self) -> list[tuple[str, float | None]]:
        return [(words, self.costs.get(place)) for place, words in PLACES.items()]


def night_studies(plan: Plan, runs: Sequence[CountedRun], record: Record) -> Iterator[NightStudy]:
    for analysis in (one for one in plan.analyses if one.kind == "interference"):
        figures = [
            (run, _figures(plan, analysis, run, runs)) for run in valid_in(runs, analysis.stage)
        ]
        if measured := [(run, own) for run, own in figures if "slowdown" in own]:
            yield _study(analysis, measured, runs, record)


def _figures(
    plan: Plan, analysis: Analysis, run: CountedRun, runs: Sequence[CountedRun]
) -> dict[str, float]:
    names = (
        "slowdown",
        "variance_ratio",
        "added_time",
        "gpu_hours",
        "pool_gpu_hours",
        "window_gpu_hours",
    )
    cases = {name: case_of(plan, analysis, run, runs) for name in names}
    worked = {name: work_out(case, f"interference.{name}") for name, case in cases.items()}
    return {
        name: float(one.value) for name, one in worked.items() if one and not cases[name].doubts
    }


def _study(
    analysis: Analysis,
    measured: list[tuple[CountedRun, dict[str, float]]],
    runs: Sequence[CountedRun],
    record: Record,
) -> NightStudy:
    nights = [
        Night(
            run.id,
            run.measured.run.start,
            _typical([run], STEP_TIME) or 0,
            own["slowdown"],
            own.get("variance_ratio"),
            own["added_time"],
            own["gpu_hours"],
        )
        for run, own in measured
    ]
    clean, (last, latest) = valid_in(runs, analysis.clean), measured[-1]
    costs = {"share": median(night.gpu_hours for night in nights)}
    costs |= {p: latest[f"{p}_gpu_hours"] for p in ("pool", "window") if f"{p}_gpu_hours" in latest}
    decision = next((e for e in record.all(Placement)[::-1] if e.stage == analysis.stage), None)
    stated = [
        run.measured.run.context for run in runs if run.stage in (analysis.stage, analysis.clean)
    ]
    shape = {key: text for context in stated for key, text in context.items()}
    suite, window = analysis.suite_time, analysis.eval_window
    cap = concurrency_cap(suite.amount, window.amount) if suite and window else None
    return NightStudy(
        analysis,
        _typical(clean, STEP_TIME) or 0,
        median(night.step for night in nights),
        nights,
        list(_reasons(analysis, nights)),
        costs,
        cap,
        _slurm_limits(analysis, cap) if cap else [],
        _checks(analysis, clean, last) if _is_noisy(analysis, nights[-1]) else [],
        decision,
        list(moved(decision.shape, shape)) if decision else [],
        shape,
    )


def _is_noisy(analysis: Analysis, night: Night) -> bool:
    is_slow = analysis.margin is not None and night.slowdown > analysis.margin.amount
    return is_slow or (night.variance_ratio or 0) >= 2


def _reasons(analysis: Analysis, nights: Sequence[Night]) -> Iterator[str]:
    usual, margin = median(night.slowdown for night in nights), analysis.margin
    if margin and max(usual, nights[-1].slowdown) > margin.amount:
        which, slowdown = max(
            ("median", usual), ("latest", nights[-1].slowdown), key=lambda p: p[1]
        )
        yield f"A step is {slowdown:.1f} % slower on the {which} night; the margin is {margin}."
    for first, second in pairwise(nights):
        doubled = min(first.variance_ratio or 0, second.variance_ratio or 0) >= 2
        if doubled and _NEXT_NIGHT[0] <= second.at - first.at <= _NEXT_NIGHT[1]:
            yield (
                f"The variance of a step doubled two nights running, in {first.run} and "
                f"{second.run}."
            )
            return


def _slurm_limits(analysis: Analysis, cap: int) -> list[str]:
    assert analysis.suite_time
    assert analysis.eval_window
    minutes = math.ceil(min(analysis.suite_time.amount * 3 / 2, analysis.eval_window.amount) / 60)
    memory = analysis.eval_memory and math.ceil(analysis.eval_memory.amount / 2**20)
    return [
        f"sacctmgr add qos eval GrpJobs={cap}",
        f"PartitionName=eval Nodes=EVAL_NODES QOS=eval MaxTime={minutes}"
        + f" DefMemPerNode={memory} MaxMemPerNode={memory}" * bool(memory),
        "PartitionName=train Nodes=TRAINING_NODES OverSubscribe=EXCLUSIVE PreemptMode=OFF",
        "#SBATCH --partition=eval --requeue",
    ]


def moved(then: Mapping[str, str], now: Mapping[str, str]) -> Iterator[str]:
    """The parts of the workload's shape that have moved by more than 10 %."""
    for key in (key for key in SHAPE if key in then and now.get(key, then[key]) != then[key]):
        old, new = quantity_or_none(then[key]), quantity_or_none(now[key])
        is_near = old and new and old.dimension == new.dimension
        if not (old and new and is_near and abs(new.amount - old.amount) * 10 <= abs(old.amount)):
            yield f"{key.replace('_', ' ')} went from {then[key]} to {now[key]}"


def _typical(runs: Sequence[CountedRun], metric: str) -> float | None:
    bases = (run.measured.workload.bases.get(metric) for run in runs)
    found = [float(basis.median) for basis in bases if basis and basis.median is not None]
    return median(found) if found else None


def _checks(analysis: Analysis, clean: Sequence[CountedRun], noisy: CountedRun) -> list[Check]:
    host, device = (_differences(SIGNALS[layer], clean, noisy) for layer in ("host", "device"))
    readings = "They may be the cause. That is a possibility, not proof."
    on_cards = readings
    if device.get("gpu.sm_clock", (0, ""))[0] < 0 < device.get("gpu.temperature", (0, ""))[0]:
        on_cards = "Falling clocks with rising heat make a thermal or power limit a possibility."
    elif "gpu.sm_clock" in device and not device["gpu.sm_clock"][0]:
        on_cards = "With steady clocks, contention for memory is a possibility, not proof."
    return [
        _placement(analysis, noisy),
        _compared("Host, storage and network", host, readings),
        _compared("Device signals", device, on_cards),
    ]


def _placement(analysis: Analysis, noisy: CountedRun) -> Check:
    title, jobs = "Evaluation jobs on training nodes", noisy.measured.workload.jobs
    own = [job for job in jobs if fnmatch(job.name.lower(), analysis.eval_jobs.lower())]
    if misplaced := [
        f"{job.id} ({job.name}) on {name_some(job.shared)}" for job in own if job.shared
    ]:
        return Check(
            title, f"During run {noisy.id}: {name_some(misplaced)}. Mend this first.", True
        )
    if not jobs or any(job.shared is None for job in own):
        command = "sacct -a -P -o JobID,JobName,State,NodeList,Start,End"
        return Check(title, f"Not checked. Add the output of “{command}” to run {noisy.id}.")
    return Check(
        title,
        f"None among the {len(jobs)} jobs on record; {len(own)} are named {analysis.eval_jobs}.",
    )


def _differences(
    metrics: Sequence[str], clean: Sequence[CountedRun], noisy: CountedRun
) -> dict[str, tuple[int, str]]:
    """Each metric that both sides have, with the way that it notably moved and its words."""
    found = {}
    for metric in metrics:
        before, after = _typical(clean, metric), _typical([noisy], metric)
        if before is not None and after is not None:
            dimension = noisy.measured.workload.bases[metric].dimension
            least = abs(before) * (_NOTABLE_CLOCK if dimension == "frequency" else _NOTABLE)
            least = {"percent": max(least, _NOTABLE_POINTS), "temperature": _NOTABLE_DEGREES}.get(
                dimension, least
            )
            way = (after - before > least) - (before - after > least)
            by = f"by {abs(after / before - 1):.0%}" if before else "from 0"
            found[metric] = way, f"“{metric_title(metric)}” {'rose' if way > 0 else 'fell'} {by}"
    return found


def _compared(title: str, found: Mapping[str, tuple[int, str]], meaning: str) -> Check:
    if notable := [words for way, words in found.values() if way]:
        return Check(title, f"Against the clean runs, {name_some(notable)}. {meaning}", True)
    if not found:
        return Check(title, "Not checked: the clean and the noisy run share no such readings.")
    names = name_some([f"“{metric_title(metric)}”" for metric in found])
    return Check(title, f"No notable difference in {names}.")
