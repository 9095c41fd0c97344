"""Every figure of a plan's analyses, run by run, whether or not a requirement uses it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from evidence.plan.analyses import YIELDS, Analysis
from evidence.plan.schema import Plan
from evidence.rules.bounds import locate
from evidence.rules.figures import Reason
from evidence.rules.results import Located
from evidence.rules.standing import Standing, State
from evidence.rules.workload.analyses import work_out
from evidence.rules.workload.working import RATES, Case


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

    @property
    def sound(self) -> list[float]:
        return [one.value for one in self.values if not one.doubts]

    @property
    def median(self) -> float | None:
        return median(self.sound) if self.sound else None


def valid_in(runs: Sequence[Standing], stage: str | None = None) -> list[Standing]:
    valid = (run for run in runs if run.state is State.VALID and not run.repaired)
    return [run for run in valid if stage in (None, run.stage)]


def case_of(plan: Plan, analysis: Analysis, run: Standing, runs: Sequence[Standing]) -> Case:
    return Case(plan, analysis, run.summary, [one.summary for one in valid_in(runs)])


def figures_of(plan: Plan, runs: Sequence[Standing]) -> list[FigureRow]:
    """One that no run has the inputs for is left out, unless a requirement asks for it."""
    rows = [row for stage in plan.stages for row in _throughputs(stage, runs)]
    for analysis in plan.analyses:
        asked = {item.metric for item in plan.requirements_in(analysis.stage)}
        for metric, title in YIELDS[analysis.kind].items():
            values, lacks, unit = [], [], ""
            for run in valid_in(runs, analysis.stage):
                worked = work_out(case := case_of(plan, analysis, run, runs), metric)
                doubts = tuple(gap.message for gap in case.gaps)
                if worked:
                    place, unit = Located(**locate(run, case.source)), worked.unit
                    values.append(Value(float(worked.value), worked.formula, place, doubts))
                elif metric in asked or case.gaps[-1].reason not in (
                    Reason.NO_DATA,
                    Reason.UNIT_MISMATCH,
                ):
                    lacks.append(f"Run {run.id}: {doubts[-1]}.")
            rows += [FigureRow(metric, title, analysis.stage, unit, values, lacks)] * bool(
                values or lacks
            )
    return rows


def _throughputs(stage: str, runs: Sequence[Standing]) -> Iterator[FigureRow]:
    for rate in RATES:
        values = [
            Value(
                float(basis.median),
                f"the median of {basis.count:,} readings after warm-up, for the whole job",
                Located(**locate(run, basis.source)),
                tuple(gap.message for gap in basis.gaps),
            )
            for run in valid_in(runs, stage)
            if (basis := run.summary.workload.bases.get(rate)) and basis.median is not None
        ]
        if values:
            yield FigureRow(f"throughput.{rate}", "Throughput", stage, rate, values, [])
