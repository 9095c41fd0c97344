"""Locust's `_stats.csv`: a row for each endpoint, then their total."""

import csv
import re

from evidence.formats.benchmarks.scanning import (
    Column,
    add_row,
    fits,
    left_out,
    percentile,
    reading,
    whole_numbers,
)
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text

_HEADER = re.compile(
    r'^[ "]{0,3}(?:Type|Method)[ "]{0,3}([,;\t])[ "]{0,3}Name[ "]{0,3}\1[ "]{0,3}'
    r"(?:Request Count|# requests)",
    re.MULTILINE | re.IGNORECASE,
)
_PERCENTILE = re.compile(r"([0-9]+(?:\.[0-9]+)?)%")


def _latency(**labels: str) -> Column:
    return Column("serve.latency", "ms", {"kind": "e2e", **labels})


_MEDIAN = "median response time"
_COLUMNS = {
    **dict.fromkeys(("request count", "# requests"), Column("serve.requests")),
    **dict.fromkeys(("failure count", "# failures"), Column("serve.failures")),
    _MEDIAN: _latency(percentile="50"),
    "average response time": _latency(stat="avg"),
    "min response time": _latency(stat="min"),
    "max response time": _latency(stat="max"),
    "requests/s": Column("serve.throughput", "req/s", {"kind": "requests"}),
}


def recognise(head: str) -> Match:
    return Match.CERTAIN if "name" in head.lower() and _HEADER.search(head) else Match.NO


def read(text: Text, found: Collector) -> None:
    headings: list[str] = []
    delimiter, has_total = ",", False
    for number, line in whole_numbers(text, found):
        header = _HEADER.match(line)
        delimiter = header[1] if header else delimiter
        try:
            row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        except csv.Error:
            left_out(found, number, "it is not a row of CSV")
            continue
        cells = [cell.strip() for cell in row]
        if header:
            headings, has_total = [cell.lower().replace(",", ".") for cell in cells], False
        elif headings and any(cells) and fits(cells, len(headings), found, number):
            is_total = cells[0] in ("", "None") and cells[1] in ("Aggregated", "Total")
            has_total |= is_total
            test = "Aggregated" if is_total else f"{cells[0]} {cells[1]}".strip()
            # A spreadsheet that separates with semicolons writes decimal commas.
            figures = [cell.replace(",", ".") if delimiter == ";" else cell for cell in cells]
            _add_endpoint(test, dict(zip(headings[2:], figures[2:], strict=True)), number, found)
    if not has_total:
        found.cut_off("The table stops before its Aggregated row.")


def _add_endpoint(test: str, row: dict[str, str], number: int, found: Collector) -> None:
    is_unused = reading(row.get("request count", row.get("# requests", ""))) == 0
    for heading, cell in row.items():
        rank = _PERCENTILE.fullmatch(heading)
        column = _latency(percentile=percentile(rank[1])) if rank else _COLUMNS.get(heading)
        is_median_again = heading == "50%" and reading(cell) == reading(row.get(_MEDIAN, ""))
        if column and not is_median_again:
            is_unmeasured = is_unused and column.metric == "serve.latency"
            add_row(found, [column], ["N/A" if is_unmeasured else cell], number, {"test": test})


FORMAT = Format(
    id="locust",
    title="Locust statistics",
    command="locust --headless --csv run  # writes run_stats.csv",
    metrics={
        "serve.latency": "Response time, failures included, by test and stat or percentile (ms)",
        "serve.throughput": "Requests, by test; Aggregated is the total (req/s)",
        "serve.requests": "All requests, failed ones included",
        "serve.failures": "Requests that failed",
    },
    recognise=recognise,
    read=read,
)
