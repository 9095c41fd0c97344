"""Reads `dcgmi health -c`, as a table or as JSON."""

import re

from evidence.formats.cleaning import contains
from evidence.formats.hardware.cells import report
from evidence.formats.hardware.coverage import coverage
from evidence.formats.json_lines import documents
from evidence.formats.reader import Collector, Format, Match, snake_case
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind

_OVERALL = "Overall Health"
_TITLE = re.compile(r'\| Health Monitor Report +\||"Overall Health" ?:\s{0,20}\{')
_FAILURE = re.compile(r"Error: (?:Health watches not enabled|Unable to check health watches)")
_STATUSES = {"Healthy": "pass", "Warning": "warn", "Failure": "fail", "Internal error": "fail"}


def recognise(head: str) -> Match:
    is_marked = contains(head, "Health") or contains(head, "health watches")
    return (
        Match.CERTAIN if is_marked and (_TITLE.search(head) or _FAILURE.search(head)) else Match.NO
    )


def read(text: Text, found: Collector) -> Coverage:
    if f'"{_OVERALL}"' in text.head:
        _read_json(text, found)
    _read_table(text, found)
    if not found.batches():
        found.cut_off("The report stops before its result.")
    # It names only the cards that have an incident, and its overall result is every card's.
    return coverage(found, has_closing=True, cards=())


def _read_json(text: Text, found: Collector) -> None:
    for root in documents(text, found):
        for group, part in root["body"].items():
            if group == _OVERALL and part["value"].text:
                _report(found, _OVERALL, part["value"].text, part["value"].line)
            for number, entity in part["children"].items():
                for system, health in entity["children"]["Errors"]["children"].items():
                    if word := health["value"].text:
                        _report(found, system, word, health["value"].line, group, number)


def _read_table(text: Text, found: Collector) -> None:
    group, entity, is_open = "", "", False
    for number, raw in text.lines():
        line = raw.strip()
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if _FAILURE.match(line):
            report(found, "tool.error", line, number)
        elif cells == ["Health Monitor Report"]:
            is_open = True
        elif line.startswith("+-") and line.endswith("-+"):
            is_open = False
        elif is_open and len(cells) == 2 and (name := cells[0].lstrip("-> ")):
            if name == _OVERALL:
                _report(found, name, cells[1], number)
            elif name == cells[0]:
                group = name
            elif name.isdecimal():
                entity = name
            elif cells[1] in _STATUSES:
                _report(found, name, cells[1], number, group, entity)
    if is_open:
        found.cut_off("The table stops before its last line.")


def _report(
    found: Collector, test: str, word: str, line: int, group: str = "", number: str = ""
) -> None:
    labels = {"test": snake_case(test)}
    if group == "GPU":
        labels["gpu"] = number
    elif group:
        labels["entity"] = f"{group} {number}"
    found.add("diag.status", _STATUSES.get(word), line=line, labels=labels)


FORMAT = Format(
    id="dcgmi-health",
    title="DCGM health watches",
    command="dcgmi health -c -j",
    metrics=("diag.status", "tool.error"),
    notes={"diag.status": "`test` overall_health, and each system that has an incident"},
    kind=OutputKind.REPORT,
    recognise=recognise,
    read=read,
)
