"""Reads `dcgmi diag`, as a table or as JSON."""

import re

from evidence.formats.cleaning import contains
from evidence.formats.hardware import dcgmi_diag_json, dcgmi_diag_table
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.dcgmi_results import FIGURE_METRICS, chosen_gpus
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind

_JSON = re.compile(rf'"(?:{"|".join(dcgmi_diag_json.ROOTS)})"\s{{0,20}}:\s{{0,40}}\{{')
_TABLE = re.compile(r"\| Diagnostic {1,40}\| Result {1,60}\|")
_EXCERPT = re.compile(
    r"--  (?:Deployment|Integration|Hardware|Stress)  --|\| (?:Pass|Fail|Skip|Warn) - (?:All|GPU)"
    r"|\| GPU\d{1,3}: (?:Pass|Fail|Skip) |Successfully ran diagnostic for group"
    r"|Error: (?:Unable to complete diagnostic|Diagnostic c(?:ould not be run|an only be))"
)
_EXCERPT_MARKS = ("|", "  --", "iagnostic")


def recognise(head: str) -> Match:
    if contains(head, "Diagnostic") and (_JSON.search(head) or _TABLE.search(head)):
        return Match.CERTAIN
    is_marked = any(contains(head, mark) for mark in _EXCERPT_MARKS)
    return Match.LIKELY if is_marked and _EXCERPT.search(head) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    # A job's log may hold a run of each kind.
    if any(root in block.text for block in text.blocks() for root in dcgmi_diag_json.ROOTS):
        dcgmi_diag_json.read(text, found)
    dcgmi_diag_table.read(text, found)
    if not {batch.metric for batch in found.batches()} & {"diag.status", "tool.error"}:
        found.cut_off("The report stops before its first result.")
    # Older releases name no card beside `Pass - All`, even if only two of eight were tested.
    chosen = [{"gpu": gpu} for gpu in chosen_gpus(text.command)]
    return coverage(found, has_closing=True, cards=None if found.cards() else chosen)


FORMAT = Format(
    id="dcgmi-diag",
    title="DCGM diagnostic",
    command="dcgmi diag -r 3 -v -j",
    metrics=metric_names(
        "diag.status",
        "diag.gpu_count",
        *FIGURE_METRICS,
        "dcgm.version",
        "driver.version",
        "gpu.device_id",
        "gpu.serial",
        "tool.error",
    ),
    kind=OutputKind.REPORT,
    recognise=recognise,
    read=read,
)
