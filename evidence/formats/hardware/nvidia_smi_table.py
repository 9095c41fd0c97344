"""Reads the table that plain `nvidia-smi` prints."""

import re
from datetime import datetime

from evidence.formats.cleaning import contains
from evidence.formats.hardware.cells import BUS_ID, Labels, bus_id, ctime, report
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import report_misfit
from evidence.formats.hardware.nvidia_smi import report_failure
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind

_BANNER = re.compile(r"\| NVIDIA-SMI [0-9.]+ +(?:Driver|KMD) Version: ([0-9.]+) ")
#: A card's first row, and its second. The rows of processes and MIG devices fit neither.
_IDENTITY = re.compile(
    rf"\| +([0-9]{{1,4}}) +([^|]+?) +(?:On|Off|N/A|TCC|WDDM|MCDM|ERR!) *\| +({BUS_ID}) [^|]*\|"
    r" *([^|]*?) *\|"
)
_READINGS = re.compile(
    r"\| *(\S+) +(\S+) +\S+ +(\S+) */ *([^\s|]+) *\| *([^|]*?) *\| *(\S+)[^|]*\|"
)
_MIG_MODE = re.compile(r"\| +\| +\| +(Enabled|Disabled|N/A)\*? *\|")
_COLUMNS = ("gpu.fan_speed", "gpu.temperature", "gpu.power", "gpu.power_limit")
_MEMORY = ("gpu.memory_used", "gpu.memory_total")


def recognise(head: str) -> Match:
    # Jobs print this table above their own results, so it is no surer than they are.
    is_table = contains(head, "| NVIDIA-SMI ") and _BANNER.search(head)
    return Match.LIKELY if is_table else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    card: Labels = {}
    time: datetime | None = None
    dated: tuple[int, datetime | None] = (0, None)
    awaits, has_failed = "", False
    for number, raw in text.lines():
        line = raw.strip()
        if not line.startswith(("|", "+")):
            report_failure(found, line, number)
            dated = number, ctime(line)
        elif banner := _BANNER.match(line):
            if awaits:
                found.cut_off("A table stops inside a card's rows.")
            time = dated[1] if dated[0] == number - 2 else None
            report(found, "driver.version", banner[1], number, time=time)
            awaits = "card"
        elif identity := _IDENTITY.fullmatch(line):
            card, has_failed = {"gpu": identity[1], "bus_id": bus_id(identity[3])}, False
            _report_identity(identity, number, card, time, found)
            awaits = "readings"
        elif awaits == "readings":
            _report_readings(line, number, card, time, found)
            awaits = "border"
        elif awaits == "border" and (mode := _MIG_MODE.fullmatch(line)):
            report(found, "gpu.mig_enabled", mode[1], number, card, time)
        elif awaits == "border" and line.startswith("+-") and line.endswith("-+"):
            awaits = ""
        elif re.search(rf"\| +{BUS_ID} ", line):
            report_misfit(found, number)
        if awaits and "ERR!" in line and not has_failed:
            has_failed = True
            report(found, "tool.error", "nvidia-smi reports: ERR!", number, card)
    if awaits:
        found.cut_off("The table stops before the end of its last card.")
    return coverage(found, has_closing=False)


def _report_identity(
    row: re.Match[str], line: int, card: Labels, time: datetime | None, found: Collector
) -> None:
    # A name that was cut to fit is no product's.
    if not row[2].endswith("..."):
        report(found, "gpu.model", row[2], line, card, time)
    errors = "N/A" if row[4] == "Off" else row[4]
    report(found, "ecc.uncorrected", errors, line, {**card, "scope": "volatile"}, time)


def _report_readings(
    printed: str, line: int, card: Labels, time: datetime | None, found: Collector
) -> None:
    if not (row := _READINGS.fullmatch(printed)):
        report_misfit(found, line, card)
        return
    memory = row[5].split(" / ") if " / " in row[5] else [row[5]] * 2
    cells = (*row.groups()[:4], *memory[:2], row[6])
    for metric, cell in zip((*_COLUMNS, *_MEMORY, "gpu.utilization"), cells, strict=True):
        report(found, metric, cell, line, card, time)


FORMAT = Format(
    id="nvidia-smi-table",
    title="NVIDIA GPU table",
    command="nvidia-smi",
    metrics=metric_names(
        *_COLUMNS,
        *_MEMORY,
        "gpu.utilization",
        "gpu.model",
        "gpu.mig_enabled",
        "ecc.uncorrected",
        "driver.version",
        "tool.error",
    ),
    kind=OutputKind.REPORT,
    recognise=recognise,
    read=read,
)
