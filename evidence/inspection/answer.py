"""What an inspection found. `inspect --json` prints it, and the portal stores it."""

from collections.abc import Iterable
from enum import StrEnum

from pydantic import BaseModel, ConfigDict

from evidence.inspection.delivery import DeliveredFile


class Status(StrEnum):
    FAULTY = "faulty"
    SUSPECT = "suspect"
    INCOMPLETE = "incomplete"
    OK = "ok"

    @property
    def rank(self) -> int:
        """The worst has the lowest."""
        return list(Status).index(self)


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Sign(_Frozen):
    """One thing that is wrong with a node."""

    #: Empty for a file that could not be placed.
    node: str
    severity: Status
    #: A sentence: "Card 5 had a double-bit memory error (Xid 48)."
    text: str
    #: "Card 5", "Port mlx5_4". Empty for the node as a whole.
    part: str = ""
    serial: str = ""
    #: As `DeliveredFile.path`. None for a result that is missing.
    file: str | None = None
    line: int | None = None
    raw_line: str = ""
    #: What to ask of the supplier.
    request: str = ""
    #: The requirement of the inspection's plan that gave it.
    requirement: str = ""
    #: Another file's account of the event that the sign before it tells of.
    is_echo: bool = False


def with_echoes(signs: Iterable[Sign]) -> list[tuple[Sign, list[Sign]]]:
    """Each event once, with the other files' accounts of it."""
    told: list[tuple[Sign, list[Sign]]] = []
    for sign in signs:
        if sign.is_echo and told and told[-1][0].node == sign.node:
            told[-1][1].append(sign)
        else:
            told.append((sign, []))
    return told


class Point(_Frozen):
    node: str
    part: str
    value: float
    is_flagged: bool


class Comparison(_Frozen):
    """One figure over like nodes, for a chart."""

    title: str
    hardware: str
    unit: str
    points: tuple[Point, ...]
    lower_limit: float | None = None
    upper_limit: float | None = None


class Answer(_Frozen):
    #: "3 of 12 servers are faulty."
    sentence: str
    nodes: dict[str, Status]
    #: Each node's hardware in words, such as "8 × NVIDIA H100 80GB HBM3". Like nodes are peers.
    hardware: dict[str, str]
    #: The worst first.
    signs: tuple[Sign, ...]
    #: Sentences on what the files do not show at all, and what could not be compared.
    not_shown: tuple[str, ...]
    comparisons: tuple[Comparison, ...]
    files: tuple[DeliveredFile, ...]

    @property
    def faults_of_no_node(self) -> list[Sign]:
        return [one for one in self.signs if not one.node and one.severity is not Status.INCOMPLETE]

    @property
    def status(self) -> Status:
        """The worst of its nodes, and of the files that could not be placed."""
        found = {*self.nodes.values(), *(sign.severity for sign in self.signs)}
        return min(found, key=lambda status: status.rank, default=Status.INCOMPLETE)
