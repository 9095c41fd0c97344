"""Chooses the readings that a requirement asks for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evidence.admission.admitted import AdmittedRun, Place, Readings
from evidence.cards import CARD_LABELS, Card, is_card, named_card
from evidence.columns import Coded, Mask
from evidence.measuring.subjects import Subjects
from evidence.metrics import METRICS, Kind, family, metric_named
from evidence.metrics.spellings import STATUSES, is_trimmed_size, label_key, plain_word
from evidence.outputs import OutputKind
from evidence.plan.requirement import VALUE, Requirement
from evidence.units import elapsed

#: A counter needs a reading this close to each end of the run.
COUNTER_MARGIN_SECONDS = 300
# Time zones are at least half an hour and at most 26 hours apart.
_ZONE_DIFFERENCES = (25 * 60, 27 * 3600)


def counts_events(rule: Requirement) -> bool:
    """A table's own metric may be an event too."""
    is_an_event = metric_named(rule.metric).kind is Kind.EVENT or rule.metric not in METRICS
    return rule.statistic == "count" and is_an_event


def sees_snapshots(rule: Requirement) -> bool:
    return rule.statistic == "increase" or counts_events(rule)


def visible_pieces(run: AdmittedRun, rule: Requirement) -> list[Readings]:
    """The metric's readings from the outputs that this requirement may see."""

    def is_visible(piece: Readings) -> bool:
        output = piece.origins[0].output
        # A log names a card when it fails. That identifies it, but is no sign that it is present.
        if output.kind is OutputKind.LOG and metric_named(rule.metric).kind is Kind.FACT:
            return False
        if output.is_repeat and rule.each == "run":
            return False
        return output.snapshot is None or sees_snapshots(rule)

    named = frozenset((*rule.where, *rule.excepted, *rule.by))
    pieces = list(filter(is_visible, run.pieces(rule.metric, named)))
    if rule.metric == "diag.status" and "test" not in rule.where:
        return [piece for piece in map(_without_idle_health, pieces) if len(piece)]
    return pieces


def _without_idle_health(piece: Readings) -> Readings:
    """DCGM's health watch runs no test, so its "Healthy" stands in for no diagnostic."""
    is_overall = piece.label("test").test(lambda test: test == "overall_health")
    return piece.take(~(is_overall & piece.texts.test(lambda text: text == "pass")))


def in_the_run(run: AdmittedRun, rule: Requirement, pieces: Sequence[Readings]) -> list[Readings]:
    """Without the timed readings that lie outside the run."""
    if counts_events(rule) and any(piece.origins[0].output.snapshot for piece in pieces):
        events = run.events(rule.metric)
        return [events] if events else []
    margin = COUNTER_MARGIN_SECONDS if rule.statistic == "increase" else 0
    kept = (
        piece.take((piece.seconds >= -margin) & (piece.seconds <= run.end + margin))
        if piece.origins[0].timed
        else piece
        for piece in pieces
    )
    return [piece for piece in kept if len(piece)]


def ignored(
    run: AdmittedRun, metric: str, pieces: Sequence[Readings], fate: str = "are ignored"
) -> Iterator[str]:
    """Tells people which readings lay outside the run, and when a time zone looks to blame."""
    distances: dict[str, list[NDArray[np.float64]]] = defaultdict(list)
    inside, noun = set(), "events" if metric_named(metric).kind is Kind.EVENT else "readings"
    for piece in pieces:
        origin = piece.origins[0]
        if origin.timed and origin.output.snapshot is None:
            outside = piece.seconds[(piece.seconds < 0) | (piece.seconds > run.end)]
            path = origin.output.source.path
            if len(outside):
                distances[path].append(np.maximum(-outside, outside - run.end))
            if len(outside) < len(piece):
                inside.add(path)
    for path, parts in distances.items():
        # A logger's last sample often falls a moment after the end.
        if (away := np.concatenate(parts)).max() > 1:
            some = f"{len(away):,} of its {metric} {noun}"
            note = f"{path}: {some} lie outside the run and {fate}."
            low, high = _ZONE_DIFFERENCES
            shift = away.min() + (run.end if noun == "readings" else 0)
            if path not in inside and low <= shift and away.min() <= high:
                note += (
                    f" The nearest is {elapsed(round(away.min(), 1))} away. If the node's clock "
                    "is in another time zone, give the run's `timezone`."
                )
            yield note


