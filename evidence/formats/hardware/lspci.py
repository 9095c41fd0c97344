"""Reads `lspci`, with the link of each device when it was run with `-vv` as root."""

import re
from collections.abc import Iterator

from evidence.formats.hardware.cells import Labels, bus_id, pcie_generation, report
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import report_unfinished
from evidence.formats.hardware.searching import picked_lines, places_of
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind

# `-PP` puts the bridges' addresses first, and `-nn` adds the class's code.
_DEVICE = re.compile(
    r"(?:[0-9a-f:.]{7,16}/){0,8}((?:[0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]) "
    r"(\w[^:]{1,80}?)(?: \[[0-9a-f]{4}\])?: (.*)"
)
_ADDRESSED_LINE = re.compile(r"\n[^\S\n]*+[0-9a-f]{2,8}+:")
#: A server's management controller has a VGA device too.
_GPU = re.compile(
    r"(?:3D controller|Processing accelerators|(?:VGA compatible|Display) controller): "
    r".{0,20}(?:NVIDIA|Advanced Micro|AMD|Intel)"
)
_REVISION = re.compile(r" \((?:rev |prog-if )")
_LINKS = {
    "LnkCap:": ("pcie.max_generation", "pcie.max_width"),
    "LnkSta:": ("pcie.generation", "pcie.width"),
}
_SPEED = re.compile(r"Speed ([0-9.]{1,5}GT/s|unknown)")
_WIDTH = re.compile(r"Width x([0-9]{1,3})(.?)")
_DETAILS = ("LnkCap:", "Subsystem: ", "Control: I/O", "Flags: ", "Kernel driver in use")
_START_CHARACTERS = 64 * 1024


def recognise(head: str) -> Match:
    start = head[:_START_CHARACTERS]
    if not _ADDRESSED_LINE.search(f"\n{start}"):
        return Match.NO
    lines = [line.strip() for line in start.split("\n", 500)[:500] if line.strip()]
    devices = sum(bool(_DEVICE.match(line)) for line in lines)
    if devices and any(line.startswith(_DETAILS) for line in lines):
        return Match.CERTAIN
    return Match.LIKELY if 2 * devices > len(lines) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    device: Labels = {}
    seen: set[str] = set()
    cards = []
    for number, raw, unfinished in picked_lines(text, _places):
        line = raw.strip()
        if heading := _DEVICE.match(line):
            device, seen = {"bus_id": bus_id(heading[1])}, set()
            _read_heading(heading, number, unfinished, device, found)
            if _GPU.match(f"{heading[2]}: {heading[3]}"):
                cards.append(device)
        elif (key := line[: len("LnkCap:")]) in _LINKS:
            # A second link under one heading belongs to a device that was cut out of a paste.
            if key in seen:
                device = {}
            seen.add(key)
            _read_link(line, number, unfinished, device, found)
        elif line.startswith("!!! Unknown header type"):
            report(found, "tool.error", line, number, device)
        elif line == "Capabilities: <access denied>":
            found.warn("lspci was not run as root, so it could not read the PCIe links.")
    return coverage(found, has_closing=False, cards=cards)


def _places(block: str) -> Iterator[int]:
    yield from (heading.start() for heading in _ADDRESSED_LINE.finditer(f"\n{block}"))
    yield from places_of((*_LINKS, "!!! Unknown", "<access denied>"), block)


def _read_heading(
    heading: re.Match[str], line: int, unfinished: bool, device: Labels, found: Collector
) -> None:
    report(found, "pci.class", heading[2], line, device)
    name, *revision = _REVISION.split(heading[3], maxsplit=1)
    if unfinished and not revision:
        report_unfinished(found, line)
    else:
        report(found, "pci.device", name, line, device)
    if "(rev ff)" in heading[3]:
        report(found, "tool.error", "The device does not answer (rev ff).", line, device)


def _read_link(text: str, line: int, unfinished: bool, device: Labels, found: Collector) -> None:
    generation_metric, width_metric = _LINKS[text[: len("LnkCap:")]]
    if speed := _SPEED.search(text):
        report(found, generation_metric, pcie_generation(speed[1]), line, device)
    width = _WIDTH.search(text)
    if unfinished and not (width and (width[2] or width[1] not in ("1", "3", "6"))):
        report_unfinished(found, line)
    elif width:
        report(found, width_metric, width[1], line, device)


FORMAT = Format(
    id="lspci",
    title="PCI devices and links",
    command="sudo lspci -vv",
    metrics=metric_names(
        "pci.class", "pci.device", *_LINKS["LnkCap:"], *_LINKS["LnkSta:"], "tool.error"
    ),
    kind=OutputKind.REPORT,
    recognise=recognise,
    read=read,
)
