"""One card or one result in the files of two nodes.

A verdict counts it for the first. An inspection must not clear a node by that accident.
"""

from collections import defaultdict
from collections.abc import Iterator

from evidence.doubts import Reason, Source
from evidence.hosts import name_some
from evidence.inspection.answer import Status
from evidence.inspection.breaches import Finding
from evidence.inspection.examining import Examination

SEND_ITS_OWN = "Send this server's own output."


def copies(examination: Examination) -> Iterator[Finding]:
    of_cards = list(_shared_cards(examination))
    yield from of_cards
    yield from _shared_results(examination, told={finding.node for finding in of_cards})


def _shared_cards(examination: Examination) -> Iterator[Finding]:
    """A node whose files also show its own cards has the copy."""
    holders: dict[str, list[str]] = defaultdict(list)
    surplus = set()
    for node, hardware in examination.hardware_of.items():
        for uuid in hardware.surveys[node].uuids:
            holders[uuid].append(node)
        if len(hardware.surveys[node].uuids) > hardware.cards:
            surplus.add(node)
    for uuid, nodes in ((uuid, nodes) for uuid, nodes in holders.items() if len(nodes) > 1):
        copiers = [node for node in nodes if node in surplus]
        severity = Status.INCOMPLETE if 0 < len(copiers) < len(nodes) else Status.SUSPECT
        text = f"The same card appears in the files of {name_some(nodes, 3)}."
        for node in copiers or nodes:
            run, path = examination.survey(node).uuids[uuid]
            yield Finding(node, severity, "copy", text, SEND_ITS_OWN, run=run, source=Source(path))


def _shared_results(examination: Examination, told: set[str]) -> Iterator[Finding]:
    runs = {run.id: run for run in examination.evaluation.runs}
    for run in runs.values():
        for doubt in run.doubts:
            if doubt.reason is not Reason.COUNTED_TWICE or doubt.source is None:
                continue
            first = runs[doubt.what.rpartition(" run ")[2]]
            nodes = sorted({*first.nodes, *doubt.nodes})
            if first.nodes == run.nodes or told.intersection(nodes):
                continue
            formats = next(file.formats for file in run.files if file.path == doubt.source.file)
            twin = next((file for file in first.files if file.formats == formats), first.files[0])
            text = f"The very same result is given for {name_some(nodes, 3)}, so one is a copy."
            for holder, own, source in (
                (run, doubt.nodes, doubt.source),
                (first, first.nodes, Source(twin.path)),
            ):
                yield from (
                    Finding(
                        n, Status.SUSPECT, "copy", text, SEND_ITS_OWN, run=holder.id, source=source
                    )
                    for n in own
                )
