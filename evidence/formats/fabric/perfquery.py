"""Reads `perfquery`."""

import re
from dataclasses import dataclass

from evidence.formats import commands
from evidence.formats.cleaning import contains
from evidence.formats.fabric.counters import COUNTERS, report_counter
from evidence.formats.fabric.failures import (
    DIAGS_FAILURE,
    report_failure,
    require_results,
)
from evidence.formats.fabric.ports import INFINIBAND
from evidence.formats.hardware.cells import Labels
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import whole_lines
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind

_HEADING = re.compile(
    r"# (Port[\w ]{0,60}) counters: (?:Lid ([0-9]{1,5})\b)?.{0,200}? ?port ([0-9]{1,3})\b"
)
_ROW = re.compile(r"(\w{1,60}):\.*+(.*)")
_VALUED = ("-C", "--Ca", "-P", "--Port", "-t", "--timeout", "-s", "--sm_port", "-y", "-z")
#: The kinds that every release prints under each heading.
_DUE = {
    "Port": {"symbol", "vl15_dropped", "receive_packets"},
    "Port extended": {"receive_packets"},
    "PortRcvErrorDetails": {"looping"},
    "PortXmitDiscardDetails": {"queue_lifetime_discards"},
}


@dataclass
class _Listing:
    title: str
    labels: Labels
    kinds_due: set[str]


def recognise(head: str) -> Match:
    if contains(head, " counters: ") and _HEADING.search(head):
        return Match.CERTAIN
    return Match.WEAK if "perfquery: iberror: " in head[:2000] else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    given = commands.arguments(text.command, "perfquery", _VALUED)
    # With an address, the adapter is only the way to another port.
    device = None if given.operands else given.value("-C", "--Ca")
    adapter = {"device": device, "link_layer": INFINIBAND}
    listings: list[_Listing] = []
    for number, raw in whole_lines(text, found, lambda line: line.endswith(".0")):
        line = raw.strip()
        if heading := _HEADING.match(line):
            title, lid, port = heading.groups()
            labels = {**adapter, "lid": lid, "port": port}
            listings.append(_Listing(title, labels, set(_DUE.get(title, ()))))
        elif DIAGS_FAILURE.match(line):
            report_failure(found, line, number, adapter)
        elif listings and (row := _ROW.fullmatch(line)):
            _read_row(row[1], row[2].strip(), number, listings[-1], found)
    if any(listing.kinds_due for listing in listings):
        found.cut_off("The output stops before the last of a port's counters.")
    require_results(text, found, {"device": device})
    return coverage(found, has_closing=False, cards=())


def _read_row(name: str, printed: str, line: int, listing: _Listing, found: Collector) -> None:
    is_extended = listing.title == "Port extended"
    if name == "CounterSelect2" and is_extended:
        # Error counters follow, on ports that have them in 64 bits.
        listing.kinds_due.add("qp1_dropped")
    elif name in COUNTERS:
        listing.kinds_due.discard(COUNTERS[name].kind)
        report_counter(found, name, printed, line, listing.labels, is_extended=is_extended)


FORMAT = Format(
    id="perfquery",
    title="An InfiniBand port's counters",
    command="sudo perfquery -x -C mlx5_0 -P 1",
    metrics=metric_names("ib.errors", "ib.counter", "tool.error"),
    kind=OutputKind.REPORT,
    notes={"ib.errors": "Older adapters print these only without `-x`"},
    recognise=recognise,
    recognise_command=lambda command: commands.runs_alone(command, "perfquery"),
    read=read,
)
