"""Which runs a repair takes out of the verdict."""

from collections.abc import Iterable
from dataclasses import dataclass

from acceptance.trials.models import Trial
from acceptance.trials.snapshot import filed_runs
from evidence.plan.schema import Plan
from evidence.runs.description import RunDescription
from evidence.runs.record import Repair


@dataclass(frozen=True)
class Superseded:
    run: RunDescription
    #: Whether the node broke a bound in it. None while it has not been judged.
    has_failed: bool | None


def repaired_nodes(plan: Plan, run: RunDescription, repairs: Iterable[Repair]) -> set[str]:
    """The run's nodes that were repaired after it began, and must repeat its stage."""
    nodes = {
        plan.host_names.spelt(repair.node)
        for repair in repairs
        if repair.at > run.start and {"all", run.stage} & set(repair.stages)
    }
    return nodes and nodes & set(map(plan.host_names.spelt, run.hosts))


def superseded_by(trial: Trial, repair: Repair) -> list[Superseded]:
    """The runs that count now or may be admitted, and would not once the repair is agreed."""
    assert trial.plan
    plan, result = trial.plan.plan, trial.evaluation and trial.evaluation.result
    counted = {r.id: bool(r.counted or r.if_admitted) for r in result.runs} if result else {}
    rows = [row for own in result.requirements for row in own.failed] if result else []
    faults = result.uncounted_faults if result else ()
    node = plan.host_names.spelt(repair.node)
    failed = {name for row in rows if node in row.nodes for name in row.runs}
    failed |= {name for fault in faults if node in fault.nodes for name in fault.runs}
    return [
        Superseded(run, run.id in failed if run.id in counted else None)
        for run in filed_runs(trial)
        if counted.get(run.id, True) and repaired_nodes(plan, run, [repair])
    ]
