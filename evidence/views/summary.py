"""A measured run with what its pages show, from one reading of its files."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from evidence.admission.admit import admit
from evidence.measuring import facts
from evidence.measuring.measured import MeasuredRun
from evidence.measuring.run import measure_run
from evidence.measuring.timelines import Timelines
from evidence.plan.schema import Plan, Stage
from evidence.runs.folder import Run
from evidence.runs.record import Record
from evidence.views import curves
from evidence.views.explanations import Observation
from evidence.views.study import Studied, Study, study
from evidence.views.traces import Trace, inlet_range, traces

#: A report draws a run only if it followed one of these.
_CHARTED = (*facts.TEMPERATURES, facts.INLET, "gpu.sm_clock", "gpu.power")


@dataclass(frozen=True)
class RunSummary(MeasuredRun):
    """No verdict rests on these fields."""

    traces: tuple[Trace, ...] = ()
    observations: tuple[Observation, ...] = ()
    charted_nodes: tuple[str, ...] = ()


def summarise(
    plan: Plan, run: Run, record: Record | None, keep: Callable[[Studied], object] | None = None
) -> RunSummary:
    """`keep` is handed what the run's pictures need, which is too much for a summary."""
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
    observations = tuple(one for reader in readers for one in reader.observations())
    if keep:
        outliers = [one for reader in readers for one in reader.outliers()]
        keep(study(plan, admitted, timelines, measured.facts, observations, outliers))
    return RunSummary(
        **vars(replace(measured, inlet=inlet_range(timelines))),
        traces=tuple(traces(timelines)),
        observations=observations,
        charted_nodes=tuple(
            node
            for node, timeline in timelines.by_node.items()
            if any(timeline.line(card, *_CHARTED) for card in (None, *timeline.cards))
        ),
    )


def studies_in_memory(plan: Plan, run: Run, record: Record | None) -> dict[str, Study]:
    """By node."""
    studies: dict[str, Study] = {}
    summarise(plan, run, record, lambda studied: studies.update(studied.in_memory()))
    return studies
