"""When a run took place: as its files show, or else when they were last changed."""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import NamedTuple

from evidence.inspection.sorting.machines import Found
from evidence.observations import NO_YEAR

_EARLIEST, _LATEST = datetime(1970, 1, 2, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)
#: A clock in another zone may be this far ahead of the one that saved the file.
_AHEAD = timedelta(days=2)
_EASTMOST_HOURS = 14
_LONGEST_TEST_SECONDS = 366 * 86400


class Dates(NamedTuple):
    started: datetime
    ended: datetime
    #: Where they come from.
    note: str


def dates_of(files: Sequence[Found]) -> Dates:
    """They span every time in the files, so that no reading or event falls outside."""
    now = datetime.now(UTC)
    zone = _zone_of(files) or _zone_for_the_past(files, now)
    printed = [time for file in files for time in file.content.times]
    recorded = {id(file.recorded): file.recorded for file in files if file.recorded}.values()
    stated = [time for run in recorded for time in (run.start, run.end or run.start)]
    times = stated + [time for file in files for time in _true_times(file, zone)]
    if stated:
        notes = ["The times are those that the delivery's run.yaml and its files give."]
    elif times:
        notes = ["The times are those that its files show."]
    else:
        notes = ["Its files show no date. The times are when they were last modified."]
        for file in (file for file in files if file.content.tests or len(files) == 1):
            length = timedelta(seconds=min(file.content.seconds, _LONGEST_TEST_SECONDS))
            # A zip's times have no zone, so a fresh one may seem to come from the future.
            modified = min(file.unpacked.modified, now)
            times += (modified - length, modified)
        times = times or [min(files[0].unpacked.modified, now)]
    if any(time.year == NO_YEAR for time in printed):
        notes.append("A date without a year takes it from when its file was last modified.")
    if not stated and any(time.tzinfo is None for time in printed):
        notes.append(f"A time without a zone is read as {zone}.")
    started, ended = (
        min(max(time, _EARLIEST), _LATEST).astimezone(zone) for time in (min(times), max(times))
    )
    return Dates(started, ended, " ".join(notes))


def _zone_of(files: Sequence[Found]) -> tzinfo | None:
    claimed = (
        file.recorded.start.astimezone(file.recorded.zone) for file in files if file.recorded
    )
    printed = (time for file in files for time in file.content.times)
    offsets = (time.utcoffset() for times in (claimed, printed) for time in times)
    known = sorted((offset for offset in offsets if offset is not None), key=lambda one: not one)
    return timezone(known[0]) if known else None


def _zone_for_the_past(files: Sequence[Found], now: datetime) -> tzinfo:
    """UTC, or else the nearest zone east of it in which the latest time has already been."""
    latest = max((time for file in files for time in _true_times(file, UTC)), default=now)
    hours = math.ceil((latest - now) / timedelta(hours=1))
    return timezone(timedelta(hours=hours)) if 0 < hours <= _EASTMOST_HOURS else UTC


def _true_times(file: Found, zone: tzinfo) -> Iterator[datetime]:
    saved = (file.recorded.end if file.recorded else None) or file.unpacked.modified
    for printed in file.content.times:
        time = printed if printed.tzinfo else printed.replace(tzinfo=zone)
        if time.year == NO_YEAR:
            since = time.replace(day=1)
            years = (since.replace(year=saved.year - back) + (time - since) for back in (-1, 0, 1))
            time = next((one for one in years if one <= saved + _AHEAD), saved)
        yield time
