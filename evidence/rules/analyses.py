"""Works out a plan's analyses. Each figure carries its formula, with the inputs filled in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from evidence.hosts import name_some
from evidence.plan.analyses import Analysis
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.plan.units import Quantity, unit_of
from evidence.rules.figures import Figure, Point, Subject
from evidence.rules.statistics import median
from evidence.rules.summary import Basis, Gap, Measurement, Reason, RunSummary

FEWEST_STEPS = 200
_THROUGHPUTS = ("tokens/s", "samples/s", "requests/s", "")
_COSTS = {
    "cost.per_million_tokens": ("tokens/s", 10**6),
    "cost.per_sample": ("samples/s", 1),
    "cost.per_request": ("requests/s", 1),
    "cost.per_step": ("time", 1),
}


class _Lacking(Exception):
    def __init__(self, reason: Reason, what: str) -> None:
        self.reason, self.what = reason, what


@dataclass(frozen=True)
class _Worked:
    #: In `unit`.
    value: Fraction
    unit: str
    formula: str


def _n(value: Fraction | int) -> str:
    return f"{float(value):,.6g}"


def _amount(quantity: Quantity | None) -> Fraction:
    return quantity.amount if quantity else Fraction()


def with_analyses(plan: Plan, run: RunSummary, valid: Sequence[RunSummary]) -> RunSummary:
    """`valid` runs may serve as references. A derived figure supersedes a reported one."""
    derived = {
        item.id: _measure(plan, item, analysis, run, valid)
        for item in plan.requirements
        if item.id in run.measurements
        and (analysis := plan.analysis_of(item.metric, run.run.stage))
    }
    return replace(run, measurements=run.measurements | derived) if derived else run


def _measure(
    plan: Plan, item: Requirement, analysis: Analysis, run: RunSummary, valid: Sequence[RunSummary]
) -> Measurement:
    gaps: list[Gap] = []
    try:
        basis = _own_basis(item.metric, analysis, run, gaps)
        worked = _work_out(plan, item.metric, analysis, basis, run, valid)
        dimension = unit_of(worked.unit).dimension
        if not item.relative_to and any(
            b.dimension != dimension
            for b in item.bounds.values()
            if b.unit or analysis.kind != "cost"
        ):
            raise _Lacking(
                Reason.UNIT_MISMATCH, f"{item.metric} is in {worked.unit}, unlike its bound"
            )
    except _Lacking as lack:
        return Measurement((), (*gaps, Gap(lack.reason, lack.what, run.nodes)), ())
    amount = worked.value * unit_of(worked.unit).factor
    figures = (
        Figure(
            subject,
            name,
            (),
            nodes,
            (Point(basis.source, amount),),
            amount,
            worked.unit,
            basis.source,
            sound=not gaps,
            detail=worked.formula,
        )
        for subject, name, nodes in _subjects(item, run)
    )
    return Measurement(tuple(figures), tuple(gaps), ())


def _subjects(item: Requirement, run: RunSummary) -> Iterator[tuple[Subject, str, tuple[str, ...]]]:
    if item.each == "run":
        yield Subject(), name_some(run.nodes, 3), run.nodes
    else:
        yield from ((Subject(node), node, (node,)) for node in run.nodes)


def _own_basis(metric: str, analysis: Analysis, run: RunSummary, gaps: list[Gap]) -> Basis:
    wanted = {"mfu": ("tokens/s",), "scaling": _THROUGHPUTS, "interference": ("time",)}
    dimensions = wanted.get(analysis.kind) or (_COSTS[metric][0],)
    found = {basis.dimension: basis for basis in run.bases}
    basis = next((found[dimension] for dimension in dimensions if dimension in found), None)
    needed = "train.step_time" if dimensions == ("time",) else f"a throughput in {dimensions[0]}"
    if basis is None:
        is_other_unit = dimensions != ("time",) and found.keys() - {"time"}
        raise _Lacking(
            Reason.UNIT_MISMATCH if is_other_unit else Reason.NO_DATA, f"{metric} needs {needed}"
        )
    gaps += basis.gaps
    if basis.median is None or basis.median <= 0:
        raise _Lacking(Reason.UNAVAILABLE, f"{metric} needs {needed} above 0 after warm-up")
    return basis


def _reference(
    plan: Plan, stage: str, dimension: str, run: RunSummary, valid: Sequence[RunSummary]
) -> list[Basis]:
    own = [one for one in valid if one.run.stage == stage]
    own = [one for one in own if set(one.nodes) & set(run.nodes)] or own
    found = [basis for one in own for basis in one.bases if basis.dimension == dimension]
    is_sound = len(found) == len(own) and all(
        b.median and b.median > 0 and not b.gaps for b in found
    )
    if len(own) < plan.stages[stage].repeats or not is_sound:
        what = (
            f"stage {stage} needs {plan.stages[stage].repeats} valid runs with the same kind "
            "of result"
        )
        raise _Lacking(Reason.NO_REFERENCE, what)
    return found


def _work_out(
    plan: Plan,
    metric: str,
    analysis: Analysis,
    basis: Basis,
    run: RunSummary,
    valid: Sequence[RunSummary],
) -> _Worked:
    assert basis.median
    own, gpus = basis.median, basis.gpus
    if analysis.kind == "mfu":
        per_token = _amount(analysis.flops_per_token) or 6 * _amount(analysis.parameters)
        formula = (
            f"{_n(per_token)} FLOP a token × {_n(own)} tokens/s ÷ ({gpus} GPUs × "
            f"{analysis.peak_per_gpu})"
        )
        return _Worked(
            100 * per_token * own / (gpus * _amount(analysis.peak_per_gpu)), "%", formula
        )
    if analysis.kind == "cost":
        return _cost(metric, analysis, own, gpus)
    assert analysis.reference
    others = _reference(plan, analysis.reference, basis.dimension, run, valid)
    if analysis.kind == "scaling":
        base = median([(one.median or Fraction()) / one.gpus for one in others])
        formula = f"{_n(own / gpus)} {basis.dimension} a GPU ÷ {_n(base)} in stage {analysis.base}"
        return _Worked(100 * own / gpus / base, "%", formula)
    for side, steps in (
        (run.run.stage, basis.count),
        (analysis.clean, min(one.count for one in others)),
    ):
        if steps < FEWEST_STEPS:
            raise _Lacking(
                Reason.TOO_FEW_SAMPLES,
                f"stage {side} has {steps} steps after warm-up, and needs {FEWEST_STEPS}",
            )
    return _interference(
        metric, analysis, own, median([one.median or Fraction() for one in others]), gpus
    )


def _cost(metric: str, analysis: Analysis, own: Fraction, gpus: int) -> _Worked:
    hourly = gpus * _amount(analysis.per_gpu_hour) + _amount(analysis.other_per_hour)
    (dimension, results), currency = _COSTS[metric], analysis.currency or ""
    seconds = own if dimension == "time" else results / own
    taken = (
        f"{_n(own)} s a step" if dimension == "time" else f"{_n(results)} at {_n(own)} {dimension}"
    )
    return _Worked(
        hourly * seconds / 3600, currency, f"{_n(hourly)} {currency} an hour, for {taken}"
    )


def _interference(
    metric: str, analysis: Analysis, shared: Fraction, clean: Fraction, gpus: int
) -> _Worked:
    steps, contention = analysis.steps_per_night or 0, _amount(analysis.contention)
    added = (shared - clean) * steps + contention
    night = shared * steps + _amount(analysis.checkpoint) + contention
    adding = f"({_n(shared)} s − {_n(clean)} s) × {steps:,} steps + {_n(contention / 60)} min"
    return {
        "interference.slowdown": _Worked(
            100 * (shared / clean - 1), "%", f"{_n(shared)} s a step against {_n(clean)} s"
        ),
        "interference.added_time": _Worked(added / 60, "min", adding),
        "interference.wall_clock": _Worked(
            night / 3600,
            "h",
            f"{_n(shared)} s × {steps:,} steps + {_n((night - shared * steps) / 60)} min",
        ),
        "interference.gpu_hours": _Worked(added * gpus / 3600, "h", f"({adding}) × {gpus} GPUs"),
    }[metric]
