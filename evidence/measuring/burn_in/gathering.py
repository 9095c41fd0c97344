"""Reduces a run's telemetry to each node's stretches of availability."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from evidence import spans
from evidence.admission.admitted import AdmittedRun, Readings
from evidence.cards import Card
from evidence.columns import Floats, Groups, Rows
from evidence.doubts import Doubt, Reason, Source
from evidence.hosts import name_some
from evidence.measuring import selection
from evidence.measuring.burn_in.uptime import LONGEST_HOLE_MS, Event, Silence, Uptime, broke_off
from evidence.measuring.counting import event_words
from evidence.metrics import METRICS
from evidence.observations import plain
from evidence.plan.schema import Plan
from evidence.spans import Span, milliseconds

_TELEMETRY = [name for name, metric in METRICS.items() if metric.is_telemetry]
#: The events that can take a node or its load down.
_CAUSES = (
    *("kernel.panic", "kernel.xid", "kernel.gpu_lost", "kernel.amdgpu", "kernel.sxid"),
    *("kernel.mce", "kernel.host", "kernel.nvme", "kernel.oom", "sel.event"),
)
_MOST_EVENTS, _MOST_SILENCES = 4, 20
#: So few readings can come out the same by chance.
_FEW_VALUES = 16
_ADD_TELEMETRY = "Add its cards' telemetry with times, such as `nvidia-smi dmon -o DT` prints"


@dataclass
class _Rows:
    """One node's timed telemetry within the run."""

    #: By card, the stretches of each of its series.
    heard: dict[Card, list[Span]] = field(default_factory=lambda: defaultdict(list))
    named: set[Card] = field(default_factory=set)
    times: list[int] = field(default_factory=list)
    sources: dict[Source, None] = field(default_factory=dict)
    checksums: list[bytes] = field(default_factory=list)
    has_untimed: bool = False


def uptimes_of(plan: Plan, run: AdmittedRun) -> tuple[Uptime, ...]:
    name = run.description.stage
    rows: dict[str, _Rows] = defaultdict(_Rows)
    notes: dict[str, str] = {}
    for metric in _TELEMETRY:
        pieces = run.pieces_during(metric)
        for note in selection.ignored(run, metric, pieces):
            notes.setdefault(note.partition(": ")[0], note)
        for piece in (one for one in pieces if one.origins[0].output.objection is None):
            _take(piece, run.end, rows)
    # What broke off has a last line that is cut, and that loses no reading before it.
    is_cut_short = broke_off(run.description, plan.stages[name])
    hiding = [
        Doubt(one.reason, one.what, one.nodes, one.source, one.remedy)
        for one in run.doubts
        if one.reason.hides_evidence and not one.in_snapshot and any(map(one.bears_on, _TELEMETRY))
        if not (is_cut_short and one.reason is Reason.CUT_OFF)
    ]
    booted = _boots(run)
    events = _events(run, booted)
    return tuple(
        replace(
            _uptime(run, node, rows[node], plan.gpus_in(name)),
            events=tuple(events[node]),
            booted=booted.get(node),
            doubts=tuple(replace(one, nodes=(node,)) for one in hiding if node in one.nodes),
            notes=tuple(notes.values()),
        )
        for node in run.nodes
    )


def _take(piece: Readings, end: float, rows: dict[str, _Rows]) -> None:
    origin = piece.origins[0]
    if not origin.timed:
        for node in filter(None, (place.node for place in piece.places.used())):
            rows[node].has_untimed = True
        return
    piece = piece.take((piece.seconds >= 0) & (piece.seconds <= end))
    is_known = piece.known
    for some in Groups.by(piece.places).each() if len(piece) else ():
        place, seconds = piece.places[some[0]], piece.seconds[some]
        if place.node is None:
            continue
        own, card = rows[place.node], place.card or Card()
        own.named.add(card)
        own.sources[origin.output.source] = None
        own.times += milliseconds(seconds.min()), milliseconds(seconds.max())
        if (known := is_known[some]).any():
            own.heard[card] += _stretches(seconds[known])
            numbers = piece.numbers[some[known]]
            if len(numbers) > _FEW_VALUES and numbers.max() > numbers.min():
                own.checksums.append(hashlib.sha256(numbers.tobytes()).digest())


def _stretches(seconds: Floats) -> list[Span]:
    times = np.sort(np.round(seconds * 1000).astype(np.int64), kind="stable")
    lasts = np.flatnonzero(np.diff(times) > LONGEST_HOLE_MS)
    starts, ends = times[np.append(0, lasts + 1)], times[np.append(lasts, -1)]
    return list(zip(starts.tolist(), ends.tolist(), strict=True))


