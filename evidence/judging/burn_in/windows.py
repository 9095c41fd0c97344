"""One node's window: its runs that count, how it went, and how it could yet turn out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from evidence.doubts import Doubt, Reason
from evidence.judging.burn_in.course import Course, course_of
from evidence.judging.counted_runs import CountedRun
from evidence.judging.evaluation import State
from evidence.measuring.burn_in.uptime import Uptime, has_failed
from evidence.plan.schema import Stage
from evidence.spans import FOREVER, Span, length, milliseconds

#: A first run that got no further than this, and a tenth of the window, may have been botched.
_FALSE_START_MS = 30 * 60_000


def moment(time: datetime) -> int:
    return milliseconds(time.timestamp())


@dataclass(frozen=True)
class Part:
    """One run on one node."""

    run: CountedRun
    uptime: Uptime

    @cached_property
    def start(self) -> int:
        return moment(self.run.measured.run.start)

    @cached_property
    def end(self) -> int:
        """While it lasts, or if it states no end, that of its readings."""
        described = self.run.measured.run
        if described.end is None or described.status == "running":
            return self.start + (self.uptime.last_row or 0)
        return moment(described.end)

    @property
    def stretches(self) -> list[Span]:
        return [(self.start + first, self.start + last) for first, last in self.uptime.stretches]

    @property
    def doubts(self) -> list[Doubt]:
        """On its readings: from its own files, and from other runs and the record."""
        sources = (None, *self.uptime.sources)
        others = (d for d in self.run.doubts if d.source in sources and self.uptime.node in d.nodes)
        return [*self.uptime.doubts, *others]


def parts_by_node(runs: Sequence[CountedRun]) -> dict[str, list[Part]]:
    """Of all these runs, in order of time."""
    parts: dict[str, list[Part]] = {}
    for run in runs:
        for uptime in run.measured.uptimes:
            parts.setdefault(uptime.node, []).append(Part(run, uptime))
    return {node: sorted(own, key=lambda part: part.start) for node, own in parts.items()}


@dataclass(frozen=True)
class NodeWindow:
    node: str
    stage: Stage
    #: Every run of the stage on this node, whether or not it counts.
    everything: Sequence[Part]
    outages: Sequence[Span]
    #: Its agent numbered a run that is not here, which may fill any hole.
    lacks_a_run: bool = False

    def counts(self, part: Part) -> bool:
        return part.run.judged and self.node not in part.run.repaired

    @cached_property
    def parts(self) -> list[Part]:
        return list(filter(self.counts, self.everything))

    @property
    def length(self) -> int:
        assert self.stage.window
        return round(self.stage.window.amount * 1000)

    @cached_property
    def course(self) -> Course:
        return self._course([], [])

    @cached_property
    def at_best(self) -> Course:
        """If it was available whenever the evidence is not all here, and is from now on."""
        unknown = self._unknown()
        if not self.course.has_passed:
            unknown.append((self.course.reached, FOREVER))
        return self._course(unknown, [end for _, end in unknown]) if unknown else self.course

    @property
    def was_available(self) -> bool:
        return self.course.available > 0 and any(part.uptime.stretches for part in self.parts)

    def _course(self, more: Sequence[Span], ends: Sequence[int]) -> Course:
        stretches = [*(span for part in self.parts for span in part.stretches), *more]
        ends = [*(part.end for part in self.parts), *ends]
        return course_of(self.parts[0].start, self.length, stretches, ends, self.outages)

    def _unknown(self) -> list[Span]:
        start = self.parts[0].start
        if self.lacks_a_run:
            return [(start, FOREVER)]
        unknown = [
            (part.start, part.end) for part in self.parts if part.doubts or self._is_blank(part)
        ]
        for part in self.everything:
            described = part.run.measured.run
            if part.run.state is State.DIFFERENT_CONFIGURATION and part.end > start:
                unknown.append((max(part.start, start), part.end))
            elif self.counts(part) and described.status == "running":
                unknown.append((part.end, FOREVER))
        return unknown

    def _is_blank(self, part: Part) -> bool:
        """Its telemetry may have been forgotten. A load that failed needs no other explanation."""
        return part.uptime.last_row is None and not has_failed(part.run.measured.run, self.stage)

    def lacks(self) -> list[Doubt]:
        """Why it may have been available for longer than its readings show."""
        return [one for part in filter(self._is_blank, self.parts) for one in lacks_of(part)]

    @cached_property
    def broken_runs(self) -> list[str]:
        """Those that broke off, but for false starts. They answer for the node's figures."""
        most, ran = min(_FALSE_START_MS, self.length // 10), 0
        found = []
        for part in self.parts:
            ran += length(part.stretches)
            if ran > most and part.run.own_state is not State.VALID:
                found.append(part.run.id)
        return found

    def changes(self) -> list[Doubt]:
        """One test is of one machine. Where all its runs have lapsed, coverage says so."""
        lapsed = [part.run for part in self.parts if self.node in part.run.lapsed]
        if not lapsed or len(lapsed) == len(self.parts):
            return []
        what = f"{self.node} changed during its burn-in. {lapsed[-1].lapsed[self.node]}"
        remedy = "Agree that the two are equivalent, or record a repair, which opens a new window"
        return [Doubt(Reason.CHANGED_SYSTEM, what, (self.node,), remedy=remedy)]


def lacks_of(part: Part) -> list[Doubt]:
    return [replace(one, what=f"in run {part.run.id}, {one.what}") for one in part.uptime.lacks]
