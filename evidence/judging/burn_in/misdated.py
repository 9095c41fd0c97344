"""Time that a node may have lost only to a run's mistyped times or forgotten zone."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evidence import spans
from evidence.doubts import Doubt, Reason
from evidence.judging.burn_in.course import Course
from evidence.judging.burn_in.parts import Part
from evidence.measuring.burn_in.uptime import LONGEST_HOLE_MS
from evidence.spans import FOREVER, Span
from evidence.units import elapsed

#: Time zones are at least half an hour apart.
_LEAST_SHIFT_MS = 25 * 60_000
_REMEDY = (
    "If the node's clock is in another time zone, give the run's `timezone`. Otherwise correct "
    "its `started` and `ended`"
)


class Misdated(NamedTuple):
    #: The node may have been available then.
    span: Span
    doubt: Doubt
    #: All the run's readings may be out of place, so even a good figure is in doubt.
    is_shifted: bool


def misdated(parts: Sequence[Part], course: Course, length: int) -> Iterator[Misdated]:
    heard = spans.joined((span for part in parts for span in part.heard), LONGEST_HOLE_MS)
    early = late = 0
    for part in (part for part in parts if part.uptime.outside):
        # One file may serve several runs, and what another of them records is not astray.
        strays = spans.longer(spans.without(part.outside, heard), LONGEST_HOLE_MS)
        for span in spans.longer(spans.common(strays, course.down), 0):
            what = f"has readings outside its times, for {_lasting(span)} that count as lost"
            yield Misdated(span, _doubt(part, what), is_shifted=False)
        if strays:
            early, late = max(early, part.start - strays[0][0]), max(late, strays[-1][1] - part.end)
    for part in parts if max(early, late) >= _LEAST_SHIFT_MS else ():
        yield from _shifted(part, early, late)
    yield from _opened_early(parts, length)


def _shifted(part: Part, early: int, late: int) -> Iterator[Misdated]:
    """Readings that reach beyond one end of a run, and are missing at the other."""
    if (rows := part.rows) is None:
        return
    opening = max(part.start, rows[0] - late - LONGEST_HOLE_MS), rows[0]
    closing = rows[1], min(part.end, rows[1] + early + LONGEST_HOLE_MS)
    for span, side in ((opening, "late"), (closing, "early")):
        if span[1] - span[0] >= _LEAST_SHIFT_MS:
            what = f"has readings that seem to be dated about {_lasting(span)} too {side}"
            yield Misdated(span, _doubt(part, what), is_shifted=True)


def _opened_early(parts: Sequence[Part], length: int) -> Iterator[Misdated]:
    """Nothing at all was logged at first, and the readings then fill a whole window."""
    first = parts[0]
    logged = [rows for part in parts if (rows := part.rows)]
    span = first.start, min((rows[0] for rows in logged), default=FOREVER)
    if first.rows is None or span[1] - span[0] < _LEAST_SHIFT_MS:
        return
    if max(rows[1] for rows in logged) + LONGEST_HOLE_MS >= span[1] + length:
        what = f"opens the window {_lasting(span)} before its first reading"
        yield Misdated(span, _doubt(first, what), is_shifted=False)


def _doubt(part: Part, what: str) -> Doubt:
    nodes = (part.uptime.node,)
    return Doubt(Reason.ANOTHER_TIME, f"run {part.run.id} {what}", nodes, remedy=_REMEDY)


def _lasting(span: Span) -> str:
    return elapsed(60 * round((span[1] - span[0]) / 60_000))
