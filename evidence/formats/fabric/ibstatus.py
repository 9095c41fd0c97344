"""Reads `ibstatus`."""

import re

from evidence.formats.cleaning import contains
from evidence.formats.fabric.failures import (
    report_failure,
    require_unfiltered,
)
from evidence.formats.fabric.ports import ETHERNET, INFINIBAND, Port, report_ports
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import whole_lines
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind

_HEADING = re.compile(r"Infiniband device '([^'\n]{1,64})' port ([0-9]{1,3}) status:")
_FAILURE = re.compile(r"Fatal error: +(?:device '|No devices)")
_KEYS = {"state": "ib.state", "phys state": "ib.physical_state", "link_layer": "ib.link_layer"}
_RATE = re.compile(r"(\S+) Gb/sec(?: \(([0-9]{1,2})X.*)?")


def recognise(head: str) -> Match:
    if contains(head, "Infiniband device '") and _HEADING.search(head):
        return Match.CERTAIN
    return Match.WEAK if _FAILURE.match(head[:1000].lstrip()) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    ports: list[Port] = []
    port = None
    for number, raw in whole_lines(text, found, _is_safe):
        key, _, value = raw.strip().partition(":")
        if heading := _HEADING.search(raw):
            ports.append(port := Port({"device": heading[1], "port": heading[2]}))
        elif _FAILURE.search(raw):
            report_failure(found, raw, number)
        elif port and key == "rate":
            rate = _RATE.fullmatch(value.strip())
            port.note("ib.rate", rate[1] if rate else value, number)
            if rate and rate[2]:
                port.note("ib.width", rate[2], number)
        elif port and key in _KEYS:
            # A state follows its code: `4: ACTIVE`.
            port.note(_KEYS[key], value.rpartition(":")[2], number)
            if key == "link_layer":
                port = None
    report_ports(ports, (*_KEYS.values(), "ib.rate"), found)
    require_unfiltered(text, found)
    return coverage(found, has_closing=False, cards=())


def _is_safe(line: str) -> bool:
    return line.rstrip().endswith((INFINIBAND, ETHERNET, ")"))


FORMAT = Format(
    id="ibstatus",
    title="InfiniBand and RoCE ports",
    command="ibstatus",
    metrics=metric_names(*_KEYS.values(), "ib.rate", "ib.width", "tool.error"),
    kind=OutputKind.REPORT,
    recognise=recognise,
    read=read,
)
