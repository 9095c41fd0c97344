"""fio, versions 2 and 3: its printed report, its JSON and its terse lines."""

import re
from collections import Counter
from decimal import Decimal

from evidence.formats.benchmarks import fio_terse
from evidence.formats.benchmarks.scanning import (
    TOOL_ERROR,
    Labels,
    percentile,
    scan,
    unit_spelling,
)
from evidence.formats.json_lines import Node, documents
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text

_FIGURE = r" *([0-9]{1,20}(?:\.[0-9]{1,20})?)"
_JOB = re.compile(r": \(groupid=[0-9]+, jobs=[0-9]+\): err= *(-?[0-9]+)[: ]")
_DIRECTION = re.compile(r"(read|write|trim|mixed) ?: (?:IOPS|io)=")
_IOPS = re.compile(rf"(?:IOPS|iops)={_FIGURE}([kKMG]?) ?,")
_BANDWIDTH = re.compile(rf"(?:BW|bw)={_FIGURE} ?([kKMGTP]?i?(?:B|bit)/s)")
_RUNTIME = re.compile(rf"(?:/|runt=){_FIGURE}msec")
_LATENCY = re.compile(r"(slat|clat|lat) \(([num]sec)\): min=")
_STATISTIC = re.compile(rf"(min|max|avg)={_FIGURE}([kKMG]?) ?,")
_PERCENTILES = re.compile(r"(slat|clat|lat) percentiles \(([num]sec)\):")
_PERCENTILE = re.compile(rf" ([0-9]{{1,3}}\.[0-9]{{1,9}})th=\[{_FIGURE}\]")
_ERRORS = re.compile(
    r"fio: (?:io_u error|pid=[0-9]+, err=|failed|file creation disallowed|engine \S+ not loadable"
    r"|job startup hung)|^verify: bad |verify failed at"
)
_SUFFIXES = {"": 1, "k": 10**3, "K": 10**3, "M": 10**6, "G": 10**9}
_JSON_LATENCY = re.compile(r"(slat|clat|lat)(?:_([nu]s))?")


def recognise(head: str) -> Match:
    if '"fio version"' in head or _JOB.search(head):
        return Match.CERTAIN
    if "%=" in head and fio_terse.JOB.search(head):
        return Match.CERTAIN
    return Match.LIKELY if re.search(r": \(g=[0-9]+\): rw=", head) else Match.NO


def read(text: Text, found: Collector) -> None:
    is_interrupted = is_json = is_printed = is_terse = False
    only_printed: Counter[tuple[str | None, bool]] = Counter()
    for _, line in scan(text, found, _ERRORS):
        is_interrupted |= "terminating on signal" in line
        is_json |= '"fio version"' in line
        is_printed |= ": (groupid=" in line
        if heading := _JOB.search(line):
            only_printed[line[: heading.start()].strip(), heading[1] == "0"] += 1
        is_terse |= bool(fio_terse.JOB.match(line))
    # An interrupted job reports error 0, like one that finished.
    without_error = "warn" if is_interrupted else "pass"
    # One run can print its results in all three forms.
    if is_json:
        for document in documents(text, found):
            for job in document.first("jobs", "client_stats"):
                _read_job(job, found, without_error)
                only_printed[job["jobname"].text, not job["error"].number] -= 1
        if +only_printed:
            _read_printed(text, found, without_error)
    elif is_terse and not is_printed:
        fio_terse.read(text, found, without_error)
    else:
        _read_printed(text, found, without_error)


