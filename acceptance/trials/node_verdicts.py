"""How a trial's nodes stand now. Under a schedule, that takes several rounds to say."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Max
from django.db.models.functions import Coalesce

from acceptance.trials.matrix import MatrixRow, matrix
from acceptance.trials.models import Evaluation, Round, Trial
from acceptance.trials.verdicts.grids import stored_marks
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
    is_of_rounds = bool(bases and bases[0].round)
    verdicts = bases[0].evaluation.brief.nodes if bases and not is_of_rounds else {}
    tables = [_Marks.of(basis) for basis in bases]
    if is_of_rounds:
        seen: dict[str, set[str]] = defaultdict(set)
        for table in tables:
            for node, place in table.places.items():
                seen[node].update(marks[place] for _, marks in table.columns)
        verdicts = {
            node: worst(VERDICT_MARKED[mark] for mark in asked)
            for node, marks in seen.items()
            if (asked := marks - {NOT_ASKED})
        }

    def reasons(node: str, verdict: Verdict) -> list[str]:
        if verdict not in _TO_EXPLAIN:
            return []
        return list(dict.fromkeys(title for one in tables for title in one.having(node, verdict)))

    return {node: Standing(verdict, reasons(node, verdict)) for node, verdict in verdicts.items()}


@dataclass(frozen=True)
class _Marks:
    """The grid, for the requirements on which a basis has the last word."""

    places: dict[str, int]
    #: Each one's title and marks.
    columns: list[tuple[str, str]]

    @classmethod
    def of(cls, basis: Basis) -> "_Marks":
        nodes, marks = stored_marks(basis.evaluation)
        columns = [(row.title, marks[row.requirement.id]) for row in basis.rows()]
        return cls({node: place for place, node in enumerate(nodes)}, columns)

    def having(self, node: str, verdict: Verdict) -> list[str]:
        if (place := self.places.get(node)) is None:
            return []
        symbol = verdict.symbol
        return [title for title, marks in self.columns if marks[place] == symbol]
