"""Silence is not a pass: whether a log covers the run, and which of its events are the run's."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from evidence.admission.admitted import AdmittedOutput, Readings
from evidence.admission.claims import CLOCK_MARGIN_SECONDS
from evidence.admission.clock import seconds_of
from evidence.admission.files import FoundOutput
from evidence.columns import Mask
from evidence.doubts import Doubt, Reason
from evidence.metrics import METRICS, TOOL_ERROR, Kind
from evidence.observations import plain
from evidence.outputs import Span
from evidence.runs.description import RunDescription
from evidence.units import elapsed

#: `dmesg -T` works out times afresh, so one event's time can move a little between two logs.
_DRIFT_SECONDS = 60
_WHOLE_LOG = "Add a log that covers the whole run"


def log_objection(
    found: FoundOutput, run: RunDescription, nodes: tuple[str, ...], *, counts_whole: bool
) -> Doubt | None:
    """Why a log's silence says nothing of this run."""
    path, span, end = found.source.path, found.output.coverage.span or Span(), run.seconds or 0
    for batch in found.output.batches:
        # An error with no `message` is the command's own, rather than a line of the log.
        if batch.metric == TOOL_ERROR and len(batch) and "message" not in batch.labels:
            what = f"{path} cannot show that nothing happened ({str(batch.values[0])[:200]})"
            return Doubt(Reason.TOOL_FAILURE, what, nodes, found.source, _WHOLE_LOG)
    if found.snapshot == "before" or counts_whole:
        return None
    # A log that opens with the boot holds all that this boot has to tell.
    opens_with_boot = span.boots and span.first and span.boots[0] == span.first
    since = span.first if opens_with_boot else span.kept_since
    if since and (start := seconds_of(since, run)) > _DRIFT_SECONDS:
        what = f"{path} begins {elapsed(round(start))} after the start of the run"
    elif span.first and seconds_of(span.first, run) > end + CLOCK_MARGIN_SECONDS:
        what = f"{path} begins after the end of the run"
    elif span.kept_until and (stop := seconds_of(span.kept_until, run)) < end - _DRIFT_SECONDS:
        what = f"{path} stops {elapsed(round(end - stop))} before the end of the run"
    else:
        return None
    return Doubt(Reason.GAP, what, nodes, found.source, _WHOLE_LOG)


def restarts(logs: Sequence[tuple[FoundOutput, AdmittedOutput]]) -> Iterator[Doubt]:
    """A restart between the snapshots lost the run's log, and set its counters back."""
    counters = {name for name, metric in METRICS.items() if metric.kind is Kind.COUNTER}
    for found, after in (pair for pair in logs if pair[1].snapshot == "after" and pair[1].node):
        before = (f for f, one in logs if (one.snapshot, one.node) == ("before", after.node))
        if after.node and any(_is_another_boot(earlier, found) for earlier in before):
            yield Doubt(
                Reason.GAP,
                f"{after.node} restarted between before/ and after/, so {after.source.path} is "
                "not the log of the run",
                (after.node,),
                after.source,
                "Add a journal of both boots in its place, or repeat the run",
                frozenset(counters | found.output.watches),
                in_snapshot=True,
            )


def _is_another_boot(before: FoundOutput, after: FoundOutput) -> bool:
    """A later log of the same boot holds the earlier one's last line, or starts after it."""
    spans = (found.output.coverage.span for found in (before, after))
    earlier, later = (span.uptimes if span else None for span in spans)
    if earlier is None or later is None or not len(earlier) or not len(later):
        return False
    return bool(later.min() <= earlier[-1] and not (later == earlier[-1]).any())


def new_events(
    readings: Readings, outputs: Sequence[AdmittedOutput], start: float, end: float
) -> Mask:
    """The run's own events, and those in `after/` that are not in `before/`."""
    timed = readings.origins.test(lambda origin: origin.timed)
    inside = ~timed | ((readings.seconds >= start) & (readings.seconds <= end))
    snapshots = readings.origins.map(lambda origin: origin.output.snapshot)
    is_new = inside & snapshots.test(lambda snapshot: snapshot is None)
    formats = {output.format for output in readings.outputs}
    before = (one for one in outputs if one.snapshot == "before" and one.format in formats)
    logged_before = {output.node for output in before if not output.objection}
    earlier: dict[AdmittedOutput, Counter[Any]] = {}
    last_seen: dict[Any, float] = {}
    for row in np.flatnonzero(snapshots.test(lambda snapshot: snapshot == "before")):
        event = event_at(readings, row)
        earlier.setdefault(readings.origins[row].output, Counter())[event] += 1
        last_seen[event] = readings.seconds[row] if timed[row] else np.inf
    seen: Counter[Any] = Counter()
    for row in np.flatnonzero(snapshots.test(lambda snapshot: snapshot == "after")):
        event, output = event_at(readings, row), readings.origins[row].output
        seen[output, event] += 1
        # The same words at a later time are another event, though the first left the log.
        again = last_seen.get(event, np.inf) + _DRIFT_SECONDS < readings.seconds[row]
        known = max((counts[event] for counts in earlier.values()), default=0)
        if seen[output, event] > known:
            # What is new since `before/` happened in this run, whatever the node's clock says.
            is_new[row] = inside[row] or readings.places[row].node in logged_before
        else:
            is_new[row] = again and inside[row]
    return is_new


def event_at(readings: Readings, row: Any) -> tuple[Any, ...]:
    """Equal where two logs tell of the same kind of event in the same place."""
    place = readings.places[row]
    # By bus address: the line that gives a card's UUID may have left the later log.
    card = place.card and (place.card.bus_id or place.card.key)
    labels = tuple(column[row] for column in readings.labels.values())
    return place.node, card, labels, readings.value(row)


def in_another_zone(
    readings: Readings, counted: Mask, metric: str, run: RunDescription
) -> Iterator[Doubt]:
    """An event with no zone, which lies in the run only if its node's clock keeps UTC."""
    offset = run.start.astimezone(run.zone).utcoffset()
    as_utc = readings.seconds + (offset.total_seconds() if offset else 0)
    zoneless = readings.origins.test(lambda o: o.zoneless and o.output.snapshot != "before")
    # A numbered record that before/ holds too is older than the run, in whichever zone.
    in_before = readings.origins.test(lambda origin: origin.output.snapshot == "before")
    numbered = in_before & readings.label("record").test(bool)
    older = {event_at(readings, row) for row in np.flatnonzero(numbered)}
    for row in np.flatnonzero(zoneless & ~counted & (as_utc >= 0) & (as_utc <= (run.seconds or 0))):
        if (node := readings.places[row].node) and event_at(readings, row) not in older:
            source = readings.origins[row].output.line(int(readings.lines[row]))
            yield Doubt(
                Reason.ANOTHER_TIME,
                f"{source.path} shows {METRICS[metric].title} {plain(readings.value(row))} at a "
                "time with no zone, which lies inside the run if the node's clock keeps UTC",
                (node,),
                source,
                "Add the log with its zone, as `journalctl -k -o short-iso` prints it",
                frozenset([metric]),
            )
            return
