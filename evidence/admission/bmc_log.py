"""Whether a BMC's log was cleared while the run went on, and so cannot show what happened."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from evidence.admission.admitted import AdmittedOutput
from evidence.admission.clock import seconds_of
from evidence.admission.files import FoundOutput
from evidence.doubts import Doubt, Reason
from evidence.formats.hardware import ipmi_sel
from evidence.runs.description import RunDescription

_CLEARED = "Log area reset/cleared"


def clearings(
    logs: Sequence[tuple[FoundOutput, AdmittedOutput]], run: RunDescription
) -> Iterator[Doubt]:
    own = [(_entries(found), log) for found, log in logs if log.format == ipmi_sel.FORMAT.id]
    for entries, log in own:
        if log.snapshot == "before" or not log.node:
            continue
        earlier = [held for held, one in own if (one.snapshot, one.node) == ("before", log.node)]
        if _lost_entries(entries, earlier, run):
            yield Doubt(
                Reason.GAP,
                f"the BMC's log of {log.node} was cleared or overwritten after the run began, so "
                f"{log.source.path} may lack events",
                (log.node,),
                log.source,
                "Repeat the run, and leave the log as it is until the run has ended",
                frozenset([ipmi_sel.EVENT]),
                in_snapshot=log.snapshot is not None,
            )


def _lost_entries(
    entries: list[dict[str, Any]], earlier: list[list[dict[str, Any]]], run: RunDescription
) -> bool:
    # A log that wraps round has lost nothing new while it still holds the earlier one's last entry.
    if any(held and held[-1] not in entries for held in earlier):
        return True
    cleared = [entry for entry in entries if entry["event"] == _CLEARED]
    if earlier:
        return any(all(entry not in held for held in earlier) for entry in cleared)
    times = (entry["time"] for entry in cleared)
    return any(not time or seconds_of(datetime.fromisoformat(time), run) > 0 for time in times)


def _entries(found: FoundOutput) -> list[dict[str, Any]]:
    batches = (batch for batch in found.output.batches if batch.metric == ipmi_sel.EVENT)
    rows = sorted((o for batch in batches for o in batch.observations()), key=lambda o: o["line"])
    return [
        {"record": row["labels"]["record"], "event": row["value"], "time": row.get("time")}
        for row in rows
    ]
