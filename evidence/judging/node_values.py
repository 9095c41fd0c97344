"""The values of one node that an abridged evaluation leaves out, from that node's own runs."""

from collections.abc import Iterable, Mapping

from evidence.judging.counted_runs import as_evaluated
from evidence.judging.evaluation import Evaluation, RequirementResult, Row
from evidence.judging.listing import LARGE_RUN
from evidence.judging.requirement import Trial, judged_values
from evidence.measuring.measured import MeasuredRun
from evidence.plan import burn_in
from evidence.plan.cables import CABLE_STATUS
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.runs.record import Record

#: A run of more nodes is slow to read, and nearly all of it is about the others.
_MOST_NODES = 16
_MOST_RUNS = 100


def runs_to_list(own: Evaluation) -> list[str]:
    return [run.id for run in own.runs if run.counted and len(run.nodes) <= _MOST_NODES][
        -_MOST_RUNS:
    ]


def with_own_values(
    plan: Plan,
    own: Evaluation,
    runs: Iterable[MeasuredRun],
    peer_medians: Mapping[str, Mapping[str, str]],
) -> Evaluation:
    """`own` is a node's share. No verdict changes, and no failure or warning is added.

    A value that was held against the baseline comes as it was measured, with no bound.
    """
    counted = as_evaluated(plan, runs, own)
    trial = Trial(plan, counted, Record(), (), is_excerpt=True, peer_medians=peer_medians)
    rules = {rule.id: rule for rule in plan.requirements}
    requirements = tuple(_filled(trial, rules[one.id], one) for one in own.requirements)
    return own.model_copy(update={"requirements": requirements})


def _filled(trial: Trial, rule: Requirement, result: RequirementResult) -> RequirementResult:
    nodes = {*result.nodes, *result.typical}
    if not (result.unlisted and nodes) or _takes_other_nodes(trial, rule):
        return result
    listed = set(map(_figure, result.values))
    added = (
        row
        for row in (one.row for one in judged_values(trial, rule))
        if row.kind == "value" and row.within is not False and not row.warned
        if _figure(row) not in listed and nodes.intersection(row.nodes)
    )
    return result.model_copy(update={"values": (*result.values, *added)})


def _takes_other_nodes(trial: Trial, rule: Requirement) -> bool:
    """Then these runs alone might show a pass where the evaluation found none."""
    plan = trial.plan
    # Of a fleet's table, not even every failure is listed.
    is_table = rule.subjects == "node" and any(
        len(run.figures(rule.id)) >= LARGE_RUN for run in trial.runs
    )
    is_derived = any(plan.analysis_of(rule.metric, stage) for stage in plan.stages)
    return is_table or is_derived or rule.metric in (CABLE_STATUS, *burn_in.FIGURES)


def _figure(row: Row) -> tuple[str | None, ...]:
    return row.kind, row.stage, row.run, row.subject
