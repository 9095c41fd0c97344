"""fio, versions 2 and 3: its printed report, its JSON and its terse lines."""

import re
from collections import Counter
from decimal import Decimal

from evidence.formats.benchmarks import fio_json, fio_terse
from evidence.formats.benchmarks.periods import Period, joint_span
from evidence.formats.benchmarks.scanning import (
    Labels,
    add_error,
    left_out,
    percentile,
    printed_time,
    scan,
    unit_spelling,
)
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.outputs import Coverage, OutputKind, Severity

_FIGURE = r" *([0-9]{1,20}(?:\.[0-9]{1,20})?)"
_JOB = re.compile(r": \(groupid=(?P<group>[0-9]+), jobs=[0-9]+\): err= *(?P<error>-?[0-9]+)[: ]")
_ANNOUNCED = re.compile(r": \(g=[0-9]+\): rw=")
_DATE = re.compile(r": (\w{3} \w{3} [ 0-9]{1,2} [0-9:]{8} [0-9]{4})$")
_IGNORED_ERRORS = re.compile(r"errors +: total=[1-9]")
_DIRECTION = re.compile(r"(read|write|trim|mixed) ?: (?:IOPS|io)=")
_IOPS = re.compile(rf"(?:IOPS|iops)={_FIGURE}([kKMG]?) ?,")
_BANDWIDTH = re.compile(rf"(?:BW|bw)={_FIGURE} ?([kKMGTP]?i?(?:B|bit)/s)")
_RUNTIME = re.compile(rf"(?:/|runt=){_FIGURE}msec")
_LATENCY = re.compile(r"(slat|clat|lat) \(([num]sec)\): min=")
_STATISTIC = re.compile(rf"(min|max|avg)={_FIGURE}([kKMG]?) ?,")
_PERCENTILES = re.compile(r"(slat|clat|lat) percentiles \(([num]sec)\):")
_PERCENTILE = re.compile(rf" ([0-9]{{1,3}}\.[0-9]{{1,9}})th=\[{_FIGURE}\]")
_ERRORS = re.compile(
    r"fio: (?:io_u error|pid=[0-9]+, (?:err=|got signal=(?!15|2\b))|failed"
    r"|file creation disallowed|engine \S+ not loadable|job startup hung)"
    r"|^verify: bad |verify failed at"
)
_SUFFIXES = {"": 1, "k": 10**3, "K": 10**3, "M": 10**6, "G": 10**9}


def recognise(head: str) -> Match:
    if '"fio version"' in head or ("(groupid=" in head and _JOB.search(head)):
        return Match.CERTAIN
    if "%=" in head and fio_terse.JOB.search(head):
        return Match.CERTAIN
    return Match.LIKELY if "): rw=" in head and _ANNOUNCED.search(head) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    is_interrupted = is_json = is_printed = is_terse = False
    only_printed: Counter[tuple[str | None, bool]] = Counter()
    for number, line in scan(text, found, _ERRORS):
        is_interrupted |= "terminating on signal" in line
        is_json |= '"fio version"' in line
        is_printed |= ": (groupid=" in line
        if heading := _JOB.search(line):
            only_printed[line[: heading.start()].strip(), heading["error"] == "0"] += 1
        if "ioengine=null" in line and _ANNOUNCED.search(line):
            found.problem(Severity.FAILED, fio_json.NO_IO, line=number)
        is_terse |= bool(fio_terse.JOB.match(line))
    # An interrupted job reports error 0, like one that finished.
    without_error = "warn" if is_interrupted else "pass"
    # One run can print its results in all three forms.
    if is_json:
        periods = []
        for report in fio_json.final_reports(text, found):
            periods.append(fio_json.read_report(report, found, without_error))
            for job in fio_json.jobs(report):
                only_printed[job["jobname"].text, not job["error"].number] -= 1
        if +only_printed:
            _read_printed(text, found, without_error)
    elif is_terse and not is_printed:
        periods = fio_terse.read(text, found, without_error)
    else:
        periods = _read_printed(text, found, without_error)
    return Coverage(
        hosts=found.hosts(),
        cards=(),
        span=joint_span(periods),
        ending=found.ending(has_closing=is_json or is_printed),
        problems=found.problems(),
    )


def _read_printed(text: Text, found: Collector, without_error: str) -> list[Period]:
    periods: list[Period] = []
    # A group's jobs run together, and groups one after another.
    seconds_by_group: dict[str, float] = {}
    group, date = "", None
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
            group, printed = heading["group"], _DATE.search(line)
            date = printed_time(printed[1]) if printed else None
            status = without_error if heading["error"] == "0" else "fail"
            found.add("storage.status", status, line=number, labels=job)
        elif rates := _DIRECTION.match(line):
            direction = {**job, "direction": rates[1]}
            seconds = _add_rates(line, number, direction, found)
            seconds_by_group[group] = max(seconds, seconds_by_group.get(group, 0))
        elif direction and (latency := _LATENCY.match(line)):
            for stat, digits, suffix in _STATISTIC.findall(line):
                labels = {**direction, "kind": latency[1], "stat": stat}
                value, unit = _scaled(digits, suffix), unit_spelling(latency[2])
                found.add("storage.latency", value, unit, line=number, labels=labels)
        elif line.startswith("Run status group"):
            if not has_ended:
                periods.append(Period(date, sum(seconds_by_group.values()) or None))
            direction, has_ended, seconds_by_group = {}, True, {}
        elif _IGNORED_ERRORS.match(line):
            add_error(found, line, number, job)
        elif _ANNOUNCED.search(line):
            if job and not has_ended:
                found.cut_off("A report stops before its run status.")
            job, direction, has_ended = {}, {}, False
    if not has_ended:
        found.cut_off("The report stops before its run status.")
        periods.append(Period(date))
    return periods


def _scaled(digits: str, suffix: str) -> float:
    return float(Decimal(digits) * _SUFFIXES[suffix])


def _add_rates(line: str, number: int, labels: Labels, found: Collector) -> float:
    """Returns the seconds that the direction ran for."""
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
    if not (bandwidth and iops and runtime):
        left_out(found, number, "its bandwidth, IOPS or run time cannot be read")
    return float(runtime[1]) / 1000 if runtime else 0


FORMAT = Format(
    id="fio",
    title="fio",
    command="fio --output-format=json JOBFILE",
    kind=OutputKind.BENCHMARK,
    metrics=(
        "storage.bandwidth",
        "storage.iops",
        "storage.latency",
        "storage.runtime",
        "storage.status",
        TOOL_ERROR,
    ),
    notes={
        "storage.bandwidth": "Each job's, in KiB/s or as printed",
        "storage.latency": "slat, clat and lat",
        "storage.status": "Each job: pass if it finished, warn if interrupted, fail on an error",
    },
    failure_lines=_ERRORS,
    recognise=recognise,
    read=read,
)
