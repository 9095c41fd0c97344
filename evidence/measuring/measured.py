"""What one run contributes to a verdict. Small enough to keep, so files are read only once."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from evidence.admission.admitted import AdmittedFile, Result
from evidence.cards import Card
from evidence.doubts import Source
from evidence.measuring.burn_in.uptime import Uptime
from evidence.measuring.cabling.ports import Wiring
from evidence.measuring.facts import Conditions, Fact
from evidence.measuring.figures import Measurement
from evidence.measuring.workload.inputs import Inputs
from evidence.runs.description import RunDescription
from evidence.runs.recording import Link


@dataclass(frozen=True)
class MeasuredRun:
    run: RunDescription
    folder: str
    #: The run's nodes as the plan spells them.
    nodes: tuple[str, ...]
    files: tuple[AdmittedFile, ...]
    #: The cards that the run could see, by node.
    cards: dict[str, tuple[Card, ...]]
    #: How many ranks its jobs report working together.
    rank_counts: tuple[int, ...]
    #: By requirement.
    measurements: Mapping[str, Measurement]
    #: How it differs from what the plan froze, if it does.
    other_configuration: str = ""
    results: tuple[Result, ...] = ()
    links: tuple[Link, ...] = ()
    facts: tuple[Fact, ...] = ()
    workload: Inputs = field(default_factory=Inputs)
    #: Only where its stage asks for `cable.status`.
    wiring: Wiring = field(default_factory=Wiring)
    #: Only in a stage with a `window`: one for each node.
    uptimes: tuple[Uptime, ...] = ()
    #: By node.
    configuration: dict[str, dict[str, str]] = field(default_factory=dict)
    #: For fleet surveys. Only a run that was summarised for people has them.
    conditions: tuple[Conditions, ...] = ()
    #: For the report, and likewise: the lowest and highest temperature of the inlet air.
    inlet: tuple[float, ...] = ()

    def file_with(self, metric: str) -> Source | None:
        return next((Source(one.path) for one in self.files if metric in dict(one.metrics)), None)
