"""Reads what `ibdiagnet` prints, or its `ibdiagnet2.log`."""

import re
from dataclasses import replace

from evidence.formats.benchmarks.scanning import left_out, printed_time, span_of
from evidence.formats.cleaning import contains
from evidence.formats.fabric.failures import (
    report_failure,
    require_unfiltered,
)
from evidence.formats.hardware.cells import report
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import whole_lines
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.reader import Collector, Format, Match, snake_case
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind, Severity

_HEADER = re.compile(r"-I- Stage +Warnings +Errors")
_BANNER = re.compile(r'^[ \t]*Running version: +"IBDIAGNET |IBDIAGNET_PLUGINS_PATH', re.MULTILINE)
_STAGE = re.compile(r"-I- (\S.{0,80}?) +([0-9]{1,12}) +([0-9]{1,12})(?: .*)?")
_SKIPPED_STAGE = re.compile(r"-I- \S.{0,80}? +(?:N/?A|[Ss]kipped)\b.*")
# Any other `-E-` line is a finding, which the summary counts.
_FAILURE = re.compile(r"-E- (?:Fabric Discover failed|Failed to (?:init|set port)|A fatal error)")
_NODES = {
    "Total Nodes": "total",
    "IB Switches": "switch",
    "IB Channel Adapters": "adapter",
    "IB Aggregation Nodes": "aggregation",
    "IB Routers": "router",
}
#: Without these, no errors does not mean sound links.
_ESSENTIAL = ("Links Check", "Port Counters", "Speed / Width checks")
_COUNTS = ("fabric.warnings", "fabric.errors")


def recognise(head: str) -> Match:
    if contains(head, "-I- Stage ") and _HEADER.search(head):
        return Match.CERTAIN
    return Match.CERTAIN if contains(head, "IBDIAGNET") and _BANNER.search(head) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    #: The stages of the summary that is being read.
    stages: set[str] | None = None
    times = []
    is_closed = False
    for number, raw in whole_lines(text, found, lambda line: "/ibdiagnet2" in line):
        line = raw.strip()
        key, _, value = line.partition(":")
        if _HEADER.match(line):
            stages, is_closed = set(), False
        elif stages is not None:
            if is_closed := _ends_summary(line, number, stages, found):
                _note_skipped(stages, number, found)
                stages = None
        elif key.strip() in _NODES:
            report(found, "fabric.nodes", value, number, {"kind": _NODES[key.strip()]})
        elif key.strip() == "Total number of links":
            report(found, "fabric.links", value, number)
        elif key == "Running timestamp":
            times.append(printed_time(re.sub(r" [A-Z]{2,5}(?= [-+])", "", value.strip())))
        elif line == "Discovery":
            is_closed = False
        elif _FAILURE.match(line):
            report_failure(found, line, number)
    if not is_closed:
        found.cut_off("The output stops before the end of its summary.")
    require_unfiltered(text, found)
    covered = coverage(found, has_closing=True, cards=())
    return replace(covered, span=span_of([time for time in times if time]))


def _ends_summary(line: str, number: int, stages: set[str], found: Collector) -> bool:
    """Only the summary counts every finding: the text above it shows five of each check."""
    if not line or line.startswith(("-I- You can find", "-I- Database")):
        return bool(stages)
    if stage := _STAGE.fullmatch(line):
        stages.add(stage[1])
        for metric, printed in zip(_COUNTS, stage.groups()[1:], strict=True):
            report(found, metric, printed, number, {"test": snake_case(stage[1])})
    elif not _SKIPPED_STAGE.fullmatch(line):
        left_out(found, number, "the summary's row is not understood", *_COUNTS)
    return False


def _note_skipped(stages: set[str], line: int, found: Collector) -> None:
    if skipped := [stage for stage in _ESSENTIAL if stage not in stages]:
        text = f"it did not run {', '.join(skipped)}"
        found.problem(Severity.SKIPPED, text, line=line, metrics=_COUNTS)


FORMAT = Format(
    id="ibdiagnet",
    title="Diagnosis of an InfiniBand fabric",
    command="sudo ibdiagnet",
    metrics=metric_names(*_COUNTS, "fabric.nodes", "fabric.links", "tool.error"),
    kind=OutputKind.REPORT,
    notes={"fabric.errors": "It cannot pass if links, counters or speeds were not checked"},
    recognise=recognise,
    read=read,
)
