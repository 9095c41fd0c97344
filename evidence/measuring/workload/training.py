"""Throughput, correctness, MFU and scaling."""

from fractions import Fraction

from evidence.doubts import Reason
from evidence.hosts import name_some
from evidence.measuring.statistics import median
from evidence.measuring.workload.bases import STEP_TIME
from evidence.measuring.workload.gathering import COLLECTIVE_TIME, DATA_TIME
from evidence.measuring.workload.working import RATES, CannotWorkOut, Case, Worked, amount, shown
from evidence.units import exact

FEWEST_WINDOWS = 3
_SHARES = {"loader_share": DATA_TIME, "collective_share": COLLECTIVE_TIME}


def _share_of_a_step(case: Case, metric: str) -> Worked:
    (basis, part), (_, step) = case.basis(metric, zero=True), case.basis(STEP_TIME)
    if basis.dimension != "time":
        raise CannotWorkOut(Reason.UNIT_MISMATCH, f"needs {metric} in a unit of time")
    return Worked(
        100 * part / step,
        "%",
        f"median {metric} {shown(part)} s ÷ median step {shown(step)} s",
    )


def throughput(case: Case, name: str) -> Worked:
    if name in _SHARES:
        return _share_of_a_step(case, _SHARES[name])
    basis, window = case.basis(*RATES)[0], case.analysis.window
    if len(means := [one for one in basis.windows if one is not None]) < FEWEST_WINDOWS:
        what = f"needs from {FEWEST_WINDOWS} to 2,000 whole windows of {window} after warm-up"
        raise CannotWorkOut(Reason.TOO_FEW_SAMPLES, what)
    if empty := len(basis.windows) - len(means):
        case.doubt(Reason.GAP, f"{empty} of the {len(basis.windows)} windows have no reading")
    low, high, of = min(means), max(means), f"of {len(means)} windows of {window}"
    return {
        "lowest_window": Worked(low, basis.dimension, f"the lowest mean {of}"),
        "median_window": Worked(median(means), basis.dimension, f"the median mean {of}"),
        "window_spread": Worked(
            100 * (high - low) / (high or 1),
            "%",
            f"({shown(high)} − {shown(low)}) ÷ {shown(high)}, {of}",
        ),
    }[name]


def reference_losses(case: Case) -> dict[int, Fraction]:
    if table := case.plan.references.get(case.analysis.against or ""):
        return {int(step): loss.amount for step, loss in table.items()}
    by_step: dict[int, list[Fraction]] = {}
    for run in case.references():
        losses = run.workload.losses
        if (
            "train.loss" in run.workload.doubts
            or not losses
            or any(one[1] is None for one in losses)
        ):
            raise CannotWorkOut(
                Reason.NO_REFERENCE, f"needs a sound loss at each step of run {run.run.id}"
            )
        for step, low, high in losses:
            by_step.setdefault(step, []).append((exact(low or 0) + exact(high or 0)) / 2)
    return {step: median(own) for step, own in by_step.items()}


def correctness(case: Case, _: str) -> Worked:
    losses = {step: (low, high) for step, low, high in case.run.workload.losses}
    if not losses or not (file := case.run.file_with("train.loss")):
        raise CannotWorkOut(Reason.NO_DATA, "needs train.loss, labelled by step")
    case.rests_on("train.loss", file)
    reference, deviations = reference_losses(case), []
    if absent := [str(step) for step in reference if step not in losses]:
        case.doubt(Reason.MISSING_SUBJECT, f"no loss is reported at step {name_some(absent)}")
    if broken := [str(step) for step, (low, _) in losses.items() if low is None]:
        case.doubt(Reason.UNAVAILABLE, f"the loss is no number at step {name_some(broken)}")
    for step, wanted in reference.items():
        for loss in (exact(one) for one in losses.get(step, ()) if one is not None):
            if loss != wanted and not wanted:
                raise CannotWorkOut(
                    Reason.NO_REFERENCE, f"needs a reference above 0 at step {step}"
                )
            deviations.append((abs(loss - wanted) / (abs(wanted) or 1), step, loss, wanted))
    if not deviations:
        raise CannotWorkOut(Reason.NO_REFERENCE, "needs steps that the reference has too")
    worst, step, loss, wanted = max(deviations)
    formula = (
        f"|{shown(loss)} − {shown(wanted)}| ÷ {shown(wanted)} at step {step}, the worst of "
        f"{len(deviations) // 2:,}"
    )
    return Worked(100 * worst, "%", formula)


def mfu(case: Case, _: str) -> Worked:
    analysis, own = case.analysis, case.basis("tokens/s")[1]
    used = case.run.run.context.get("precision")
    if analysis.precision and used and used.lower() != analysis.precision.lower():
        raise CannotWorkOut(
            Reason.NO_REFERENCE, f"has a peak for {analysis.precision}, not for {used}"
        )
    per_token = amount(analysis.flops_per_token) or 6 * amount(analysis.parameters)
    value = 100 * per_token * own / (case.gpus * amount(analysis.peak_per_gpu))
    if value > 100:
        case.doubt(Reason.UNIT_MISMATCH, "an MFU above 100 % means that an input is wrong")
    formula = (
        f"{shown(per_token)} FLOP a token × {shown(own)} tokens/s ÷ ({case.gpus} GPUs × "
        f"{analysis.peak_per_gpu})"
    )
    about = ", ".join(filter(None, (analysis.precision, analysis.peak_source)))
    return Worked(value, "%", f"{formula}. The dense peak: {about}" if about else formula)


def scaling(case: Case, name: str) -> Worked:
    if name == "communication_share":
        return _share_of_a_step(case, COLLECTIVE_TIME)
    analysis, gpus = case.analysis, case.gpus
    basis, own = case.basis(*RATES, STEP_TIME) if analysis.mode else case.basis(*RATES)
    by_steps = basis.metric == STEP_TIME
    others = case.reference_bases(STEP_TIME if by_steps else basis.dimension)

    def work(value: Fraction, count: int) -> Fraction:
        """Under weak scaling, each step does more with more GPUs."""
        return (count if analysis.mode == "weak" else 1) / value if by_steps else value

    unit = "steps' work a second" if by_steps else basis.dimension
    if name == "speedup":
        base = median([work(value, count) for _, value, count in others])
        formula = f"{shown(work(own, gpus))} {unit} ÷ {shown(base)} in stage {analysis.base}"
        return Worked(work(own, gpus) / base, "", formula)
    base = median([work(value, count) / count for _, value, count in others])
    formula = (
        f"{shown(work(own, gpus) / gpus)} {unit} a GPU ÷ {shown(base)} in stage {analysis.base}"
    )
    return Worked(100 * work(own, gpus) / gpus / base, "%", formula)
