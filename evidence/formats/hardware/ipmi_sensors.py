"""Reads `ipmitool sensor`, `ipmitool sdr`, `ipmitool sdr elist` and FreeIPMI's `ipmi-sensors`."""

import re
from functools import lru_cache
from typing import NamedTuple

from evidence.formats.hardware.cells import report
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import report_unfinished
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text, flagged_lines
from evidence.outputs import Coverage, OutputKind, Severity

_UNITS = {
    **dict.fromkeys(("degrees C", "C"), "degC"),
    **dict.fromkeys(("degrees F", "F"), "degF"),
    **dict.fromkeys(("Watts", "W"), "W"),
    **dict.fromkeys(("Volts", "V"), "V"),
    **dict.fromkeys(("Amps", "A"), "A"),
    **dict.fromkeys(("percent", "%"), "%"),
    "RPM": "RPM",
}
_NO_UNIT = ("", "unspecified", "N/A")
_NO_READING = ("na", "n/a", "no reading", "disabled", "not readable")
_STATUS = re.compile(r"ok|ns|na|us|[lu]?(?:nc|cr|nr)|0x[0-9a-f]{4}", re.IGNORECASE)
_QUANTITY = re.compile(r"(-?[0-9]{1,15}(?:\.[0-9]{1,9})?)(?: ([^,]{1,30}))?(?:, .*)?")
_SENSOR_NUMBER = re.compile(r"[0-9A-Fa-f]{2}h")
_ANALOGUE_TYPES = ("Temperature", "Voltage", "Current", "Fan")
#: A discrete sensor's status is `ok` whenever it could be read, whatever it says.
_FAULT = re.compile(
    r"Failure detected|Predictive failure(?! deasserted)|(?:AC|input) (?:lost|out-of-range)"
    r"|Redundancy (?:Lost|Degraded)|Non-Redundant: ?(?:Insufficient|Sufficient.{1,12}from Red)"
    r"|Config(?:uration)? Error|Transition to (?:Critical|Non-recoverable|Degraded)|Limit Exceeded"
    r"|Uncorrectable|Thermal Trip|Critical Overtemperature|\b[IPS]ERR\b|Machine Check|Drive Fault"
    r"|In (?:Critical|Failed) Array|Scrub Failed|Bus Fatal Error|control failure",
    re.IGNORECASE,
)
POWER_SUPPLY = re.compile(r"(?i)(?<![a-z])PSU?(?![a-z])|power.?suppl")
_SUPPLIED = re.compile("Presence detected|Fully Redundant")
_FAILURE = re.compile(r"Could not open device at|Error[: ]|Unable to |Get SDR \w{4} command failed")
_FREEIPMI_COLUMNS = {
    6: ["ID", "Name", "Type", "Reading", "Units", "Event"],
    7: ["ID", "Name", "Type", "State", "Reading", "Units", "Event"],
}


class _Sensor(NamedTuple):
    name: str
    status: str | None
    #: A number with its unit, words for no reading, or a discrete sensor's state.
    reading: str
    events: str = ""
    #: IPMI's number for the kind of part, as `10.1` for the first power supply.
    entity: str = ""


def recognise(head: str) -> Match:
    if "|" not in head:
        return Match.NO
    rows = [_cells(line) for line in head.split("\n", 200)[:200] if line.strip()]
    if any(map(_is_header, rows)):
        return Match.CERTAIN
    sensors = sum(_sensor(cells, None) is not None for cells in rows)
    return Match.LIKELY if sensors and 2 * sensors >= len(rows) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    header = None
    for number, line, unfinished in flagged_lines(text):
        cells = _cells(line)
        if _is_header(cells):
            header = cells
        elif sensor := _sensor(cells, header):
            # Only `sdr elist` ends its rows with the reading.
            if unfinished and len(cells) == 5 and _may_be_cut(sensor.reading):
                report_unfinished(found, number)
                sensor = sensor._replace(reading="")
            _publish(sensor, number, found, unfinished)
        elif len(cells) == 1 and _FAILURE.match(cells[0]):
            report(found, "tool.error", line, number)
        elif unfinished:
            report_unfinished(found, number)
        elif len(cells) > 1:
            problem = "the row is in no known sensor layout, and is left out"
            found.problem(Severity.LEFT_OUT, problem, line=number)
    return coverage(found, has_closing=False, cards=())


