"""An evaluation taken apart by node, so that one node's page need not read a whole fleet's."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, Field

from evidence.judging.evaluation import (
    Change,
    Evaluation,
    RequirementResult,
    Row,
    RunResult,
    StatedDoubt,
    UncountedFault,
    Verdict,
)

T = TypeVar("T", Row, StatedDoubt, RunResult, UncountedFault)

#: What concerns more nodes than a pair is kept once, under this name.
EVERYONE = ""


class Outline(BaseModel):
    """What the list of nodes needs beside their verdicts."""

    #: For each node that has a run, the most cards that one which counts has identified.
    cards: dict[str, int]
    changes: tuple[Change, ...]


class Share(BaseModel):
    """By requirement id where it is a mapping.

    A number is how many of `EVERYONE`'s came before. That keeps the whole's order, and another
    node's run does not move it.
    """

    values: dict[str, list[tuple[int, Row]]] = Field(default_factory=dict)
    missing: dict[str, list[tuple[int, StatedDoubt]]] = Field(default_factory=dict)
    #: Their ids.
    runs: list[tuple[int, str]] = Field(default_factory=list)
    faults: list[tuple[int, UncountedFault]] = Field(default_factory=list)


def outline_of(result: Evaluation) -> Outline:
    cards: dict[str, int] = {}
    for run in result.runs:
        for node in run.nodes:
            identified = len(run.cards.get(node, ())) if run.counted else 0
            cards[node] = max(cards.get(node, 0), identified)
    return Outline(cards=cards, changes=result.changes)


def results_of(one: RequirementResult) -> Iterator[tuple[str, list[Any]]]:
    """Each node's verdict, worst passing value and middle value, or None for each."""
    for node in one.nodes | one.worst_passing | one.typical:
        yield node, [one.nodes.get(node), one.worst_passing.get(node), one.typical.get(node)]


def shares_of(result: Evaluation) -> dict[str, Share]:
    shares: dict[str, Share] = defaultdict(Share)

    def placed(items: Iterable[T]) -> Iterator[tuple[Share, int, T]]:
        common = 0
        for one in items:
            for name in dict.fromkeys(one.nodes) if len(one.nodes) <= 2 else [EVERYONE]:
                yield shares[name], common, one
            common += len(one.nodes) > 2

    for one in result.requirements:
        for share, place, row in placed(one.values):
            share.values.setdefault(one.id, []).append((place, row))
        for share, place, doubt in placed(one.missing):
            share.missing.setdefault(one.id, []).append((place, doubt))
    for share, place, run in placed(result.runs):
        share.runs.append((place, run.id))
    for share, place, fault in placed(result.uncounted_faults):
        share.faults.append((place, fault))
    return dict(shares)


def in_order(lists: Iterable[list[tuple[int, Any]]]) -> list[Any]:
    """Joins a node's list and then `EVERYONE`'s."""
    return [
        one for _, one in sorted((one for some in lists for one in some), key=lambda one: one[0])
    ]


def of_one_node(
    brief: Evaluation,
    node: str,
    shares: Sequence[Share],
    answers: Mapping[str, list[Any]],
    runs: Iterable[RunResult],
) -> Evaluation:
    """The brief, with every value, doubt and run that the node answers for, and no other.

    `shares` are its own and then `EVERYONE`'s, and `answers` are its `results_of` by requirement.
    """

    def own(items: Iterable[T]) -> tuple[T, ...]:
        return tuple(one for one in items if node in one.nodes)

    requirements = []
    for one in brief.requirements:
        values: tuple[Row, ...] = own(in_order(share.values.get(one.id, []) for share in shares))
        verdict, worst, typical = answers.get(one.id, [None] * 3)
        parts = {
            "values": values,
            "failed": tuple(row for row in values if row.within is False),
            "warned": tuple(row for row in values if row.warned),
            "missing": own(in_order(share.missing.get(one.id, []) for share in shares)),
            "nodes": {node: Verdict(verdict)} if verdict else {},
            "worst_passing": {node: tuple(worst)} if worst else {},
            "typical": {node: tuple(typical)} if typical else {},
        }
        requirements.append(one.model_copy(update=parts))
    faults: tuple[UncountedFault, ...] = own(in_order(share.faults for share in shares))
    parts = {"requirements": tuple(requirements), "runs": own(runs), "uncounted_faults": faults}
    return brief.model_copy(update=parts)
