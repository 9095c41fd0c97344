"""The report of `iperf3 -J`."""

import re
from dataclasses import replace

from evidence.formats.benchmarks.scanning import add_error, left_out, span_of
from evidence.formats.fabric.iperf3_results import Results, Row, report_results
from evidence.formats.hardware.cells import unix_time
from evidence.formats.hardware.coverage import coverage
from evidence.formats.json_lines import Node, documents
from evidence.formats.reader import Collector
from evidence.formats.text import Text
from evidence.outputs import Coverage

OPENING = re.compile(r'"connected":\s{0,9}\[\s{0,40}(?:\]|\{\s{0,40}"(?:socket|local_|remote_))')
_FIGURES = {
    "retransmits": "net.retransmits",
    "jitter_ms": "net.jitter",
    "lost_packets": "net.lost",
    "packets": "net.datagrams",
}


def read(text: Text, found: Collector) -> Coverage:
    hosts, times, seconds = [], [], 0.0
    for document in documents(text, found):
        start, error = document["start"], document["error"]
        if "connected" not in start:
            continue
        results = Results(is_server="accepted_connection" in start, has_failed=error.present)
        _read_test(document, results, found)
        report_results(results, found)
        if error.present:
            add_error(found, error.text or "iperf3 failed", error.line)
        elif not any(row.side for row in results.rows):
            found.cut_off("A test has no summary.")
        # It is what `uname -a` prints.
        hosts += (start["system_info"].text or "").split()[1:2]
        times.append(unix_time(str(start["timestamp"]["timesecs"].value)))
        seconds += results.seconds
    covered = coverage(found, has_closing=True, cards=())
    span = span_of([time for time in times if time], seconds or None)
    return replace(covered, hosts=tuple(dict.fromkeys(hosts)), span=span)


def _read_test(document: Node, results: Results, found: Collector) -> None:
    def add(total: Node, direction: str | None, side: str | None = None) -> None:
        if not total.present or not total.complete or total["omitted"].value:
            return
        rate = total["bits_per_second"]
        if rate.number is None:
            left_out(found, rate.line, "the rate is not a number")
            return
        numbers = ((metric, total[key].number) for key, metric in _FIGURES.items())
        figures = tuple((metric, number) for metric, number in numbers if number is not None)
        results.rows.append(Row(rate.line, rate.number, "b/s", direction, side, figures))
        results.seconds = max(results.seconds, total["end"].number or 0)

    end = document["end"]
    directions: dict[str, str | None] = {"": None}
    if "sum_bidir_reverse" in document["intervals"][0]:
        directions = {"": "to_server", "_bidir_reverse": "to_client"}
    for suffix, direction in directions.items():
        for interval in document["intervals"]:
            add(interval[f"sum{suffix}"], direction)
        if f"sum_sent{suffix}" in end:
            add(end[f"sum_sent{suffix}"], direction, "sender")
            add(end[f"sum_received{suffix}"], direction, "receiver")
        elif end.complete:  # older releases have one summary for UDP
            add(end[f"sum{suffix}"], direction, "receiver" if results.is_server else "sender")
