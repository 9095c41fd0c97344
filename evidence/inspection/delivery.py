"""A supplier's files, sorted into nodes and runs. `sorting.sort_delivery` makes one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from evidence.doubts import Doubt
from evidence.errors import UnreadableOutput
from evidence.formats import raw_lines
from evidence.runs.folder import Run

#: As a correction: the file belongs to no node.
NO_NODE = "none"
#: The remark on an attachment.
NO_KNOWN_TOOL = "It is not the output of a tool that is read."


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
    #: A node of which no file could be read is here too, and has no run.
    nodes: tuple[str, ...]
    files: tuple[DeliveredFile, ...]
    #: They lie in `runs/` of the working folder. `checking.measure` does not parse them again.
    #: A node has one run in a stage, with all its files of that kind; nodes that share a file,
    #: such as pdsh's, share the run. Only jobs, pairs and an agent's tests have a run each.
    runs: tuple[Run, ...]
    #: What no run can show, and leaves a node incomplete: a file under its name is another
    #: node's, was altered, or lies in a damaged archive. Each `source.file` is a delivered path.
    doubts: tuple[Doubt, ...] = ()
    #: Where each file's bytes lie, by its delivered path.
    stored: Mapping[str, Path] = field(default_factory=dict)
    #: Each file's delivered path, by its run's id and its name in the run.
    origins: Mapping[tuple[str, str], str] = field(default_factory=dict)

    def origin(self, run: str, path: str, line: int | None) -> tuple[str, int | None]:
        """The delivered file and line that a line of a run's file, or of its sheet, comes from."""
        file, _, sheet = path.rpartition("/")
        if (run, file) in self.origins:
            return f"{self.origins[run, file]}/{sheet}", line
        return self.origins.get((run, path), path), line

    def raw_lines(self, path: str, first: int, count: int = 1) -> list[tuple[int, str]]:
        """Numbered lines of a file that `origin` names. Empty if it has none to show."""
        file, _, sheet = (path, "", "") if path in self.stored else path.rpartition("/")
        try:
            return raw_lines(self.stored[file], first=first, count=count, member=sheet)
        except (KeyError, UnreadableOutput):
            return []
