"""Reads the BMC's event log, and what `ipmitool sel info` says of the room left in it."""

import re
from datetime import datetime

from evidence.errors import UnreadableOutput
from evidence.formats.cleaning import contains
from evidence.formats.hardware.cells import report
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import report_misfit, whole_lines
from evidence.formats.hardware.sel_events import kind_of, severity_of
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.formats.times import parse_time
from evidence.outputs import Coverage, OutputKind, Severity

EVENT = "sel.event"
_EMPTY = "SEL has no entries"
_DATE = r"Pre-Init|Unspecified|S\+[ 0-9/]{1,20}|[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}"
_DATED_ROW = re.compile(rf"^ {{0,16}}[0-9a-f]{{1,4}} \| +(?:{_DATE}) +\|[^|\n]{{8,30}}\|", re.M)
_RECORD = re.compile(r"[0-9a-f]{1,4}")
_STATES = ("Asserted", "Deasserted")
_FAILURE = re.compile(
    r"(?:Get|Reserve) SEL .{0,40}failed|Unable to reserve SEL|Could not open device"
    r"|Error: Unable to establish"
)
_STOPPED = ("Log full", "All event logging disabled")
_PART = re.compile(r"\bsel e?list +(?:last |first )?[0-9]")
_FULL = "the BMC's log is full, so it may lack newer events; save and clear it before a run"
_ENTRY_BYTES = 16


def recognise(head: str) -> Match:
    if contains(head, _EMPTY) and _EMPTY in map(str.strip, head.split("\n", 50)[:50]):
        return Match.CERTAIN
    is_marked = contains(head, "sserted") or contains(head, "| OEM record")
    return Match.CERTAIN if is_marked and _DATED_ROW.search(head) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    is_a_log, stopped_at = False, 0
    for number, raw in whole_lines(text, found, lambda line: line.endswith((_EMPTY, "sserted"))):
        line = raw.strip()
        record, *cells = (cell.strip() for cell in line.split("|"))
        if cells and _RECORD.fullmatch(record):
            is_a_log = True
            stopped_at = number if _read_entry(record, cells, number, found) in _STOPPED else 0
        elif _FAILURE.match(line):
            report(found, "tool.error", line, number)
        elif line == _EMPTY:
            is_a_log = True
        elif line in ("...", "…") or (cells and "sserted" in line):
            report_misfit(found, number)
    if not is_a_log and not found.batches():
        raise UnreadableOutput(
            f"This holds neither an entry of a BMC's log nor “{_EMPTY}”. "
            "Save the output of `sudo ipmitool sel elist 2>&1`."
        )
    if stopped_at:
        found.problem(Severity.LEFT_OUT, _FULL, line=stopped_at)
    if _PART.search(text.command or ""):
        found.problem(Severity.LEFT_OUT, "the command lists only part of the log", line=0)
    if not text.terminated and text.tail(1)[0][1].strip() not in ("", _EMPTY):
        found.cut_off(
            "The log's last line has no line ending, so the rest may be cut off. "
            "If it is whole, add a newline after it."
        )
    # A BMC's clock is often wrong, so its times say nothing of what the log covers.
    ending = found.ending(has_closing=False)
    return Coverage(hosts=(), cards=(), span=None, ending=ending, problems=found.problems())


def _read_entry(record: str, cells: list[str], line: int, found: Collector) -> str | None:
    """Report one entry, and return its event if that was asserted."""
    time = None
    if len(cells) > 2 and not cells[0].startswith("OEM record"):
        time, cells = _time(cells[0], cells[1]), cells[2:]
    sensor, state = cells[0], "Asserted"
    if sensor.startswith(("OEM record", "Linux kernel panic")):
        event, sensor = " ".join(cells), sensor.partition(":")[0]
    elif len(cells) > 2 and cells[2] in _STATES:
        event, state = cells[1].removesuffix("()").strip(), cells[2]
    elif len(cells) == 2:  # old releases print no state for some sensors
        event = cells[1]
    else:
        report_misfit(found, line)
        return None
    kind = kind_of(sensor)
    severity = severity_of(kind, event, is_asserted=state == "Asserted")
    labels = {"record": record, "sensor": sensor, "state": state.lower()}
    labels |= {"kind": kind, "severity": severity}
    found.add(EVENT, event or None, line=line, time=time, labels=labels)
    return event if state == "Asserted" else None


def _time(date: str, clock: str) -> datetime | None:
    """A wrong time could hide an event, so a doubtful one is dropped."""
    # Up to 1.8.18 the month comes first. Later releases follow the locale, and add a zone.
    is_month_first = re.fullmatch(r"[0-9:]{8}(?: [AP]M.*)?", clock) and "/" in date
    try:
        return parse_time(f"{date} {clock}", order="month" if is_month_first else None)
    except ValueError:
        return None


def recognise_info(head: str) -> Match:
    return Match.CERTAIN if contains(head, "SEL Information") and "Entries " in head else Match.NO


def read_info(text: Text, found: Collector) -> Coverage:
    has_ended = False
    for number, line in whole_lines(text, found, lambda line: line.endswith(("false", "true"))):
        key, _, value = (part.strip() for part in line.partition(":"))
        free = re.match(r"([0-9]{1,9}) bytes", value) if key == "Free Space" else None
        if key == "Percent Used":
            report(found, "sel.used", value, number)
        elif (free and int(free[1]) < _ENTRY_BYTES) or (key, value) == ("Overflow", "true"):
            found.problem(Severity.LEFT_OUT, _FULL, line=number, metrics=[EVENT])
        has_ended |= key == "Overflow"
    if not has_ended:
        found.cut_off("The report stops before it says whether the log has overflowed.")
    return coverage(found, has_closing=True)


FORMAT = Format(
    id="ipmi-sel",
    title="BMC event log",
    command="sudo ipmitool sel elist 2>&1",
    metrics=(EVENT, "tool.error"),
    kind=OutputKind.LOG,
    recognise=recognise,
    read=read,
    watches=frozenset([EVENT]),
)
INFO = Format(
    id="ipmi-sel-info",
    title="Room in the BMC event log",
    command="sudo ipmitool sel info",
    metrics=("sel.used",),
    kind=OutputKind.REPORT,
    recognise=recognise_info,
    read=read_info,
)
