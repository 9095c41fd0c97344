"""How each serial number of a packing list compares with what was found."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum


class Standing(StrEnum):
    """Problems first."""

    DIFFERS = "differs"
    NOT_FOUND = "not_found"
    NOT_LISTED = "not_listed"
    ELSEWHERE = "elsewhere"
    TWICE = "twice"
    UNTOLD = "untold"
    REPLACED = "replaced"
    MATCHED = "matched"
    NOT_DELIVERED = "not_delivered"

    @property
    def words(self) -> str:
        return _SHOWN[self][0]

    @property
    def tone(self) -> str:
        return _SHOWN[self][1]

    @property
    def symbol(self) -> str:
        return _SHOWN[self][2]

    @property
    def is_difference(self) -> bool:
        return self.tone in ("fail", "warn")


_SHOWN = {
    Standing.DIFFERS: ("Differs", "fail", "✕"),
    Standing.NOT_FOUND: ("Listed, but not found", "fail", "✕"),
    Standing.NOT_LISTED: ("Found, but not listed", "fail", "✕"),
    Standing.ELSEWHERE: ("In another server", "warn", "!"),
    Standing.TWICE: ("Listed twice", "warn", "!"),
    Standing.UNTOLD: ("Cannot be told", "insufficient", "?"),
    Standing.REPLACED: ("Replaced in a repair", "info", "i"),
    Standing.MATCHED: ("Matched", "pass", "✓"),
    Standing.NOT_DELIVERED: ("Not delivered yet", "info", "i"),
}


@dataclass(frozen=True)
class Line:
    standing: Standing
    serial: str
    part: str
    #: Where the list puts it or, failing that, where it was found.
    node: str
    why: str = ""
    #: Its row of the list, and the latest run that shows it.
    place: str = ""
    run: str = ""

    def __str__(self) -> str:
        where = f" of {self.node}" if self.node else ""
        return f"{self.standing.words}: {self.serial} ({self.part}{where}). {self.why}".strip()


@dataclass(frozen=True)
class Comparison:
    #: In the order of their standings.
    lines: Sequence[Line]
    counts: dict[Standing, int]
    #: What the tools found, of which the list names none: "disks".
    not_compared: list[str]
    #: It is about one tranche's servers, or some are not delivered yet.
    is_of_a_part: bool = False

    def having(self, standing: Standing) -> Sequence[Line]:
        before = list(Standing)[: list(Standing).index(standing)]
        first = sum(self.counts.get(one, 0) for one in before)
        return self.lines[first : first + self.counts.get(standing, 0)]

    @property
    def differences(self) -> Sequence[Line]:
        return self.lines[: sum(count for one, count in self.counts.items() if one.is_difference)]

    @property
    def tone(self) -> str:
        """That of its worst line."""
        worst = next(iter(self.counts), Standing.UNTOLD)
        return "pass" if worst is Standing.REPLACED else worst.tone

    @property
    def headline(self) -> str:
        counts = self.counts
        if differing := len(self.differences):
            return f"{differing:,} difference{'s' * (differing > 1)} from the packing list"
        if untold := counts.get(Standing.UNTOLD):
            return f"No difference so far, but {untold:,} of the serial numbers cannot be told"
        if not counts.keys() - {Standing.NOT_DELIVERED}:
            return "The packing list names none of the delivered servers"
        if Standing.REPLACED in counts:
            return "The delivery matches its packing list, but for recorded repairs"
        if self.is_of_a_part:
            return "Every serial number that is listed for the delivered servers was found"
        return "Every serial number on the packing list was found"

    @property
    def sentence(self) -> str:
        counts = self.counts.items()
        return " ".join([f"{self.headline}.", *(f"{one.words}: {n:,}." for one, n in counts)])
