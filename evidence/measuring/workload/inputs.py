"""What a measured run keeps of its workload, for analyses and their charts."""

from dataclasses import dataclass, field
from fractions import Fraction

from evidence.doubts import Doubt, Source

Curve = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Basis:
    """One quantity of the whole job after warm-up, in its base unit."""

    metric: str
    dimension: str
    median: Fraction | None
    count: int
    source: Source
    doubts: tuple[Doubt, ...]
    variance: float = 0
    #: The medians of the first and last quarter of the run, if each tenth has a reading.
    ends: tuple[Fraction, Fraction] | None = None
    #: The same for the one series, such as a card's, that grew most.
    steepest: tuple[Fraction, Fraction] | None = None
    #: The mean of each whole window, where the plan sets one. None for an empty window.
    windows: tuple[Fraction | None, ...] = ()
    #: By seconds into the run.
    curve: Curve = ()
    #: The ends of its longest stretch with no reading. None if its readings have no times.
    longest_hole: tuple[float, float] | None = None


@dataclass(frozen=True)
class Mark:
    event: str
    seconds: float
    #: What the workload said with it, such as its step.
    state: dict[str, str]
    source: Source


@dataclass(frozen=True)
class Level:
    """A load test at one concurrency or request rate."""

    concurrency: int | None
    #: Seconds by kind and percentile, as `ttft 99`.
    latencies: dict[str, Fraction]
    throughput: Fraction | None
    requests: int | None
    failures: int
    source: Source
    #: The rate at which requests were offered, if that is what the sweep varies.
    request_rate: str = ""

    @property
    def load(self) -> tuple[int | None, str]:
        return self.concurrency, self.request_rate


@dataclass(frozen=True)
class Job:
    """From the scheduler's accounting."""

    id: str
    name: str
    #: The run's nodes that it used while the run lasted. None if the record does not say.
    shared: tuple[str, ...] | None


@dataclass(frozen=True)
class Inputs:
    gpus: int = 1
    #: By dimension for a throughput, and otherwise by metric.
    bases: dict[str, Basis] = field(default_factory=dict)
    #: Each step with its lowest and highest loss; None for one that is no number.
    losses: tuple[tuple[int, float | None, float | None], ...] = ()
    marks: tuple[Mark, ...] = ()
    levels: tuple[Level, ...] = ()
    jobs: tuple[Job, ...] = ()
    #: What keeps the marks, levels or losses from being trusted, by metric.
    doubts: dict[str, tuple[Doubt, ...]] = field(default_factory=dict)
    #: The most throttled card's share of the time, and the number of failures in the kernel log.
    throttled: Basis | None = None
    failures: Basis | None = None
