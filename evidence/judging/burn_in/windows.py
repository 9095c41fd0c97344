"""One node's window: its runs that count, how it went, and how it could yet turn out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from evidence import spans
from evidence.doubts import Doubt, Reason
from evidence.judging.burn_in.course import Course, course_of
from evidence.judging.burn_in.misdated import Misdated, misdated
from evidence.judging.burn_in.parts import Part
from evidence.judging.evaluation import State
from evidence.measuring.burn_in.uptime import LONGEST_HOLE_MS, has_failed
from evidence.plan.schema import Stage
from evidence.spans import FOREVER, Span

#: A run that got no further than this, and a tenth of the window, may have been botched.
_FALSE_START_MS = 30 * 60_000


@dataclass(frozen=True)
class NodeWindow:
    node: str
    stage: Stage
    #: Every run of the stage on this node, whether or not it counts.
    everything: Sequence[Part]
    outages: Sequence[Span]
    #: Its agent numbered a run that is not here, which may fill any hole.
    lacks_a_run: bool = False
    #: How long the outages are that match nothing. They may be meant for any hole.
    unmatched: int = 0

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
        return course_of(self.parts[0].start, self.length, stretches, ends, self._left_out)

    @cached_property
    def _left_out(self) -> Sequence[Span]:
        """The outages, but for the times in which some cards went on without the others."""
        if not self.outages:
            return ()
        heard = spans.joined((one for part in self.parts for one in part.heard), LONGEST_HOLE_MS)
        up = spans.joined((one for part in self.parts for one in part.stretches), LONGEST_HOLE_MS)
        # At an outage's edges, the cards fall silent and come back one by one.
        return spans.without(self.outages, spans.longer(spans.without(heard, up), LONGEST_HOLE_MS))

    @cached_property
    def misdated(self) -> list[Misdated]:
        return list(misdated(self.parts, self.course, self.length))

    def _unknown(self) -> list[Span]:
        start = self.parts[0].start
        if self.lacks_a_run:
            return [(start, FOREVER)]
        unknown = [
            (part.start, part.end) for part in self.parts if part.doubts or self._is_blank(part)
        ]
        unknown += (one.span for one in self.misdated)
        for first, last in self.course.down if self.unmatched else ():
            unknown.append((first, min(first + self.unmatched, last)))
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
        lacks = [one for part in filter(self._is_blank, self.parts) for one in lacks_of(part)]
        lacks += (one.doubt for one in self.misdated if not one.is_shifted)
        if self.unmatched and self.course.down:
            what = f"an outage in the record matches nothing, and may be meant for {self.node}"
            lacks.append(Doubt(Reason.UNMATCHED_RECORD, what, (self.node,)))
        return lacks

    @property
    def false_start_length(self) -> int:
        return min(_FALSE_START_MS, self.length // 10)

    def is_a_false_start(self, part: Part) -> bool:
        """A void can take it out, so no figure of the window points to it."""
        return part.run.own_state is not State.VALID and part.run.id not in self.broken_runs

    def run_at(self, time: int) -> Part:
        """The one that was going then, or else the last before."""
        return max((part for part in self.parts if part.start <= time), key=lambda part: part.end)

    @cached_property
    def broken_runs(self) -> list[str]:
        """Those that broke off, but for false starts. They answer for the node's figures."""
        ran, found = 0, []
        for part in self.parts:
            ran += spans.length(part.stretches)
            if ran > self.false_start_length and part.run.own_state is not State.VALID:
                found.append(part.run.id)
        return found

    def changes(self) -> list[Doubt]:
        """One test is of one machine. Where all its runs have lapsed, coverage says so."""
        conflicts = [
            replace(one, what=f"in run {part.run.id}, {one.what}")
            for part in self.parts
            for one in part.uptime.conflicts
        ]
        lapsed = [part.run for part in self.parts if self.node in part.run.lapsed]
        if not lapsed or len(lapsed) == len(self.parts):
            return conflicts
        what = f"{self.node} changed during its burn-in. {lapsed[-1].lapsed[self.node]}"
        remedy = "Agree that the two are equivalent, or record a repair, which opens a new window"
        return [*conflicts, Doubt(Reason.CHANGED_SYSTEM, what, (self.node,), remedy=remedy)]


def lacks_of(part: Part) -> list[Doubt]:
    return [replace(one, what=f"in run {part.run.id}, {one.what}") for one in part.uptime.lacks]
