"""Which readers an output is for."""

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Any

import re2

from evidence.formats import prefixes
from evidence.formats.catalog import FORMATS, QUOTED_BY_OTHERS
from evidence.formats.parts import Part
from evidence.formats.reader import Format, Match
from evidence.formats.text import HEAD_CHARACTERS, Block, Text

#: Readers see this much of a text's start as it is, and of the rest only the lines that are new.
_START_CHARACTERS = 4 * 1024
#: Lines that differ only in these are alike: numbers, decimal or not, and their padding.
_VARYING = b"0123456789abcdef.- "
#: The most kinds of line that are remembered.
_SHAPES = 200_000


def recognise(part: Part) -> list[Format]:
    """The surest reader, then any others whose tool's output is in the text's start too."""
    for format in FORMATS.values():
        if format.recognise_command and format.recognise_command(part.written.command or ""):
            return [format]
    timed, bare = part.timed.head, part.bare.head
    outline = _outline(timed)
    matches = _matches(outline, outline if bare == timed else _outline(bare))
    if max(matches.values()) < Match.LIKELY and len(outline) < len(timed):
        matches = _matches(timed, bare)
    if max(matches.values()) < Match.LIKELY:
        # A job's log may chatter for long before its results.
        later = (one for one in _later_matches(part.timed) if max(one.values()) >= Match.LIKELY)
        matches = next(later, matches)
    surest = max(matches, key=matches.__getitem__)
    chosen = [surest] if matches[surest] else []
    chosen += _sure_among_others(matches)
    chosen += (format.id for format in FORMATS.values() if _has_event(format, part))
    return [FORMATS[id] for id in dict.fromkeys(chosen)]


def recognise_later(part: Part) -> list[Format]:
    """The readers whose tool's output is in a long text, past its start."""
    chosen = (id for matches in _later_matches(part.timed) for id in _sure_among_others(matches))
    return [FORMATS[id] for id in dict.fromkeys(chosen)]


def recognise_stretch(text: Text) -> list[Format]:
    """The readers that are sure of some lines between other tools' results."""
    outline = _outline(text.head)
    matches = _matches(outline, prefixes.strip_times(outline))
    sure = (id for id, match in matches.items() if match >= Match.LIKELY)
    return [FORMATS[id] for id in sure if id not in QUOTED_BY_OTHERS]


def _sure_among_others(matches: dict[str, Match]) -> list[str]:
    # Tools' own CSV can look like a wide measurement table.
    return [
        id
        for id, match in matches.items()
        if match >= (Match.CERTAIN if id == "measurements" else Match.LIKELY)
    ]


def _outline(head: str) -> str:
    """The start, then each line unlike all before it. Most long outputs repeat a few lines."""
    end = head.find("\n", _START_CHARACTERS) + 1
    if not end or len(head) < 2 * _START_CHARACTERS:
        return head
    seen: set[bytes] = set()
    _new_lines(head[:end], seen)
    return head[:end] + _new_lines(head[end:], seen)


def _new_lines(text: str, seen: set[bytes]) -> str:
    """The first line of each shape that is not yet `seen`, with the line after it."""
    shapes = text.encode().translate(None, _VARYING).split(b"\n")
    if seen.issuperset(shapes):
        return ""
    firsts = dict(zip(reversed(shapes), range(len(shapes) - 1, -1, -1), strict=True))
    rows = {row + after for shape, row in firsts.items() if shape not in seen for after in (0, 1)}
    if len(seen) < _SHAPES:
        seen.update(firsts)
    lines = text.split("\n")
    return "".join(f"{lines[row]}\n" for row in sorted(rows) if row < len(lines))


def _later_matches(text: Text) -> Iterator[dict[str, Match]]:
    """How sure each reader is of each stretch of new lines past the head."""
    if len(text.head) < HEAD_CHARACTERS - 1:
        return
    seen: set[bytes] = set()
    _new_lines(text.head[: text.head.rfind("\n") + 1], seen)
    new = (Block(_new_lines(block.text, seen), ()) for block in text.blocks())
    for window in _windows(new):
        # A table's header has to be at the top.
        yield _matches(window, prefixes.strip_times(window)) | {"measurements": Match.NO}


# An agent's snapshots repeat most of their commands' output.
@lru_cache(maxsize=64)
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
        return _any_of(format.marks).search(text.encode()) is not None

    marked = (b for b in part.written.blocks() if is_marked(b.text))
    return any(map(format.recognise, filter(is_marked, _windows(marked))))


@cache
def _any_of(words: tuple[str, ...]) -> Any:
    """RE2 finds any of them in one pass."""
    return re2.compile(b"|".join(re2.escape(word.encode()) for word in words))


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
