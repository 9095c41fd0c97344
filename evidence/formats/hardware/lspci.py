"""Reads `lspci`, with the link of each device when it was run with `-vv` as root."""

import re

from evidence.formats.hardware.cells import Labels, bus_id, pcie_generation, report
from evidence.formats.hardware.endings import report_unfinished
from evidence.formats.hardware.vocabulary import describe
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text, flagged_lines

# `-PP` puts the bridges' addresses first, and `-nn` adds the class's code.
_DEVICE = re.compile(
    r"(?:[0-9a-f:.]{7,16}/){0,8}((?:[0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]) "
    r"(\w[^:]{1,80}?)(?: \[[0-9a-f]{4}\])?: (.*)"
)
_REVISION = re.compile(r" \((?:rev |prog-if )")
_LINKS = {
    "LnkCap:": ("pcie.max_generation", "pcie.max_width"),
    "LnkSta:": ("pcie.generation", "pcie.width"),
}
_SPEED = re.compile(r"Speed ([0-9.]{1,5}GT/s|unknown)")
_WIDTH = re.compile(r"Width x([0-9]{1,3})(.?)")
_DETAILS = ("LnkCap:", "Subsystem: ", "Control: I/O", "Flags: ", "Kernel driver in use")


def recognise(head: str) -> Match:
    lines = [line.strip() for line in head.split("\n", 500)[:500] if line.strip()]
    devices = sum(bool(_DEVICE.match(line)) for line in lines)
    if devices and any(line.startswith(_DETAILS) for line in lines):
        return Match.CERTAIN
    return Match.LIKELY if 2 * devices > len(lines) else Match.NO


def read(text: Text, found: Collector) -> None:
    device: Labels = {}
    seen: set[str] = set()
    for number, raw, unfinished in flagged_lines(text):
        line = raw.strip()
        if heading := _DEVICE.match(line):
            device, seen = {"bus_id": bus_id(heading[1])}, set()
            _read_heading(heading, number, unfinished, device, found)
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
    metrics=describe(
        "pci.class", "pci.device", *_LINKS["LnkCap:"], *_LINKS["LnkSta:"], "tool.error"
    ),
    recognise=recognise,
    read=read,
)
