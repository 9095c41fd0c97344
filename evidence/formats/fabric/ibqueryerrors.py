"""Reads `ibqueryerrors`, which lists the counters of a whole fabric that are above a threshold."""

import re
from collections.abc import Sequence

from evidence.formats.benchmarks.scanning import left_out
from evidence.formats.cleaning import contains
from evidence.formats.fabric.counters import COUNTERS, report_counter
from evidence.formats.fabric.failures import (
    DIAGS_FAILURE,
    report_failure,
    require_unfiltered,
)
from evidence.formats.fabric.ports import INFINIBAND
from evidence.formats.hardware.cells import report
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import whole_lines
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind, Severity

_NODE = re.compile(r'(?:Errors|Data Counters) for (?:0x[0-9a-f]{1,16} )?"(.*)"')
_PORT = re.compile(r"GUID 0x([0-9a-f]{1,16}) port ([0-9]{1,3}|ALL):(.*)")
# Only a 64-bit counter is followed by its rounded value.
_COUNTER = re.compile(r" ?\[(\w{1,60}) == ([0-9]{1,20})( \([^()]{1,20}\))?\]")
_SUMMARY = re.compile(r"## Summary: [0-9]+ nodes checked")
_PORTS = re.compile(r"## +([0-9]+) ports checked, ([0-9]+) ports have errors beyond threshold")
_UNANSWERED = re.compile(r"## +[0-9]+ PMA query failures")
_THRESHOLD = re.compile(r"\[(\w{1,60}) = [1-9][0-9]*\]")


def recognise(head: str) -> Match:
    if contains(head, " nodes checked, ") and _SUMMARY.search(head):
        return Match.CERTAIN
    if contains(head, "GUID 0x") and _PORT.search(head) and _NODE.search(head):
        return Match.CERTAIN
    return Match.WEAK if "ibqueryerrors: iberror: " in head[:2000] else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    node = None
    is_closed = False
    for number, raw in whole_lines(text, found, _is_safe):
        line = raw.strip()
        if heading := _NODE.fullmatch(line):
            node, is_closed = heading[1], False
        elif port := _PORT.match(line):
            _read_port(port, node, number, found)
        elif ports := _PORTS.match(line):
            is_closed = True
            report(found, "fabric.ports", ports[1], number, {"kind": "checked"})
            report(found, "fabric.ports", ports[2], number, {"kind": "beyond_threshold"})
        elif DIAGS_FAILURE.match(line) or _UNANSWERED.match(line):
            report_failure(found, line, number)
        elif line.startswith("## Thresholds:"):
            _note_hidden(
                _THRESHOLD.findall(line), "is listed only above a threshold", number, found
            )
        elif line.startswith("## Suppressed:"):
            _note_hidden(line.split()[2:], "was suppressed", number, found)
    if not is_closed:
        found.cut_off("The output stops before its summary.")
    require_unfiltered(text, found)
    return coverage(found, has_closing=True, cards=())


def _read_port(port: re.Match[str], node: str | None, line: int, found: Collector) -> None:
    guid, number, counters = port.groups()
    if number == "ALL":  # the total of the ports below it
        return
    labels = {
        "src": node,
        "src_guid": f"0x{guid:0>16}",
        "port": number,
        "link_layer": INFINIBAND,
    }
    for name, printed, rounded in _COUNTER.findall(counters):
        report_counter(found, name, printed, line, labels, is_extended=bool(rounded))
    if _COUNTER.sub("", counters).strip():
        left_out(found, line, "some of the port's counters are not understood")


def _note_hidden(names: Sequence[str], why: str, line: int, found: Collector) -> None:
    for name in names:
        if name in COUNTERS and COUNTERS[name].metric == "ib.errors":
            labels = {"kind": COUNTERS[name].kind}
            text = f"{name} {why}"
            found.problem(Severity.LEFT_OUT, text, line=line, metrics=["ib.errors"], labels=labels)


def _is_safe(line: str) -> bool:
    return line.lstrip().startswith("##")


FORMAT = Format(
    id="ibqueryerrors",
    title="Error counters of a whole InfiniBand fabric",
    command="sudo ibqueryerrors",
    metrics=metric_names("ib.errors", "ib.counter", "fabric.ports", "tool.error"),
    kind=OutputKind.REPORT,
    notes={
        "ib.errors": "By `src`, `src_guid` and `port`. A counter at 0 is not listed, so a clean "
        "fabric has none: judge `fabric.ports`, or read each port with perfquery",
        "fabric.ports": "A port that only waited to send is beyond the threshold too, "
        "unless the command has `-s PortXmitWait`",
    },
    recognise=recognise,
    read=read,
)
