"""Reads `nvme smart-log`, as text or JSON."""

import re

from evidence.formats.cleaning import contains
from evidence.formats.hardware.cells import Labels, report
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.disk_health import (
    NVME_FIELDS,
    ZERO_CELSIUS,
    report_figure,
    report_member,
)
from evidence.formats.hardware.endings import whole_lines
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.json_lines import documents
from evidence.formats.reader import Collector, Format, Match, snake_case
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind

_TITLE = re.compile(r"^ {0,16}Smart Log for NVME device:(\S+) ", re.MULTILINE)
_JSON_KEY = '"avail_spare"'
_FAILURE = re.compile(r"NVMe [Ss]tatus:|smart log: |/dev/nvme\S+: |Failed to open")
_UNFINISHED = "A disk's log stops before its count of media errors."


def recognise(head: str) -> Match:
    if contains(head, "Smart Log for NVME") and _TITLE.search(head):
        return Match.CERTAIN
    return Match.LIKELY if contains(head, _JSON_KEY) and '"critical_warning"' in head else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    if _JSON_KEY in text.head:
        _read_json(text, found)
    disk: Labels | None = None
    for number, raw in whole_lines(text, found, _is_whole):
        key, _, value = (line := raw.strip()).partition(":")
        if title := _TITLE.match(line):
            if disk:
                found.cut_off(_UNFINISHED)
            disk = {"device": title[1]}
        elif _FAILURE.match(line):
            report(found, "tool.error", line, number)
        elif disk and (metric := NVME_FIELDS.get(snake_case(key))):
            report_figure(found, metric, value.strip(), number, disk)
            if metric == "disk.media_errors":
                disk = None  # a vendor's own page may follow
    if disk:
        found.cut_off(_UNFINISHED)
    return coverage(found, has_closing=False)


def _is_whole(line: str) -> bool:
    """Whether a last line without a newline can be read: its value is whole, or is not wanted."""
    key, colon, _ = line.partition(" : ")
    return line.endswith(("%", "}")) or bool(colon and snake_case(key) not in NVME_FIELDS)


def _read_json(text: Text, found: Collector) -> None:
    for log in (document for document in documents(text, found) if "avail_spare" in document):
        for key, metric in NVME_FIELDS.items():
            member = log[key].within("value")
            if key == "temperature" and member.number is not None:
                report(found, metric, str(member.number - ZERO_CELSIUS), member.line)
            else:
                report_member(found, metric, member, {})


FORMAT = Format(
    id="nvme-smart-log",
    title="NVMe health log",
    command="sudo nvme smart-log /dev/nvme0",
    metrics=metric_names(*NVME_FIELDS.values(), "tool.error"),
    kind=OutputKind.REPORT,
    recognise=recognise,
    read=read,
)
