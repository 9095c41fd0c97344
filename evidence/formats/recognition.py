"""Which reader an output is for."""

from collections.abc import Iterator
from itertools import islice

from evidence.formats import catalog, prefixes
from evidence.formats.parts import Part
from evidence.formats.reader import Format, Match
from evidence.formats.text import HEAD_CHARACTERS, Text

#: Every reader sees this many windows of a long text, and its last.
_WINDOWS = 32


def recognise(part: Part) -> Format | None:
    """The surest reader of the output's start or, if none is sure, of what comes later."""
    for format in catalog.FORMATS.values():
        if format.recognise_command and format.recognise_command(part.written.command or ""):
            return format
    best, certainty = _surest(part.timed.head, part.bare.head, list(catalog.FORMATS.values()))
    if certainty >= Match.LIKELY or len(part.timed.head) < HEAD_CHARACTERS - 1:
        return best
    # A job's log may chatter for long before its results, and an event may come on any line.
    watchers = [format for format in catalog.FORMATS.values() if format.watches]
    windows = _windows(part.timed)
    for window in islice(windows, _WINDOWS):
        if later := _sure_of(window, list(catalog.FORMATS.values())):
            return later
    last = None
    for last in windows:
        if later := _sure_of(last, watchers):
            return later
    return (last and _sure_of(last, list(catalog.FORMATS.values()))) or best


def _sure_of(window: str, formats: list[Format]) -> Format | None:
    bare = window if all(format.watches for format in formats) else prefixes.strip_times(window)
    format, certainty = _surest(window, bare, formats)
    return format if certainty >= Match.LIKELY else None


def _surest(timed: str, bare: str, formats: list[Format]) -> tuple[Format | None, Match]:
    best, certainty = None, Match.NO
    for format in formats:
        match = catalog.match(format, timed if format.keeps_timestamps or format.watches else bare)
        if match > certainty:
            best, certainty = format, match
    return best, certainty


def _windows(text: Text) -> Iterator[str]:
    """The whole text, in runs of whole lines no longer than a head."""
    for block in text.blocks():
        start = 0
        while start < len(block.text):
            end = block.text.rfind("\n", start, start + HEAD_CHARACTERS)
            if end < 0:
                end = block.text.index("\n", start)
            yield block.text[start : min(end, start + HEAD_CHARACTERS)]
            start = end + 1
