"""Which machines and what time a kernel log covers: its silence means nothing beyond them."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evidence.formats.hardware import kernel_lines
from evidence.formats.hardware.cells import unix_time
from evidence.formats.hardware.searching import places_of
from evidence.formats.reader import Collector
from evidence.formats.text import Text
from evidence.observations import NO_YEAR
from evidence.outputs import Severity, Span

_UPTIME = re.compile(r"\n(?:[^\[\n]{1,300}+(?<=[>: ]))?\[ *+([0-9]{1,10}\.[0-9]{6})[\] ]")
_MICROSECONDS = re.compile(r"\n[0-9]{1,3},[0-9]{1,12},([0-9]{1,18}),")
_NEW_BOOT = re.compile(r"-- (?:Reboot|Boot [0-9a-f]{32}) --\n(.*)")
_MOMENT = r"\S{2,9} (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) ([-+\w]{1,6})"
_HEADER = re.compile(rf"-- (?:Logs begin|Journal begins) at {_MOMENT}(?:, ends? at {_MOMENT})?")
_ROTATED = "ournal has been rotated"
_OPTION = r"""(?:\b(?:journalctl|dmesg)\b[^|]* --{}[= ]|\bjournalctl\b[^|]* -[a-z]{{0,5}}{} ?)"""
_ARGUMENT = r"""("[^"]*"|'[^']*'|\S+)"""
_SINCE = re.compile(_OPTION.format("since", "S") + _ARGUMENT)
_UNTIL = re.compile(_OPTION.format("until", "U") + _ARGUMENT)
#: A line with a time is this close to each end of a block, if the log has times at all.
_LINES_FROM_AN_END = 50
_CHARACTERS_FROM_AN_END = 16 * 1024
#: A log without years that seems to go back further than this has passed New Year.
_LONGEST_REVERSED = timedelta(days=90)


class Extent(NamedTuple):
    hosts: tuple[str, ...]
    span: Span | None


def extent(text: Text, found: Collector) -> Extent:
    hosts: list[str] = []
    ends: list[datetime] = []
    boots: list[datetime] = []
    headers: list[tuple[str, ...]] = []
    uptimes = [np.empty(0)]
    is_rotated = False
    for block, _ in text.blocks():
        hosts += _hosts(block)
        uptimes.append(_uptimes(block))
        headers += _HEADER.findall(block)
        is_rotated = is_rotated or _ROTATED in block
        if times := _end_times(block):
            ends += times
            boots += _boots(block)
    first, last = _first_and_last(ends)
    since, until = _option(_SINCE, text.command), _option(_UNTIL, text.command)
    # Where a bound is not stated as a time, only the log's own lines show what it holds.
    starts = [first] if is_rotated else []
    starts += [_bound(since, first)] if since else []
    stops = [_bound(until, last)] if until and until != "now" else []
    if None in (*starts, *stops):
        problem = "the log holds only part of the kernel's messages, and no time shows which"
        found.problem(Severity.LEFT_OUT, problem, line=0)
    if headers:
        starts.append(kernel_lines.iso_time(*headers[0][:2]))
        stops.append(kernel_lines.iso_time(*headers[-1][2:]))
    every_uptime = np.concatenate(uptimes)
    span = Span(
        first,
        last,
        kept_since=_narrowest(starts, latest=True),
        kept_until=_narrowest(stops, latest=False),
        boots=tuple(dict.fromkeys(boots)),
        uptimes=every_uptime if len(every_uptime) else None,
    )
    is_timed = first or span.kept_since or span.kept_until or len(every_uptime)
    return Extent(tuple(dict.fromkeys(hosts)), span if is_timed else None)


def _hosts(block: str) -> Iterable[str]:
    # One line for each word before the tag shows whether that word is a host's name.
    samples = {start.rpartition(" ")[2]: start for start in block.split(" kernel: ")[:-1]}
    lines = (start.rpartition("\n")[2] + " kernel: " for start in samples.values())
    return filter(None, (kernel_lines.split(line).host for line in lines))


def _uptimes(block: str) -> NDArray[np.float64]:
    if seconds := _UPTIME.findall(f"\n{block}"):
        return np.array(seconds, np.float64)
    return np.array(_MICROSECONDS.findall(f"\n{block}"), np.float64) / 1e6


def _times(lines: Iterable[str]) -> Iterable[datetime]:
    return filter(None, map(attrgetter("time"), map(kernel_lines.split, lines)))


def _end_times(block: str) -> list[datetime]:
    top = block[:_CHARACTERS_FROM_AN_END].split("\n")
    bottom = reversed(block[-_CHARACTERS_FROM_AN_END:].split("\n"))
    nearest = (islice(lines, _LINES_FROM_AN_END) for lines in (top, bottom))
    return [time for lines in nearest for time in islice(_times(lines), 1)]


def _boots(block: str) -> Iterable[datetime]:
    """A large machine's first messages are often lost, but journalctl marks each boot too."""
    banners = (
        block[block.rfind("\n", 0, at) + 1 : at] for at in places_of(["Linux version "], block)
    )
    return _times([*banners, *_NEW_BOOT.findall(block)])


def _first_and_last(ends: list[datetime]) -> tuple[datetime | None, datetime | None]:
    if not ends:
        return None, None
    if dated := [time for time in ends if time.year != NO_YEAR]:
        alike = [time for time in dated if bool(time.tzinfo) == bool(dated[-1].tzinfo)]
        return min(alike), max(alike)
    first, last = ends[0], ends[-1]
    return (last, first) if timedelta() < first - last < _LONGEST_REVERSED else (first, last)


def _option(option: re.Pattern[str], command: str | None) -> str | None:
    given = option.search(command or "")
    return given[1].strip("\"'") if given else None


def _bound(printed: str, nearest_line: datetime | None) -> datetime | None:
    """The time in `--since` or `--until`. For one such as `1 hour ago`, that line's."""
    if printed in ("today", "yesterday") and nearest_line:
        return nearest_line.replace(hour=0, minute=0, second=0, microsecond=0)
    moment, zone, _ = printed.partition(" UTC")
    stated = unix_time(moment.removeprefix("@")) or kernel_lines.iso_time(moment, zone.strip())
    return stated or nearest_line


def _narrowest(bounds: list[datetime | None], *, latest: bool) -> datetime | None:
    """All come from one machine, so they compare by its clock, in the latest year among them."""
    known = [bound for bound in bounds if bound]
    year = max((bound.year for bound in known), default=NO_YEAR)

    def on_the_clock(time: datetime) -> tuple[int, ...]:
        return (year if time.year == NO_YEAR else time.year, *time.timetuple()[1:6])

    return (max if latest else min)(known, key=on_the_clock, default=None)
