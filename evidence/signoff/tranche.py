"""What a decision on one tranche says of that tranche. The parties sign it with the outcome."""

from typing import Any

from evidence.judging.evaluation import TrancheResult
from evidence.plan.schema import Plan


def tranche_terms(plan: Plan, tranche: TrancheResult) -> dict[str, Any]:
    planned = plan.tranches[tranche.number - 1]
    return {
        "name": planned.name,
        "number": tranche.number,
        "of": len(plan.tranches),
        "nodes": list(planned.nodes.names),
        "payment_milestone": planned.payment_milestone,
        # By stage, the requirements that this decision says nothing of.
        "to_come": {stage: list(ids) for stage, ids in tranche.to_come.items()},
        "later": [
            {"name": one.name, "count": one.nodes.count} for one in plan.tranches[tranche.number :]
        ],
    }
