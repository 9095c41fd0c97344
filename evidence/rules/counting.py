"""`count` and `increase`: the two statistics that also read a run's snapshots."""

import operator
from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from evidence.rules.cards import count_distinct
from evidence.rules.figures import Reason, Source
from evidence.rules.metrics import CARD_FACTS, is_watched
from evidence.rules.outputs import Output
from evidence.rules.reduction import (
    Reduction,
    by_identity,
    measured_unit,
    note_lost_reading,
    numbers_of,
)
from evidence.rules.series import Readings, Series
from evidence.rules.timing import Window, elapsed
from evidence.units import exact

#: A counter needs a reading this close to each end of the run.
MARGIN_SECONDS = 300
#: `dmesg -T` works out times afresh, so one event's time can move a little between two logs.
_DRIFT_SECONDS = 60


def new_events(
    series: Sequence[Series], window: Window, logged_before: Container[str | None]
) -> list[Series]:
    """The run's own events, and those in `after/` that are not in `before/`.

    `logged_before` holds the nodes that have a log in `before/`.
    """
    events = [window.inside(one) for one in series if one.snapshot is None]
    earlier: Counter[Any] = Counter()
    last_seen: dict[Any, float] = {}
    for one in (one for one in series if one.snapshot == "before"):
        earlier |= Counter(_events(one))
        if one.timed:
            last_seen.update(zip(_events(one), one.readings.seconds.tolist(), strict=True))
    for one in (one for one in series if one.snapshot == "after"):
        seen: Counter[Any] = Counter()
        is_new = []
        for event, second in zip(_events(one), one.readings.seconds.tolist(), strict=True):
            seen[event] += 1
            # The same words at a later time are another event, though the first left the log.
            again = one.timed and last_seen.get(event, np.inf) + _DRIFT_SECONDS < second
            is_new.append(seen[event] > earlier[event] or (again and 0 <= second <= window.end))
        fresh = one.keep(np.array(is_new))
        # What is new since `before/` happened in this run, whatever the node's clock says.
        events.append(fresh if one.node in logged_before else window.inside(fresh))
    return events


def _events(series: Series) -> list[tuple[Any, ...]]:
    # By bus address: the line that gives a card's UUID may have left the later log.
    card = series.card and (series.card.bus_id or series.card.key)
    place = (series.node, card, tuple(sorted(series.labels.items())))
    return [(place, value) for value in series.readings.values.tolist()]


def count(series: Sequence[Series], window: Window, result: Reduction) -> None:
    for readings in (one.readings for one in series):
        if not readings.known.all():
            lost = readings.source(int(readings.known.argmin()))
            result.lack(Reason.UNAVAILABLE, "the tool reports it as unavailable", lost)
    found = [one.keep(one.readings.known) for one in series if one.readings.known.any()]
    if found:
        result.settle(
            Fraction(_tally(found, window.requirement.metric)), found[0].readings.source(0)
        )


def _tally(series: Sequence[Series], metric: str) -> int:
    """How many things these observations are, where several files may tell of the same one."""
    if metric in CARD_FACTS and any(one.card for one in series):
        return sum(
            count_distinct(one.card for one in series if one.card and one.node == node)
            for node in {one.node for one in series}
        )
    if not is_watched(metric):
        return sum(len(one.readings) for one in series)
    in_output: dict[Output, Counter[Any]] = defaultdict(Counter)
    for one in series:
        readings = one.readings
        rows = zip(_events(one), readings.seconds.tolist(), readings.origin_of, strict=True)
        for event, second, origin in rows:
            output = readings.origins[origin][0]
            # Only a time or an uptime shows that two logs tell of the same event.
            stamp = second if one.timed else one.labels.get("uptime", output)
            in_output[output][event, stamp] += 1
    return reduce(operator.or_, in_output.values()).total()


def counter_readings(series: Series, window: Window) -> Series:
    """A counter's readings in the run and just outside it, with snapshots placed at its ends."""
    seconds = series.readings.seconds
    if not series.timed:
        if series.snapshot:
            seconds = np.full(len(seconds), 0 if series.snapshot == "before" else window.end)
        return replace(series, readings=replace(series.readings, seconds=seconds))
    near = (seconds >= -MARGIN_SECONDS) & (seconds <= window.end + MARGIN_SECONDS)
    if series.snapshot is None:
        near &= seconds >= seconds[seconds <= 0].max(initial=-np.inf)
        near &= seconds <= seconds[seconds >= window.end].min(initial=np.inf)
    return series.keep(near)


def increase(series: Sequence[Series], window: Window, result: Reduction) -> None:
    """The largest rise among the subject's counters."""
    rises = []
    for same in by_identity(series):
        placed = [one for one in same if not np.isnan(one.readings.seconds[0])]
        allowed = window.max_gap(same) if window.requirement.max_gap else None
        if allowed is not None and (hole := window.hole(same, allowed)):
            result.lack(Reason.GAP, hole, same[0].readings.source(0))
        # Readings with no place in time follow each other only within one file.
        for counter in [placed] if placed else [[one] for one in same]:
            order = ("before", None, "after")
            counter.sort(key=lambda one: order.index(one.snapshot))
            readings = Readings.join([one.readings for one in counter])
            if not readings.known.any():
                result.lack(
                    Reason.UNAVAILABLE, "the tool reports it as unavailable", readings.source(0)
                )
                continue
            if allowed is None:
                note_lost_reading(readings, result)
            readings = numbers_of(readings[readings.known], window.requirement, result)
            if len(readings) and not _spans_the_run(readings, window):
                what = (
                    f"the counter needs a reading within {elapsed(MARGIN_SECONDS)} of each end of "
                    "the run, such as files in before/ and after/"
                )
                result.lack(Reason.TOO_FEW_SAMPLES, what, readings.source(0))
            if len(readings) > 1:
                rises.append(_rise(readings, window, result))
    if rises:
        result.settle(*max(rises, key=lambda rise: rise[0]))


def _spans_the_run(readings: Readings, window: Window) -> bool:
    first, last = readings.seconds[[0, -1]]
    opening, closing = (readings[row:][:1].outputs[0].snapshot for row in (0, len(readings) - 1))
    return bool(
        (first < last or (opening, closing) == ("before", "after"))
        and first <= MARGIN_SECONDS
        and last >= window.end - MARGIN_SECONDS
        and opening != "after"
        and closing != "before"
    )


def _rise(readings: Readings, window: Window, result: Reduction) -> tuple[Fraction, Source]:
    """The sum of one counter's rises, and the last line that shows one."""
    differs = (np.diff(readings.values) != 0) | (np.diff(readings.origin_of) != 0)
    rows = [0, *(np.flatnonzero(differs) + 1).tolist()]
    amounts = [
        exact(readings.values[row]) * measured_unit(window.requirement, readings.unit(row)).factor
        for row in rows
    ]
    total, source = Fraction(), readings.source(-1)
    for row, earlier, later in zip(rows[1:], amounts, amounts[1:], strict=False):
        if later < earlier:
            result.lack(
                Reason.COUNTER_RESET, "the counter fell, so it was reset", readings.source(row)
            )
        elif later > earlier:
            total, source = total + later - earlier, readings.source(row)
    return total, source
