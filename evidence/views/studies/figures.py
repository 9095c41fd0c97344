"""Every figure of a plan's analyses, run by run, whether or not a requirement uses it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from evidence.doubts import Reason
from evidence.judging.bounds import locate
from evidence.judging.counted_runs import CountedRun, references_among
from evidence.judging.evaluation import Located
from evidence.measuring.workload.analyses import work_out
from evidence.measuring.workload.working import RATES, Case
from evidence.plan.analyses import YIELDS, Analysis
from evidence.plan.schema import Plan


@dataclass(frozen=True)
class Value:
    value: float
    formula: str
    place: Located
    #: Why it could not pass a requirement.
    doubts: tuple[str, ...] = ()


@dataclass(frozen=True)
class FigureRow:
    metric: str
    title: str
    stage: str
    unit: str
    values: list[Value]
    lacks: list[str]
    #: Of all the sound values, also where only the latest are kept.
    median: float | None

    @property
    def sound(self) -> list[float]:
        return [one.value for one in self.values if not one.doubts]


def _median(values: Sequence[Value]) -> float | None:
    sound = [one.value for one in values if not one.doubts]
    return median(sound) if sound else None


def valid_in(runs: Sequence[CountedRun], stage: str | None = None) -> list[CountedRun]:
    return [run for run in runs if run.is_reference and stage in (None, run.stage)]


def case_of(plan: Plan, analysis: Analysis, run: CountedRun, runs: Sequence[CountedRun]) -> Case:
    return Case(plan, analysis, run.measured, references_among(runs))


def figures_of(plan: Plan, runs: Sequence[CountedRun]) -> list[FigureRow]:
    """One that no run has the inputs for is left out, unless a requirement asks for it."""
    rows = [row for stage in plan.stages for row in _throughputs(stage, runs)]
    references = references_among(runs)
    for analysis in plan.analyses:
        asked = {item.metric for item in plan.requirements_in(analysis.stage)}
        for metric, title in YIELDS[analysis.kind].items():
            values, lacks, unit = [], [], ""
            for run in (one for one in runs if one.stage == analysis.stage and one.judged):
                if not run.is_reference and metric in asked:
                    lacks.append(f"Run {run.id}: {_why_not(run)}")
            for run in valid_in(runs, analysis.stage):
                worked = work_out(case := Case(plan, analysis, run.measured, references), metric)
                doubts = tuple(doubt.what for doubt in case.doubts)
                if worked:
                    place, unit = (
                        Located(**locate(run.id, run.measured.folder, case.source)),
                        worked.unit,
                    )
                    values.append(Value(float(worked.value), worked.formula, place, doubts))
                elif metric in asked or case.doubts[-1].reason not in (
                    Reason.NO_DATA,
                    Reason.UNIT_MISMATCH,
                ):
                    lacks.append(f"Run {run.id}: {doubts[-1]}.")
            if values or lacks:
                rows.append(
                    FigureRow(metric, title, analysis.stage, unit, values, lacks, _median(values))
                )
    return rows


def _why_not(run: CountedRun) -> str:
    causes = (run.why, *run.lapsed.values(), *(doubt.what for doubt in run.doubts))
    return next(filter(None, causes), "one of its nodes was repaired since").rstrip(".") + "."


def _throughputs(stage: str, runs: Sequence[CountedRun]) -> Iterator[FigureRow]:
    for rate in RATES:
        values = [
            Value(
                float(basis.median),
                f"the median of {basis.count:,} readings after warm-up, for the whole job",
                Located(**locate(run.id, run.measured.folder, basis.source)),
                tuple(doubt.what for doubt in basis.doubts),
            )
            for run in valid_in(runs, stage)
            if (basis := run.measured.workload.bases.get(rate)) and basis.median is not None
        ]
        if values:
            yield FigureRow(
                f"throughput.{rate}", "Throughput", stage, rate, values, [], _median(values)
            )
