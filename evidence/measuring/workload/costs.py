"""Cost per result, with every charge that runs beside the GPUs'."""

from evidence.measuring.workload.bases import STEP_TIME
from evidence.measuring.workload.working import Case, Worked, amount, shown

HOURS_A_MONTH = 730
_RESULTS = {
    "million_tokens": ("tokens/s", 10**6),
    "sample": ("samples/s", 1),
    "request": ("requests/s", 1),
    "step": (STEP_TIME, 1),
}


def cost(case: Case, name: str) -> Worked:
    analysis, (terms, _, result) = case.analysis, name.partition("per_")
    (wanted, count), currency = _RESULTS[result], analysis.currency or ""
    own, (price,) = case.basis(wanted)[1], case.given(f"{terms}per_gpu_hour")
    charges = {
        f"for {case.gpus} GPUs at {shown(price)}": case.gpus * price,
        "storage": amount(analysis.storage_per_month) / HOURS_A_MONTH,
        "egress": amount(analysis.egress_per_gb) * amount(analysis.egress_gb_per_hour),
        "other": amount(analysis.other_per_hour),
    }
    hourly = (
        " + ".join(f"{shown(charge)} {what}" for what, charge in charges.items() if charge) or "0"
    )
    seconds = own if wanted == STEP_TIME else count / own
    taken = (
        f"{shown(own)} s a step"
        if wanted == STEP_TIME
        else f"{shown(count)} ÷ {shown(own)} {wanted}"
    )
    formula = f"({hourly}) {currency} an hour × {taken} ÷ 3,600"
    return Worked(sum(charges.values()) * seconds / 3600, currency, formula)
