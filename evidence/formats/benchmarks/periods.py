"""When the tests in one output ran, for tools that print a date or a length with each result."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from evidence.outputs import Span

_YEAR_2000, _YEAR_2200 = 946_684_800, 7_258_118_400
_MAX_SECONDS = 10**9


class Period(NamedTuple):
    """One test, with whatever the output says of it."""

    end: datetime | None = None
    seconds: float | None = None

    @classmethod
    def between(cls, start: datetime | None, end: datetime | None) -> "Period":
        if start and end and (start.tzinfo is None) == (end.tzinfo is None):
            return cls(end, (end - start).total_seconds())
        return cls(end or start)


def joint_span(periods: Sequence[Period]) -> Span | None:
    """Tests in a row add up, but never to more than the time between their dates."""
    lengths = [
        seconds if seconds is not None and 0 <= seconds < _MAX_SECONDS else None
        for _, seconds in periods
    ]
    known = [length for length in lengths if length is not None]
    seconds = sum(known) if known else None
    dated = [(end, length) for (end, _), length in zip(periods, lengths, strict=True) if end]
    if not dated:
        return None if seconds is None else Span(seconds=seconds)
    # A time with a zone cannot be compared with one without.
    dated = [one for one in dated if (one[0].tzinfo is None) == (dated[0][0].tzinfo is None)]
    first = min(end - timedelta(seconds=length or 0) for end, length in dated)
    last = max(end for end, _ in dated)
    if seconds is not None and len(dated) == len(periods):
        seconds = min(seconds, (last - first).total_seconds())
    return Span(first, last, seconds)


def unix_time(seconds: float | None) -> datetime | None:
    """None for a clock that was never set."""
    if seconds is None or not _YEAR_2000 < seconds < _YEAR_2200:
        return None
    return datetime.fromtimestamp(seconds, UTC)
