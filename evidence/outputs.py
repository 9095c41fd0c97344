"""What readers hand to admission: observations, and a statement of what they cover."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evidence.cards import Card
from evidence.observations import Batch

#: The setting in which a benchmark names the model of the cards that it ran on.
CARD_NAME = "card_name"


class OutputKind(StrEnum):
    #: A measurement that was made once, so it counts for one run and node.
    BENCHMARK = "benchmark"
    #: Readings of the machine, sampled over time or once.
    MONITOR = "monitor"
    #: An inventory or a status report, which may well be the same in another run.
    REPORT = "report"
    #: Events as they happened. Its silence is evidence.
    LOG = "log"
    #: A table or a plan's line pattern, which may be any of these.
    TABLE = "table"


class Ending(StrEnum):
    #: It has the tool's own closing, or all that it announced.
    WHOLE = "whole"
    #: The tool prints no closing, and nothing shows a cut.
    OPEN = "open"
    CUT = "cut"


class NamedCard(NamedTuple):
    #: As printed. None if the output does not say where the card is.
    host: str | None
    card: Card


@dataclass(frozen=True, eq=False)
class Span:
    """The time that an output covers. A time has a zone only if one was printed."""

    #: The earliest and the latest time that it prints of itself or its readings.
    first: datetime | None = None
    last: datetime | None = None
    #: How long the whole test ran, if the output says or shows it. Several in a row add up.
    seconds: float | None = None
    #: A log's own word that it holds nothing from before this time, or after that.
    kept_since: datetime | None = None
    kept_until: datetime | None = None
    #: When a log shows the kernel starting.
    boots: tuple[datetime, ...] = ()
    #: Each of a log's lines' time since boot, which tells one boot from another.
    uptimes: NDArray[np.float64] | None = None


class Severity(StrEnum):
    #: The tool or its launcher reports a failure, or the output shows its results to be wrong.
    FAILED = "failed"
    WARNED = "warned"
    #: A row or a value could not be read.
    LEFT_OUT = "left_out"
    #: A test or a check was not made.
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Problem:
    """Something in an output that bears on how far its figures can be trusted."""

    severity: Severity
    #: For people, as a clause: "the loss is NaN from step 30".
    text: str
    line: int
    #: The metrics, or families such as `burn`, that it bears on. None for all of the tool's.
    metrics: frozenset[str] | None = None
    #: Narrows it to observations with these labels, such as a `gpu` or a `test`.
    labels: Mapping[str, str] = field(default_factory=dict)
    #: The metric that reports it, if one does. That one is judged, not doubted.
    reported_as: str | None = None


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """What an output says of itself. No field has a default, so that no reader can forget one."""

    #: The machines that it says it was made on, as printed. Not a peer or a server it called.
    hosts: tuple[str, ...]
    #: The cards that it ran on or describes. Not those that it only lists beside them.
    cards: tuple[NamedCard, ...]
    #: None if it shows no time at all.
    span: Span | None
    ending: Ending
    problems: tuple[Problem, ...]


@dataclass(frozen=True)
class Heading:
    """A line such as `=== node1 ===`. That it names a host is a guess, so it labels nothing."""

    host: str
    #: False for a lone `Running on host: node1`, which may be only where a job was started.
    is_one_of_several: bool


@dataclass(frozen=True, eq=False)
class ToolOutput:
    """The output of one command on one host. Most files hold exactly one."""

    format: str
    kind: OutputKind
    batches: tuple[Batch, ...]
    coverage: Coverage
    #: Of the start of its cleaned text, so it is the same however the file was saved.
    text_digest: str
    #: Event metrics that this output would have shown, so that their absence means "none".
    watches: frozenset[str] = frozenset()
    #: What it says that it ran with, under the names that plans freeze, such as `precision`.
    settings: Mapping[str, str] = field(default_factory=dict)
    #: The host that pdsh, clush, Ansible or pssh names. Its batches have it as the label `node`.
    node: str | None = None
    #: The path inside a zip or tar.
    member: str | None = None
    #: The machine on which its command was given, by its prompt or its bug report.
    typed_on: str | None = None
    heading: Heading | None = None

    @property
    def cut_off(self) -> bool:
        return self.coverage.ending is Ending.CUT


@dataclass(frozen=True, eq=False)
class Reading:
    """Everything that was read from one file."""

    #: The first output's format.
    format: str
    outputs: tuple[ToolOutput, ...]
    warnings: tuple[str, ...] = ()
    #: Members, hosts and commands that were recognised but could not be read, each with the cause.
    #: They are among the warnings too.
    damaged: tuple[str, ...] = ()
    #: The formats that the damaged parts were recognised as. None if one may be anything.
    damaged_formats: frozenset[str] | None = frozenset()
    #: Members and commands that no reader knows, each with the cause.
    #: They are among the warnings too.
    unknown: tuple[str, ...] = ()
    #: The hosts whose parts are the damaged ones. None if one may be anybody's.
    damaged_hosts: frozenset[str] | None = None
    #: The hosts that a remote shell addressed, whether or not they answered.
    addressed: tuple[str, ...] = ()
    #: Those that a series of headings seems to name, whether or not they answered.
    headed: tuple[str, ...] = ()

    def __len__(self) -> int:
        return sum(len(batch) for output in self.outputs for batch in output.batches)

    def observations(self) -> Iterator[dict[str, Any]]:
        """Each observation as `rackproof parse --json` prints it."""
        for output in self.outputs:
            for batch in output.batches:
                for observation in batch.observations():
                    yield (
                        {**observation, "member": output.member} if output.member else observation
                    )
