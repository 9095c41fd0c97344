"""Requirements that were accepted as exceptions, and have since been met by their retests."""

from collections import defaultdict
from typing import Any

from acceptance.review.models import Condition, Decision
from acceptance.trials.models import Evaluation
from acceptance.trials.verdicts.parts import requirement_result
from evidence.judging.evaluation import RequirementResult, Verdict


def met_by_retest(evaluation: Evaluation) -> dict[str, Condition]:
    """An exception that closed on another rule is settled, but its requirement was never met."""
    closed = closed_exceptions(evaluation)
    return {name: one for name, one in closed.items() if one.retests_its_requirement}


def closed_exceptions(evaluation: Evaluation, *, so_far: bool = False) -> dict[str, Condition]:
    """By requirement. One that has gone wrong in any new way since the decision is left out.

    With `so_far`, a failure counts as met although other tranches have yet to show their evidence.
    """
    conditions = Condition.objects.filter(decision__trial=evaluation.trial_id)
    conditions = conditions.select_related("decision__proposal")
    still_open = {one.terms["requirement"] for one in conditions if one.closed_at is None}
    met: dict[str, Condition] = {}
    excused: dict[str, set[tuple[Any, ...]]] = defaultdict(set)
    for condition in (one for one in conditions if one.is_met):
        name, decision = condition.terms["requirement"], condition.decision
        if not name or name in still_open or not decision.accepts_all:
            continue
        if not _asks_the_same(decision, evaluation, name):
            continue
        then, now = (requirement_result(one, name) for one in (decision.evaluation, evaluation))
        assert then
        assert now
        if not decision.tranche:
            excused[name].clear()
        excused[name] |= _faults(then)
        if so_far and decision.tranche and now.failed:
            now = now.model_copy(update={"missing": ()})
        elif evaluation.brief.undelivered:
            continue
        if now.verdict in (Verdict.FAIL, Verdict.INSUFFICIENT) and _faults(now) <= excused[name]:
            met[name] = condition
    return met


def _asks_the_same(decision: Decision, evaluation: Evaluation, name: str) -> bool:
    """A plan that was changed for a later tranche takes nothing from an earlier one."""
    then, now = decision.evaluation.plan_version, evaluation.plan_version
    if then == now or not decision.tranche:
        return then == now
    rule = next(one for one in then.plan.requirements if one.id == name)
    return rule in now.plan.requirements


def _faults(result: RequirementResult) -> set[tuple[Any, ...]]:
    failed = {(row.stage, row.subject, row.runs, row.file, row.line) for row in result.failed}
    return failed | {(lack.stage, lack.reason, lack.nodes, lack.run) for lack in result.missing}
