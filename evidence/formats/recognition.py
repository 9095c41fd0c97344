"""Which readers an output is for."""

from collections.abc import Iterable, Iterator
from itertools import islice

from evidence.formats import prefixes
from evidence.formats.catalog import FORMATS, ONE_REPORT_PER_JOB
from evidence.formats.cleaning import contains
from evidence.formats.parts import Part
from evidence.formats.reader import Format, Match
from evidence.formats.text import HEAD_CHARACTERS, Block

#: If no reader is sure of a long text's start, all see this many more windows of it, and its end.
_LATER_WINDOWS = 32


def recognise(part: Part) -> list[Format]:
    """The surest reader, then any others whose tool's output is in the text too."""
    for format in FORMATS.values():
        if format.recognise_command and format.recognise_command(part.written.command or ""):
            return [format]
    matches = _matches(part.timed.head, part.bare.head)
    is_long = len(part.timed.head) >= HEAD_CHARACTERS - 1
    if is_long and max(matches.values()) < Match.LIKELY:
        # A job's log may chatter for long before its results.
        for window in _later_windows(part):
            later = _matches(window, prefixes.strip_times(window))
            if max(later.values()) >= Match.LIKELY:
                matches = later
                break
    surest = max(matches, key=matches.__getitem__)
    chosen = [surest] if matches[surest] else []
    # A job's results often follow other output in its log, and some have no banner to be sure by.
    chosen += (
        id
        for id, match in matches.items()
        if match >= (Match.LIKELY if id in ONE_REPORT_PER_JOB else Match.CERTAIN)
    )
    chosen += (format.id for format in FORMATS.values() if _has_event(format, part))
    return [FORMATS[id] for id in dict.fromkeys(chosen)]


def _matches(timed: str, bare: str) -> dict[str, Match]:
    return {
        id: (format.keeps_timestamps and timed != bare and format.recognise(timed))
        or format.recognise(bare)
        for id, format in FORMATS.items()
    }


def _has_event(format: Format, part: Part) -> bool:
    """An event may come on any line, so this looks through the whole text."""
    if not format.marks:
        return False

    def is_marked(text: str) -> bool:
        return any(contains(text, mark) for mark in format.marks)

    marked = (b for b in part.written.blocks() if is_marked(b.text))
    return any(map(format.recognise, filter(is_marked, _windows(marked))))


def _later_windows(part: Part) -> Iterator[str]:
    yield from islice(_windows(part.timed.blocks()), 1, 1 + _LATER_WINDOWS)
    yield "\n".join(line for _, line in part.timed.tail(2000))[-HEAD_CHARACTERS:]


def _windows(blocks: Iterable[Block]) -> Iterator[str]:
    """Runs of whole lines, each no longer than a head."""
    for block in blocks:
        start = 0
        while start < len(block.text):
            end = block.text.rfind("\n", start, start + HEAD_CHARACTERS)
            if end < 0:
                end = block.text.index("\n", start)
            yield block.text[start : min(end, start + HEAD_CHARACTERS)]
            start = end + 1