def _uptime(run: AdmittedRun, node: str, rows: _Rows, gpus: int) -> Uptime:
    if not rows.times:
        return Uptime(node, lacks=tuple(_no_readings(run, node, rows)))
    heard = rows.heard
    declared = {card.key for card in run.declared_cards}
    if len(declared) >= max(gpus, 1):
        # An idle neighbour must not stand in for a card under test.
        heard = {card: own for card, own in heard.items() if not card.uuid or card.key in declared}
    namings = [_by_name(heard, kind) for kind in ("index", "uuid", "bus_id")]
    if gpus == 1 and Card() in heard:
        namings.append({"its card": spans.joined(heard[Card()], LONGEST_HOLE_MS)})
    whole = (reduce(spans.common, one.values()) for one in namings if len(one) >= max(gpus, 1))
    stretches = spans.joined((span for some in whole for span in some), LONGEST_HOLE_MS)
    cards = max(namings, key=len)
    first, last = min(rows.times), max(rows.times)
    silences, lacks = list(_silences(cards, first, last)), []
    if len(cards) < gpus:
        reason = Reason.UNAVAILABLE if len(rows.named) >= gpus else Reason.MISSING_SUBJECT
        what = f"only {len(cards)} of the {gpus} cards of {node} gave readings"
        lacks.append(Doubt(reason, what, (node,), next(iter(rows.sources))))
        silences.insert(0, Silence(first, last, f"{gpus - len(cards)} of the {gpus} cards"))
    checksum = hashlib.sha256(b"".join(sorted(rows.checksums))).hexdigest()[:24]
    return Uptime(
        node,
        tuple(stretches),
        last_row=last,
        silences=tuple(silences[:_MOST_SILENCES]),
        sources=tuple(rows.sources),
        lacks=tuple(lacks),
        checksum=checksum if rows.checksums else "",
        first_row=first,
    )


def _by_name(heard: dict[Card, list[Span]], kind: str) -> dict[str, list[Span]]:
    """A UUID and a bare index may be one card, so only names of one kind are counted together."""
    named: dict[str, list[Span]] = defaultdict(list)
    for card, own in heard.items():
        name = getattr(card, kind)
        if name and (kind != "index" or name.isdecimal()):
            named[f"card {name}"] += own
    return {name: spans.joined(own, LONGEST_HOLE_MS) for name, own in named.items()}


def _silences(cards: dict[str, list[Span]], first: int, last: int) -> Iterator[Silence]:
    anyone = spans.joined(span for own in cards.values() for span in own)
    silent: dict[Span, list[str]] = defaultdict(list)
    for name, own in cards.items():
        for hole in spans.between(own, first, last):
            if spans.length(spans.within(anyone, *hole)) > LONGEST_HOLE_MS:
                silent[hole].append(name)
    return (Silence(*hole, name_some(names)) for hole, names in sorted(silent.items()))


def _no_readings(run: AdmittedRun, node: str, rows: _Rows) -> Iterator[Doubt]:
    if rows.has_untimed:
        what = f"the readings of {node} have no times, so they do not show when it was available"
        yield Doubt(Reason.GAP, what, (node,), remedy=_ADD_TELEMETRY)
        return
    for output in (one for one in run.outputs if not one.metrics.isdisjoint(_TELEMETRY)):
        if output.objection and node in output.objection.nodes and not output.snapshot:
            yield replace(output.objection, nodes=(node,))
    what = f"no file has readings from the cards of {node} within the run"
    yield Doubt(Reason.NO_DATA, what, (node,), remedy=_ADD_TELEMETRY)


def _boots(run: AdmittedRun) -> dict[str, int]:
    if (readings := run.readings("host.uptime")) is None:
        return {}
    ages = readings.in_unit("s") - np.nan_to_num(readings.seconds)
    return {
        readings.places[row].node or "": -milliseconds(ages[row])
        for row in np.flatnonzero(np.isfinite(ages))[:10_000]
    }


def _events(run: AdmittedRun, booted: dict[str, int]) -> dict[str, list[Event]]:
    """The last few of each kind, since it is the end of a run that needs explaining."""
    found: dict[str, list[Event]] = defaultdict(list)
    for metric in _CAUSES:
        logs = [run.events(metric)]
        if metric == "sel.event":
            # The BMC goes on logging while the node is down, and the next run brings that.
            pieces = run.pieces(metric, frozenset())
            logs += (one for one in pieces if one.origins[0].output.snapshot == "before")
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
        if origin.timed or origin.output.snapshot != "before":
            part = sensors[row] or events.places[row].card
            words = event_words(METRICS[metric], plain(events.value(row)), part)
            yield Event(words, at, events.source(row))
