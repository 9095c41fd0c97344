"""A last line with no newline: a paste that is whole, or a file that was cut in a value?

Tools end their lines, so the line is doubted unless its ending is evidently whole. A doubted line
is kept only if the reader reports the same when characters are added to it.
"""

import re
from collections import Counter
from typing import Any

from evidence.errors import UnreadableOutput
from evidence.formats.limits import MIB, PastLimit
from evidence.formats.reader import Collector, Format
from evidence.formats.text import Text

#: Nobody pastes more, and a doubted line costs several readings.
_LONGEST_PASTE = 4 * MIB
_WHOLE_WORDS = {"ok", "passed", "failed", "n/a", "infiniband", "ethernet", "yes", "true", "false"}
_DECIMAL = re.compile(r"-?\d+\.(\d+)")


def read(format: Format, text: Text) -> tuple[Collector, str | None]:
    """What the text holds, and a message if an event was lost with its last line."""
    if text.terminated or format.checks_last_line:
        return _read(format, text), None
    tail = text.tail(4)
    number, last = tail.pop()
    if is_evidently_whole(last, [line for _, line in tail]):
        return _read(format, Text(text.blocks, True, text.command)), None
    size = sum(len(block.text) for block in text.blocks())
    if size <= _LONGEST_PASTE and (found := _unless_doubtful(format, text, last)):
        return found, None
    found = _read(format, text.ending_in(None))
    found.cut_off(cut_message(number))
    if format.watches and _read(format, Text([(number, last)])).batches():
        return found, f"Line {number} reports an event, but is cut off."
    return found, None


def cut_message(number: int) -> str:
    return (
        f"Line {number} has no line ending and may be cut off, so it was left out. "
        "If it is whole, add a newline after it."
    )


def is_evidently_whole(last: str, earlier: list[str]) -> bool:
    """Whether the line ends as only a finished one would, going by the lines above it."""
    words = last.split()
    if not words or last.strip() == "]" or words[-1].endswith("}") or words[-1].startswith("</"):
        return True
    rows = [row for line in earlier if len(row := line.split()) == len(words)]
    if words[-1].lower() in _WHOLE_WORDS and last.endswith(words[-1]):
        return True
    if len(words) < 2 or not earlier or len(earlier[-1].split()) != len(words):
        return False
    # A column of fixed decimals, or of counters at zero, or one that is aligned to the right.
    above = rows[-1][-1]
    if (decimals := _DECIMAL.fullmatch(words[-1])) and (usual := _DECIMAL.fullmatch(above)):
        places = {len(cell[-1].partition(".")[2]) for cell in rows[-3:]}
        return places == {len(decimals[1])} == {len(usual[1])}
    if words[-1].isdigit() and above.isdigit():
        is_aligned = len(last) == len(earlier[-1]) and "  " in last and ":" not in last[-20:]
        return words[-1] == "0" or is_aligned
    return False


def _unless_doubtful(format: Format, text: Text, last: str) -> Collector | None:
    """What the text holds, if its last line would say the same had it been longer."""
    try:
        found = _read(format, text)
    except PastLimit:
        raise
    except UnreadableOutput:
        if _observed(format, text.ending_in(None)):
            return None
        raise
    stated = _tally(found)
    from_last_line = stated - _observed(format, text.ending_in(None))
    if not from_last_line:
        return found
    if any(value is None for _, value, *_ in from_last_line):
        return None  # half a word or number reads as "unavailable"
    for more in ("7", "x"):
        longer = _observed(format, text.ending_in(last + more))
        # A reader that then reports less, or "unavailable", has checked the ending itself.
        if any(value is not None for _, value, *_ in longer - stated):
            return None
    return found


def _read(format: Format, text: Text) -> Collector:
    found = Collector()
    format.read(text, found)
    return found


def _observed(format: Format, text: Text) -> Counter[tuple[Any, ...]]:
    try:
        return _tally(_read(format, text))
    except UnreadableOutput:
        return Counter()


def _tally(found: Collector) -> Counter[tuple[Any, ...]]:
    return Counter(
        (row["metric"], row["value"], row["unit"], row.get("time"), *row["labels"].items())
        for batch in found.batches()
        for row in batch.observations()
    )
