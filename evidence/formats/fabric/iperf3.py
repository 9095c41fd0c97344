"""Reads `iperf3`, from its client or its server."""

import re
from dataclasses import dataclass, field, replace

from evidence.formats.benchmarks.scanning import (
    left_out,
    or_crash,
    scan,
    span_of,
)
from evidence.formats.cleaning import contains
from evidence.formats.fabric import iperf3_json
from evidence.formats.fabric.iperf3_results import Results, Row, report_results
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind

_NUMBER = r"[0-9]{1,20}(?:\.[0-9]{1,9})?"
_STREAM = r"\[ *([0-9]{1,4}|SUM)\](?:\[([TR]X-[CS])\])? +"
_INTERVAL = rf"{_STREAM}{_NUMBER}- *({_NUMBER}) +sec "
_ROW = re.compile(
    rf"{_INTERVAL} *{_NUMBER} [KMGT]?Bytes +({_NUMBER}) ([KMGT]?)(bits|Bytes)/sec(.*)"
)
_ROW_START = re.compile(rf"{_INTERVAL}(?!.*out-of-order)")
# iperf 2 is connected `with` its peer.
_CONNECTED = re.compile(r"\] local \S+ port [0-9]+ connected to ")
_SUMMARY_RULE = "- - - - - - - - - - - - - - - - - - - - - - - - -"
_OPENING = re.compile(r"Connecting to host \S+, port |Accepted connection from \S+, port ")
_HEADER = re.compile(r"\[ ID\](?:\[Role\])? Interval {9,}Transfer +(?:Bitrate|Bandwidth)")
_DATAGRAMS = re.compile(rf" *({_NUMBER}) ms +(-?[0-9]{{1,20}})/ *([0-9]{{1,20}}) ")
_RETRANSMITS = re.compile(r" *([0-9]{1,20}) +sender")
_FAILURES = r"iperf3: (?:error|interrupt|the client has (?:terminated|unexpectedly))"
_DIRECTIONS = {"TX-C": "to_server", "RX-S": "to_server", "RX-C": "to_client", "TX-S": "to_client"}


@dataclass
class _Test:
    results: Results = field(default_factory=Results)
    streams: int = 0
    #: Each row's stream, or SUM.
    rows: list[tuple[str, Row]] = field(default_factory=list)
    follows_rule: bool = False
    #: A header after the rule starts the summary. Parallel streams have it between intervals too.
    is_summary: bool = False
    is_done: bool = False


def recognise(head: str) -> Match:
    if contains(head, "[ ID]") and _HEADER.search(head):
        return Match.CERTAIN
    if contains(head, '"connected"') and iperf3_json.OPENING.search(head):
        return Match.CERTAIN
    return Match.WEAK if re.search(_FAILURES, head[:1000]) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    if iperf3_json.OPENING.search(text.head):
        return iperf3_json.read(text, found)
    tests = [_Test()]
    unfinished = None if text.terminated else text.tail(1)[0][0]
    for number, line in scan(text, found, FORMAT.failure_lines):
        is_connected = bool(_CONNECTED.search(line))
        if (is_connected and tests[-1].rows) or _OPENING.search(line):
            tests.append(_Test(Results(is_server="Accepted" in line)))
        test = tests[-1]
        if (
            number == unfinished
            and "]" in line
            and not line.rstrip().endswith(("sender", "receiver"))
        ):
            found.cut_off(f"The file stops inside line {number}.")
        elif is_connected:
            test.streams += 1
        else:
            _read_line(line, number, test, found)
    for test in tests:
        _report(test, found)
    seconds = sum(test.results.seconds for test in tests)
    return replace(coverage(found, has_closing=True, cards=()), span=span_of([], seconds or None))


def _read_line(line: str, number: int, test: _Test, found: Collector) -> None:
    if row := _ROW.search(line):
        # A long test repeats its header, so only a row that starts at 0 can be a summary.
        test.is_summary = test.is_summary and " 0.00-" in line
        if "(omitted)" not in line:
            test.rows.append((row[1], _row(row, number, test)))
            test.results.seconds = max(test.results.seconds, float(row[3]))
    elif _ROW_START.search(line):
        left_out(found, number, "the row is not whole")
    elif _HEADER.search(line):
        test.is_summary = test.follows_rule
    elif "iperf Done." in line:
        test.is_done = True
    elif re.search(_FAILURES, line):
        test.results.has_failed = True
    test.follows_rule = _SUMMARY_RULE in line or (test.follows_rule and not row)


def _row(row: re.Match[str], line: int, test: _Test) -> Row:
    _, role, _, rate, prefix, what, rest = row.groups()
    # Its bits are counted in thousands, and its bytes in 1024s.
    unit = f"{prefix}b/s" if what == "bits" else f"{prefix}iB/s" if prefix else "B/s"
    side = next((side for side in ("sender", "receiver") if side in rest), None)
    figures: tuple[tuple[str, float], ...] = ()
    if datagrams := _DATAGRAMS.match(rest):
        metrics = ("net.jitter", "net.lost", "net.datagrams")
        figures = tuple(zip(metrics, map(float, datagrams.groups()), strict=True))
        if test.is_summary and not side:  # older releases name no side for UDP
            side = "receiver" if test.results.is_server else "sender"
    elif retransmits := _RETRANSMITS.match(rest):
        figures = (("net.retransmits", float(retransmits[1])),)
    return Row(line, float(rate), unit, _DIRECTIONS.get(role), side, figures)


def _report(test: _Test, found: Collector) -> None:
    directions = 2 if any(row.direction for _, row in test.rows) else 1
    is_parallel = test.streams > directions or any(stream == "SUM" for stream, _ in test.rows)
    results = test.results
    results.rows = [row for stream, row in test.rows if stream == "SUM" or not is_parallel]
    report_results(results, found)
    summaries = [row for row in results.rows if row.side]
    closed = {
        row.direction
        for row in summaries
        if row.side == "receiver" or results.is_server or test.is_done
    }
    has_begun = test.rows or test.streams
    if has_begun and len(closed) < directions and not results.has_failed:
        found.cut_off("A test stops before the end of its summary.")


FORMAT = Format(
    id="iperf3",
    title="TCP and UDP bandwidth",
    command="iperf3 -c SERVER -P 8",
    metrics=metric_names(
        *("net.bandwidth", "net.interval_bandwidth", "net.retransmits"),
        *("net.jitter", "net.lost", "net.datagrams", "tool.error"),
    ),
    kind=OutputKind.BENCHMARK,
    notes={"net.bandwidth": "With `-P`, the sum of the streams. With `--bidir`, by `direction`"},
    failure_lines=or_crash(_FAILURES),
    recognise=recognise,
    read=read,
)
