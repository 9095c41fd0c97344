"""What the benchmark readers share: cells, last lines that may be cut, and failure messages."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import re2

from evidence.formats.reader import Collector
from evidence.formats.text import Text, flagged_lines
from evidence.formats.times import parse_time
from evidence.outputs import Coverage, Severity, Span

Labels = Mapping[str, str | int | None]

NUMBER = r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
#: Stands in for a final number that may have lost digits.
CUT = "…"

_MAX_ERROR_LENGTH = 500
_MAX_SETTING_VALUES = 10
_UNITS = {
    "usec": "us",
    "microseconds": "us",
    "msec": "ms",
    "milliseconds": "ms",
    "nsec": "ns",
    "nanoseconds": "ns",
    "Gflops": "Gflop/s",
}
_NUMBER = re.compile(NUMBER)
_UNAVAILABLE = re.compile(r"N/?A|-|[-+]?(?:nan|inf)", re.IGNORECASE)
_FINAL_NUMBER = re.compile(r"[-+]?[0-9][0-9.]*+(?:[eE][-+]?[0-9]*+)?$|(?<= )-$")
_CRASH = re.compile(
    r"Segmentation fault|\(core dumped\)|Bus error|terminate called (?:after|without)"
    r"|MPI_ABORT was invoked|called MPI_Abort|An error occurred in MPI_|Fatal error in P?MPI_"
    r"|BAD TERMINATION OF|exited on signal [0-9]|processes exited with non-zero status"
    r"|tasks? [-0-9,]{1,99}: (?:Exited with exit code|Killed|Aborted|Out Of Memory)"
    r"|Detected [0-9]+ oom[-_]kill event|(?:ORTE|PRTE) has lost communication"
)
_DECIMAL = re.compile(r"[0-9]+\.[0-9]")
_ZONE_BEFORE_YEAR = re.compile(r" (?![AP]M )[A-Z]{2,5}(?= [0-9]{4}$)")
# RE2 rules out a whole block faster than `re` does one of its lines.
_ANY_CRASH = re2.compile(_CRASH.pattern.encode())


class Column(NamedTuple):
    """What the figures under one heading are."""

    metric: str
    unit: str | None = None
    labels: Labels = {}
    zero_is_unmeasured: bool = False


def reading(cell: str) -> float | None:
    """A cell's number; None for N/A, NaN and anything else."""
    return float(cell) if _NUMBER.fullmatch(cell) else None


def is_cell(token: str) -> bool:
    """Whether a token can stand in a column of numbers."""
    return bool(_NUMBER.fullmatch(token) or token == CUT or _UNAVAILABLE.fullmatch(token))


def is_count(token: str) -> bool:
    return token.isascii() and token.isdigit() and len(token) < 20


def is_row(tokens: Sequence[str]) -> bool:
    """Whether the tokens are a size or index followed by figures."""
    return len(tokens) > 1 and is_count(tokens[0]) and all(map(is_cell, tokens))


def is_broken_row(tokens: Sequence[str]) -> bool:
    """Whether the tokens are a piece of a row into which another message was printed."""
    if not tokens or is_row(tokens):
        return False
    if is_count(tokens[0]):
        return len(tokens) > 1 and bool(_NUMBER.fullmatch(tokens[1]) or _DECIMAL.match(tokens[1]))
    return bool(_DECIMAL.match(tokens[0])) and all(map(is_cell, tokens))


def fits(cells: Sequence[str], columns: int, found: Collector, line: int) -> bool:
    """Whether a row has a cell for each column. One that has not is reported, never guessed at."""
    if len(cells) != columns:
        left_out(found, line, f"the row has {len(cells)} cells where its header has {columns}")
    return len(cells) == columns


def add_row(
    found: Collector,
    columns: Sequence[Column | None],
    cells: Sequence[str],
    line: int,
    labels: Labels,
) -> None:
    """Report each cell under its column. None is a column that is not read."""
    if not fits(cells, len(columns), found, line):
        return
    for column, cell in zip(columns, cells, strict=True):
        if column is not None:
            add_cell(
                found,
                column.metric,
                cell,
                column.unit,
                line=line,
                labels={**labels, **column.labels},
                zero_is_unmeasured=column.zero_is_unmeasured,
            )


