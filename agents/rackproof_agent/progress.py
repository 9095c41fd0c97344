"""Which of the plan's runs are done. The portal knows of repairs and voids; a node does not."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from rackproof_agent import spool
from rackproof_agent.client import Client, Refusal, Unreachable
from rackproof_agent.home import Home
from rackproof_agent.messages import say
from rackproof_agent.rounds import Work
from rackproof_agent.signed_plan import SignedPlan


class Counted:
    """The runs that the portal counts."""

    def __init__(
        self,
        plan: SignedPlan,
        runs: Sequence[dict[str, Any]],
        burn_ins: Sequence[dict[str, Any]] = (),
    ) -> None:
        self._plan = plan
        self._left = {self._key(b["stage"], [b["node"]]): b["seconds_left"] for b in burn_ins}
        self._cards: dict[tuple[str, ...], list[list[str]]] = defaultdict(list)
        for run in runs:
            whole = plan.spans_nodes(run["stage"]) if run["stage"] in plan.stages else True
            for nodes in [run["nodes"]] if whole else ([node] for node in run["nodes"]):
                self._cards[self._key(run["stage"], nodes)].append(run["gpus"])

    def repeats(self, stage: str, nodes: Sequence[str], card: str = "") -> int:
        """Of all of the node, or of one card."""
        if self._plan.window(stage):
            return 0 if any(self.seconds_left(stage, node) for node in nodes) else 1
        runs = self._cards[self._key(stage, nodes)]
        return sum(not card or not cards or card in cards for cards in runs)

    def seconds_left(self, stage: str, node: str) -> float:
        """Of a burn-in."""
        return float(self._left.get(self._key(stage, [node]), self._plan.window(stage)))

    def has_all(self, stage: str, nodes: Sequence[str]) -> bool:
        settings, runs = self._plan.stage(stage), self._cards[self._key(stage, nodes)]
        cards = {card for own in runs for card in own} if settings.get("per") == "gpu" else set()
        if cards and len(cards) < self._plan.gpus(stage):
            return False
        needed: int = settings.get("repeats", 1)
        return all(self.repeats(stage, nodes, card) >= needed for card in cards or [""])

    def _key(self, stage: str, nodes: Sequence[str]) -> tuple[str, ...]:
        names = [node.lower() for node in nodes]
        is_directed = self._plan.stages.get(stage, {}).get("per") == "node_pair"
        return (stage, *(names if is_directed else sorted(names)))


def counted(home: Home, plan: SignedPlan, work: Work, node: str = "") -> Counted | None:
    """None where only this node's own notes can tell, as with no portal at hand."""
    if not home.enrolment or (plan.schedules and not work.round):
        return None
    if not spool.send_unsent(home, patience=0):
        return None
    query = {key: value for key, value in (("node", node), ("round", work.round)) if value}
    try:
        answer = Client(home.enrolment).call("GET", "agent/done/", **query)
        return Counted(plan, answer["runs"], answer.get("burn_ins", ()))
    except (Refusal, Unreachable) as error:
        say(f"{error} This node's own notes say which runs are done.")
        return None
