"""What launchers and loggers put in front of each line: ranks and times."""

import re
from datetime import datetime
from functools import lru_cache
from operator import itemgetter

from evidence.formats.cleaning import contains, full_lines, strip_start
from evidence.formats.text import Block, Text
from evidence.formats.times import parse_time

_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d++)?+"
_ZONE = r"(?:Z| ?[+-]\d\d:?\d\d| (?:UTC|GMT))?+"
_DATE = r"\d{4}[-/]\d\d[-/]\d\d|\d\d?[-/.]\d\d?[-/.]\d{4}"
_NAMED_DATE = r"(?:[A-Z][a-z]{2} )?[A-Z][a-z]{2} [ \d]?\d"
_MOMENT = (
    rf"(?>(?:(?:{_DATE})[T _]|{_NAMED_DATE} )?{_CLOCK}(?: [AP]M)?{_ZONE}"
    r"(?:(?: [A-Z]{3,4})? 20\d\d(?=\]))?|1\d{9}\.\d{3,9})"
)
#: A wall-clock time as ts, kubectl, CI systems and Python's logging print it.
TIME = rf"(?:\[{_MOMENT}\]:?(?: |(?=\n))|{_MOMENT}:?(?:[ \t]|(?=\n)))"
_UPTIME = r"\[ *+\d++\.\d{3,9}\](?: |(?=\n))"
# Open MPI, torchrun, PyTorch, and kubectl logs --prefix.
_MPI_TAG = r"\[(?:[\w.-]{1,99}@)?\d++,(\d++)\](?:\[[\w.:-]{1,99}\])?<std(?:out|err|diag)>:"
_TAG = rf"(?:{_MPI_TAG}|\[(?:default|rank) ?(\d++)\]:|\[pod/[\w./-]{{1,200}}\] )"
# srun --label and Hydra's -prepend-rank. The rows of a hex dump look much the same,
# and so do ibnetdiscover's ports.
_NUMBER = (
    r"(?: {0,5}(\d{1,6}):(?! (?:[0-9a-f]{2} ){4})"
    r'|\[(\d{1,6})\](?! {1,16}"[SHR]-))(?: |(?=\n))'
)
RANK = f"(?:{_TAG}|{_NUMBER})"

_TIME = re.compile(rf"\n(?:{TIME}|{_UPTIME}){{1,2}}")
_DATED = re.compile(rf"\n(?=\[?(?:{_DATE}|1\d{{9}}\.))({TIME})")
# Most lines are ruled out by how they start, before each form of prefix is tried on them.
_MAY_BE_A_PREFIX = r"(?= {0,5}+\d|\[|[A-Z][a-z]{2} )"
_TIMED_TEXT = re.compile(rf"\n{_MAY_BE_A_PREFIX}(?:{TIME}|{_UPTIME}).")
_TAGS = rf"(?:{_TAG}){{1,2}}"
_RANKS = rf"(?:{RANK}){{1,3}}"
_RANK = re.compile(rf"{TIME}?{RANK}")
_RANKED_LINE = re.compile(rf"\n{_MAY_BE_A_PREFIX}(?:{TIME})?{RANK}")
_MPI_TAGS = re.compile(_MPI_TAG)
_SAMPLE = 16 * 1024


def without_ranks(text: Text) -> Text:
    """The text without rank prefixes. A time in front of one stays."""
    lines = first_lines(text) if has_ranks(text) else []
    # A bare number counts as a rank only if it starts a fair share of the lines.
    numbered = sum(bool(_RANK.match(f"{line}\n")) for line in lines) > 0.3 * len(lines)

    def strip(block: str) -> str:
        if numbered or any(contains(block, mark) for mark in ("]:", "[pod/", "]<std")):
            block = strip_around_times(_RANKS if numbered else _TAGS, block)
        # Open MPI tags every write, so a row that is printed in pieces has tags inside it.
        return _MPI_TAGS.sub("", block) if contains(block, "]<std") else block

    return text.edited(strip)


def has_ranks(text: Text) -> bool:
    """Whether any of the first lines starts with a rank."""
    return _holds(_RANKED_LINE, start_of(text))


@lru_cache(maxsize=4)  # each step of reading asks about the same lines
def _holds(prefix: re.Pattern[str], sample: str) -> bool:
    return bool(prefix.search(sample))


def start_of(text: Text) -> str:
    """The lines of `first_lines`, each between newlines, for one search to rule them all out."""
    end = text.head.find("\n", _SAMPLE) + 1 or None
    return f"\n{text.head[:end]}\n"


def strip_around_times(prefix: str, block: str) -> str:
    """Remove a prefix from each line's start, or from behind the time that stands there."""
    block = strip_start(re.compile(f"\n{prefix}"), block)
    if not has_times(block):
        return block
    behind_time = re.compile(f"(\n{TIME}){prefix}")
    if behind_time.search(_ends(block)):
        return behind_time.sub(itemgetter(1), "\n" + block)[1:]
    return block


def rank_of(line: str) -> str | None:
    prefix = _RANK.match(f"{line}\n")
    return prefix and next(filter(None, prefix.groups()), None)


def without_times(text: Text) -> Text:
    return text.edited(strip_times)


def strip_times(block: str) -> str:
    return strip_start(_TIME, block) if has_times(block) else block


def has_times(block: str) -> bool:
    """Whether lines near either end start with a time. Searching all of them is too slow."""
    return _holds(_TIMED_TEXT, _ends(block))


def _ends(block: str) -> str:
    return "\n" + (block if len(block) < 2 * _SAMPLE else block[:_SAMPLE] + block[-_SAMPLE:])


def first_and_last_time(text: Text) -> tuple[datetime, datetime] | None:
    """Of those in front of its lines, if they have a date."""
    if not has_times(text.head):
        return None
    ends = text.head[:_SAMPLE] + "".join(f"\n{line}" for _, line in text.tail(20))
    stamps = _DATED.findall(f"\n{ends}\n")
    try:
        first, last = (parse_time(stamp.strip("[]: \t")) for stamp in (stamps[0], stamps[-1]))
    except (IndexError, ValueError):
        return None
    return (first, last) if (first.tzinfo is None) == (last.tzinfo is None) else None


def split_by_time(text: Text) -> tuple[str, str]:
    """The first lines that start without a time, and the rest of those that start with one."""
    untimed, timed = [], []
    for line in first_lines(text):
        if time := _TIME.match(f"\n{line}\n"):
            timed.append(line[time.end() - 1 :])
        else:
            untimed.append(line)
    return "\n".join(untimed), "\n".join(timed)


def first_lines(text: Text) -> list[str]:
    """Enough whole, non-blank lines to tell which prefixes the text has."""
    block = next(text.blocks(), Block("", ()))
    return full_lines(
        Block(block.text[: block.text.find("\n", _SAMPLE) + 1 or None], block.numbers)
    )
