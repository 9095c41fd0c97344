"""Reads `ibnetdiscover`: its topology file, which ibdiagnet writes too, or its `-p` list."""

import re
from dataclasses import replace

from evidence.formats.benchmarks.scanning import left_out, printed_time, span_of
from evidence.formats.cleaning import contains
from evidence.formats.fabric.cables import End, Link, report_link, require_both_ends
from evidence.formats.fabric.failures import (
    DIAGS_FAILURE,
    report_failure,
    require_unfiltered,
)
from evidence.formats.fabric.ports import INFINIBAND
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import whole_lines
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind

_GUID = "[0-9a-fA-F]{1,16}"
_NODE = re.compile(rf'(?:Switch|Ca|Rt)\s+[0-9]+ "[SHR]-({_GUID})"\s+# "(.*)"')
_SPEED = r"([0-9]{1,2}|\?\?)x ?(\S+)"
# Brackets after a port hold its GUID, its cage or its number on a chassis.
_CABLE = re.compile(
    rf'\[([0-9]{{1,3}})\][^"]{{0,80}}"[SHR]-({_GUID})"\[([0-9]{{1,3}})\][^"#]{{0,80}}'
    rf'#[^"]{{0,40}}"(.*)" lid [0-9]+(?: lmc [0-9]+)? {_SPEED}'
)
_LISTED_END = rf"(?:CA|SW|RT) +[0-9]+ +([0-9]{{1,3}}) 0x({_GUID})"
_LISTED_PORT = re.compile(
    rf"{_LISTED_END} (\S+?)x? (\S+) +(?:- {_LISTED_END} \( '(.*)' - '(.*)' \)|'(.*)')$"
)
_ROW_START = re.compile(rf'\[[0-9]{{1,3}}\][\s(\["]|{_LISTED_END}|(?:Switch|Ca|Rt)\s+[0-9]+ "')
_GENERATED = re.compile(r"# (?:Topology file: generated on|File created at +:) (.+)")
_NODE_GUID = re.compile(r"(?:switch|ca)guid=0x[0-9a-f]")
_LISTED_START = re.compile(r"(?:CA|SW|RT) +[0-9]+ +[0-9]+ 0x[0-9a-f]{16} \S+ \S+ +(?:- [CSR]|')")


def recognise(head: str) -> Match:
    if contains(head, "guid=0x") and _NODE_GUID.search(head) and _NODE.search(head):
        return Match.CERTAIN
    if contains(head, " 0x") and "'" in head and _LISTED_START.search(head):
        return Match.CERTAIN
    return Match.WEAK if "ibnetdiscover: iberror: " in head[:2000] else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    links: list[Link] = []
    node = made = None
    for number, raw in whole_lines(text, found, _is_safe):
        line = raw.strip()
        if heading := _NODE.match(line):
            node = heading
        elif node and (cable := _CABLE.match(line)):
            port, guid, far_port, name, width, speed = cable.groups()
            near, far = End(node[2], port, node[1]), End(name, far_port, guid)
            links.append(Link(number, near, far, width, speed))
        elif listed := _LISTED_PORT.match(line):
            links.append(_listed_link(listed, number))
        elif _ROW_START.match(line):
            left_out(found, number, "the line is not whole")
        elif line.startswith("vendid="):
            node = None
        elif generated := _GENERATED.match(line):
            made = printed_time(generated[1].replace(" UTC +", " +"))
        elif DIAGS_FAILURE.match(line):
            report_failure(found, line, number)
    for link in links:
        report_link(found, link, {**link.labels(), "link_layer": INFINIBAND})
    require_both_ends(links, found)
    require_unfiltered(text, found)
    covered = coverage(found, has_closing=False, cards=())
    return replace(covered, span=span_of([made] if made else []))


def _listed_link(listed: re.Match[str], line: int) -> Link:
    port, guid, width, speed, far_port, far_guid, name, far_name, lone_name = listed.groups()
    if far_port is None:
        return Link(line, End(lone_name, port, guid), None)
    return Link(line, End(name, port, guid), End(far_name, far_port, far_guid), width, speed)


def _is_safe(line: str) -> bool:
    # `FDR` may be the start of `FDR10`.
    return bool(re.search(r"(?:x[SDQEHNX]DR|' \)|  '.+')\s*$|^\s*#", line))


FORMAT = Format(
    id="ibnetdiscover",
    title="The cables of an InfiniBand fabric",
    command="sudo ibnetdiscover",
    metrics=metric_names("link.connected", "ib.width", "ib.rate", "tool.error"),
    kind=OutputKind.REPORT,
    notes={"link.connected": "A port with no peer is listed only with `-p`"},
    recognise=recognise,
    read=read,
)
