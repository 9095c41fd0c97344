"""How a trial's nodes stand now. Under a schedule, that takes several rounds to say."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Max
from django.db.models.functions import Coalesce

from acceptance.trials.matrix import MatrixRow, matrix
from acceptance.trials.models import Evaluation, Round, Trial
from acceptance.trials.verdicts.grids import stored_grid
from evidence.judging import evaluation as results
from evidence.judging.evaluation import Verdict, worst
from evidence.views.grid import NOT_ASKED, VERDICT_MARKED

_TO_EXPLAIN = (Verdict.FAIL, Verdict.INSUFFICIENT, Verdict.WARN)


@dataclass(frozen=True)
class Basis:
    """A trial's evaluation, or that of the latest round of some of its stages."""

    trial: Trial
    evaluation: Evaluation
    round: Round | None = None
    #: Of a round, those that no later one has.
    stages: frozenset[str] = frozenset()

    def rows(self, result: results.Evaluation | None = None) -> list[MatrixRow]:
        """The requirements on which it has the last word."""
        rows = matrix(self.evaluation.plan_version.plan, result)
        if self.round is None:
            return rows
        return [row for row in rows if self.stages & set(row.stages) or not row.stages]


@dataclass(frozen=True)
class Standing:
    verdict: Verdict
    #: The titles of the requirements that keep it from a plain pass.
    reasons: list[str]


def bases_of(trial: Trial) -> list[Basis]:
    """The latest first. A round that still waits for its runs says nothing yet."""
    if not trial.is_scheduled:
        return [Basis(trial, trial.evaluation)] if trial.evaluation else []
    # Schedules overlap, so the runs' times say which round came later.
    latest = Coalesce(Max("trial__runs__started_at"), "due_at")
    rounds = trial.rounds.settled().exclude(trial__evaluation=None)
    evaluations = Evaluation.objects.defer("evidence", "record", "outcome")
    bases, seen = [], set[str]()
    for one in rounds.annotate(latest=latest).order_by("-latest"):
        if fresh := frozenset(one.stages) - seen:
            evaluation = evaluations.get(trial=one.trial, id=str(one.trial.evaluation_id))
            bases.append(Basis(one.trial, evaluation, one, fresh))
            seen |= fresh
    return bases


def standings_of(bases: Sequence[Basis]) -> dict[str, Standing]:
    """Of the nodes that something has judged."""
    titles: dict[str, dict[Verdict, list[str]]] = defaultdict(lambda: defaultdict(list))
    for basis in bases:
        grid = stored_grid(basis.evaluation)
        for row in basis.rows():
            title, marks = row.title, grid.columns[row.requirement.id].marks
            for node, mark in zip(grid.nodes, marks, strict=True):
                if mark != NOT_ASKED:
                    titles[node][VERDICT_MARKED[mark]].append(title)
    if bases and bases[0].round is None:
        verdicts = bases[0].evaluation.brief.nodes
    else:
        verdicts = {node: worst(own) for node, own in titles.items()}
    return {
        node: Standing(own, list(dict.fromkeys(titles[node][own])) if own in _TO_EXPLAIN else [])
        for node, own in verdicts.items()
    }
