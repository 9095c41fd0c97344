"""Reads `ibv_devinfo`, with rates if it was run with `-v`."""

import re

from evidence.formats import commands
from evidence.formats.cleaning import contains
from evidence.formats.fabric.failures import (
    report_failure,
    require_unfiltered,
)
from evidence.formats.fabric.ports import ETHERNET, INFINIBAND, Port, port_rate, report_ports
from evidence.formats.hardware.cells import report
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import whole_lines
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind

_OPENING = re.compile(r"hca_id:\s{1,40}\S{1,64}\s{1,80}transport:")
_FAILURE = re.compile(
    r"No IB devices found|Failed to get IB devices list|IB device '.{1,64}' wasn't found"
    r"|Failed to (?:open device$|query (?:device|port \d+) props)"
)
# `transport` says InfiniBand of Ethernet ports too.
_PORT_KEYS = {"state": "ib.state", "active_mtu": "ib.mtu", "link_layer": "ib.link_layer"}


def recognise(head: str) -> Match:
    if contains(head, "hca_id:") and _OPENING.search(head):
        return Match.CERTAIN
    return Match.WEAK if _FAILURE.match(head[:1000].lstrip()) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    ports: list[Port] = []
    ports_due: dict[str, int] = {}
    device = port = None
    shows_one_port = commands.arguments(text.command, "ibv_devinfo", ["-i"]).has("-i", "--ib-port")
    for number, raw in whole_lines(text, found, _is_safe):
        key, _, rest = raw.strip().partition(":")
        # The number in brackets is the value's code.
        value = rest.partition("(")[0].strip()
        if key == "hca_id":
            device, port = value, None
            ports_due[device] = 1
        elif _FAILURE.match(raw.strip()):
            report_failure(found, raw, number)
        elif device is None:
            continue
        elif key == "fw_ver":
            report(found, "ib.firmware", value, number, {"device": device})
        elif key == "phys_port_cnt" and re.fullmatch("[0-9]{1,3}", value) and not shows_one_port:
            ports_due[device] = int(value)
        elif key == "port":
            ports.append(port := Port({"device": device, "port": value}))
            ports_due[device] -= 1
        elif port:
            _note(port, key, value, number)
    report_ports(ports, _PORT_KEYS.values(), found)
    if any(count > 0 for count in ports_due.values()):
        found.cut_off("The output stops before the last port of an adapter.")
    require_unfiltered(text, found)
    return coverage(found, has_closing=False, cards=())


def _note(port: Port, key: str, value: str, line: int) -> None:
    if key in _PORT_KEYS and _PORT_KEYS[key] not in port.readings:
        port.note(_PORT_KEYS[key], value, line)
    elif key == "phys_state":
        port.note("ib.physical_state", value, line)
    elif key == "active_width":
        port.note("ib.width", value.removesuffix("X"), line)
    elif key == "active_speed" and (width := port.readings.get("ib.width")):
        port.note("ib.rate", port_rate(width.printed, value.removesuffix(" Gbps")), line)


def _is_safe(line: str) -> bool:
    return "GID[" in line or line.rstrip().endswith((INFINIBAND, ETHERNET, ")", " found"))


FORMAT = Format(
    id="ibv-devinfo",
    title="RDMA adapters and ports",
    command="ibv_devinfo -v",
    metrics=metric_names(
        *_PORT_KEYS.values(),
        "ib.firmware",
        "ib.physical_state",
        "ib.rate",
        "ib.width",
        "tool.error",
    ),
    kind=OutputKind.REPORT,
    recognise=recognise,
    read=read,
)
