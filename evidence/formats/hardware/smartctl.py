"""Reads smartctl's report on an NVMe, ATA or SCSI disk, as text or JSON."""

import re
from dataclasses import dataclass, field, replace
from datetime import datetime

from evidence.formats.benchmarks.scanning import printed_time, span_of
from evidence.formats.cleaning import contains
from evidence.formats.hardware.cells import Labels, report, unix_time
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.disk_health import (
    NVME_FIELDS,
    device_name,
    report_figure,
    report_member,
)
from evidence.formats.hardware.endings import whole_lines
from evidence.formats.hardware.outline import Field, Fields
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.json_lines import Node, documents
from evidence.formats.reader import Collector, Format, Match, snake_case
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind

_JSON = '"json_format_version"'
_BANNER = re.compile(r"^ {0,16}smartctl [0-9]+\.[0-9]+ .{0,80}\[", re.MULTILINE)
_SECTION = re.compile(r"=== START OF (INFORMATION|(?:READ )?SMART DATA) SECTION ===")
_FACTS = {
    **dict.fromkeys(("model_number", "device_model", "product"), "disk.model"),
    **dict.fromkeys(("firmware_version", "revision"), "disk.firmware"),
}
_FIGURES = {
    **NVME_FIELDS,
    "current_drive_temperature": "disk.temperature",
    "percentage_used_endurance_indicator": "disk.wear",
    "elements_in_grown_defect_list": "disk.reallocated_sectors",
}
_HEALTH = ("smart_overall_health_self_assessment_test_result", "smart_health_status")
#: By name, since makers give one number several meanings. The first of a metric's is read.
_ATTRIBUTES = {
    "Reallocated_Sector_Ct": "disk.reallocated_sectors",
    "Reallocate_NAND_Blk_Cnt": "disk.reallocated_sectors",
    "Current_Pending_Sector": "disk.pending_sectors",
    "Power_On_Hours": "disk.power_on_time",
    "Temperature_Celsius": "disk.temperature",
    "Airflow_Temperature_Cel": "disk.temperature",
}
# The raw value follows the column that says when it failed; `-x` prints fewer before that.
_ATTRIBUTE = re.compile(
    r"[0-9]{1,3} (\S+) .* (?:-|NOW|Past|FAILING_NOW|In_the_past) +([0-9]{1,20})"
)
_FAILURE = re.compile(
    r"Smartctl open device: |Read (?:NVMe Identify|Device Identity|NVMe SMART|SMART Data).*failed"
    r"|/dev/\S+: Un(?:able to detect|known USB)|A mandatory SMART command failed"
)
#: The bits of the exit status for a bad command and for a disk that did not open.
_NOT_READ = 0b11


@dataclass
class _Report:
    line: int
    fields: Fields = field(default_factory=dict)
    has_sections: bool = False
    #: It announced a table of health figures that has not come to its end.
    is_open: bool = False


def recognise(head: str) -> Match:
    if contains(head, _JSON) and '"smartctl"' in head:
        return Match.CERTAIN
    if contains(head, "=== START OF ") and _SECTION.search(head):
        return Match.CERTAIN
    return Match.LIKELY if contains(head, "smartctl ") and _BANNER.search(head) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    is_json = _JSON in text.head
    if is_json:
        reports = (one for one in documents(text, found) if "smartctl" in one)
        times = [_read_json(one, found) for one in reports]
    else:
        times = [_publish(one, found) for one in _reports(text, found)]
    return replace(coverage(found, has_closing=is_json), span=span_of(list(filter(None, times))))


