"""What a run's logs show that could have interrupted its node."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from evidence.admission.admitted import AdmittedRun, Readings
from evidence.columns import Groups, Rows
from evidence.measuring.burn_in.uptime import Event
from evidence.measuring.counting import event_words
from evidence.metrics import METRICS
from evidence.observations import plain
from evidence.spans import milliseconds

#: The events that can take a node or its load down.
_CAUSES = (
    *("kernel.panic", "kernel.xid", "kernel.gpu_lost", "kernel.amdgpu", "kernel.sxid"),
    *("kernel.mce", "kernel.host", "kernel.nvme", "kernel.oom", "sel.event"),
)
_MOST_EVENTS = 4


def boots_in(run: AdmittedRun) -> dict[str, int]:
    if (readings := run.readings("host.uptime")) is None:
        return {}
    ages = readings.in_unit("s") - np.nan_to_num(readings.seconds)
    return {
        readings.places[row].node or "": -milliseconds(ages[row])
        for row in np.flatnonzero(np.isfinite(ages))[:10_000]
    }


def events_in(run: AdmittedRun, booted: dict[str, int]) -> dict[str, list[Event]]:
    """The last few of each kind, since it is the end of a run that needs explaining."""
    found: dict[str, list[Event]] = defaultdict(list)
    for metric in _CAUSES:
        logs = [run.events(metric)]
        # A crash is logged after the last reading, and the BMC goes on while the node is down.
        for piece in run.pieces(metric, frozenset()):
            if piece.origins[0].timed:
                logs += piece.take(piece.seconds < 0), piece.take(piece.seconds > run.end)
        for events in filter(None, logs):
            events = events.take(events.label("severity").test(lambda one: one != "info"))
            for rows in Groups.by(events.places.map(lambda place: place.node)).each():
                node = events.places[rows[0]].node or ""
                found[node] += _as_events(metric, events, rows[-_MOST_EVENTS:], booted.get(node))
    return found


def _as_events(metric: str, events: Readings, rows: Rows, booted: int | None) -> Iterator[Event]:
    uptimes, sensors = events.label("uptime"), events.label("sensor")
    for row in rows:
        origin, at = events.origins[row], None
        if origin.timed:
            at = milliseconds(events.seconds[row])
        elif (uptime := uptimes[row]) and booted is not None:
            at = booted + milliseconds(float(uptime))
        part = sensors[row] or events.places[row].card
        words = event_words(METRICS[metric], plain(events.value(row)), part)
        yield Event(words, at, events.source(row))
