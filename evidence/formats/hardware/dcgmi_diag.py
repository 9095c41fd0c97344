"""Reads `dcgmi diag`, as a table or as JSON."""

import re

from evidence.formats.hardware import dcgmi_diag_json, dcgmi_diag_table
from evidence.formats.hardware.dcgmi_results import FIGURE_METRICS
from evidence.formats.hardware.vocabulary import describe
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text

_JSON = re.compile(rf'"(?:{"|".join(dcgmi_diag_json.ROOTS)})"\s{{0,20}}:\s{{0,40}}\{{')
_TABLE = re.compile(r"\| Diagnostic {1,40}\| Result {1,60}\|")
_EXCERPT = re.compile(
    r"--  (?:Deployment|Integration|Hardware|Stress)  --|\| (?:Pass|Fail|Skip|Warn) - (?:All|GPU)"
    r"|\| GPU\d{1,3}: (?:Pass|Fail|Skip) |Successfully ran diagnostic for group"
    r"|Error: (?:Unable to complete diagnostic|Diagnostic c(?:ould not be run|an only be))"
)


def recognise(head: str) -> Match:
    if _JSON.search(head) or _TABLE.search(head):
        return Match.CERTAIN
    return Match.LIKELY if _EXCERPT.search(head) else Match.NO


def read(text: Text, found: Collector) -> None:
    # A job's log may hold a run of each kind.
    if any(root in block.text for block in text.blocks() for root in dcgmi_diag_json.ROOTS):
        dcgmi_diag_json.read(text, found)
    dcgmi_diag_table.read(text, found)


FORMAT = Format(
    id="dcgmi-diag",
    title="DCGM diagnostic",
    command="dcgmi diag -r 3 -v -j",
    metrics=describe(
        "diag.status",
        "diag.gpu_count",
        *FIGURE_METRICS,
        "dcgm.version",
        "driver.version",
        "gpu.device_id",
        "gpu.serial",
        "tool.error",
    ),
    recognise=recognise,
    read=read,
)