def for_each_card(piece: Readings, subjects: Subjects) -> list[Readings]:
    """A status for a whole test applies to the cards that its file names, or else to all."""
    rule = subjects.requirement
    if rule.subjects != "gpu" or all(place.card for place in piece.places.values):
        return [piece]
    is_a_status = piece.texts.test(lambda text: plain_word(text) in STATUSES)
    if rule.metric.endswith(".status"):
        is_a_status = is_a_status | ~piece.known
    whole = is_a_status & piece.places.test(lambda place: place.node and not place.card)
    whole &= piece.label("entity").test(lambda entity: entity is None)
    parts = [piece.take(~whole)]
    statuses = piece.take(whole)
    for place in statuses.places.used():
        rows = statuses.take(statuses.places.test(place.__eq__))
        named = [card for out in rows.outputs for node, card in out.cards if node == place.node]
        cards: Sequence[Card | None] = named or subjects.all_cards(place.node or "") or [None]
        for card in dict.fromkeys(cards):
            parts.append(replace(rows, places=Coded.constant(place._replace(card=card), len(rows))))
    return [part for part in parts if len(part)]


def distinct_labels(texts: Sequence[str]) -> list[str]:
    return list({label_key(text): text for text in texts}.values())


def which_wanted(
    readings: Readings, rule: Requirement, name: str, wanted: Sequence[str]
) -> NDArray[np.int32]:
    """For each row, the place of its label among those wanted, or -1."""
    places = {label_key(value): place for place, value in enumerate(wanted)}

    def of_text(text: str | None) -> int:
        place = -1 if text is None else places.get(label_key(text), -1)
        if place < 0 and text and name == "size" and family(rule.metric) == "nccl":
            return next((n for n, value in enumerate(wanted) if is_trimmed_size(text, value)), -1)
        return place

    def of_card(place: Place) -> int:
        card = place.card if name in CARD_LABELS else getattr(place, name)
        return next((n for n, value in enumerate(wanted) if card and is_card(card, value)), -1)

    labels = readings.label(name)
    found: NDArray[np.int32] = labels.spread([*map(of_text, labels.values)], np.int32)
    if name in (*CARD_LABELS, "src", "dst"):
        by_card = readings.places.spread([*map(of_card, readings.places.values)], np.int32)
        found = by_card if name in CARD_LABELS else np.maximum(found, by_card)
    return found


def chosen(readings: Readings, rule: Requirement) -> Readings | None:
    """Those whose labels fit `where`, if any do."""
    for name in (name for name in rule.where if name != VALUE):
        fits = which_wanted(readings, rule, name, rule.where[name]) >= 0
        if metric_named(rule.metric).reports_faults:
            fits |= _may_be_chosen(readings, rule, name)
        if not fits.any():
            return None
        readings = readings.take(fits)
    return readings


def fits_exception(readings: Readings, rule: Requirement) -> Mask:
    """The rows that have all the labels in `except`."""
    fits = np.ones(len(readings), bool)
    for name in (name for name in rule.excepted if name != VALUE):
        fits &= which_wanted(readings, rule, name, rule.excepted[name]) >= 0
    return fits


def apart_from_excepted(
    pieces: list[Readings], rule: Requirement
) -> tuple[list[Readings], list[Readings]]:
    """What is kept, and what `except` leaves out by its labels alone."""
    if not rule.excepted or VALUE in rule.excepted:
        return pieces, []
    pairs = [(piece, fits_exception(piece, rule)) for piece in pieces]
    kept = [piece.take(~fits) for piece, fits in pairs if not fits.all()]
    return kept, [piece.take(fits) for piece, fits in pairs if fits.any()]


def _may_be_chosen(readings: Readings, rule: Requirement, name: str) -> Mask:
    """An error that cannot be traced to a card or node may be about the chosen one."""
    wanted = [named_card(value) or Card(index=value) for value in rule.where[name]]

    def is_untraced(place: Place) -> bool:
        card = place.card
        return bool(card) and any(
            not any(getattr(card, kind) and getattr(one, kind) for kind in vars(one))
            for one in wanted
        )

    unlabelled = readings.label(name).test(lambda text: text is None)
    may_be = unlabelled & (name in rule.subject_labels)
    if name in CARD_LABELS:
        has_card = readings.places.test(lambda place: place.card)
        untraced = readings.places.test(is_untraced) & (family(rule.metric) == "kernel")
        return np.where(has_card, untraced, may_be)
    return may_be


def without_substituted(pieces: list[Readings], tool: str) -> list[Readings]:
    """A skipped test gives way to the agreed substitute's result for the same card and test."""

    def tests(piece: Readings) -> list[tuple[Any, ...]]:
        pairs = zip(piece.places, piece.label("test"), strict=True)
        return [(place.key, label_key(test or "")) for place, test in pairs]

    def skipped(piece: Readings) -> Mask:
        return piece.texts.test(lambda text: plain_word(text) == "skip")

    stood_in = set()
    for piece in pieces:
        by_tool = piece.label("tool").test(lambda text: label_key(text or "") == label_key(tool))
        stood_in.update(tests(piece.take(by_tool & ~skipped(piece) & piece.known)))
    covered = (np.array([test in stood_in for test in tests(piece)], bool) for piece in pieces)
    kept = (
        piece.take(~(rows & skipped(piece))) for piece, rows in zip(pieces, covered, strict=True)
    )
    return [piece for piece in kept if len(piece)]
