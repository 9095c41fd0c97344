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
from evidence.columns import Floats, Groups
from evidence.doubts import Doubt, Reason, Source
from evidence.hosts import name_some
from evidence.measuring import selection
from evidence.measuring.burn_in.events import boots_in, events_in
from evidence.measuring.burn_in.uptime import LONGEST_HOLE_MS, Silence, Uptime, broke_off
from evidence.metrics import METRICS
from evidence.outputs import OutputKind
from evidence.plan.schema import Plan
from evidence.spans import Span, milliseconds

_TELEMETRY = [name for name, metric in METRICS.items() if metric.is_telemetry]
_MOST_SILENCES = 20
#: So few readings can come out the same by chance.
_FEW_VALUES = 16
_ADD_TELEMETRY = "Add its cards' telemetry with times, such as `nvidia-smi dmon -o DT` prints"


@dataclass
class _Rows:
    """One node's timed telemetry within the run."""

    #: The stretches of any card before and after it.
    outside: list[Span] = field(default_factory=list)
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
    booted = boots_in(run)
    events = events_in(run, booted)
    return tuple(
        replace(
            _uptime(run, node, rows[node], plan.gpus_in(name)),
            events=tuple(events[node]),
            booted=booted.get(node),
            doubts=tuple(replace(one, nodes=(node,)) for one in hiding if node in one.nodes),
            notes=tuple(notes.values()),
            outside=_outside(rows[node], run.end),
            conflicts=tuple(_conflicts(run, node, rows[node].named, plan.gpus_in(name))),
        )
        for node in run.nodes
    )


def _take(piece: Readings, end: float, rows: dict[str, _Rows]) -> None:
    origin = piece.origins[0]
    if not origin.timed:
        for node in filter(None, (place.node for place in piece.places.used())):
            rows[node].has_untimed = True
        return
    is_inside = (piece.seconds >= 0) & (piece.seconds <= end)
    if not is_inside.all():
        outside = piece.take(~is_inside & piece.known)
        for some in Groups.by(outside.places.map(lambda one: one.node)).each() if outside else ():
            rows[outside.places[some[0]].node or ""].outside += _stretches(outside.seconds[some])
    piece = piece.take(is_inside)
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


def _outside(rows: _Rows, end: float) -> tuple[Span, ...]:
    """Without the moments for which a logger starts early or stops late."""
    heard = spans.joined(rows.outside, LONGEST_HOLE_MS)
    parts = spans.within(heard, -spans.FOREVER, 0)
    if np.isfinite(end):
        parts += spans.within(heard, milliseconds(end), spans.FOREVER)
    return tuple(spans.longer(parts, LONGEST_HOLE_MS))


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
        heard=tuple(spans.joined((one for own in heard.values() for one in own), LONGEST_HOLE_MS)),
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


def _conflicts(run: AdmittedRun, node: str, named: set[Card], gpus: int) -> Iterator[Doubt]:
    """Where one index has two UUIDs, the run lists neither, and a change would go unseen."""
    uuids = {card.uuid for card in named if card.uuid and card.uuid.startswith("GPU-")}
    if len(uuids) < max(gpus, 1):
        return
    indices = {card.index for card in named if card.uuid}
    if None not in indices and len(uuids) > len(indices) >= gpus:
        what = f"the telemetry of {node} names {len(uuids)} cards in {len(indices)} places"
        remedy = "Record a repair, which opens a new window"
        yield Doubt(Reason.CHANGED_SYSTEM, what, (node,), remedy=remedy)
    for output in run.outputs:
        ran = {card.uuid or "" for host, card in output.cards if host == node}
        others = sorted(uuid for uuid in ran - uuids if uuid.startswith("GPU-"))
        if others and output.kind is OutputKind.BENCHMARK and not output.objection:
            what = f"{output.source.path} names {name_some(others, 2)}, and the telemetry does not"
            remedy = "Add the run's own output, and have both parties mark this as an attachment"
            yield Doubt(Reason.CONFLICTING, what, (node,), output.source, remedy)
