"""AMD's GPU Field Health Check. Its source is not public: these lines are from its manuals."""

import re

from evidence.formats.benchmarks.scanning import add_error, anonymous_coverage, or_crash, scan
from evidence.formats.cleaning import contains
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.outputs import Coverage, OutputKind, Severity

_START = "Executing tests:"
_TEST = re.compile(r"([A-Z]{4,12}): +(\w+)(?:-[0-9]+)+ +\[")
_COUNTS = re.compile(r"Tests: ([0-9]{1,9}) Total, ([0-9]{1,9}) Executed, [0-9]+ Skipped")
_EXIT = re.compile(r"Program exiting with return code (AGFHC_\w+) \[(-?[0-9]+)\]")
_STATUSES = {"PASS": "pass", "PASSED": "pass", "SKIP": "skip", "SKIPPED": "skip"}
_UNFINISHED = "A run stops before its return code."


def recognise(head: str) -> Match:
    if contains(head, "return code AGFHC_"):
        return Match.CERTAIN
    return Match.LIKELY if contains(head, _START) and "agfhc" in head.lower() else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    is_open, executed = False, 0
    for number, raw in scan(text, found):
        line = raw.strip()
        if line == _START:
            if is_open:
                found.cut_off(_UNFINISHED)
            is_open, executed = True, 0
        elif test := _TEST.match(line):
            is_open, executed = True, executed + 1
            status = _STATUSES.get(test[1], "fail")
            found.add("agfhc.status", status, line=number, labels={"test": test[2]})
        elif counts := _COUNTS.match(line):
            is_open, executed = True, int(counts[2])
            if executed < int(counts[1]):
                text_of_skip = f"only {executed} of {counts[1]} tests were run"
                found.problem(Severity.SKIPPED, text_of_skip, line=number)
        elif closing := _EXIT.match(line):
            # It also reports success after only describing a recipe.
            status = "fail" if closing[2] != "0" else "pass" if executed else "skip"
            found.add("agfhc.status", status, line=number, labels={"test": "overall"})
            if status == "fail":
                add_error(found, line, number)
            is_open, executed = False, 0
    if is_open or not found.batches():
        found.cut_off(_UNFINISHED)
    return anonymous_coverage(found, has_closing=True)


FORMAT = Format(
    id="agfhc",
    title="AMD GPU Field Health Check",
    command="sudo agfhc -r all_lvl2",
    kind=OutputKind.BENCHMARK,
    metrics=("agfhc.status", TOOL_ERROR),
    failure_lines=or_crash(r"return code AGFHC_(?!SUCCESS)\w+ \["),
    recognise=recognise,
    read=read,
)