def _read_printed(text: Text, found: Collector, without_error: str) -> None:
    job: Labels = {}
    direction: Labels = {}
    percentiles: re.Match[str] | None = None
    has_ended = False
    for number, raw in text.lines():
        line = raw.strip()
        if percentiles and line.startswith("|"):
            for rank, value in _PERCENTILE.findall(line.replace("|", " ")):
                labels = {**direction, "kind": percentiles[1], "percentile": percentile(rank)}
                unit = unit_spelling(percentiles[2])
                found.add("storage.latency", float(value), unit, line=number, labels=labels)
            continue
        percentiles = _PERCENTILES.match(line) if direction else None
        if heading := _JOB.search(line):
            job, direction, has_ended = {"test": line[: heading.start()]}, {}, False
            status = without_error if heading[1] == "0" else "fail"
            found.add("storage.status", status, line=number, labels=job)
        elif rates := _DIRECTION.match(line):
            direction = {**job, "direction": rates[1]}
            _add_rates(line, number, direction, found)
        elif direction and (latency := _LATENCY.match(line)):
            for stat, digits, suffix in _STATISTIC.findall(line):
                labels = {**direction, "kind": latency[1], "stat": stat}
                value, unit = _scaled(digits, suffix), unit_spelling(latency[2])
                found.add("storage.latency", value, unit, line=number, labels=labels)
        elif line.startswith("Run status group"):
            direction, has_ended = {}, True
    if not has_ended:
        found.cut_off("The report stops before its run status.")


def _scaled(digits: str, suffix: str) -> float:
    return float(Decimal(digits) * _SUFFIXES[suffix])


def _add_rates(line: str, number: int, labels: Labels, found: Collector) -> None:
    if bandwidth := _BANDWIDTH.search(line):
        found.add(
            "storage.bandwidth", float(bandwidth[1]), bandwidth[2], line=number, labels=labels
        )
        if bandwidth[0].startswith("bw"):
            found.warn("fio 2 prints KB and MB for powers of 1024. Its units are kept as printed.")
    if iops := _IOPS.search(line):
        found.add("storage.iops", _scaled(iops[1], iops[2]), line=number, labels=labels)
    if runtime := _RUNTIME.search(line):
        found.add("storage.runtime", float(runtime[1]), "ms", line=number, labels=labels)


def _read_job(job: Node, found: Collector, without_error: str) -> None:
    def add(metric: str, node: Node, unit: str | None, **labels: str) -> None:
        if node.present:
            found.add(metric, node.number, unit, line=node.line, labels={**names, **labels})

    names = {"test": job["jobname"].text, "node": job["hostname"].text}
    if (error := job["error"]).present:
        status = without_error if error.number == 0 else "fail"
        found.add("storage.status", status, line=error.line, labels=names)
    for direction in ("read", "write", "trim", "mixed"):
        figures = job[direction]
        if not any(figures[key].number for key in ("io_bytes", "total_ios", "bw", "iops")):
            continue
        add("storage.bandwidth", figures["bw"], "KiB/s", direction=direction)
        add("storage.iops", figures["iops"], None, direction=direction)
        add("storage.runtime", figures["runtime"], "ms", direction=direction)
        for key, latency in figures.items():
            # A latency that was not measured is all zeros.
            if not (kind := _JSON_LATENCY.fullmatch(key)) or not latency["mean"].number:
                continue
            unit, labels = kind[2] or "us", {"direction": direction, "kind": kind[1]}
            for name, stat in (("min", "min"), ("max", "max"), ("mean", "avg")):
                add("storage.latency", latency[name], unit, **labels, stat=stat)
            ranks = {percentile(rank): node for rank, node in latency["percentile"].items()}
            if any(node.number for node in ranks.values()):
                # Version 2 pads the list with percentile 0.
                for rank in (rank for rank in ranks if rank != "0"):
                    add("storage.latency", ranks[rank], unit, **labels, percentile=rank)


FORMAT = Format(
    id="fio",
    title="fio",
    command="fio --output-format=json JOBFILE",
    metrics={
        "storage.bandwidth": "Each job's bandwidth, by direction (KiB/s, or as printed)",
        "storage.iops": "Each job's operations a second, by direction",
        "storage.latency": "slat, clat and lat, by stat or percentile (ns, us or ms, as printed)",
        "storage.runtime": "How long each direction ran (ms)",
        "storage.status": "Each job: pass if it finished, warn if interrupted, fail on an error",
        **TOOL_ERROR,
    },
    recognise=recognise,
    read=read,
)
