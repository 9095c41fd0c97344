"""What a page shows of an answer, in the portal and as a file of its own. It needs no database."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from acceptance.common.standalone import render_alone
from evidence.formats import FORMATS
from evidence.inspection.answer import Answer, Sign, Status, with_echoes
from evidence.inspection.charts import sections_of
from evidence.inspection.delivery import NO_KNOWN_TOOL, DeliveredFile, PlacedBy

#: Signs of one node: those that show at once, and all that a page holds.
FIRST_SIGNS, MOST_SIGNS = 3, 20
MOST_FILES = 100
_PLACED_BY = {
    PlacedBy.CONTENT: "by what it says",
    PlacedBy.PATH: "by its path",
    PlacedBy.PERSON: "by a person",
}


@dataclass(frozen=True)
class Badge:
    """A status as a word, a shape and a colour."""

    words: str
    symbol: str
    tone: str


#: The worst first. No sign is no acceptance, so it does not look like a pass.
BADGES = {
    Status.FAULTY: Badge("Faulty", "✕", "fail"),
    Status.SUSPECT: Badge("Suspect", "!", "warn"),
    Status.INCOMPLETE: Badge("Incomplete", "?", "insufficient"),
    Status.OK: Badge("Nothing found", "○", "neutral"),
}


class Group(StrEnum):
    """Where a file is listed. Those that a person should look at come first."""

    UNPLACED = "unplaced"
    REMARKED = "remarked"
    READ = "read"
    ATTACHMENT = "attachment"

    @property
    def words(self) -> str:
        return {
            Group.UNPLACED: "Not placed on a node",
            Group.REMARKED: "With a remark",
            Group.READ: "Read",
            Group.ATTACHMENT: "Not a known tool's output",
        }[self]

    @property
    def needs_a_look(self) -> bool:
        return self in (Group.UNPLACED, Group.REMARKED)


def group_of(file: DeliveredFile) -> Group:
    if file.formats and not file.nodes:
        return Group.UNPLACED
    if file.remark not in ("", NO_KNOWN_TOOL):
        return Group.REMARKED
    return Group.READ if file.formats else Group.ATTACHMENT


#: A sign, and other files' accounts of the same event.
Told = tuple[Sign, list[Sign]]


@dataclass(frozen=True)
class NodeRow:
    #: Empty for the files that could not be placed.
    node: str
    badge: Badge
    hardware: str
    signs: Sequence[Told]

    @property
    def first(self) -> Sequence[Told]:
        return self.signs[:FIRST_SIGNS]

    @property
    def further(self) -> Sequence[Told]:
        return self.signs[FIRST_SIGNS:MOST_SIGNS]

    @property
    def left_out(self) -> int:
        return max(len(self.signs) - MOST_SIGNS, 0)


def node_rows(answer: Answer) -> list[NodeRow]:
    """The nodes that need attention, the worst first."""
    signs: dict[str, list[Told]] = {}
    for told in with_echoes(answer.signs):
        signs.setdefault(told[0].node, []).append(told)
    statuses = {"": signs[""][0][0].severity, **answer.nodes} if "" in signs else answer.nodes
    return [
        NodeRow(node, BADGES[status], answer.hardware.get(node, ""), signs.get(node, ()))
        for node, status in sorted(statuses.items(), key=lambda item: item[1].rank)
        if status is not Status.OK
    ]


def file_row(file: DeliveredFile) -> dict[str, Any]:
    return {
        "file": file,
        "formats": [FORMATS[one].title if one in FORMATS else one for one in file.formats],
        "placed_by": _PLACED_BY[file.placed_by] if file.placed_by else "",
    }


def shown(
    answer: Answer, counts: Mapping[Group, int], to_look_at: Sequence[DeliveredFile]
) -> dict[str, Any]:
    """For `inspections/answer.html`, but for its `rows`. `to_look_at` may be just the first."""
    by_status = {
        status: [node for node, own in answer.nodes.items() if own is status] for status in BADGES
    }
    listed = to_look_at[:MOST_FILES]
    return {
        "answer": answer,
        "badge": BADGES[answer.status],
        "tally": [(BADGES[status], nodes) for status, nodes in by_status.items() if nodes],
        "hardware": Counter(filter(None, answer.hardware.values())).most_common(8),
        "sections": sections_of(answer.comparisons),
        "file_counts": [(group, counts[group]) for group in Group if counts.get(group)],
        "file_rows": [file_row(file) for file in listed],
        "unlisted": sum(n for group, n in counts.items() if group.needs_a_look) - len(listed),
    }


def page_with(
    title: str, answer: Answer, counts: Mapping[Group, int], to_look_at: Sequence[DeliveredFile]
) -> str:
    context = {**shown(answer, counts, to_look_at), "title": title, "rows": node_rows(answer)}
    return render_alone("inspections/alone.html", context)


def page_of_answer(title: str, answer: Answer) -> str:
    """One page that needs nothing else, for an answer that holds its files."""
    groups = [(group_of(file), file) for file in answer.files]
    to_look_at = [
        file for group in Group if group.needs_a_look for own, file in groups if own is group
    ]
    return page_with(title, answer, Counter(group for group, _ in groups), to_look_at)
