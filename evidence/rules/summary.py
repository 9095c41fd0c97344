"""What one run contributes to a verdict. Small enough to keep, so files are read only once."""

from dataclasses import dataclass, field

from evidence.analysis.explanations import Observation, Outlier
from evidence.analysis.validity import Derived
from evidence.rules.figures import Card, Figure, Gap, Source
from evidence.rules.grid import Grid
from evidence.rules.workload.inputs import Inputs
from evidence.runs.description import RunDescription
from evidence.runs.recording import Link


@dataclass(frozen=True)
class Measurement:
    """One requirement in one run."""

    figures: tuple[Figure, ...]
    gaps: tuple[Gap, ...]
    #: Warnings on the files that it rests on, and readings that were ignored.
    notes: tuple[str, ...]
    #: Further figures, where they are too many to keep one by one.
    grid: Grid | None = None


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
class Conditions:
    """A card's medians after warm-up, in °C, W and MHz."""

    node: str
    card: Card | None
    temperature: float | None
    power: float | None
    clock: float | None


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
    workload: Inputs = field(default_factory=Inputs)
    #: By node.
    configuration: dict[str, dict[str, str]] = field(default_factory=dict)
    validity: tuple[Derived, ...] = ()
    #: For people. No verdict rests on these.
    traces: tuple[Trace, ...] = ()
    conditions: tuple[Conditions, ...] = ()
    observations: tuple[Observation, ...] = ()
    outliers: tuple[Outlier, ...] = ()

    def file_with(self, metric: str) -> Source | None:
        return next((Source(one.path) for one in self.files if metric in dict(one.metrics)), None)
