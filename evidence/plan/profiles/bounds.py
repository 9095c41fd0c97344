"""A rate's bound: the published mark if there is one, or else its peers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Keys = dict[str, Any]

_DEFAULT = "No pass mark is published. The margin is Rackproof's default, for the parties to agree."
_UNCOMPARED: Keys = {
    "informational": True,
    "method": "No pass mark is published, and there are too few servers to compare.",
}


@dataclass(frozen=True)
class Bounds:
    #: Each has `at_least` and `source`.
    marks: Mapping[str, Mapping[str, str]]
    nodes: int

    def of_cards(self, mark: str, margin: int) -> Keys:
        return self._published(mark) or _against_peers(margin)

    def of_nodes(self, mark: str, margin: int) -> Keys:
        return self._published(mark) or self._compared(margin, too_few=range(2, 3))

    def of_pairs(self, mark: str, margin: int) -> Keys:
        """In a ring of up to four, one slow node is in half the pairs. Two are only one pair."""
        return self._published(mark) or self._compared(margin, too_few=range(3, 5))

    def _published(self, mark: str) -> Keys | None:
        if mark not in self.marks:
            return None
        given = self.marks[mark]
        return {
            "at_least": given["at_least"],
            "source": "specification",
            "source_note": given["source"],
        }

    def _compared(self, margin: int, too_few: range) -> Keys:
        """`too_few` nodes have no median to trust, so they are only held close to each other."""
        if self.nodes >= too_few.stop:
            return _against_peers(margin)
        if self.nodes < too_few.start:
            return _UNCOMPARED
        spread = {"between": "nodes", "at_most": f"{margin} %"}
        return {"spread": spread, "source": "reference_server", "source_note": _DEFAULT}


def _against_peers(margin: int) -> Keys:
    return {
        "relative_to": "peers",
        "at_least": f"{100 - margin} %",
        "source": "reference_server",
        "source_note": _DEFAULT,
    }
