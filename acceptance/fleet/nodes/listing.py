"""A line for each node: how it stands, why, what it holds, and its agent."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from acceptance.nodes.presence import Presence, nodes_missing_runs, presences, silent_nodes
from acceptance.trials.models import Trial
from acceptance.trials.node_verdicts import Basis, standings_of
from acceptance.trials.verdicts.parts import outline_of
from evidence.judging.evaluation import Verdict
from evidence.plan.wording import capital


@dataclass(frozen=True)
class Line:
    name: str
    verdict: Verdict | None
    #: The titles of the requirements that give it its verdict.
    reasons: list[str]
    has_runs: bool
    cards: int
    #: Its rack, partition and tranche.
    place: str
    has_changed: bool


class Listing:
    """Makes a line only for a node that is shown."""

    def __init__(self, trial: Trial, bases: Sequence[Basis]) -> None:
        self._trial, self._standings = trial, standings_of(bases)
        outlines = [outline_of(one.evaluation) for one in bases]
        self.changes = [
            (basis.trial, change)
            for basis, outline in zip(bases, outlines, strict=True)
            for change in outline.changes
        ]
        self._changed = {n for _, one in self.changes if not one.equivalent for n in one.first_runs}
        self._cards = [one.cards for one in outlines]
        self._with_runs = set[str]().union(*self._cards)
        family = trial.parent or trial
        troubled = silent_nodes(family) | nodes_missing_runs(family)
        #: Their agents have fallen silent, or numbered runs that are not here.
        self._troubled = set(map(trial.node_named, troubled))
        #: Problems first, and otherwise in the plan's order.
        self.nodes = sorted(trial.node_names, key=self._urgency)

    def verdict_of(self, node: str) -> Verdict | None:
        return self._standings[node].verdict if node in self._standings else None

    def fitting(self, words: str, verdict: str) -> list[str]:
        nodes = [node for node in self.nodes if not verdict or verdict == self.verdict_of(node)]
        for word in words.casefold().split():
            nodes = [node for node in nodes if word in self._words_of(node)]
        return nodes

    def line_of(self, node: str) -> Line:
        return Line(
            name=node,
            verdict=self.verdict_of(node),
            reasons=self._reasons(node),
            has_runs=node in self._with_runs,
            cards=max((cards.get(node, 0) for cards in self._cards), default=0),
            place=place_of(self._trial, node),
            has_changed=node in self._changed,
        )

    def _reasons(self, node: str) -> list[str]:
        return self._standings[node].reasons if node in self._standings else []

    def _words_of(self, node: str) -> str:
        return " ".join((node, place_of(self._trial, node), *self._reasons(node))).casefold()

    def _urgency(self, node: str) -> tuple[int, bool, bool, int]:
        rank = (self.verdict_of(node) or Verdict.INSUFFICIENT).rank
        is_calm, has_no_run = node not in self._troubled, node not in self._with_runs
        return rank, is_calm, has_no_run, -len(self._reasons(node))


def with_agents(trial: Trial, lines: Iterable[Line]) -> list[tuple[Line, list[Presence]]]:
    """For the lines of one page."""
    rows: dict[str | None, tuple[Line, list[Presence]]] = {line.name: (line, []) for line in lines}
    for one in presences(trial.parent or trial, lambda name: trial.node_named(name) in rows):
        rows[trial.node_named(one.agent.node)][1].append(one)
    return list(rows.values())


def place_of(trial: Trial, node: str) -> str:
    assert trial.plan
    plan = trial.plan.plan
    places = {
        "rack": plan.system.rack_of.get(node),
        "partition": plan.system.partition_of.get(node),
        "tranche": plan.tranche_of.get(node),
    }
    return capital(", ".join(f"{kind} {name}" for kind, name in places.items() if name))
