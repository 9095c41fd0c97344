"""How the whole order stands with a decision, given those that were signed before it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from evidence.hosts import name_some
from evidence.judging.evaluation import Evaluation, RequirementResult, Verdict
from evidence.plan.schema import Plan

ACCEPTING = ("accepted", "accepted_with_comments")


class Setback(BaseModel):
    """A requirement that accepted servers no longer meet, and that no exception covers."""

    requirement: str
    title: str
    verdict: Verdict
    nodes: list[str]

    def in_words(self, most: int = 8) -> str:
        is_one, names = len(self.nodes) == 1, name_some(self.nodes, most)
        about = f"{self.requirement} “{self.title}”" if self.title else self.requirement
        if self.verdict is Verdict.FAIL:
            has, it_was = ("has", "it was") if is_one else ("have", "they were")
            return f"{names} {has} failed {about} since {it_was} accepted."
        was, lacks = ("was", "lacks") if is_one else ("were", "lack")
        return f"{names} {was} accepted, but now {lacks} evidence for {about}."


class Order(BaseModel):
    """It is part of the certificate. Earlier decisions are named by their proposals' SHA-256."""

    servers: int
    accepted: int
    #: Of other tranches: the servers that are due and not accepted, and those still to be decided.
    outstanding: list[str] = []
    to_come: list[str] = []
    #: On the servers of other tranches.
    setbacks: list[Setback] = []
    replaces: str = ""
    #: The servers that stood accepted, and that this decision does not accept.
    withdrawn: list[str] = []
    #: The decision that last certified the same payment, and its words for it.
    milestone_certified_by: str = ""
    milestone_certified_as: str = ""

    def tally(self, most: int = 8) -> str:
        verb = "is" if self.accepted == 1 else "are"
        words = f"{self.accepted:,} of the order's {self.servers:,} servers {verb} accepted"
        if not self.outstanding:
            return f"{words}."
        verb = "is" if len(self.outstanding) == 1 else "are"
        return f"{words}; {name_some(self.outstanding, most)} {verb} outstanding."


@dataclass(frozen=True)
class Decided:
    """A decision, with the servers that it covers."""

    digest: str
    content: Mapping[str, Any]
    nodes: Collection[str]
    #: The runs that it saw as they still are. None if all are, or if that is not known.
    runs: Collection[str] | None = None

    @property
    def tranche(self) -> str:
        return str(self.content.get("tranche", {}).get("name", ""))

    @property
    def milestone(self) -> str:
        return str(self.content.get("certificate", {}).get("payment_milestone", ""))

    def accepts(self, node: str) -> bool:
        return self.content["nodes"].get(node, self.content["outcome"]) in ACCEPTING

    def excuses(self, result: RequirementResult, failed_in: Collection[str]) -> bool:
        """An exception covers what the parties saw, and no failure in a later run."""
        if all(one["requirement"] != result.id for one in self.content["conditions"]):
            return False
        return self.runs is None or all(run in self.runs for run in failed_in)


def replaces(later: Mapping[str, Any], earlier: Mapping[str, Any]) -> bool:
    """Of two decisions' contents. What was decided before there were tranches was of the first."""
    if "tranche" not in later:
        return True
    if "tranche" not in earlier:
        return bool(later["tranche"]["number"] == 1)
    return bool(later["tranche"]["name"] == earlier["tranche"]["name"])


def accepted_by(decisions: Sequence[Decided]) -> dict[str, Decided]:
    """Each server that stands accepted, with its decision. The last word on a server counts."""
    last = {node: one for one in decisions for node in one.nodes}
    return {node: one for node, one in last.items() if one.accepts(node)}


def setbacks(now: Evaluation, accepted: Mapping[str, Decided]) -> list[Setback]:
    """Failures first. A server goes by its own tranche's verdict, which later ones do not move."""
    found: dict[tuple[str, Verdict], Setback] = {}
    for result, node in _unexcused(now, accepted):
        verdict = result.nodes[node]
        if (key := (result.id, verdict)) not in found:
            title = result.title
            found[key] = Setback(requirement=result.id, title=title, verdict=verdict, nodes=[])
        found[key].nodes.append(node)
    return sorted(found.values(), key=lambda one: one.verdict.rank)


def _unexcused(
    now: Evaluation, accepted: Mapping[str, Decided]
) -> Iterator[tuple[RequirementResult, str]]:
    parts = [(one.nodes, one.requirements) for one in now.tranches]
    for nodes, results in parts or [(now.nodes, now.requirements)]:
        for result in results:
            failed_in: dict[str, set[str]] = {}
            for row in result.failed:
                for node in row.nodes:
                    failed_in.setdefault(node, set()).update(row.runs)
            for node in (node for node in result.unproved_on if node in nodes):
                if node in accepted and not accepted[node].excuses(result, failed_in.get(node, ())):
                    yield result, node


def order_with(own: Decided, earlier: Sequence[Decided], plan: Plan, now: Evaluation) -> Order:
    """`earlier` are in the order of their signing, and `now` is the verdict on the whole order."""
    before, after = accepted_by(earlier), accepted_by([*earlier, own])
    covered = set(own.nodes)
    others = [node for one in plan.tranches for node in one.nodes.names if node not in covered]
    decided = {(one.tranche, node) for one in earlier for node in one.nodes}
    later = plan.tranches[own.content["tranche"]["number"] :] if own.tranche else ()
    to_come = [
        node
        for one in later
        for node in one.nodes.names
        if (one.name, node) not in decided and node not in after
    ]
    not_due = set(to_come)
    replaced = [one for one in earlier if replaces(own.content, one.content)]
    certified = next((one for one in reversed(replaced) if one.milestone), None)
    return Order(
        servers=max(plan.system.nodes.count, len(covered)),
        accepted=sum(node in after for node in (*covered, *others)),
        outstanding=[node for node in others if node not in after and node not in not_due],
        to_come=to_come,
        setbacks=setbacks(now, {node: after[node] for node in others if node in after}),
        replaces=replaced[-1].digest if replaced else "",
        withdrawn=sorted(node for node in covered if node in before and node not in after),
        milestone_certified_by=certified.digest if certified else "",
        milestone_certified_as=certified.milestone if certified else "",
    )
