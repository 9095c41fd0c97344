"""Sustained load: the last quarter of a long run against its first."""

from fractions import Fraction

from evidence.doubts import Reason
from evidence.measuring.workload.gathering import MEMORY
from evidence.measuring.workload.working import RATES, CannotWorkOut, Case, Worked, shown


def sustained(case: Case, name: str) -> Worked:
    inputs = case.run.workload
    if name == "throttled":
        if inputs.throttled is None:
            raise CannotWorkOut(
                Reason.NO_DATA, "needs each card's clock-event reasons for the whole run"
            )
        basis = case.take(inputs.throttled)
        words = f"time under a thermal or hardware slowdown, on the worst of {basis.count} cards"
        return Worked(100 * (basis.median or Fraction()), "%", words)
    if name == "failures":
        if inputs.failures is None:
            raise CannotWorkOut(Reason.NO_DATA, "needs each node's kernel log")
        logged = case.take(inputs.failures).median or Fraction()
        case.doubts += inputs.doubts.get("mark.event", ())
        cuts = sum(mark.event == "interrupted" for mark in case.marks_in_the_run)
        return Worked(
            logged + cuts, "", f"{logged} GPU errors in the kernel log + {cuts} interruptions"
        )
    names = {"throughput_trend": RATES, "memory_growth": MEMORY}.get(name)
    basis = case.basis(*(names or [case.analysis.drifting[name]]))[0]
    ends = basis.steepest if name == "memory_growth" else basis.ends
    if ends is None:
        raise CannotWorkOut(Reason.GAP, f"needs {basis.metric} in each tenth of the run")
    if ends[0] <= 0:
        raise CannotWorkOut(
            Reason.UNAVAILABLE, f"needs {basis.metric} above 0 in the first quarter"
        )
    unit = {"time": "s", "data": "B", "data/s": "B/s"}.get(basis.dimension, basis.dimension)
    formula = (
        f"median {basis.metric} of {shown(ends[1])} in the last quarter, against "
        f"{shown(ends[0])} {unit} in the first"
    )
    return Worked(100 * (ends[1] / ends[0] - 1), "%", formula)
