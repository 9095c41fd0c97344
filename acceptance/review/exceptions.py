"""Requirements that were accepted as exceptions, and have since been met by their retests."""

from typing import Any

from acceptance.review.models import Condition
from acceptance.trials.models import Evaluation
from evidence.judging.evaluation import RequirementResult


def met_by_retest(evaluation: Evaluation) -> dict[str, Condition]:
    """By requirement. One that has gone wrong in any new way since the decision is left out."""
    conditions = Condition.objects.filter(decision__trial=evaluation.trial_id)
    conditions = conditions.select_related("decision__proposal")
    still_open = {one.terms["requirement"] for one in conditions if one.closed_at is None}
    met = {}
    for condition in (one for one in conditions if one.is_met):
        name, decision = condition.terms["requirement"], condition.decision
        if not name or name in still_open or not decision.accepts_all:
            continue
        if decision.evaluation.plan_version_id != evaluation.plan_version_id:
            continue
        then, now = (
            next(one for one in own.result.requirements if one.id == name)
            for own in (decision.evaluation, evaluation)
        )
        if not now.verdict.passes and _faults(now) <= _faults(then):
            met[name] = condition
    return met


def _faults(result: RequirementResult) -> set[tuple[Any, ...]]:
    failed = {(row.stage, row.subject, row.runs, row.file, row.line) for row in result.failed}
    return failed | {(lack.stage, lack.reason, lack.nodes, lack.run) for lack in result.missing}
