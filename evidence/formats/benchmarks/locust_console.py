"""The tables that Locust prints. Those of a run in progress are left out for its closing ones."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from evidence.formats.benchmarks.scanning import (
    add_error,
    is_cell,
    left_out,
    printed_time,
    whole_numbers,
)
from evidence.formats.reader import Collector
from evidence.formats.text import Text
from evidence.outputs import Severity, Span

HEADER = re.compile(r"Name {1,200}# reqs {1,20}# fails [ |]{1,20}Avg ")
FAILURE = re.compile(
    r"Unhandled exception in greenlet|failed to send heartbeat, setting state to missing"
)

_LOG_LINE = re.compile(r"(?:\[([-0-9]{10} [0-9:]{8}),[0-9]{3}\] )?\S{1,255}/[A-Z]{4,8}/[\w.]+: ")
_WARNINGS = {
    "CPU usage was too high": "the load generator ran out of CPU, and may have offered less load",
    "/ERROR/locust.user.task": "a task raised an exception, which is not counted as a failure",
}
_PERCENTILES_TITLE = re.compile(r"Response time percentiles|Percentage of the requests completed")
_PERCENTILES_HEADER = re.compile(r"(?:Type +)?Name +(?=(?:# reqs +)?50% )")
#: The console's headings, as the CSV spells them.
_HEADINGS = {
    "reqs": "request count",
    "fails": "failure count",
    "Avg": "average response time",
    "Min": "min response time",
    "Max": "max response time",
    "Med": "median response time",
    "Median": "median response time",
    "req/s": "requests/s",
}
_SHARE = re.compile(r"(?<=[0-9])\( ?[0-9.]{1,6}%\)|\|")


class Row(NamedTuple):
    test: str
    cells: dict[str, str]
    line: int


def read_log(text: Text, found: Collector) -> Span | None:
    """Report what Locust logs between its tables, and return the time that those lines cover."""
    stamps: list[datetime] = []
    for number, line in text.lines():
        if not (logged := _LOG_LINE.match(line)):
            continue
        stamps += filter(None, [printed_time(logged[1] or "")])
        if FAILURE.search(line):
            add_error(found, line, number)
        for mark, warning in _WARNINGS.items():
            if mark in line:
                found.problem(Severity.WARNED, warning, line=number)
    return Span(min(stamps), max(stamps)) if stamps else None


def rows(text: Text, found: Collector) -> Iterator[Row]:
    headings: list[str] = []
    held: list[Row] = []
    is_closing = is_percentiles = has_ended = False
    for number, raw in whole_numbers(text, found):
        line = raw.strip()
        if "Starting Locust" in line:
            is_closing = has_ended = False
        elif "Shutting down (exit code" in line:
            is_closing, held = True, []
        elif header := HEADER.search(line):
            headings, held = _headings(line[header.start() + len("Name") :]), []
            is_percentiles = has_ended = False
        elif _PERCENTILES_TITLE.match(line):
            yield from held
            headings, held = [], []
        elif header := _PERCENTILES_HEADER.match(line):
            headings, is_percentiles = _headings(line[header.end() :]), True
        elif (
            headings and line.strip("-|") and not _LOG_LINE.match(line) and not line.startswith("[")
        ):
            if not (row := _row(line, headings, number)):
                left_out(found, number, "it does not have the table's columns")
                continue
            if is_percentiles:
                # The first table has given these two.
                yield row._replace(cells=_without_repeats(row.cells))
            elif is_closing:
                yield row
            else:
                held.append(row)
            if row.test == "Aggregated":
                headings, has_ended = [], is_percentiles
                is_closing = False
    if not has_ended:
        found.cut_off("The output stops before the end of its closing tables.")


def _headings(line: str) -> list[str]:
    return [_HEADINGS.get(name, name) for name in line.split() if name not in ("#", "|")]


def _row(line: str, headings: list[str], number: int) -> Row | None:
    words = _SHARE.sub(" ", line).split()
    name, cells = words[: -len(headings)], words[-len(headings) :]
    if not name or not all(map(is_cell, cells)):
        return None
    test = "Aggregated" if name in (["None", "Aggregated"], ["Total"]) else " ".join(name)
    return Row(test, dict(zip(headings, cells, strict=True)), number)


def _without_repeats(cells: dict[str, str]) -> dict[str, str]:
    return {name: cell for name, cell in cells.items() if name not in ("50%", "request count")}
