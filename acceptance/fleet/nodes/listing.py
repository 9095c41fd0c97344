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
    #: Its agent has fallen silent, or numbered runs that are not here.
    needs_a_look: bool

    @property
    def urgency(self) -> tuple[int, bool, bool, int]:
        verdict = self.verdict or Verdict.INSUFFICIENT
        return verdict.rank, not self.needs_a_look, not self.has_runs, -len(self.reasons)

    def fits(self, words: str) -> bool:
        shown = " ".join((self.name, self.place, *self.reasons)).casefold()
        return all(word in shown for word in words.casefold().split())


def lines_of(trial: Trial, bases: Sequence[Basis]) -> list[Line]:
    """Problems first, and otherwise in the plan's order."""
    standings, outlines = standings_of(bases), [outline_of(one.evaluation) for one in bases]
    changes = (change for one in outlines for change in one.changes if not change.equivalent)
    changed = {node for change in changes for node in change.first_runs}
    family = trial.parent or trial
    troubled = set(map(trial.node_named, silent_nodes(family) | nodes_missing_runs(family)))
    lines = (
        Line(
            name=node,
            verdict=standings[node].verdict if node in standings else None,
            reasons=standings[node].reasons if node in standings else [],
            has_runs=any(node in one.cards for one in outlines),
            cards=max((one.cards.get(node, 0) for one in outlines), default=0),
            place=place_of(trial, node),
            has_changed=node in changed,
            needs_a_look=node in troubled,
        )
        for node in trial.node_names
    )
    return sorted(lines, key=lambda line: line.urgency)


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
