"""What the benchmark readers share: cells, last lines that may be cut, and failure messages."""

import re
from collections.abc import Iterator, Mapping, Sequence

from evidence.formats.reader import Collector
from evidence.formats.text import Text

Labels = Mapping[str, str | int | None]

NUMBER = r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
#: Stands in for a final number that may have lost digits.
CUT = "…"
TOOL_ERROR = {"tool.error": "A line in which the tool or its launcher reports a failure"}

_MAX_WARNINGS = 20
_MAX_ERROR_LENGTH = 500
_NUMBER = re.compile(NUMBER)
_UNAVAILABLE = re.compile(r"N/?A|-|[-+]?(?:nan|inf)", re.IGNORECASE)
_FINAL_NUMBER = re.compile(r"[-+]?[0-9][0-9.,]*+(?:[eE][-+]?[0-9]*+)?$|(?<= )-$")
_DECIMALS = re.compile(r"[0-9]\.([0-9]+)\s*$")
_CRASH = re.compile(
    r"Segmentation fault|\(core dumped\)|Bus error|terminate called (?:after|without)"
    r"|MPI_ABORT was invoked|called MPI_Abort|An error occurred in MPI_|Fatal error in P?MPI_"
    r"|BAD TERMINATION OF|exited on signal [0-9]|processes exited with non-zero status"
    r"|tasks? [-0-9,]{1,99}: (?:Exited with exit code|Killed|Aborted|Out Of Memory)"
)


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


def left_out(found: Collector, line: int, why: str) -> None:
    """Warn that a line was not read."""
    if len(found.warnings) < _MAX_WARNINGS:
        found.warn(f"Line {line} was left out: {why}.")
    else:
        found.warn("Further lines were left out.")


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


def snake_case(name: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", name.lower()))


def scan(
    text: Text,
    found: Collector,
    errors: re.Pattern[str] | None = None,
    *,
    fixed_decimals: bool = False,
) -> Iterator[tuple[int, str]]:
    """The lines of `whole_numbers`, reporting crashes and the tool's own `errors` on the way."""
    for number, line in whole_numbers(text, found, fixed_decimals=fixed_decimals):
        if _CRASH.search(line) or (errors is not None and errors.search(line)):
            add_error(found, line, number)
        yield number, line


def whole_numbers(
    text: Text, found: Collector, *, fixed_decimals: bool = False
) -> Iterator[tuple[int, str]]:
    """The lines, with CUT in place of a number at which the file stops without a newline.

    Where a tool prints `fixed_decimals`, a number with as many as the one above it is whole.
    """
    if text.terminated:
        return text.lines()
    return _with_last_line_checked(text.lines(), found, fixed_decimals)


def _with_last_line_checked(
    lines: Iterator[tuple[int, str]], found: Collector, fixed_decimals: bool
) -> Iterator[tuple[int, str]]:
    above, last = "", next(lines, None)
    if last is None:
        return
    for following in lines:
        yield last
        above, last = last[1], following
    number, line = last
    final = _FINAL_NUMBER.search(line, max(0, len(line) - 64))
    if final and not (fixed_decimals and _ends_alike(above, line)):
        found.cut_off(f"Line {number} ends the file in a number that may have lost digits.")
        line = line[: final.start()] + CUT
    yield number, line


def _ends_alike(above: str, line: str) -> bool:
    upper, lower = _DECIMALS.search(above[-64:]), _DECIMALS.search(line[-64:])
    if upper is None or lower is None:
        return False
    return len(upper[1]) == len(lower[1]) and len(above.split()) == len(line.split())
