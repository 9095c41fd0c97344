"""Reads `ibstat`."""

import re

from evidence.formats.cleaning import contains
from evidence.formats.fabric.failures import require_unfiltered
from evidence.formats.fabric.ports import Port, report_ports
from evidence.formats.hardware.cells import report
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import whole_lines
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind

# Asked about one port, ibstat puts a colon after `CA`.
_ADAPTER = re.compile(r"(?:CA|Switch|Router):? '([^'\n]{1,64})'")
_OPENING = re.compile(rf"{_ADAPTER.pattern}\s{{1,40}}(?:\w{{2,6}} type: |Port [0-9])")
_PORT = re.compile(r"Port ([0-9]{1,3}):")
_PORT_KEYS = {
    "State": "ib.state",
    "Physical state": "ib.physical_state",
    "Rate": "ib.rate",
    "Link layer": "ib.link_layer",
}
_WHOLE_ENDINGS = (": InfiniBand", ": Ethernet", ": Active", ": Down", ": LinkUp", "'")


def recognise(head: str) -> Match:
    if contains(head, " '") and _OPENING.search(head):
        return Match.CERTAIN
    return Match.WEAK if head[:1000].lstrip().startswith("ibpanic: ") else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    device = port = None
    ports: list[Port] = []
    ports_due = 0
    for number, raw in whole_lines(text, found, _is_safe):
        line = raw.strip()
        key, _, value = line.partition(":")
        if adapter := _ADAPTER.fullmatch(line):
            device, port, ports_due = adapter[1], None, 1
        elif heading := _PORT.fullmatch(line):
            port, ports_due = Port({"device": device, "port": heading[1]}), ports_due - 1
            ports.append(port)
        elif key == "Number of ports" and re.fullmatch(r" *[0-9]{1,3}", value):
            ports_due = int(value)
        elif key == "Firmware version":
            report(found, "ib.firmware", value, number, {"device": device})
        elif key in _PORT_KEYS and port and _PORT_KEYS[key] not in port.readings:
            # A rate may be followed by its encoding: `40 (FDR10)`.
            port.note(_PORT_KEYS[key], value.partition("(")[0], number)
        elif key == "ibpanic":
            # It names one adapter, but all that would have followed are missing too.
            report(found, "tool.error", line, number)
            found.cut_off("ibstat stopped with an error, so the list of adapters is incomplete.")
    report_ports(ports, _PORT_KEYS.values(), found)
    if ports_due > 0:
        found.cut_off("The output stops before the end of its last adapter.")
    require_unfiltered(text, found)
    return coverage(found, has_closing=False, cards=())


def _is_safe(line: str) -> bool:
    return line.rstrip().endswith(_WHOLE_ENDINGS) or line.lstrip().startswith("ibpanic:")


FORMAT = Format(
    id="ibstat",
    title="InfiniBand adapters and ports",
    command="ibstat",
    metrics=metric_names(*_PORT_KEYS.values(), "ib.firmware", "tool.error"),
    kind=OutputKind.REPORT,
    recognise=recognise,
    read=read,
)
