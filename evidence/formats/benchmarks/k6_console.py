"""The summary that k6 prints, before and from version 1."""

import re
from decimal import Decimal

from evidence.formats.benchmarks.k6_counts import Counts
from evidence.formats.benchmarks.periods import Period
from evidence.formats.benchmarks.scanning import add_error, left_out, percentile
from evidence.formats.reader import Collector
from evidence.formats.text import Text, flagged_lines

FAILURE = re.compile(r"abortOnFail enabled, stopping test prematurely|(?:\] |msg=\")test aborted")

_SUMMARY = re.compile(r"(?:http_req_duration|http_reqs|iteration_duration)\.{2,99}: ")
_METRIC = re.compile(r"(?:([✓✗]) )?(\w{1,128}|\{ .{1,300}? \})\.{2,200}: (.*)")
_THRESHOLD = re.compile(r"([✓✗]) '(.{1,200})' \S")
_STATISTIC = re.compile(r"(?<!\S)(avg|min|med|max|p\(([0-9.]{1,9})\))=(\S{1,40})")
_NUMBER = r"[0-9]{1,15}(?:\.[0-9]{1,15})?"
_DURATION = re.compile(
    rf"(?:([0-9]{{1,9}})h)?(?:([0-9]{{1,9}})m(?=[0-9]))?({_NUMBER})(ns|[µμu]s|ms|s)"
)
_COUNTER = re.compile(rf"([0-9]{{1,15}}) +({_NUMBER})/s")
_SHARE = re.compile(r"[0-9.]+% +(?:([0-9]{1,15}) out of|✓ ([0-9]{1,15}) +✗) ([0-9]{1,15})")
_STATUSES = {"✓": "pass", "✗": "fail"}


def has_summary(text: str) -> bool:
    return "█ THRESHOLDS" in text or ("..: " in text and bool(_SUMMARY.search(text)))


def read(text: Text, found: Collector) -> list[Period]:
    periods, counts = [], Counts()
    section = subject = ""
    has_ended = False
    for number, raw, is_open in flagged_lines(text):
        line = raw.strip()
        if is_open and not has_ended:
            break
        if FAILURE.search(line):
            add_error(found, line, number)
        elif line.startswith("█ "):
            section = line[2:]
        elif section.startswith(("SCENARIO:", "GROUP:")):
            continue  # these repeat the metrics for a share of the requests
        elif section == "THRESHOLDS":
            has_ended = False
            if threshold := _THRESHOLD.match(line):
                _add_threshold(f"{subject}: {threshold[2]}", threshold[1], number, found)
            elif line:
                subject = subject.partition("{")[0] + line if line.startswith("{") else line
        elif (metric := _METRIC.match(line)) and not is_open:
            mark, name, figures = metric.groups()
            subject = subject.partition("{")[0] + name if name.startswith("{") else name
            if mark:  # the older summary gives one mark for all of a metric's thresholds
                _add_threshold(subject, mark, number, found)
            _add_figures(name, figures, number, found, counts)
            if name == "iterations":
                counts.check(found)
                periods.append(Period(seconds=counts.seconds))
                counts = Counts()
            has_ended = name == "iterations" or (has_ended and not name.startswith("http_"))
    if not has_ended:
        found.cut_off("The summary stops before its count of iterations.")
    return periods


def _add_threshold(test: str, mark: str, number: int, found: Collector) -> None:
    found.add("serve.threshold", _STATUSES[mark], line=number, labels={"test": test})


def _add_figures(name: str, figures: str, number: int, found: Collector, counts: Counts) -> None:
    if counter := _COUNTER.match(figures):
        count, rate = int(counter[1]), float(counter[2])
        counts.add_counter(name, count, rate, number)
        if name == "http_reqs":
            found.add("serve.requests", count, line=number)
            found.add("serve.throughput", rate, "req/s", line=number, labels={"kind": "requests"})
    elif share := _SHARE.match(figures):
        hits = int(share[1] or share[2])
        total = int(share[3]) + (0 if share[1] else hits)
        counts.add_share(name, hits, total, number)
        if name == "http_req_failed":
            found.add("serve.failures", hits, line=number)
            # The printed percentage is cut to two decimals, which shows a few failures as none.
            found.add("serve.error_rate", hits / total if total else None, line=number)
    elif name in ("http_reqs", "http_req_failed"):
        left_out(found, number, "its figures are not as k6 prints them")
    elif name == "http_req_duration":
        for stat, rank, printed in _STATISTIC.findall(figures):
            rank = "50" if stat == "med" else rank
            labels = {"percentile": percentile(rank)} if rank else {"stat": stat}
            value, unit = _duration(printed)
            # A request that never connected is timed as 0.
            value = value if stat == "min" else value or None
            found.add("serve.latency", value, unit, line=number, labels={"kind": "e2e", **labels})


def _duration(printed: str) -> tuple[float | None, str]:
    """`524.25µs`, `1.2s` or `1m5s`, in its last unit."""
    if not (duration := _DURATION.fullmatch(printed)):
        return None, "ms"
    hours, minutes, last, unit = duration.groups()
    value = 3600 * int(hours or 0) + 60 * int(minutes or 0) + Decimal(last)
    return float(value), "us" if unit[0] in "µμ" else unit
