"""When a node was available in one run, and what the run shows of why it was not."""

from dataclasses import dataclass
from typing import NamedTuple

from evidence.doubts import Doubt, Source
from evidence.plan.schema import Stage
from evidence.runs.description import RunDescription
from evidence.spans import Span

#: 60 s to the nearest second, since a logger that samples each minute is milliseconds late.
LONGEST_HOLE_MS = 60_500


class Silence(NamedTuple):
    """Some cards gave no reading while the others did."""

    start: int
    end: int
    cards: str


class Event(NamedTuple):
    words: str
    #: None if its log does not place it in time.
    at: int | None
    source: Source


class Load(NamedTuple):
    start: int
    end: int
    #: For so long between these, all the cards were under load.
    loaded: int


@dataclass(frozen=True)
class Uptime:
    """Its times are milliseconds from the start of the run."""

    node: str
    #: Readings from all the cards, with no hole too long.
    stretches: tuple[Span, ...] = ()
    #: Of any card's row, even one with no value. None if the run has no such rows.
    last_row: int | None = None
    silences: tuple[Silence, ...] = ()
    events: tuple[Event, ...] = ()
    #: When the node was last started, if the run says.
    booted: int | None = None
    #: The outputs that its readings came from.
    sources: tuple[Source, ...] = ()
    #: On files that may hold more readings.
    doubts: tuple[Doubt, ...] = ()
    #: Why it has no stretch at all.
    lacks: tuple[Doubt, ...] = ()
    notes: tuple[str, ...] = ()
    #: Equal for the same readings under other times. Empty if they could be equal by chance.
    checksum: str = ""
    first_row: int | None = None
    #: Readings from any card, within the run and outside of it.
    heard: tuple[Span, ...] = ()
    outside: tuple[Span, ...] = ()
    #: Its files disagree on which cards ran.
    conflicts: tuple[Doubt, ...] = ()
    #: Of its stretches after warm-up, if the plan asks for the load.
    loads: tuple[Load, ...] = ()


def broke_off(run: RunDescription, stage: Stage) -> bool:
    return run.status == "aborted" or has_failed(run, stage)


def has_failed(run: RunDescription, stage: Stage) -> bool:
    if run.status == "completed":
        return run.exit_code is not None and run.exit_code not in stage.ok_exit_codes
    return run.status == "failed"
