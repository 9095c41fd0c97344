"""A line for each node: how it stands, why, what it holds, and its agent."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from acceptance.fleet.nodes.verdicts import Basis, verdict_of
from acceptance.nodes.presence import Presence, presences
from acceptance.trials.models import Trial
from evidence.judging.evaluation import Verdict
from evidence.plan.wording import capital

_TO_EXPLAIN = (Verdict.FAIL, Verdict.INSUFFICIENT, Verdict.WARN)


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
    agents: list[Presence]

    @property
    def urgency(self) -> tuple[int, bool, bool]:
        needs_a_look = any(one.is_silent or one.missing for one in self.agents)
        verdict = self.verdict or Verdict.INSUFFICIENT
        return verdict.rank, not needs_a_look, not self.has_runs

    def fits(self, words: str) -> bool:
        shown = " ".join((self.name, self.place, *self.reasons)).casefold()
        return all(word in shown for word in words.casefold().split())


def lines_of(trial: Trial, bases: Sequence[Basis]) -> list[Line]:
    """Problems first, and otherwise in the plan's order."""
    verdicts = {node: verdict_of(bases, node) for node in trial.node_names}
    reasons: dict[str, dict[str, None]] = defaultdict(dict)
    for row in (row for basis in bases for row in basis.rows):
        for node, verdict in row.result.nodes.items() if row.result else ():
            if verdict in _TO_EXPLAIN and verdict is verdicts.get(node):
                reasons[node][row.title] = None
    cards: dict[str, int] = {}
    changed: set[str] = set()
    for result in (basis.evaluation.result for basis in reversed(bases)):
        changed.update(n for one in result.changes if not one.equivalent for n in one.first_runs)
        for run in result.runs:
            for node in run.nodes:
                cards[node] = max(cards.get(node, 0), len(run.cards.get(node, ())) * run.counted)
    agents: dict[str | None, list[Presence]] = defaultdict(list)
    for presence in presences(trial.parent or trial):
        agents[trial.node_named(presence.agent.node)].append(presence)
    lines = (
        Line(
            name=node,
            verdict=verdict,
            reasons=list(reasons[node]),
            has_runs=node in cards,
            cards=cards.get(node, 0),
            place=place_of(trial, node),
            has_changed=node in changed,
            agents=agents[node],
        )
        for node, verdict in verdicts.items()
    )
    return sorted(lines, key=lambda line: line.urgency)


def place_of(trial: Trial, node: str) -> str:
    assert trial.plan
    plan = trial.plan.plan
    places = {
        "rack": plan.system.rack_of.get(node),
        "partition": plan.system.partition_of.get(node),
        "tranche": next((one.name for one in plan.tranches if node in one.nodes.names), None),
    }
    return capital(", ".join(f"{kind} {name}" for kind, name in places.items() if name))
