"""The evaluations that say how a trial's nodes stand now."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Max
from django.db.models.functions import Coalesce

from acceptance.trials.matrix import MatrixRow, matrix
from acceptance.trials.models import Evaluation, Round, Trial
from evidence.judging.evaluation import Verdict, worst


@dataclass(frozen=True)
class Basis:
    """A trial's evaluation, or that of the latest round of some of its stages."""

    trial: Trial
    evaluation: Evaluation
    #: The requirements on which it has the last word.
    rows: list[MatrixRow]
    round: Round | None = None


def bases_of(trial: Trial) -> list[Basis]:
    """The latest first. A round that still waits for its runs says nothing yet."""
    if not trial.is_scheduled:
        evaluation = trial.evaluation
        return [Basis(trial, evaluation, _rows(evaluation))] if evaluation else []
    # Schedules overlap, so the runs' times say which round came later.
    latest = Coalesce(Max("trial__runs__started_at"), "due_at")
    rounds = trial.rounds.settled().exclude(trial__evaluation=None)
    bases, seen = [], set[str]()
    for one in rounds.annotate(latest=latest).order_by("-latest"):
        if (fresh := set(one.stages) - seen) and (evaluation := one.trial.evaluation):
            rows = [row for row in _rows(evaluation) if fresh & set(row.stages) or not row.stages]
            bases.append(Basis(one.trial, evaluation, rows, one))
            seen |= fresh
    return bases


def _rows(evaluation: Evaluation) -> list[MatrixRow]:
    return matrix(evaluation.plan_version.plan, evaluation.result)


def verdict_of(bases: Sequence[Basis], node: str) -> Verdict | None:
    """None until something has judged the node."""
    if bases and bases[0].round is None:
        return bases[0].evaluation.result.nodes.get(node)
    results = (row.result for basis in bases for row in basis.rows if row.result)
    verdicts = [result.nodes[node] for result in results if node in result.nodes]
    return worst(verdicts) if verdicts else None
