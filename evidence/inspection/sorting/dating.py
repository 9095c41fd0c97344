"""When a run took place: as its files show, or else when they were last changed."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import NamedTuple

from evidence.inspection.sorting.machines import Found
from evidence.observations import NO_YEAR

_EARLIEST, _LATEST = datetime(1970, 1, 2, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)
#: A clock in another zone may be this far ahead of the one that saved the file.
_AHEAD = timedelta(days=2)
_LONGEST_TEST_SECONDS = 366 * 86400


class Dates(NamedTuple):
    started: datetime
    ended: datetime
    #: Where they come from.
    note: str


def dates_of(files: Sequence[Found]) -> Dates:
    """They span every time in the files, so that no reading or event falls outside."""
    zone = _zone_of(files)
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
            times += (file.unpacked.modified - length, file.unpacked.modified)
        times = times or [files[0].unpacked.modified]
    if any(time.year == NO_YEAR for time in printed):
        notes.append("A date without a year takes it from when its file was last modified.")
    if not stated and any(time.tzinfo is None for time in printed):
        notes.append(f"A time without a zone is read as {zone}.")
    started, ended = (
        min(max(time, _EARLIEST), _LATEST).astimezone(zone) for time in (min(times), max(times))
    )
    return Dates(started, ended, " ".join(notes))


def _zone_of(files: Sequence[Found]) -> tzinfo:
    claimed = (
        file.recorded.start.astimezone(file.recorded.zone) for file in files if file.recorded
    )
    printed = (time for file in files for time in file.content.times)
    offsets = (time.utcoffset() for times in (claimed, printed) for time in times)
    return timezone(next(filter(None, offsets), timedelta()))


def _true_times(file: Found, zone: tzinfo) -> Iterator[datetime]:
    saved = (file.recorded.end if file.recorded else None) or file.unpacked.modified
    for printed in file.content.times:
        time = printed if printed.tzinfo else printed.replace(tzinfo=zone)
        if time.year == NO_YEAR:
            since = time.replace(day=1)
            years = (since.replace(year=saved.year - back) + (time - since) for back in (-1, 0, 1))
            time = next((one for one in years if one <= saved + _AHEAD), saved)
        yield time
