"""How a window went: pure arithmetic on stretches of time, in milliseconds since 1970."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from evidence import spans
from evidence.measuring.burn_in.uptime import LONGEST_HOLE_MS
from evidence.plan import burn_in
from evidence.spans import FOREVER, Span


@dataclass(frozen=True)
class Course:
    start: int
    #: Later than `start` by the window's length and all that is left out.
    end: int
    #: How far the runs have come, up to `end`.
    reached: int
    #: Each from one reading to the next. Parts of them may be left out.
    holes: Sequence[Span]
    left_out: Sequence[Span]
    #: Its first hole lies before it was ever available, so that one is no interruption.
    began_late: bool

    @property
    def has_passed(self) -> bool:
        return self.reached >= self.end

    def counted(self, span: Span) -> int:
        return span[1] - span[0] - spans.length(spans.within(self.left_out, *span))

    @cached_property
    def down(self) -> list[Span]:
        return [part for hole in self.holes for part in spans.between(self.left_out, *hole)]

    @property
    def length(self) -> int:
        return self.counted((self.start, self.reached))

    @property
    def available(self) -> int:
        return self.length - spans.length(self.down)

    @property
    def interruptions(self) -> int:
        return len(self.holes) - self.began_late

    @property
    def longest_stretch(self) -> int:
        stretches = spans.between(self.holes, self.start, self.reached)
        return max(map(self.counted, stretches), default=0)

    def figure(self, metric: str) -> Fraction:
        """In per cent, in seconds, or a plain number."""
        match burn_in.OF_THE_CLUSTER.get(metric, metric):
            case burn_in.AVAILABILITY:
                return Fraction(100 * self.available, self.length or 1)
            case burn_in.INTERRUPTIONS:
                return Fraction(self.interruptions)
            case burn_in.LONGEST_STRETCH:
                return Fraction(self.longest_stretch, 1000)
        return Fraction(self.available, 1000 * max(self.interruptions, 1))


def course_of(
    start: int, length: int, stretches: Sequence[Span], ends: Sequence[int], outages: Sequence[Span]
) -> Course:
    """`ends` are those of the node's runs, and `outages` are in order and have no overlaps."""
    up = spans.joined([(start, start), *stretches], LONGEST_HOLE_MS)
    end, reach = start + length, max(ends)
    holes: list[Span] = []
    left_out: list[Span] = []
    for hole in spans.between(up, start, FOREVER):
        # The last reading of a run may come a little before the run's end, and the window's.
        if hole[0] >= end or any(
            min(end, reach) <= one <= hole[0] + LONGEST_HOLE_MS for one in ends
        ):
            break
        agreed = spans.within(outages, *hole)
        if agreed and hole[1] - hole[0] - spans.length(agreed) <= LONGEST_HOLE_MS:
            agreed = [hole]
        else:
            holes.append(hole)
        for part in agreed:
            if part[0] < end:
                left_out.append(part)
                end += part[1] - part[0]
    is_heard_at_once = any(first <= start + LONGEST_HOLE_MS for first, _ in stretches)
    return _clipped(start, end, min(reach, end), holes, left_out, is_heard_at_once=is_heard_at_once)


def together(courses: Sequence[Course]) -> Course | None:
    """All nodes as one machine, over the time that their windows have in common."""
    start, end = max(one.start for one in courses), min(one.end for one in courses)
    reached = min(one.reached for one in courses)
    if reached <= start:
        return None
    holes = spans.joined(hole for one in courses for hole in one.holes)
    # One node's outage does not excuse another's interruption at the same time.
    up = spans.between(spans.joined(part for one in courses for part in one.down), start, end)
    left_out = spans.common(spans.joined(part for one in courses for part in one.left_out), up)
    # A node that fails just as the last window opens has been available.
    is_whole = any(hole[0] == start for one in courses for hole in one.holes[one.began_late :])
    return _clipped(start, end, reached, holes, left_out, is_heard_at_once=is_whole)


def _clipped(
    start: int,
    end: int,
    reached: int,
    holes: Sequence[Span],
    left_out: Sequence[Span],
    *,
    is_heard_at_once: bool,
) -> Course:
    left_out = spans.within(left_out, start, end)
    holes = [hole for hole in spans.within(holes, start, reached) if spans.between(left_out, *hole)]
    began_late = bool(holes) and holes[0][0] == start and not is_heard_at_once
    return Course(start, end, reached, holes, left_out, began_late)
