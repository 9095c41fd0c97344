"""The machines that a plan is about."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from evidence.documents.model import Document, Misplaced, Name
from evidence.errors import InvalidDocument
from evidence.plan.cables import Cable, read_cables
from evidence.plan.fields import (
    NodeSet,
)

GpuCount = Annotated[int, Field(ge=0, le=1024)]


def _bus_address(text: str) -> str:
    if not re.fullmatch(r"([0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]", text.lower()):
        raise ValueError(f"`{text}` is not a bus address, such as 0000:18:00.0.")
    return text


class Slot(Document):
    """The card that is planned at one bus address."""

    node: Name
    bus_id: Annotated[Name, AfterValidator(_bus_address)]
    uuid: Name | None = None
    serial: Name | None = None


class System(Document):
    nodes: NodeSet
    gpus_per_node: GpuCount
    description: str = ""
    #: What belongs to the system under test, and the maker's cooling requirements.
    boundary: str = ""
    cooling: str = ""
    slots: tuple[Slot, ...] = ()
    #: The text of a cable list, as CSV.
    cables: str = ""
    #: Sets of like hardware. A node's peers are those of its own.
    partitions: dict[Name, NodeSet] = {}
    racks: dict[Name, NodeSet] = {}
    #: The configuration of an earlier trial. A node that differs needs an equivalence decision.
    tested: dict[Name, str] = {}

    @cached_property
    def partition_of(self) -> dict[str, str]:
        return {node: name for name, own in self.partitions.items() for node in own.names}

    @cached_property
    def rack_of(self) -> dict[str, str]:
        return {node: name for name, own in self.racks.items() for node in own.names}

    @property
    def cable_list(self) -> tuple[Cable, ...]:
        return read_cables(self.cables, self.nodes.names) if self.cables else ()

    def partition_with(self, nodes: Iterable[str]) -> str:
        """A pair that joins two partitions has only such pairs for peers."""
        return " and ".join(sorted({self.partition_of.get(node, "") for node in nodes}))

    @model_validator(mode="after")
    def _groups_hold(self) -> Self:
        for key in ("partitions", "racks"):
            free = set(self.nodes.names)
            for name, own in getattr(self, key).items():
                if not own.names or (odd := set(own.names) - free):
                    what = f"`{min(odd)}` is in two, or not" if own.names else "name its nodes,"
                    raise Misplaced(f"{key} › {name}: {what} among the system's nodes.", key, name)
                free -= set(own.names)
        return self

    @model_validator(mode="after")
    def _cables_can_be_read(self) -> Self:
        try:
            if self.cables:
                read_cables(self.cables, self.nodes.names)
        except InvalidDocument as error:
            raise Misplaced(str(error), "cables") from None
        return self
