"""Works out a plan's analyses, so that requirements can use their figures like any metric."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from evidence.doubts import Doubt, Reason, Source
from evidence.measuring.figures import NO_FIGURES, Citation, Figures, Flag, Measurement
from evidence.measuring.measured import MeasuredRun
from evidence.measuring.subjects import of_node, of_run
from evidence.measuring.window import hole_words
from evidence.measuring.workload import costs, endurance, events, interference, serving, training
from evidence.measuring.workload.working import CannotWorkOut, Case, Worked
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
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
    """None if something is lacking, which the case's doubts then say."""
    try:
        return _KINDS[case.analysis.kind](case, metric.partition(".")[2])
    except CannotWorkOut as cause:
        case.doubt(cause.reason, f"{metric} {cause.what}")
        return None


def with_analyses(plan: Plan, run: MeasuredRun, references: Sequence[MeasuredRun]) -> MeasuredRun:
    """A derived figure supersedes a reported one."""
    derived = {
        rule.id: _measure(rule, Case(plan, analysis, run, references))
        for rule in plan.requirements
        if rule.id in run.measurements
        and (analysis := plan.analysis_of(rule.metric, run.run.stage))
    }
    return replace(run, measurements={**run.measurements, **derived}) if derived else run


def _measure(rule: Requirement, case: Case) -> Measurement:
    worked, source, run = work_out(case, rule.metric), case.source or Source(""), case.run
    if worked and not rule.relative_to and not _fits(rule, worked, case):
        what = f"{rule.metric} is in {worked.unit or 'no unit'}, unlike its bound"
        case.doubt(Reason.UNIT_MISMATCH, what)
        worked = None
    doubts = tuple(dict.fromkeys((*case.doubts, *_holes(rule, case))))
    if worked is None:
        return Measurement(NO_FIGURES, doubts)
    subjects = [of_run(run.nodes)] if rule.each == "run" else list(map(of_node, run.nodes))
    cited = [Citation(run.run.id, source.file, source.member, worked.unit or None)] * len(subjects)
    amount = worked.value * unit_of(worked.unit).factor
    figures = Figures.of(subjects, cited, amount, source.line, worked.formula)
    warned = (file for file in run.files if file.path == source.file and not file.doubts)
    notes = tuple(f"{file.path}: {warning}" for file in warned for warning in file.warnings)
    sources = tuple(Source(one.file, member=one.member) for one in case.sources)
    return Measurement(figures.flagged(Flag.DOUBTED, bool(doubts)), doubts, notes, sources)


def _holes(rule: Requirement, case: Case) -> Iterator[Doubt]:
    """`max_gap` on a derived figure holds for the series that it is worked out from."""
    for basis in case.bases if rule.max_gap else ():
        assert rule.max_gap
        what: str | None = "its readings have no times, so they do not cover the run"
        if basis.longest_hole:
            what = hole_words(basis.longest_hole, float(rule.max_gap.amount))
        if what:
            yield Doubt(Reason.GAP, f"{basis.metric}: {what}", case.run.nodes, basis.source)


def _fits(rule: Requirement, worked: Worked, case: Case) -> bool:
    """A price may be bounded without its currency, and zero is zero in any unit."""
    return all(
        bound.dimension == unit_of(worked.unit).dimension
        or (not bound.unit and (case.analysis.kind == "cost" or not bound.amount))
        for bound in rule.limits
    )
