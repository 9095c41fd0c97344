"""What one run contributes to a verdict. Small enough to keep, so files are read only once."""

from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction

from evidence.analysis.curves import Observation, Outlier
from evidence.analysis.validity import Derived
from evidence.runs.description import RunDescription
from evidence.runs.recording import Link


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


@dataclass(frozen=True)
class Gap:
    """Evidence that is lacking, and what would supply it."""

    reason: Reason
    message: str
    nodes: tuple[str, ...]
    source: Source | None = None


@dataclass(frozen=True)
class Measurement:
    """One requirement in one run."""

    figures: tuple[Figure, ...]
    gaps: tuple[Gap, ...]
    #: Warnings on the files that it rests on, and readings that were ignored.
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Basis:
    """The whole job's median in one dimension, after warm-up."""

    dimension: str
    median: Fraction | None
    count: int
    gpus: int
    source: Source
    gaps: tuple[Gap, ...]


@dataclass(frozen=True)
class FileSummary:
    path: str
    #: Empty for an attachment.
    formats: tuple[str, ...] = ()
    #: How many observations of each metric it holds.
    metrics: tuple[tuple[str, int], ...] = ()
    warnings: tuple[str, ...] = ()
    #: Why it could not be read, if it was recognised.
    error: str | None = None
    #: Its parts, such as members of a zip, that could not be read.
    damaged: tuple[str, ...] = ()
    #: The members of a zip or tar, or the sheets of a workbook, that were read.
    members: tuple[str, ...] = ()


@dataclass(frozen=True)
class Trace:
    """A series in equal stretches of its run. Keeping both extremes of each hides no dip."""

    metric: str
    node: str
    card: Card | None
    #: The length of a stretch in seconds, and None for one without a reading.
    step: float
    lows: tuple[float | None, ...] = ()
    highs: tuple[float | None, ...] = ()
    unit: str | None = None
    start: float = 0

    def high_at(self, seconds: float) -> float | None:
        return self.highs[min(max(int(seconds / self.step), 0), len(self.highs) - 1)]


@dataclass(frozen=True)
class Fact:
    """An identity or a version."""

    metric: str
    node: str
    card: Card | None
    text: str
    #: Its other labels, in words.
    part: str = ""
    snapshot: str | None = None
    tool: str = ""


@dataclass(frozen=True)
class RunSummary:
    run: RunDescription
    folder: str
    #: The run's nodes as the plan spells them.
    nodes: tuple[str, ...]
    files: tuple[FileSummary, ...]
    #: The cards that the run could see, by node.
    cards: dict[str, tuple[Card, ...]]
    rank_counts: tuple[int, ...]
    measurements: dict[str, Measurement]
    #: Its places in the chains of the agents that recorded it.
    links: tuple[Link, ...] = ()
    facts: tuple[Fact, ...] = ()
    bases: tuple[Basis, ...] = ()
    validity: tuple[Derived, ...] = ()
    #: For people. No verdict rests on these.
    traces: tuple[Trace, ...] = ()
    observations: tuple[Observation, ...] = ()
    outliers: tuple[Outlier, ...] = ()
