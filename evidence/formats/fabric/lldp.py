"""Reads the neighbours that `lldpctl` and `lldpcli` list, as text, keys and values, or JSON."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from evidence.formats.cleaning import contains
from evidence.formats.fabric.failures import (
    report_failure,
    require_unfiltered,
)
from evidence.formats.fabric.ports import ETHERNET
from evidence.formats.hardware.cells import report
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import whole_lines
from evidence.formats.hardware.outline import Field
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.json_lines import Node, documents
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind

# Asked for its own interfaces, lldpcli prints the same with `via: unknown`.
_VIA = r"(?:LLDP|CDP|EDP|FDP|SONMP)"
_TEXT_START = re.compile(rf"Interface: +(\S{{1,64}}), via: {_VIA}")
_KEYED_START = re.compile(rf"lldp\.(\S{{1,64}})\.via={_VIA}")
_JSON = re.compile(r'\{\s{0,40}"lldp"\s{0,9}: ?\s{0,40}[\[{]')
_FAILURE = re.compile(r"unable to connect to socket \S*lldpd")
_ID_TYPES = ("ifname", "ifalias", "local", "mac", "ip", "unhandled")
#: The text's headings, as `-f keyvalue` names them.
_TEXT_KEYS = {
    "ChassisID": "chassis",
    "SysName": "chassis.name",
    "PortID": "port",
    "PortDescr": "port.descr",
    "MFS": "port.mfs",
    "VLAN": "vlan.vlan-id",
}


@dataclass
class _Neighbour:
    interface: str
    line: int
    #: By the names of `-f keyvalue`. A trunk has several VLANs.
    fields: list[tuple[str, Field]] = field(default_factory=list)
    is_whole: bool = False

    def first(self, *keys: str) -> str | None:
        values = (one.printed for key in keys for name, one in self.fields if name == key)
        return next((value for value in values if value not in ("", "Not received")), None)


def recognise(head: str) -> Match:
    if contains(head, ", via: ") and _TEXT_START.search(head):
        return Match.CERTAIN
    if contains(head, "LLDP neighbors:\n---"):
        return Match.CERTAIN
    if not contains(head, "lldp"):
        return Match.NO
    if _KEYED_START.search(head) or _JSON.search(head):
        return Match.CERTAIN
    return Match.WEAK if _FAILURE.search(head[:1000]) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    is_json = bool(_JSON.search(text.head))
    for neighbour in (_json_neighbours if is_json else _listed_neighbours)(text, found):
        if neighbour.is_whole:
            _report(neighbour, found)
        else:
            found.cut_off(f"The output stops inside the neighbour on {neighbour.interface}.")
    require_unfiltered(text, found)
    return coverage(found, has_closing=is_json, cards=())


def _report(neighbour: _Neighbour, found: Collector) -> None:
    labels = {
        "src_port": neighbour.interface,
        "dst": neighbour.first("chassis.name", *(f"chassis.{kind}" for kind in _ID_TYPES)),
        # A port's id may be an address or a number that is not on the switch's panel.
        "dst_port": neighbour.first("port.ifname", "port.descr", *(f"port.{k}" for k in _ID_TYPES)),
        "link_layer": ETHERNET,
    }
    found.add("link.connected", True, line=neighbour.line, labels=labels)
    for key, (printed, line) in neighbour.fields:
        if metric := {"vlan.vlan-id": "link.vlan", "port.mfs": "link.max_frame"}.get(key):
            report(found, metric, printed, line, labels)


def _listed_neighbours(text: Text, found: Collector) -> list[_Neighbour]:
    neighbours: list[_Neighbour] = []
    for number, raw in whole_lines(text, found, _is_safe):
        line = raw.strip()
        last = neighbours[-1] if neighbours else None
        if start := _TEXT_START.match(line) or _KEYED_START.match(line):
            neighbours.append(_Neighbour(start[1], number))
        elif _FAILURE.search(line):
            report_failure(found, line, number)
        elif last and line.startswith(prefix := f"lldp.{last.interface}."):
            key, _, value = line.removeprefix(prefix).partition("=")
            # Keys have no closing, but the far end is known once the port's id is passed.
            is_past_the_id = any(name.startswith("port.") for name, _ in last.fields[-1:])
            last.is_whole = last.is_whole or is_past_the_id or key == "port.ifname"
            last.fields.append((key, Field(value, number)))
        elif last and not last.is_whole:
            last.is_whole = line.startswith("-----")
            last.fields += _text_field(line, number)
    return neighbours


def _is_safe(line: str) -> bool:
    """Whether the line holds nothing that is read."""
    is_read = re.search(r"\.(?:via|name|descr|mfs|vlan-id|port\.\w+)=", line)
    return line.lstrip().startswith("-----") or ("=" in line and not is_read)


def _text_field(line: str, number: int) -> Iterator[tuple[str, Field]]:
    heading, _, value = line.partition(":")
    key, value = _TEXT_KEYS.get(heading), value.strip()
    if key in ("chassis", "port"):
        kind, _, value = value.partition(" ")
        key = f"{key}.{kind}"
    elif key == "vlan.vlan-id":
        value = re.split("[ ,]", value)[0]
    if key:
        yield key, Field(value, number)


def _json_neighbours(text: Text, found: Collector) -> Iterator[_Neighbour]:
    for document in documents(text, found):
        for interfaces in _each(_one(document["lldp"])["interface"]):
            for name, interface in _named(interfaces, "via"):
                if re.match(_VIA, interface["via"].text or ""):
                    fields = list(_json_fields(interface))
                    yield _Neighbour(name or "", interface.line, fields, interface.complete)


def _json_fields(interface: Node) -> Iterator[tuple[str, Field]]:
    def printed(node: Node) -> Field:
        value = _one(node).within("value")
        return Field(value.text or ("" if value.value is None else str(value.value)), value.line)

    for name, chassis in _named(_one(interface["chassis"]), "id"):
        yield "chassis.name", Field(name or "", chassis.line)
        yield f"chassis.{_one(chassis['id'])['type'].text}", printed(chassis["id"])
    port = _one(interface["port"])
    yield f"port.{_one(port['id'])['type'].text}", printed(port["id"])
    yield from ((f"port.{key}", printed(port[key])) for key in ("descr", "mfs") if key in port)
    for vlan in _each(interface["vlan"]):
        if "vlan-id" in vlan:
            yield "vlan.vlan-id", printed(vlan["vlan-id"])


def _named(node: Node, own_key: str) -> Iterator[tuple[str | None, Node]]:
    """`-f json` makes a thing's name its key, if it has one. `-f json0` keeps it inside."""
    if own_key in node:
        yield _one(node["name"]).within("value").text, node
    else:
        yield from node.items()


def _each(node: Node) -> list[Node]:
    """`-f json` writes a list only of several things."""
    if isinstance(node.value, list):
        return list(node)
    return [node] if node.present else []


def _one(node: Node) -> Node:
    return node[0] if isinstance(node.value, list) else node


FORMAT = Format(
    id="lldp",
    title="The switch port at the far end of each Ethernet cable",
    command="sudo lldpctl -f json",
    metrics=metric_names("link.connected", "link.vlan", "link.max_frame", "tool.error"),
    kind=OutputKind.REPORT,
    notes={"link.connected": "`src_port` is the interface. One with no neighbour is not listed"},
    recognise=recognise,
    read=read,
)
