"""The cables that a walk of an InfiniBand fabric finds. Each is printed from both its ends."""

from collections.abc import Sequence
from typing import NamedTuple

from evidence.formats.fabric.ports import port_rate
from evidence.formats.hardware.cells import Labels, report
from evidence.formats.reader import Collector


class End(NamedTuple):
    #: The node's description, which several may share.
    name: str
    port: str
    #: Hexadecimal digits, as many as were printed.
    guid: str | None

    def labels(self, side: str) -> Labels:
        guid = self.guid and f"0x{self.guid.lower():0>16}"
        return {side: self.name.strip(), f"{side}_port": self.port, f"{side}_guid": guid}


class Link(NamedTuple):
    line: int
    near: End
    #: None if no peer answered.
    far: End | None
    width: str = ""
    lane_speed: str = ""

    def labels(self) -> Labels:
        far = self.far.labels("dst") if self.far else {}
        return {**self.near.labels("src"), **far}


def report_link(found: Collector, link: Link, labels: Labels) -> None:
    found.add("link.connected", link.far is not None, line=link.line, labels=labels)
    # A port with no peer prints a width and a speed that mean nothing.
    if link.far and link.width:
        report(found, "ib.width", link.width, link.line, labels)
        report(found, "ib.rate", port_rate(link.width, link.lane_speed), link.line, labels)


def require_both_ends(links: Sequence[Link], found: Collector) -> None:
    """These tools print no closing line, but a list that stops early lacks some far ends."""

    def key(end: End) -> tuple[int | None, str]:
        return int(end.guid, 16) if end.guid else None, end.port

    listed = {key(link.near) for link in links}
    named = {(link.near.name.strip(), link.near.port) for link in links}
    for far in (link.far for link in links if link.far):
        if key(far) not in listed and (far.guid or (far.name.strip(), far.port) not in named):
            found.cut_off(f"The list is not whole: it lacks port {far.port} of {far.name.strip()}.")
            return
