"""Guards the last line of a file that has no final newline.

Such a file is either a paste or cut off, and `198` may have been `1980`. A value on that line is
reported only if something shows it to be whole.
"""

import csv
from collections.abc import Callable, Iterator

from evidence.formats.hardware.cells import Labels
from evidence.formats.reader import Collector
from evidence.formats.text import Text, flagged_lines
from evidence.outputs import Severity


def whole_lines(
    text: Text, found: Collector, is_safe: Callable[[str], object]
) -> Iterator[tuple[int, str]]:
    """Each line with its number, leaving out an unfinished one unless it `is_safe` to read."""
    if text.terminated:
        yield from text.lines()
        return
    for number, line, unfinished in flagged_lines(text):
        if unfinished and not is_safe(line):
            report_unfinished(found, number)
        else:
            yield number, line


def report_unfinished(found: Collector, line: int) -> None:
    found.cut_off(f"The file stops inside line {line}, so the last value there is left out.")


def report_misfit(found: Collector, line: int, labels: Labels | None = None) -> None:
    text = "the row does not have a cell for every column, and is left out"
    found.problem(Severity.LEFT_OUT, text, line=line, labels=labels)


def csv_rows(text: Text, found: Collector) -> Iterator[tuple[int, list[str], bool]]:
    """`flagged_lines` as cells. A row never spans lines, so a stray quote spoils only its own."""
    for number, line, unfinished in flagged_lines(text):
        try:
            cells = next(csv.reader([line.strip()])) if '"' in line else line.strip().split(",")
        except csv.Error:
            found.problem(Severity.LEFT_OUT, "it is not valid CSV, and is left out", line=number)
        else:
            yield number, cells, unfinished
