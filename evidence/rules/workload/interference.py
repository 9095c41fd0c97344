"""What evaluation on the training nodes costs in one night, and what the alternatives would."""

import math
from fractions import Fraction

from evidence.rules.figures import Reason
from evidence.rules.statistics import median
from evidence.rules.workload.bases import STEP_TIME
from evidence.rules.workload.working import Case, Lacking, Worked, amount, n
from evidence.units import exact

FEWEST_STEPS = 200


def concurrency_cap(suite: Fraction, window: Fraction) -> int:
    """Enough workers to run the suite twice within the window, and one for a job that hangs."""
    return math.ceil(2 * suite / window) + 1


def interference(case: Case, name: str) -> Worked:
    analysis, gpus = case.analysis, case.gpus
    basis, shared = case.basis(STEP_TIME)
    if name == "pool_gpu_hours":
        pool, suite = case.given("pool_gpus", "suite_time")
        return Worked(pool * suite / 3600, "h", f"{n(pool)} GPUs × {n(suite / 60)} min")
    if name == "window_gpu_hours":
        parts = case.given("pause", "suite_time", "reload")
        minutes = " + ".join(n(part / 60) for part in parts)
        return Worked(
            sum(parts) * gpus / Fraction(3600),
            "h",
            f"({minutes}) min to pause, evaluate and reload × {gpus} GPUs",
        )
    if name == "concurrency_cap":
        suite, window = case.given("suite_time", "eval_window")
        formula = f"2 × {n(suite / 60)} min ÷ {n(window / 60)} min, rounded up, + 1"
        return Worked(Fraction(concurrency_cap(suite, window)), "", formula)
    others = case.reference_bases(STEP_TIME)
    counts = {case.run.run.stage: basis.count, analysis.clean: min(b.count for b, *_ in others)}
    for stage, count in (pair for pair in counts.items() if pair[1] < FEWEST_STEPS):
        what = f"needs {FEWEST_STEPS} steps after warm-up, and stage {stage} has {count}"
        raise Lacking(Reason.TOO_FEW_SAMPLES, what)
    if name == "variance_ratio":
        if not (usual := median([exact(one.variance) for one, *_ in others])):
            raise Lacking(Reason.NO_REFERENCE, "needs clean steps that vary at all")
        formula = f"a variance of {n(basis.variance)} s² against {n(usual)} s²"
        return Worked(exact(basis.variance) / usual, "", formula)
    clean = median([value for _, value, _ in others])
    steps, contention = analysis.steps_per_night or 0, amount(analysis.contention)
    added, pauses = (shared - clean) * steps + contention, amount(analysis.checkpoint) + contention
    adding = f"({n(shared)} s − {n(clean)} s) × {steps:,} steps + {n(contention / 60)} min"
    night = f"{n(shared)} s × {steps:,} steps + {n(pauses / 60)} min"
    return {
        "slowdown": Worked(
            100 * (shared / clean - 1), "%", f"{n(shared)} s a step against {n(clean)} s"
        ),
        "added_time": Worked(added / 60, "min", adding),
        "wall_clock": Worked((shared * steps + pauses) / 3600, "h", night),
        "gpu_hours": Worked(added * gpus / 3600, "h", f"({adding}) × {gpus} GPUs"),
    }[name]
