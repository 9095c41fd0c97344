"""Which tranches are delivered, and the verdict on each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from evidence.documents.model import nearest
from evidence.errors import InvalidDocument
from evidence.judging.counted_runs import CountedRun
from evidence.judging.evaluation import RequirementResult, TrancheResult, Verdict, worst
from evidence.judging.requirement import JudgeOne, Trial
from evidence.judging.scope import EarlierTranche, Scope
from evidence.plan.schema import Plan
from evidence.plan.tranches import must_wait
from evidence.runs.record import Delivered, Record


def delivered_count(plan: Plan, record: Record | None, runs: Sequence[CountedRun] = ()) -> int:
    """Tranches come in the plan's order, and the first is due from the start.

    With no record the runs are taken at their word, so a tranche that has one has come.
    """
    names = [tranche.name for tranche in plan.tranches]
    if not names:
        return 0
    if record is None:
        ran = {node for run in runs for node in run.measured.nodes}
        come = [one.name for one in plan.tranches if not ran.isdisjoint(one.nodes.names)]
    else:
        come = [entry.tranche for entry in record.all(Delivered)]
    for name in (name for name in come if name not in names):
        raise InvalidDocument(
            f"The record says that “{name}” was delivered, but the plan has no such tranche."
            + nearest(name, names)
        )
    return max((names.index(name) + 1 for name in come), default=1)


def nodes_after(plan: Plan, count: int) -> frozenset[str]:
    """Those of all but the first `count` tranches."""
    return frozenset(node for tranche in plan.tranches[count:] for node in tranche.nodes.names)


def node_verdicts(
    nodes: Sequence[str], results: Sequence[RequirementResult], absent: frozenset[str]
) -> dict[str, Verdict]:
    """A node that is here goes by what has been asked of it."""

    def verdict(node: str) -> Verdict:
        own = {result.nodes[node] for result in results if node in result.nodes}
        if node in absent:
            return Verdict.FAIL if Verdict.FAIL in own else Verdict.NOT_DELIVERED
        return worst(own - {Verdict.NOT_DELIVERED})

    return {node: verdict(node) for node in nodes}


def judge_tranches(
    trial: Trial,
    in_the_order: Mapping[str, Verdict],
    judge_one: JudgeOne,
) -> Iterator[TrancheResult]:
    """Each is judged beside those before it, so what comes later does not move its verdict."""
    plan = trial.plan
    ran = {node for run in trial.runs for node in run.measured.nodes}
    earlier: list[EarlierTranche] = []
    for number, tranche in enumerate(plan.tranches, 1):
        names, absent = tranche.nodes.names, nodes_after(plan, number)
        is_delivered = trial.scope.absent.isdisjoint(names)
        results: tuple[RequirementResult, ...] = ()
        if is_delivered:
            own = replace(trial, scope=Scope(absent, frozenset(names), tuple(earlier)))
            results = tuple(judge_one(own, rule) for rule in plan.requirements)
            earlier.append(EarlierTranche(names, absent, {one.id: one for one in results}))
            nodes = node_verdicts(names, results, absent)
            asked = (one.verdict for one in results if one.verdict is not Verdict.NOT_DELIVERED)
            verdict = worst([*asked, *nodes.values()])
        else:
            nodes = {node: in_the_order[node] for node in names}
            verdict = worst(nodes.values())
        yield TrancheResult(
            name=tranche.name,
            number=number,
            of=len(plan.tranches),
            delivered=is_delivered,
            verdict=verdict,
            nodes=nodes,
            to_come=_to_come(plan, absent),
            tested=() if is_delivered else tuple(node for node in names if node in ran),
            requirements=results,
        )


def _to_come(plan: Plan, absent: frozenset[str]) -> dict[str, tuple[str, ...]]:
    waiting = {
        stage: tuple(
            rule.id
            for rule in plan.requirements_in(stage)
            if not rule.informational and must_wait(plan, rule, stage, absent)
        )
        for stage in plan.stages
    }
    return {stage: ids for stage, ids in waiting.items() if ids}
