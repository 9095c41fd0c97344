"""One subject's result in one run, where it came from, and what is lacking."""

from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction


@dataclass(frozen=True)
class Source:
    """A line of a raw file."""

    #: The file's path within its run.
    file: str
    line: int | None = None
    #: The path inside that file, if it is a zip or tar.
    member: str | None = None
    #: How far into the run the reading lies, if it has a place in time.
    seconds: float | None = None


@dataclass(frozen=True)
class Card:
    """Whatever is known of one GPU's identity."""

    uuid: str | None = None
    index: str | None = None
    bus_id: str | None = None

    @property
    def key(self) -> str:
        return self.uuid or self.index or self.bus_id or ""

    def __str__(self) -> str:
        return f"card {self.index or self.key}"


@dataclass(frozen=True)
class Subject:
    """A node, a card, a pair or a whole run. Keys of cards are UUIDs where those are known."""

    node: str | None = None
    gpu: str | None = None
    src: str | None = None
    dst: str | None = None


#: The labels and values that split a subject further, from a requirement's `by`.
Split = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Point:
    """A value that is judged: an exact amount in its dimension's base unit, or a text."""

    source: Source
    amount: Fraction | None = None
    text: str | None = None


@dataclass(frozen=True)
class Figure:
    """One subject's result in one run."""

    subject: Subject
    #: The subject in words.
    name: str
    split: Split
    #: The nodes that answer for it.
    nodes: tuple[str, ...]
    #: The statistic; under `every`, the lowest and highest values or each distinct text.
    points: tuple[Point, ...] = ()
    #: What stands for it among peers and in spreads: the statistic, or under `every` the median.
    typical: Fraction | None = None
    unit: str | None = None
    typical_source: Source | None = None
    #: False if it could not be tied to a subject. Then it can fail, but supplies nothing.
    tied: bool = True
    #: False if something is lacking in it. Then it is no reference for others.
    sound: bool = True
    warned: bool = False
    #: The cards that the subject consists of.
    cards: tuple[Card, ...] = ()
    #: For a derived figure, its formula.
    detail: str = ""


class Reason(StrEnum):
    """Why evidence is lacking."""

    MISSING_RUN = "missing_run"
    MISSING_SUBJECT = "missing_subject"
    NO_DATA = "no_data"
    UNAVAILABLE = "unavailable"
    NOT_TESTED = "not_tested"
    INCOMPLETE_RUN = "incomplete_run"
    DIFFERENT_CONFIGURATION = "different_configuration"
    BEFORE_AGREEMENT = "before_agreement"
    GAP = "gap"
    TOOL_FAILURE = "tool_failure"
    COUNTER_RESET = "counter_reset"
    TOO_FEW_SAMPLES = "too_few_samples"
    UNIT_MISMATCH = "unit_mismatch"
    NO_REFERENCE = "no_reference"
    WITHHELD = "withheld"
    DAMAGED_FILE = "damaged_file"
    CHANGED_SYSTEM = "changed_system"
    NOT_ATTESTED = "not_attested"


@dataclass(frozen=True)
class Gap:
    """Evidence that is lacking, and what would supply it."""

    reason: Reason
    message: str
    nodes: tuple[str, ...]
    source: Source | None = None


def split_words(split: Split) -> str:
    return ", ".join(f"{label} {text}" for label, text in split if text)
