"""Reads `nvidia-smi dmon`."""

import re
from datetime import datetime

from evidence.formats.hardware.cells import Meaning
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import report_misfit, report_unfinished
from evidence.formats.hardware.nvidia_smi import report_failure
from evidence.formats.hardware.series import Series
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text, flagged_lines
from evidence.outputs import Coverage, OutputKind

_HEADER = re.compile(
    r"^ {0,16}#[ \t]{0,16}(?:Date[ \t,]{1,16})?(?:Time[ \t,]{1,16})?gpu[ \t,]{1,16}(?!pid)[a-z]",
    re.MULTILINE,
)


def _above_zero(cell: str) -> str:
    """Drivers print the thermal violation as a flag or as a percentage."""
    return str(cell.strip("0") != "") if cell.isdigit() else cell


_COLUMNS = {
    "pwr": [Meaning("gpu.power")],
    "gtemp": [Meaning("gpu.temperature")],
    "temp": [Meaning("gpu.temperature")],
    "mtemp": [Meaning("gpu.memory_temperature")],
    "sm": [Meaning("gpu.utilization")],
    "mclk": [Meaning("gpu.memory_clock")],
    "pclk": [Meaning("gpu.sm_clock")],
    "pviol": [Meaning("gpu.power_violation")],
    "tviol": [Meaning("gpu.thermal_violation", extract=_above_zero)],
    "sbecc": [Meaning("ecc.corrected", {"scope": "aggregate"})],
    "dbecc": [Meaning("ecc.uncorrected", {"scope": "aggregate"})],
    "pci": [Meaning("pcie.replays")],
}


def recognise(head: str) -> Match:
    return Match.CERTAIN if "#" in head and "gpu" in head and _HEADER.search(head) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    series = Series(found)
    gpu_column, previous = None, ""
    for number, line, unfinished in flagged_lines(text):
        # `--format csv` puts commas between the same cells.
        cells = line.replace(",", " ").split()
        if not cells:
            continue
        if cells[0].startswith("#"):
            if _HEADER.match(line):
                names = line.replace(",", " ").replace("#", " ").split()
                series.set_header(names, _COLUMNS)
                gpu_column = names.index("gpu")
        elif gpu_column is not None and cells[gpu_column:] and cells[gpu_column].isdecimal():
            time = _time(*cells[:2]) if gpu_column == 2 else None
            whole = unfinished and _lines_up(line, previous)
            subject = ("gpu", cells[gpu_column])
            series.add(number, subject, cells, time, unfinished=unfinished, whole=whole)
            previous = line
        elif report_failure(found, line, number):
            continue
        elif unfinished:
            report_unfinished(found, number)
        elif gpu_column is not None and cells[0].isdecimal():
            report_misfit(found, number)
    series.flush()
    return coverage(found, has_closing=False)


def _lines_up(row: str, previous: str) -> bool:
    """Cells are padded on the left, so a whole row ends in the same column as the one before."""
    ends = [[cell.end() for cell in re.finditer(r"\S+", line)] for line in (row, previous)]
    return ends[0] == ends[1] and row.rstrip().rpartition(" ")[0].endswith(" ")


def _time(date: str, clock: str) -> datetime | None:
    if len(date) != len("YYYYMMDD") or len(clock) != len("HH:MM:SS"):
        return None
    try:
        return datetime.fromisoformat(f"{date}T{clock}").replace(tzinfo=None)
    except ValueError:
        return None


FORMAT = Format(
    id="nvidia-smi-dmon",
    title="NVIDIA device monitor",
    command="nvidia-smi dmon -s pucve -o DT",
    metrics=metric_names(*(meaning.metric for (meaning,) in _COLUMNS.values()), "tool.error"),
    kind=OutputKind.MONITOR,
    recognise=recognise,
    read=read,
)
