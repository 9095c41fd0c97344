"""A node's GPUs, whoever made them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rackproof_agent.tables import Fact, Value


class Card(NamedTuple):
    number: int
    uuid: str | None
    bus_id: str | None
    model: str | None = None

    @property
    def labels(self) -> dict[str, object]:
        return {"gpu": self.number, "uuid": self.uuid, "bus_id": self.bus_id}


class Cards:
    """A node with no GPU that can be read. Each vendor's class fills in the rest."""

    vendor = ""
    #: The columns of a sample, after `gpu` and `uuid`.
    columns: Sequence[str] = ()

    def __init__(self, absent: str = "") -> None:
        self.absent = absent
        self.all: list[Card] = []
        #: The cards that stopped answering.
        self.lost: set[int] = set()

    def sample(self) -> list[list[Value]]:
        """A row for each card, in the order of `all`."""
        return []

    def facts(self) -> list[Fact]:
        """Identities, settings and error counters."""
        return []

    def versions(self) -> dict[str, str]:
        return {}

    def processes(self, card: Card) -> int | None:
        return None

    def only(self, card: Card) -> dict[str, str]:
        """The environment in which a tool sees just this card."""
        return {}

    def visible(self, environment: Mapping[str, str]) -> list[str] | None:
        """The cards that this environment selects, in the tool's order. None if it selects none."""
        return None
