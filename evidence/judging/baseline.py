"""The accepted results that later runs are held against."""

from collections.abc import Iterable, Sequence

from evidence.judging.counted_runs import CountedRun, counted_runs, work_out_analyses
from evidence.measuring.measured import MeasuredRun
from evidence.plan.schema import Plan
from evidence.runs.record import BaselineFor, Record

#: Accepted runs, with the record under which they were accepted.
Layer = tuple[Sequence[MeasuredRun], Record | None]


def accepted(plan: Plan, layers: Iterable[Layer]) -> list[CountedRun]:
    """A later layer takes the place of earlier ones, for its nodes in the stages that it ran."""
    runs: list[CountedRun] = []
    for measured_runs, record in layers:
        layer = counted_runs(plan, measured_runs, record, voided=())
        work_out_analyses(plan, layer)
        named = [name for entry in (record or Record()).all(BaselineFor) for name in entry.nodes]
        only = frozenset(plan.host_names.spelt(name) for name in named)
        covered: dict[str, set[str]] = {}
        for run in (run for run in layer if run.judged):
            run.only = only
            covered.setdefault(run.stage, set()).update(only & {*run.nodes} if only else run.nodes)
        for earlier in runs:
            earlier.repaired |= covered.get(earlier.stage, set())
        runs += layer
    return runs
