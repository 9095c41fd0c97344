"""A measured run with what its pages show, from one reading of its files."""

from dataclasses import dataclass, replace

from evidence.admission.admit import admit
from evidence.measuring import facts
from evidence.measuring.derived import derived_figures
from evidence.measuring.facts import INLET, TEMPERATURES
from evidence.measuring.measured import MeasuredRun
from evidence.measuring.run import measure_run
from evidence.measuring.timelines import Timelines
from evidence.measuring.validity import Derived
from evidence.plan.schema import Plan, Stage
from evidence.runs.folder import Run
from evidence.runs.record import Record
from evidence.views import curves
from evidence.views.explanations import Observation, Outlier
from evidence.views.traces import Trace, traces

_STRETCHES = 120
_TRACED = (*TEMPERATURES, INLET, "gpu.sm_clock", "gpu.power")


@dataclass(frozen=True)
class RunSummary(MeasuredRun):
    """No verdict rests on these fields."""

    validity: tuple[Derived, ...] = ()
    traces: tuple[Trace, ...] = ()
    observations: tuple[Observation, ...] = ()
    outliers: tuple[Outlier, ...] = ()


def summarise(plan: Plan, run: Run, record: Record | None) -> RunSummary:
    admitted = admit(plan, run, record)
    measured = measure_run(plan, admitted)
    stage = plan.stages.get(admitted.description.stage, Stage())
    others = (name for name in (*facts.FACTS, *facts.VERSIONS) if name not in facts.JUDGED)
    measured = replace(
        measured,
        facts=(
            *measured.facts,
            *facts.facts(admitted, others),
            *facts.disk_serials(admitted),
            *facts.new_xids(admitted),
        ),
        conditions=tuple(facts.conditions(admitted, stage)),
    )
    timelines = Timelines(admitted, stage)
    readers = [curves.Reader(timeline) for timeline in timelines.by_node.values() if timeline.cards]
    return RunSummary(
        **vars(measured),
        validity=tuple(derived_figures(plan, admitted, timelines, measured.facts)),
        traces=tuple(traces(timelines, _STRETCHES, _TRACED)),
        observations=tuple(one for reader in readers for one in reader.observations()),
        outliers=tuple(one for reader in readers for one in reader.outliers()),
    )
