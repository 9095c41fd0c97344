"""Works out a plan's analyses, so that requirements can use their figures like any metric."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from evidence.hosts import name_some
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.rules.figures import Figure, Gap, Point, Reason, Source, Subject
from evidence.rules.summary import Measurement, RunSummary
from evidence.rules.workload import costs, endurance, events, interference, serving, training
from evidence.rules.workload.working import Case, Lacking, Worked
from evidence.units import unit_of

_KINDS: dict[str, Callable[[Case, str], Worked]] = {
    "throughput": training.throughput,
    "correctness": training.correctness,
    "mfu": training.mfu,
    "scaling": training.scaling,
    "recovery": events.recovery,
    "first_result": events.first_result,
    "inference": serving.inference,
    "sustained": endurance.sustained,
    "cost": costs.cost,
    "interference": interference.interference,
}


def work_out(case: Case, metric: str) -> Worked | None:
    """None if something is lacking, which the case's gaps then say."""
    try:
        return _KINDS[case.analysis.kind](case, metric.partition(".")[2])
    except Lacking as lack:
        case.doubt(lack.reason, f"{metric} {lack.what}")
        return None


def with_analyses(plan: Plan, run: RunSummary, valid: Sequence[RunSummary]) -> RunSummary:
    """`valid` runs may serve as references. A derived figure supersedes a reported one."""
    derived = {
        item.id: _measure(item, Case(plan, analysis, run, valid))
        for item in plan.requirements
        if item.id in run.measurements
        and (analysis := plan.analysis_of(item.metric, run.run.stage))
    }
    return replace(run, measurements=run.measurements | derived) if derived else run


def _measure(item: Requirement, case: Case) -> Measurement:
    worked, source = work_out(case, item.metric), case.source or Source("")
    if worked and not item.relative_to and not _fits(item, worked, case):
        what = f"{item.metric} is in {worked.unit or 'no unit'}, unlike its bound"
        worked, case.gaps = None, [*case.gaps, Gap(Reason.UNIT_MISMATCH, what, case.run.nodes)]
    if worked is None:
        return Measurement((), tuple(case.gaps), ())
    amount, unit = worked.value * unit_of(worked.unit).factor, worked.unit or None
    whole = Figure(Subject(), "", (), (), (Point(source, amount),), amount, unit, source)
    whole = replace(whole, sound=not case.gaps, detail=worked.formula)
    figures = (
        replace(whole, subject=s, name=name, nodes=own)
        for s, name, own in _subjects(item, case.run)
    )
    warned = (file for file in case.run.files if file.path == source.file)
    notes = tuple(f"{file.path}: {warning}" for file in warned for warning in file.warnings)
    return Measurement(tuple(figures), tuple(case.gaps), notes)


def _fits(item: Requirement, worked: Worked, case: Case) -> bool:
    """A price may be bounded without its currency, and zero is zero in any unit."""
    return all(
        bound.dimension == unit_of(worked.unit).dimension
        or (not bound.unit and (case.analysis.kind == "cost" or not bound.amount))
        for bound in item.bounds.values()
    )


def _subjects(item: Requirement, run: RunSummary) -> Iterator[tuple[Subject, str, tuple[str, ...]]]:
    if item.each == "run":
        yield Subject(), name_some(run.nodes, 3), run.nodes
    else:
        yield from ((Subject(node), node, (node,)) for node in run.nodes)
