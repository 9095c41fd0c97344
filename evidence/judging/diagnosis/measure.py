"""The one figure by which a search compares its tests, and how each test ended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evidence.doubts import Reason
from evidence.judging.counted_runs import CountedRun
from evidence.judging.diagnosis.results import Outcome
from evidence.judging.evaluation import Row
from evidence.measuring.figures import Figures, Flag, Split, as_float
from evidence.metrics import Kind, metric_named
from evidence.metrics.spellings import is_trimmed_size, same_label
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.units import elapsed, unit_of

#: With which the agent, and `timeout`, end a command that is taking too long.
_TIMED_OUT = 124
_COULD_NOT_START = (126, 127)
_HUNG_AFTER_SECONDS = 1800
#: These are made not to grow with the number of nodes.
_FOR_ANY_GROUP = ("nccl.busbw", "nccl.avg_busbw", "nccl.algbw")
_LEAST = 1e-12
#: The row with which a run broke each requirement.
Breaches = Mapping[str, Row]


def _more_is_better(rule: Requirement) -> bool | None:
    """None unless it is about a rate or a time."""
    metric, bounds = metric_named(rule.metric), rule.bounds
    if metric.kind is not Kind.GAUGE or rule.statistic in ("count", "increase", "share"):
        return None
    if bounds.keys() & {"at_least", "above"} or (not bounds and metric.better == "higher"):
        return True
    dimensions = {unit_of(metric.unit).dimension, *(one.dimension for one in bounds.values())}
    return False if "time" in dimensions and "equals" not in bounds else None


def speeds_among(rules: Sequence[Requirement], broken: Breaches) -> list[Requirement]:
    """The most telling first."""
    speeds = (rule for rule in rules if _more_is_better(rule) is not None)
    return sorted(speeds, key=lambda rule: (rule.id not in broken, rule.informational))


@dataclass(frozen=True)
class Measure:
    rule: Requirement
    #: Of a requirement with `by`, the one size or kind that is compared.
    split: Split
    unit: str | None
    #: The plan's bound on the whole cluster, as a speed.
    bound: float | None

    @classmethod
    def of(cls, rule: Requirement, runs: Sequence[CountedRun], broken: Row | None) -> "Measure":
        """`broken` is the first run's, if it broke the rule."""
        figures = next(filter(len, (_figures(rule, run) for run in runs)), None)
        if figures is None:
            return cls(rule, (), None, None)
        best = int(np.argmax(_speeds(rule, figures)))
        split = figures.splits[best]
        if broken:
            split = tuple((name, broken.labels.get(name, "")) for name in rule.by)
        keys = ("at_least", "above") if _more_is_better(rule) else ("at_most", "below")
        limit = next((rule.bounds[key] for key in keys if key in rule.bounds), None)
        unit, bound = figures.citations[best].unit, limit and as_float(limit.amount)
        if rule.relative_to:
            reference, its_unit = (broken and broken.reference) or (None, None)
            is_known = bound and isinstance(reference, int | float)
            whole = float(reference or 0) * float(unit_of(its_unit).factor) if is_known else 0
            bound = whole * (bound or 0) / 100
        elif limit and limit.unit:
            unit = limit.unit
        if bound and not _more_is_better(rule):
            bound = 1 / bound
        return cls(rule, split, unit, bound or None)

    @property
    def is_for_any_group(self) -> bool:
        return self.rule.metric in _FOR_ANY_GROUP

    def speed(self, run: CountedRun) -> float | None:
        figures = _figures(self.rule, run)
        own = figures.take(figures.splits.test(self._is_chosen))
        return float(_speeds(self.rule, own).min()) if len(own) else None

    def _is_chosen(self, split: Split) -> bool:
        """A tool trims a size to fit the ranks, so each size of group may print its own."""
        return all(
            same_label(own, chosen) or is_trimmed_size(own, chosen) or is_trimmed_size(chosen, own)
            for (_, own), (_, chosen) in zip(split, self.split, strict=False)
        )

    def shown(self, speed: float | None) -> float | None:
        if speed is None:
            return None
        amount = speed if _more_is_better(self.rule) else 1 / speed
        return float(f"{round(amount / float(unit_of(self.unit).factor), 9):.6g}")


def _figures(rule: Requirement, run: CountedRun) -> Figures:
    figures = run.measured.measurements[rule.id].figures
    role = Flag.TYPICAL if rule.informational else Flag.JUDGED
    return figures.take(figures.has(role) & figures.tied & ~np.isnan(figures.numbers))


def _speeds(rule: Requirement, figures: Figures) -> np.ndarray:
    amounts: np.ndarray = np.maximum(figures.floats(), _LEAST)
    return amounts if _more_is_better(rule) else 1 / amounts


def ending_of(
    plan: Plan, rules: Sequence[Requirement], run: CountedRun, broken: Breaches
) -> tuple[Outcome, str]:
    """`GOOD` if only its figure can speak against it. Bookkeeping never makes it a bad test."""
    own, stage = run.measured.run, plan.stages[run.stage]
    lasted = own.seconds or 0
    stated = max((float(one.amount) for one in (stage.duration, stage.takes) if one), default=0)
    has_bad_code = own.exit_code is not None and own.exit_code not in stage.ok_exit_codes
    if own.status == "running":
        return Outcome.NOT_RUN, "It has not ended."
    if run.measured.other_configuration:
        return Outcome.NOT_RUN, run.measured.other_configuration
    if any(file.disposition == "withheld" and file.doubts for file in run.measured.files):
        return Outcome.NOT_RUN, "One of its files is withheld."
    is_overdue = own.status == "aborted" and lasted >= (
        2 * stated + 60 if stated else _HUNG_AFTER_SECONDS
    )
    if is_overdue or (own.exit_code == _TIMED_OUT and (has_bad_code or own.status == "failed")):
        return Outcome.HUNG, f"It was stopped after {elapsed(round(lasted))}."
    if own.status == "aborted":
        return Outcome.NOT_RUN, "It was broken off."
    if has_bad_code and own.exit_code in _COULD_NOT_START:
        return Outcome.NOT_RUN, "Its command could not be started."
    ranks = len(run.measured.nodes) * plan.gpus_in(run.stage)
    if ranks and (other := set(run.measured.rank_counts) - {ranks}):
        return Outcome.NOT_RUN, f"It reports {min(other)} ranks; its nodes have {ranks} GPUs."
    if has_bad_code:
        return Outcome.FAILED, f"It ended with exit code {own.exit_code}."
    for rule in rules:
        if rule.id in broken and metric_named(rule.metric).reports_faults:
            return Outcome.FAILED, f"It broke {rule.id}, “{rule.title or rule.metric}”."
        measurement = run.measured.measurements[rule.id]
        for doubt in (*measurement.doubts, *measurement.crashes):
            if doubt.reason is Reason.TOOL_FAILURE and not doubt.is_warning:
                return Outcome.FAILED, "The tool reported a failure."
    if own.status == "failed" and run.measured.links:
        return Outcome.NOT_RUN, "Its command ended well, but it was not recorded whole."
    return (Outcome.FAILED, "It failed.") if own.status == "failed" else (Outcome.GOOD, "")


def doubt_on(rules: Sequence[Requirement], run: CountedRun) -> str:
    """What keeps a test that ended well from speaking for its nodes."""
    for rule in rules:
        for doubt in (*run.measured.measurements[rule.id].doubts, *run.doubts_on(rule.id)):
            if not doubt.is_warning:
                return f"In doubt: {doubt.what}."
    return ""
