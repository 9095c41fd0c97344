"""A fabric tool that fails on one port may have passed over the faulty one."""

import re

from evidence.formats import transcripts
from evidence.formats.benchmarks.scanning import add_error
from evidence.formats.hardware.cells import Labels
from evidence.formats.reader import Collector
from evidence.formats.text import Text
from evidence.outputs import Severity

#: What the tools of infiniband-diags say. Attribute 0xff90 is one that only some makers answer.
DIAGS_FAILURE = re.compile(
    r"(?:\S{1,99}: )?(?:iberror|ibpanic): |ibwarn: .*(?:failed|can't)|Failed to open .* port \d"
    r"|discover failed|\S{1,200}\.c:\d+; umad \((?!.*Attr 0xff90).*bad status"
)


def report_failure(found: Collector, message: str, line: int, labels: Labels | None = None) -> None:
    """A `tool.error` alone would cast no doubt from before/ or after/, where counters are read."""
    add_error(found, message, line, labels)
    text = f"the tool failed with “{message.strip()[:120]}”"
    found.problem(Severity.LEFT_OUT, text, line=line, labels=labels)


def require_results(text: Text, found: Collector, labels: Labels) -> None:
    """Whatever a tool printed in place of a device's results is its failure."""
    if found.batches() or found.is_cut_off or not any(labels.values()):
        return
    number, line = next(((n, line) for n, line in text.lines() if line.strip()), (0, ""))
    # A tool that is not installed passes over no one device.
    if line and "command not found" not in line:
        report_failure(found, line, number, labels)


def require_unfiltered(text: Text, found: Collector) -> None:
    if transcripts.is_filtered(text.command):
        found.cut_off("The command filters the list, so ports may be missing from it.")