def _cells(line: str) -> list[str]:
    return list(map(str.strip, line.split("|")))


def _is_header(cells: list[str]) -> bool:
    return cells[:2] == ["ID", "Name"] and {"Reading", "Units"} <= set(cells)


def _sensor(cells: list[str], header: list[str] | None) -> _Sensor | None:
    if len(cells) < 3 or not cells[0]:
        return None
    if len(cells) == 3 and _STATUS.fullmatch(cells[2]) and _is_reading(cells[1]):
        return _Sensor(cells[0], cells[2], cells[1])
    if len(cells) == 5 and _SENSOR_NUMBER.fullmatch(cells[1]) and _STATUS.fullmatch(cells[2]):
        return _Sensor(cells[0], cells[2], cells[4], events=cells[4], entity=cells[3])
    if len(cells) == 10 and _STATUS.fullmatch(cells[3]) and _is_reading(cells[1]):
        return _Sensor(cells[0], cells[3], "" if cells[2] == "discrete" else " ".join(cells[1:3]))
    # Without its header, FreeIPMI shows itself by its quoted events.
    if header is None and cells[-1].startswith(("'", "N/A")):
        header = _FREEIPMI_COLUMNS.get(len(cells))
    if header is None or len(cells) != len(header) or not cells[0].isdecimal():
        return None
    row = dict(zip(header, cells, strict=True))
    is_analogue = row["Units"] not in _NO_UNIT or row.get("Type") in _ANALOGUE_TYPES
    reading = f"{row['Reading']} {row['Units']}" if is_analogue or row["Reading"] != "N/A" else ""
    return _Sensor(row["Name"], row.get("State"), reading, row.get("Event", ""))


def _is_reading(cell: str) -> bool:
    return cell.lower() in _NO_READING or cell.startswith("0x") or bool(_QUANTITY.fullmatch(cell))


def _may_be_cut(reading: str) -> bool:
    """A number may have lost digits, and a list of states the fault at its end."""
    has_unit = re.search("degrees [CF]|Watts|Volts|Amps|percent|RPM", reading)
    return not has_unit and reading.lower() not in _NO_READING


@lru_cache(maxsize=1024)
def _is_a_fault(events: str) -> bool:
    return bool(_FAULT.search(events))


def _publish(sensor: _Sensor, line: int, found: Collector, may_lack_a_fault: bool) -> None:
    labels = {"sensor": sensor.name}
    reading = sensor.reading.strip()
    first_word, _, rest = reading.partition(" ")
    if quantity := _QUANTITY.fullmatch(reading):
        unit = None if (quantity[2] or "") in _NO_UNIT else _UNITS.get(quantity[2], quantity[2])
        found.add("sensor.reading", float(quantity[1]), unit, line=line, labels=labels)
    elif reading.lower() in _NO_READING or first_word in ("na", "N/A"):
        found.add("sensor.reading", None, _UNITS.get(rest), line=line, labels=labels)
    if sensor.status is not None:
        # What `sdr` calls `ns`, a sensor with no part behind it, `sensor` calls `na`.
        status = {"na": "ns", "n/a": None, "": None}.get(word := sensor.status.lower(), word)
        found.add("sensor.status", status, line=line, labels=labels)
    if has_fault := _is_a_fault(sensor.events):
        found.add("tool.error", sensor.events, line=line, labels=labels)
    if sensor.entity.startswith("10.") or POWER_SUPPLY.search(sensor.name):
        if has_fault:
            found.add("psu.health", "fail", line=line, labels=labels)
        elif _SUPPLIED.search(sensor.events) and may_lack_a_fault:
            report_unfinished(found, line)
        elif _SUPPLIED.search(sensor.events):
            found.add("psu.health", "pass", line=line, labels=labels)


FORMAT = Format(
    id="ipmi-sensors",
    title="IPMI sensors",
    command="sudo ipmitool sdr elist",
    metrics=metric_names("sensor.reading", "sensor.status", "psu.health", "tool.error"),
    kind=OutputKind.REPORT,
    recognise=recognise,
    read=read,
)