def left_out(found: Collector, line: int, why: str, *metrics: str) -> None:
    """Record that a line, or these metrics of it, was not read. It may hold the worst value."""
    found.problem(Severity.LEFT_OUT, f"left out because {why}", line=line, metrics=metrics or None)


def add_cell(
    found: Collector,
    metric: str,
    cell: str,
    unit: str | None = None,
    *,
    line: int,
    labels: Labels | None = None,
    zero_is_unmeasured: bool = False,
) -> None:
    """Report a cell's number, or that it is unavailable. A cut one is not reported."""
    if cell != CUT and is_cell(cell):
        value = reading(cell)
        value = None if zero_is_unmeasured and value == 0 else value
        found.add(metric, value, unit, line=line, labels=labels)
    elif cell and cell != CUT:
        left_out(found, line, f"{cell[:40]!r} is not a number", metric)


def add_error(found: Collector, message: str, line: int, labels: Labels | None = None) -> None:
    found.add("tool.error", message.strip()[:_MAX_ERROR_LENGTH], line=line, labels=labels)


def add_setting(found: Collector, key: str, value: str) -> None:
    """Record what a test ran with. Tests that differ are listed, so no one value fits them all."""
    known = found.settings[key].split(", ") if key in found.settings else []
    if value not in known and len(known) < _MAX_SETTING_VALUES:
        found.settings[key] = ", ".join([*known, value])


def or_crash(failures: str = "") -> re.Pattern[str]:
    """A format's `failure_lines`: the tool's own, and those of a shell or launcher."""
    return re.compile("|".join(filter(None, [failures, _CRASH.pattern])), re.MULTILINE)


def printed_time(text: str) -> datetime | None:
    """The time that `date` or `ctime` printed. A name of several zones, such as CST, gives none."""
    for spelling in (text, _ZONE_BEFORE_YEAR.sub("", text.strip())):
        with suppress(ValueError):
            return parse_time(spelling)
    return None


def span_of(times: Sequence[datetime], seconds: float | None = None) -> Span | None:
    if not times:
        return None if seconds is None else Span(seconds=seconds)
    in_order = sorted(times, key=lambda time: time.replace(tzinfo=None))
    first, last = in_order[0], in_order[-1]
    if (first.tzinfo is None) != (last.tzinfo is None):
        first, last = first.replace(tzinfo=None), last.replace(tzinfo=None)
    return Span(first, last, seconds)


def anonymous_coverage(found: Collector, *, has_closing: bool) -> Coverage:
    """The coverage of an output that names no host, card or time."""
    ending = found.ending(has_closing=has_closing)
    return Coverage(hosts=(), cards=(), span=None, ending=ending, problems=found.problems())


def unit_spelling(printed: str) -> str | None:
    """A unit in its usual spelling. The magnitude never changes: MiB/sec is MiB/s, not MB/s."""
    unit = re.sub(r"/sec$", "/s", printed.strip())
    return _UNITS.get(unit) or re.sub(r"^([KMGT]i?)[Bb]ytes/", r"\1B/", unit) or None


def percentile(printed: str) -> str:
    """The label for a percentile: `99.900000` is `99.9`."""
    return printed.rstrip("0").rstrip(".") if "." in printed else printed


def scan(
    text: Text, found: Collector, errors: re.Pattern[str] | None = None, *, decimals: int = 0
) -> Iterator[tuple[int, str]]:
    """The lines of `whole_numbers`, reporting crashes and the tool's own `errors` on the way."""
    may_have_crashed = any(_ANY_CRASH.search(block.text.encode()) for block in text.blocks())
    for number, line in whole_numbers(text, found, decimals=decimals):
        if (may_have_crashed and _CRASH.search(line)) or (
            errors is not None and errors.search(line)
        ):
            add_error(found, line, number)
        yield number, line


def whole_numbers(text: Text, found: Collector, *, decimals: int = 0) -> Iterator[tuple[int, str]]:
    """The lines, with CUT in place of a number at which the file stops without a newline.

    Where a tool never prints more than so many `decimals`, a number that has them all is whole.
    """
    if text.terminated:
        yield from text.lines()
        return
    for number, line, is_open in flagged_lines(text):
        final = _FINAL_NUMBER.search(line, max(0, len(line) - 64)) if is_open else None
        if final and not (decimals and len(final[0].partition(".")[2]) == decimals):
            found.cut_off(f"Line {number} ends the file in a number that may have lost digits.")
            line = line[: final.start()] + CUT
        yield number, line
