"""Locust's statistics: a row for each endpoint and their total, in CSV or on the console."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

from evidence.formats.benchmarks import locust_console
from evidence.formats.benchmarks.load_tests import add_error_rate, check_failures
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
from evidence.formats.prefixes import without_times
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.outputs import Coverage, OutputKind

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
    is_console = "# reqs" in head and locust_console.HEADER.search(head)
    return Match.CERTAIN if is_console or _is_csv(head) else Match.NO


def _is_csv(head: str) -> bool:
    return any(
        name in head for name in ("t Count", "r Count", "t count", "T COUNT", "R COUNT", "# req")
    ) and bool(_HEADER.search(head))


def read(text: Text, found: Collector) -> Coverage:
    bare = without_times(text)
    is_csv = _is_csv(bare.head)
    logged = None if is_csv else locust_console.read_log(text, found)
    lengths, latest = [], None
    for row in _csv_rows(bare, found) if is_csv else locust_console.rows(bare, found):
        if "timestamp" in row.cells:
            _add_moment(*row, found)
            latest = row if row.test == "Aggregated" else latest
        else:
            _add_endpoint(*row, found)
            if row.test == "Aggregated" and (length := _seconds(row.cells)):
                lengths.append(length)
    if latest:
        counts = (
            reading(latest.cells.get(f"total {name} count", "")) for name in ("failure", "request")
        )
        failed, total = counts
        check_failures(found, failed, total, latest.line)
    seconds = sum(lengths) or None
    if (history := found.span()) and history.first and history.last:
        seconds = (history.last - history.first).total_seconds()
    return Coverage(
        hosts=(),
        cards=(),
        span=replace(logged, seconds=seconds) if logged else found.span(seconds),
        # A history grows for as long as the test runs.
        ending=found.ending(has_closing=latest is None),
        problems=found.problems(),
    )


def _count(row: dict[str, str], name: str) -> float | None:
    return reading(row.get(f"{name} count", row.get(f"# {name}s", "")))


def _seconds(row: dict[str, str]) -> float | None:
    """The longest test that gives this count of requests at this rate, which may be rounded."""
    count, printed = _count(row, "request"), row.get("requests/s", "")
    if not count or not (rate := reading(printed)):
        return None
    slowest = rate - 0.5 * 10.0 ** -min(len(printed.partition(".")[2]), 20)
    return count / slowest if slowest > 0 else None


def _csv_rows(text: Text, found: Collector) -> Iterator[locust_console.Row]:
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
            has_total = is_total or (has_total and is_history)
            test = "Aggregated" if is_total else f"{method} {name}".strip()
            # A spreadsheet that separates with semicolons writes decimal commas.
            figures = [cell.replace(",", ".") if delimiter == ";" else cell for cell in cells]
            yield locust_console.Row(test, dict(zip(headings, figures, strict=True)), number)
    if not has_total:
        found.cut_off("The table stops before its Aggregated row.")


def _add_endpoint(test: str, row: dict[str, str], number: int, found: Collector) -> None:
    failed, total = _count(row, "failure"), _count(row, "request")
    add_error_rate(found, failed, total, number, {"test": test})
    # When much of the whole load fails, the endpoints that still answer have an easy time.
    check_failures(
        found, failed, total, number, labels={} if test == "Aggregated" else {"test": test}
    )
    for heading, cell in row.items():
        rank = _PERCENTILE.fullmatch(heading)
        column = _latency(percentile=percentile(rank[1])) if rank else _COLUMNS.get(heading)
        is_median_again = heading == "50%" and reading(cell) == reading(row.get(_MEDIAN, ""))
        if column and not is_median_again:
            is_unmeasured = total == 0 and column.metric == "serve.latency"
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
    kind=OutputKind.BENCHMARK,
    metrics=(
        "serve.latency",
        "serve.throughput",
        "serve.requests",
        "serve.failures",
        "serve.recent_latency",
        "serve.recent_throughput",
        "serve.recent_failures",
        "serve.users",
        "serve.error_rate",
        TOOL_ERROR,
    ),
    notes={
        "serve.latency": "Response time, failures included, by `test`",
        "serve.throughput": "By `test`; Aggregated is the total",
    },
    failure_lines=locust_console.FAILURE,
    keeps_timestamps=True,
    recognise=recognise,
    read=read,
)