def _read_json(root: Node, found: Collector) -> datetime | None:
    # The argument list is all that names a disk that could not be opened.
    paths = [one.text for one in root["smartctl"]["argv"] if (one.text or "").startswith("/dev/")]
    path = root["device"]["name"].text or next(iter(paths), None)
    disk = {"device": device_name(path) if path else None, "serial": root["serial_number"].text}
    if int(root["smartctl"]["exit_status"].number or 0) & _NOT_READ:
        said = (message["string"].text for message in root["smartctl"]["messages"])
        message = next(filter(None, said), "smartctl could not read the disk")
        report(found, "tool.error", message, root["smartctl"]["exit_status"].line, disk)
    passed = root["smart_status"]["passed"]
    if passed.present or root.complete:
        status = ("pass" if passed.value is True else "fail") if passed.present else None
        found.add("disk.status", status, line=passed.line, labels=disk)
    for metric, fact in (
        ("disk.model", root.first("model_name", "scsi_model_name")),
        ("disk.firmware", root.first("firmware_version", "scsi_revision", "revision")),
    ):
        if fact.text:
            report(found, metric, fact.text, fact.line, disk)
    log = root["nvme_smart_health_information_log"]
    figures = [(metric, log[key]) for key, metric in NVME_FIELDS.items()]
    if not log.present:
        figures = [
            ("disk.temperature", root["temperature"]["current"]),
            ("disk.power_on_time", root["power_on_time"]["hours"]),
            ("disk.wear", root["scsi_percentage_used_endurance_indicator"]),
            ("disk.reallocated_sectors", root["scsi_grown_defect_list"]),
        ]
    for metric, member in figures:
        report_member(found, metric, member, disk)
    for attribute in root["ata_smart_attributes"]["table"]:
        metric, raw = _ATTRIBUTES.get(attribute["name"].text or "", ""), attribute["raw"]["string"]
        if metric.endswith("_sectors") and raw.text:
            report(found, metric, raw.text.partition(" ")[0], raw.line, disk)
    return unix_time(str(root["local_time"]["time_t"].value))


def _reports(text: Text, found: Collector) -> list[_Report]:
    reports: list[_Report] = []
    for number, raw in whole_lines(text, found, lambda line: line.endswith(("PASSED", "FAILED!"))):
        line, section = raw.strip(), _SECTION.search(raw)
        is_another = (
            section and section[1] == "INFORMATION" and reports and reports[-1].has_sections
        )
        if is_another or _BANNER.match(line) or (section and not reports):
            reports.append(_Report(number))
        if _FAILURE.match(line):
            report(found, "tool.error", line, number)
        elif reports:
            _take(reports[-1], line, number)
    return reports


def _take(current: _Report, line: str, number: int) -> None:
    key, _, value = line.partition(":")
    if _SECTION.search(line):
        current.has_sections = True
    elif line.startswith(("SMART/Health Information", "General SMART Values", "ID# ATTRIBUTE")):
        current.is_open = True
    elif attribute := _ATTRIBUTE.match(line):
        current.fields.setdefault(attribute[1], Field(attribute[2], number))
    elif value.strip():
        current.fields.setdefault(snake_case(key), Field(value.strip(), number))
    has_attributes = not _ATTRIBUTES.keys().isdisjoint(current.fields)
    if key == "Media and Data Integrity Errors" or (not line and has_attributes):
        current.is_open = False


def _publish(printed: _Report, found: Collector) -> datetime | None:
    fields = printed.fields
    serial = fields.get("serial_number")
    disk: Labels = {"serial": serial.printed if serial else None}
    if health := next(filter(None, map(fields.get, _HEALTH)), None):
        word = health.printed.rstrip("!")
        status = "pass" if word in ("PASSED", "OK") else None if word == "UNKNOWN" else "fail"
        found.add("disk.status", status, line=health.line, labels=disk)
    if printed.is_open or not health:
        found.cut_off(f"The report from line {printed.line} stops before the disk's health.")
    for key in _FACTS.keys() & fields.keys():
        report(found, _FACTS[key], *fields[key], disk)
    reported = set()
    for key, metric in (_FIGURES | _ATTRIBUTES).items():
        # The air's temperature stands in only where no later row can hold the disk's own.
        is_doubtful = key == "Airflow_Temperature_Cel" and printed.is_open
        if key in fields and metric not in reported and not is_doubtful:
            reported.add(metric)
            report_figure(found, metric, *fields[key], disk)
    return printed_time(fields["local_time_is"].printed) if "local_time_is" in fields else None


FORMAT = Format(
    id="smartctl",
    title="Disk health",
    command="sudo smartctl -x -j /dev/nvme0",
    metrics=metric_names(
        "disk.status", *_FACTS.values(), *_FIGURES.values(), *_ATTRIBUTES.values(), "tool.error"
    ),
    kind=OutputKind.REPORT,
    recognise=recognise,
    read=read,
)
