"""What the benchmark readers share: cells, last lines that may be cut, and failure messages."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from evidence.formats.reader import Collector
from evidence.formats.text import Text, flagged_lines
from evidence.outputs import Severity

Labels = Mapping[str, str | int | None]

NUMBER = r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
#: Stands in for a final number that may have lost digits.
CUT = "…"
TOOL_ERROR = {"tool.error": "A line in which the tool or its launcher reports a failure"}

_MAX_ERROR_LENGTH = 500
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
)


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


def left_out(found: Collector, line: int, why: str) -> None:
    """Record that a line was not read. It may have held the worst value."""
    found.problem(Severity.LEFT_OUT, f"left out because {why}", line=line)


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


def add_error(found: Collector, message: str, line: int, labels: Labels | None = None) -> None:
    found.add("tool.error", message.strip()[:_MAX_ERROR_LENGTH], line=line, labels=labels)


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
    for number, line in whole_numbers(text, found, decimals=decimals):
        if _CRASH.search(line) or (errors is not None and errors.search(line)):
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
