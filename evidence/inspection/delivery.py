"""A supplier's files, sorted into nodes and runs."""

from dataclasses import dataclass
from enum import StrEnum

from evidence.runs.folder import Run


class PlacedBy(StrEnum):
    CONTENT = "content"
    PATH = "path"
    PERSON = "person"


@dataclass(frozen=True)
class DeliveredFile:
    #: Within the delivery, and through its archives: `a.zip/logs/dmesg.txt`.
    path: str
    #: Empty for an attachment, which no reader knows.
    formats: tuple[str, ...]
    #: Empty if it could not be placed.
    nodes: tuple[str, ...]
    placed_by: PlacedBy | None
    #: For people: why it is not placed or not read, or that it names another node than its path.
    remark: str = ""


@dataclass(frozen=True)
class Delivery:
    nodes: tuple[str, ...]
    files: tuple[DeliveredFile, ...]
    runs: tuple[Run, ...]

    def origin(self, run: str, path: str, line: int | None) -> tuple[str, int | None]:
        """The delivered file and line that a line of a run's file comes from."""
        return path, line
