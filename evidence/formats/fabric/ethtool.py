"""Reads `ethtool INTERFACE`."""

import re

from evidence.formats import commands
from evidence.formats.cleaning import contains
from evidence.formats.fabric.failures import (
    report_failure,
    require_results,
)
from evidence.formats.hardware.cells import report
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import whole_lines
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind

_HEADING = re.compile(r"Settings for (\S{1,64}):")
_OPENING = re.compile(
    rf"{_HEADING.pattern}\s{{1,80}}"
    r"(?:Supported ports:|Link detected:|Current message|Cannot get|No data)"
)
# Without root it also fails to read the wake-on-LAN settings, which does no harm.
_FAILURE = re.compile(r"Cannot get (?:device settings|link status)|No data available")
_CLOSING = re.compile("Link detected: (?:yes|no)")
_KEYS = {
    "Speed": "nic.speed",
    "Duplex": "nic.duplex",
    "Auto-negotiation": "nic.autonegotiation",
    "Link detected": "nic.link_up",
}
_WORDS = {"on": "yes", "off": "no", "Unknown!": "unknown"}


def recognise(head: str) -> Match:
    return Match.CERTAIN if contains(head, "Settings for ") and _OPENING.search(head) else Match.NO


def _asked_for(command: str | None) -> str | None:
    given = commands.arguments(command, "ethtool")
    is_plain = len(given.operands) == 1 and not given.options
    return commands.literal(given.operands[0]) if is_plain else None


def read(text: Text, found: Collector) -> Coverage:
    labels = {"interface": _asked_for(text.command)}
    is_open = False
    for number, raw in whole_lines(text, found, _CLOSING.search):
        line = raw.strip()
        key, _, value = line.partition(":")
        if heading := _HEADING.fullmatch(line):
            _require_closed(is_open, found)
            labels, is_open = {"interface": heading[1]}, True
        elif _FAILURE.match(line):
            report_failure(found, line, number, labels)
        elif is_open and key in _KEYS:
            # A code or a reason may follow in brackets.
            printed = value.partition("(")[0].strip()
            report(found, _KEYS[key], _WORDS.get(printed, printed), number, labels)
            is_open = key != "Link detected"
    _require_closed(is_open, found)
    require_results(text, found, labels)
    return coverage(found, has_closing=True, cards=())


def _require_closed(is_open: bool, found: Collector) -> None:
    if is_open:
        found.cut_off("An interface's settings stop before `Link detected`.")


FORMAT = Format(
    id="ethtool",
    title="A network interface's link",
    command="ethtool eth0",
    metrics=metric_names(*_KEYS.values(), "tool.error"),
    kind=OutputKind.REPORT,
    notes={"nic.speed": "By `interface`. A virtual one may have none although it is up"},
    recognise=recognise,
    recognise_command=lambda line: commands.runs_alone(line, "ethtool") and bool(_asked_for(line)),
    read=read,
)
