"""Reads `dcgmi dmon`."""

import re

from evidence.formats.cleaning import contains
from evidence.formats.hardware.cells import report
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.dcgm_fields import BY_TAG
from evidence.formats.hardware.endings import report_misfit, report_unfinished
from evidence.formats.hardware.series import Series
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text, flagged_lines
from evidence.outputs import Coverage, OutputKind

# DCGM 1 heads the first column `GPU`, and fills it with a bare number.
_HEADER = re.compile(r"^ {0,16}# ?(?:Entity|GPU)[ \t]{1,40}(?=[A-Z][A-Z0-9]{2,9}\b)", re.MULTILINE)
_MARKS = ("#Entity", "# Entity", "#GPU", "# GPU")
_ROW = re.compile(r"\s*+(?:([A-Za-z][\w-]{1,11}) )?([0-9]{1,9})[ \t]++")
_SUBJECTS = {None: "gpu", "GPU": "gpu", "GPU-I": "gpu_instance", "GPU-CI": "compute_instance"}
_BLANK = re.compile(r"Not (?:Supported|Found|Specified)|Insf\. Permission")
#: Cells are padded on the right, and fractions have three decimals.
_WHOLE_ENDING = re.compile(r"(?:  |\.[0-9]{3})$")
_WORDS = re.compile("[A-Za-z]{2}")


def recognise(head: str) -> Match:
    header = _HEADER.search(head) if any(contains(head, mark) for mark in _MARKS) else None
    if header is None:
        return Match.NO
    tags = head[header.end() : header.end() + 2000].partition("\n")[0].split()
    return Match.CERTAIN if "Entity" in header[0] or BY_TAG.keys() & tags else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    series = Series(found)
    tags: list[str] = []
    for number, line, unfinished in flagged_lines(text):
        if tags and (row := _ROW.match(line)):
            if row[1] in _SUBJECTS:
                cells = _cells(line[row.end() :])
                whole = unfinished and bool(_WHOLE_ENDING.search(line[-8:]))
                subject = (_SUBJECTS[row[1]], row[2])
                series.add(number, subject, cells, unfinished=unfinished, whole=whole)
        elif header := _HEADER.match(line):
            tags = line[header.end() :].split()
            series.set_header(tags, BY_TAG)
        elif line.startswith("Error"):
            report(found, "tool.error", line, number)
        elif unfinished:
            report_unfinished(found, number)
        elif tags and line.lstrip().startswith("GPU"):
            report_misfit(found, number)
    series.flush()
    return coverage(found, has_closing=False)


def _cells(row: str) -> list[str]:
    if not _WORDS.search(row):
        return row.split()
    row = _BLANK.sub("N/A", row).strip()
    # A text such as the product name has single spaces inside it.
    return re.split(r"\s{2,}", row) if _WORDS.search(row) else row.split()


FORMAT = Format(
    id="dcgmi-dmon",
    title="DCGM device monitor",
    command="dcgmi dmon -e 100,101,112,140,150,155,203",
    metrics=metric_names(
        *(m.metric for meanings in BY_TAG.values() for m in meanings), "tool.error"
    ),
    kind=OutputKind.MONITOR,
    recognise=recognise,
    read=read,
)
