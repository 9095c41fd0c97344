"""A last line with no newline: a paste that is whole, or a file that was cut in a value?

Tools end their lines, so the line is doubted unless its ending is evidently whole. A doubted line
is kept only if the reader reports the same when characters are added to it.
"""

import re
from collections import Counter
from typing import Any

from evidence.errors import UnreadableOutput
from evidence.formats.limits import MIB
from evidence.formats.reader import Collector, Format
from evidence.formats.text import Text

#: Nobody pastes more, and a doubted line costs several readings.
_LONGEST_PASTE = 4 * MIB
_WHOLE_WORDS = {"ok", "passed", "failed", "n/a", "infiniband", "ethernet", "yes", "true", "false"}
_DECIMAL = re.compile(r"-?\d+\.(\d+)")


def read(format: Format, text: Text) -> Collector:
    """What the text holds, without any value that a cut may have changed."""
    if text.terminated or format.checks_last_line or format.watches:
        return _read(format, text)
    *earlier, (number, last) = tail = text.tail(200)
    if is_evidently_whole(last, [line for _, line in earlier[-3:]]):
        return _read(format, Text(text.blocks, True, text.command))
    is_paste = sum(len(block.text) for block in text.blocks()) <= _LONGEST_PASTE
    if is_paste and (found := _unless_doubtful(format, text, last)):
        return found
    found = _read(format, text.ending_in(None))
    found.cut_off(cut_message(number))
    # A failure counts, however little of its line is left.
    for row in _observed(format, text if is_paste else Text(tail, False, text.command)):
        if row.get("line") == number and _is_failure(row):
            found.add(row["metric"], row["value"], line=number, labels=row["labels"])
    return found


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
    without = _tally(_observed(format, text.ending_in(None)))
    try:
        found = _read(format, text)
    except UnreadableOutput:
        if without:
            return None
        raise
    stated = _tally(_rows(found))
    if any(value is None for _, value, *_ in stated - without):
        return None  # half a word or number reads as "unavailable"
    for more in ("7", "x") if stated - without else ():
        longer = _tally(_observed(format, text.ending_in(last + more)))
        # A reader that then reports less, or "unavailable", has checked the ending itself.
        if any(value is not None for _, value, *_ in longer - stated):
            return None
    return found


def _read(format: Format, text: Text) -> Collector:
    found = Collector()
    format.read(text, found)
    return found


def _observed(format: Format, text: Text) -> list[dict[str, Any]]:
    try:
        return _rows(_read(format, text))
    except UnreadableOutput:
        return []


def _rows(found: Collector) -> list[dict[str, Any]]:
    return [row for batch in found.batches() for row in batch.observations()]


def _is_failure(row: dict[str, Any]) -> bool:
    return bool(row["metric"] == "tool.error" or row["value"] == "fail")


def _tally(rows: list[dict[str, Any]]) -> Counter[tuple[Any, ...]]:
    return Counter(
        (row["metric"], row["value"], row["unit"], row.get("time"), *row["labels"].items())
        for row in rows
        if row["metric"] != "tool.error"
    )
