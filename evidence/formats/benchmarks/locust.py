"""Locust's statistics: a row for each endpoint and their total, in CSV or on the console."""

import csv
import re
from datetime import UTC, datetime

from evidence.formats.benchmarks import locust_console
from evidence.formats.benchmarks.scanning import (
    CUT,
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
    r'^[ "]{0,3}(?:(?:Type|Method)[ "]{0,3}([,;\t])[ "]{0,3}Name[ "]{0,3}\1[ "]{0,3}'
    r'(?:Request Count|# requests)|Timestamp[ "]{0,3}([,;\t])[ "]{0,3}User Count[ "]{0,3}\2)',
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
    is_csv = "name" in head.lower() and _HEADER.search(head)
    return Match.CERTAIN if is_csv or locust_console.HEADER.search(head) else Match.NO


def read(text: Text, found: Collector) -> None:
    if not _HEADER.search(text.head):
        for endpoint in locust_console.rows(text, found):
            _add_endpoint(*endpoint, found)
        return
    headings: list[str] = []
    delimiter, has_total = ",", False
    for number, line in whole_numbers(text, found):
        header = _HEADER.match(line)
        delimiter = header[1] or header[2] if header else delimiter
        try:
            row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        except csv.Error:
            left_out(found, number, "it is not a row of CSV")
            continue
        cells = [cell.strip() for cell in row]
        if header:
            headings, has_total = [cell.lower().replace(",", ".") for cell in cells], False
        elif headings and any(cells) and fits(cells, len(headings), found, number):
            is_history = headings[0] == "timestamp"
            method, name, *_ = [*cells[2 if is_history else 0 :], "", ""]
            is_total = method in ("", "None") and name in ("Aggregated", "Total")
            has_total |= is_total
            test = "Aggregated" if is_total else f"{method} {name}".strip()
            # A spreadsheet that separates with semicolons writes decimal commas.
            figures = [cell.replace(",", ".") if delimiter == ";" else cell for cell in cells]
            add = _add_moment if is_history else _add_endpoint
            add(test, dict(zip(headings, figures, strict=True)), number, found)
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


def _add_moment(test: str, row: dict[str, str], number: int, found: Collector) -> None:
    """A row of the history. Its figures cover a few seconds, so they are not the run's own."""

    def add(metric: str, value: float | None, unit: str | None = None, **more: str) -> None:
        found.add(metric, value, unit, line=number, time=time, labels={"test": test, **more})

    if not re.fullmatch(r"[0-9]{10}", row["timestamp"]):
        left_out(found, number, "its timestamp is not a Unix time")
        return
    time = datetime.fromtimestamp(int(row["timestamp"]), UTC)
    for heading, cell in row.items():
        if cell == CUT:
            continue
        if rank := _PERCENTILE.fullmatch(heading):
            # Seconds without a request are printed as 0.
            labels = {"kind": "e2e", "percentile": percentile(rank[1])}
            add("serve.recent_latency", reading(cell) or None, "ms", **labels)
        elif heading == "requests/s":
            add("serve.recent_throughput", reading(cell), "req/s", kind="requests")
        elif heading == "failures/s":
            add("serve.recent_failures", reading(cell), "req/s")
        elif heading == "user count" and test == "Aggregated":
            add("serve.users", reading(cell))


FORMAT = Format(
    id="locust",
    title="Locust statistics",
    command="locust --headless --csv run  # writes run_stats.csv",
    metrics={
        "serve.latency": "Response time, failures included, by test and stat or percentile (ms)",
        "serve.throughput": "Requests, by test; Aggregated is the total (req/s)",
        "serve.requests": "All requests, failed ones included",
        "serve.failures": "Requests that failed",
        "serve.recent_latency": "From the history: response time over the last seconds (ms)",
        "serve.recent_throughput": "From the history: requests over the last seconds (req/s)",
        "serve.recent_failures": "From the history: failures over the last seconds (req/s)",
        "serve.users": "From the history: simulated users",
    },
    recognise=recognise,
    read=read,
)
