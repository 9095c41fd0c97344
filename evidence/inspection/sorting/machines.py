"""A delivered file with all that is known of it, and whether some files are of one machine."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from evidence.inspection.sorting.contents import Content
from evidence.inspection.sorting.unpacking import Unpacked
from evidence.inspection.sorting.words import is_stock, short
from evidence.runs.description import RunDescription


@dataclass(frozen=True, eq=False, slots=True)
class Found:
    unpacked: Unpacked
    content: Content
    #: What the `run.yaml` above it says, and the file's path within that run.
    recorded: RunDescription | None = None
    path_in_run: str = ""
    is_excerpt: bool = False

    @property
    def path(self) -> str:
        return self.unpacked.path

    @property
    def segments(self) -> list[str]:
        """Of its path. The node in a `run.yaml` stands in for the folders above that."""
        if not self.recorded:
            return self.path.split("/")
        hosts = self.recorded.hosts
        return [*(hosts if len(hosts) == 1 else ()), *self.path_in_run.split("/")]


def count_machines(contents: Iterable[Content]) -> int:
    """How many machines these provably are, by their lists of cards."""
    machine_of: dict[str, int] = {}
    merged: dict[int, set[int]] = defaultdict(set)
    lists = {one.all_serials for one in contents if one.card_count > 1 and one.is_of_one_node}
    # A test of half the cards joins the machine of the longer list that holds them.
    for number, serials in enumerate(sorted(filter(None, lists), key=len, reverse=True)):
        known = {machine_of[serial] for serial in serials if serial in machine_of}
        machine = min(known, default=number)
        merged[machine] |= known - {machine}
        machine_of |= dict.fromkeys(serials, machine)
    return len(merged.keys() - set().union(*merged.values()))


def are_several_machines(files: Iterable[Found]) -> bool:
    contents = {file.content for file in files}
    sure = (one for one in contents if len(one.hosts) == 1 and not one.may_be_a_container)
    hosts = {short(one.hosts[0]).lower() for one in sure if not is_stock(one.hosts[0])}
    return len(hosts) > 1 or count_machines(contents) > 1
