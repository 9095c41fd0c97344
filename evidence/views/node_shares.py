"""An evaluation taken apart by node, so that one node's page need not read a whole fleet's."""

from collections import defaultdict
from typing import TypeVar

from pydantic import BaseModel

from evidence.judging.evaluation import (
    Evaluation,
    Row,
    RunResult,
    Shown,
    StatedDoubt,
    UncountedFault,
    Verdict,
)

T = TypeVar("T", Row, StatedDoubt, RunResult, UncountedFault)

#: What concerns more nodes than a pair is kept once, under this name.
EVERYONE = ""


class Share(BaseModel):
    """By requirement id where it is a mapping. A number is a place in the whole's order."""

    values: dict[str, list[tuple[int, Row]]] = {}
    missing: dict[str, list[tuple[int, StatedDoubt]]] = {}
    verdicts: dict[str, Verdict] = {}
    worst_passing: dict[str, tuple[Shown, str | None]] = {}
    typical: dict[str, tuple[Shown, str | None]] = {}
    runs: list[tuple[int, RunResult]] = []
    faults: list[tuple[int, UncountedFault]] = []


def shares_of(result: Evaluation) -> dict[str, Share]:
    shares: dict[str, Share] = defaultdict(Share)

    def holders(nodes: tuple[str, ...]) -> list[Share]:
        return [shares[name] for name in (set(nodes) if len(nodes) <= 2 else {EVERYONE})]

    for one in result.requirements:
        for place, row in enumerate(one.values):
            for share in holders(row.nodes):
                share.values.setdefault(one.id, []).append((place, row))
        for place, doubt in enumerate(one.missing):
            for share in holders(doubt.nodes):
                share.missing.setdefault(one.id, []).append((place, doubt))
        for node, verdict in one.nodes.items():
            shares[node].verdicts[one.id] = verdict
        for node, shown in one.worst_passing.items():
            shares[node].worst_passing[one.id] = shown
        for node, shown in one.typical.items():
            shares[node].typical[one.id] = shown
    for place, run in enumerate(result.runs):
        for share in holders(run.nodes):
            share.runs.append((place, run))
    for place, fault in enumerate(result.uncounted_faults):
        for share in holders(fault.nodes):
            share.faults.append((place, fault))
    return dict(shares)


def of_one_node(brief: Evaluation, node: str, own: Share, common: Share) -> Evaluation:
    """The brief, with every value, doubt and run that the node answers for, and no other."""

    def joined(*lists: list[tuple[int, T]]) -> tuple[T, ...]:
        placed = sorted((one for some in lists for one in some), key=lambda one: one[0])
        return tuple(one for _, one in placed if node in one.nodes)

    requirements = []
    for one in brief.requirements:
        name = one.id
        values = joined(own.values.get(name, []), common.values.get(name, []))
        parts = {
            "values": values,
            "failed": tuple(row for row in values if row.within is False),
            "warned": tuple(row for row in values if row.warned),
            "missing": joined(own.missing.get(name, []), common.missing.get(name, [])),
            "nodes": {node: own.verdicts[name]} if name in own.verdicts else {},
            "worst_passing": {node: own.worst_passing[name]} if name in own.worst_passing else {},
            "typical": {node: own.typical[name]} if name in own.typical else {},
        }
        requirements.append(one.model_copy(update=parts))
    return brief.model_copy(
        update={
            "requirements": tuple(requirements),
            "runs": joined(own.runs, common.runs),
            "uncounted_faults": joined(own.faults, common.faults),
        }
    )
