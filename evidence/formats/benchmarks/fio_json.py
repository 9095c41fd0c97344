"""fio's JSON report, from one machine or from the clients of a server."""

import re
from collections.abc import Iterator

from evidence.formats.benchmarks.periods import Period, unix_time
from evidence.formats.benchmarks.scanning import add_error, add_setting, percentile
from evidence.formats.json_lines import Node, documents
from evidence.formats.reader import Collector
from evidence.formats.text import Text
from evidence.outputs import Severity

NO_IO = "the null engine only pretends to read and write"

_DIRECTIONS = ("read", "write", "trim", "mixed")
_LATENCY = re.compile(r"(slat|clat|lat)(?:_([nu]s))?")
_SETTINGS = ("direct", "iodepth", "ioengine")
#: The date and the elapsed time are each rounded to a second.
_ROUNDING_SECONDS = 2


def jobs(report: Node) -> Node:
    return report.first("jobs", "client_stats")


def final_reports(text: Text, found: Collector) -> Iterator[Node]:
    """Each run's last report. With --status-interval, those before it are totals so far."""
    held = None
    for report in documents(text, found):
        if held is not None and not _continues(held, report):
            yield held
        held = report
    if held is not None:
        yield held


def _continues(earlier: Node, later: Node) -> bool:
    def described(report: Node) -> list[object]:
        own = ((job["jobname"].value, job["job options"].value) for job in jobs(report))
        return [report["global options"].value, *own]

    dates, elapsed = (
        [report["timestamp"].number or 0 for report in (earlier, later)],
        [_elapsed(report) for report in (earlier, later)],
    )
    return (
        later.complete
        and all(dates)
        and 0 < elapsed[0] <= elapsed[1]
        and any(job["eta"].number for job in jobs(earlier))
        and not any(job["error"].number for job in jobs(earlier))
        and abs((dates[1] - elapsed[1]) - (dates[0] - elapsed[0])) <= _ROUNDING_SECONDS
        and described(earlier) == described(later)
    )


def _elapsed(report: Node) -> float:
    """Seconds since fio started, ramp time included."""
    return max((job["elapsed"].number or 0 for job in jobs(report)), default=0)


def read_report(report: Node, found: Collector, without_error: str) -> Period:
    ms_by_group: dict[float | None, float] = {}
    for job in jobs(report):
        _read_job(job, found, without_error)
        own, shared = job["job options"], report["global options"]
        options = {name: own[name].text or shared[name].text for name in _SETTINGS}
        for name, value in options.items():
            if value:
                add_setting(found, name, value)
        if options["ioengine"] == "null":
            found.problem(Severity.FAILED, NO_IO, line=job.line)
        group, runtimes = job["groupid"].number, (job[d]["runtime"].number for d in _DIRECTIONS)
        ms_by_group[group] = max([ms_by_group.get(group, 0), *filter(None, runtimes)])
    seconds = _elapsed(report) or sum(ms_by_group.values()) / 1000
    return Period(unix_time(report["timestamp"].number), seconds or None)


def _read_job(job: Node, found: Collector, without_error: str) -> None:
    def add(metric: str, node: Node, unit: str | None, **labels: str) -> None:
        if node.present:
            found.add(metric, node.number, unit, line=node.line, labels={**names, **labels})

    # The clients' total carries the name of the one that reported last.
    test = job["jobname"].text
    names = {"test": test, "node": None if test == "All clients" else job["hostname"].text}
    names["description"] = job["desc"].text or None
    # With continue_on_error, a job goes on and may still report error 0.
    if errors := job["total_err"].number:
        add_error(found, f"{errors:.0f} I/O errors", job["total_err"].line, names)
    if (error := job["error"]).present:
        status = without_error if error.number == 0 else "fail"
        found.add("storage.status", status, line=error.line, labels=names)
    for direction in _DIRECTIONS:
        figures = job[direction]
        if not any(figures[key].number for key in ("io_bytes", "total_ios", "bw", "iops")):
            continue
        add("storage.bandwidth", figures["bw"], "KiB/s", direction=direction)
        add("storage.iops", figures["iops"], None, direction=direction)
        add("storage.runtime", figures["runtime"], "ms", direction=direction)
        for key, latency in figures.items():
            # A latency that was not measured is all zeros.
            if not (kind := _LATENCY.fullmatch(key)) or not latency["mean"].number:
                continue
            unit, labels = kind[2] or "us", {"direction": direction, "kind": kind[1]}
            for name, stat in (("min", "min"), ("max", "max"), ("mean", "avg")):
                add("storage.latency", latency[name], unit, **labels, stat=stat)
            ranks = {percentile(rank): node for rank, node in latency["percentile"].items()}
            if any(node.number for node in ranks.values()):
                # Version 2 pads the list with percentile 0.
                for rank in (rank for rank in ranks if rank != "0"):
                    add("storage.latency", ranks[rank], unit, **labels, percentile=rank)
