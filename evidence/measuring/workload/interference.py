"""What evaluation on the training nodes costs in one night, and what the alternatives would."""

import math
from fractions import Fraction

from evidence.doubts import Reason
from evidence.measuring.statistics import median
from evidence.measuring.workload.bases import STEP_TIME
from evidence.measuring.workload.working import CannotWorkOut, Case, Worked, amount, shown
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
        return Worked(pool * suite / 3600, "h", f"{shown(pool)} GPUs × {shown(suite / 60)} min")
    if name == "window_gpu_hours":
        parts = case.given("pause", "suite_time", "reload")
        minutes = " + ".join(shown(part / 60) for part in parts)
        return Worked(
            sum(parts) * gpus / Fraction(3600),
            "h",
            f"({minutes}) min to pause, evaluate and reload × {gpus} GPUs",
        )
    if name == "concurrency_cap":
        suite, window = case.given("suite_time", "eval_window")
        formula = f"2 × {shown(suite / 60)} min ÷ {shown(window / 60)} min, rounded up, + 1"
        return Worked(Fraction(concurrency_cap(suite, window)), "", formula)
    others = case.reference_bases(STEP_TIME)
    counts = {case.run.run.stage: basis.count, analysis.clean: min(b.count for b, *_ in others)}
    for stage, count in (pair for pair in counts.items() if pair[1] < FEWEST_STEPS):
        what = f"needs {FEWEST_STEPS} steps after warm-up, and stage {stage} has {count}"
        raise CannotWorkOut(Reason.TOO_FEW_SAMPLES, what)
    if name == "variance_ratio":
        if not (usual := median([exact(one.variance) for one, *_ in others])):
            raise CannotWorkOut(Reason.NO_REFERENCE, "needs clean steps that vary at all")
        formula = f"a variance of {shown(basis.variance)} s² against {shown(usual)} s²"
        return Worked(exact(basis.variance) / usual, "", formula)
    clean = median([value for _, value, _ in others])
    steps, contention = analysis.steps_per_night or 0, amount(analysis.contention)
    added, pauses = (shared - clean) * steps + contention, amount(analysis.checkpoint) + contention
    adding = (
        f"({shown(shared)} s − {shown(clean)} s) × {steps:,} steps + {shown(contention / 60)} min"
    )
    night = f"{shown(shared)} s × {steps:,} steps + {shown(pauses / 60)} min"
    return {
        "slowdown": Worked(
            100 * (shared / clean - 1),
            "%",
            f"{shown(shared)} s a step against {shown(clean)} s",
        ),
        "added_time": Worked(added / 60, "min", adding),
        "wall_clock": Worked((shared * steps + pauses) / 3600, "h", night),
        "gpu_hours": Worked(added * gpus / 3600, "h", f"({adding}) × {gpus} GPUs"),
    }[name]
