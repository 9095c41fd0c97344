"""What a run measured of the links in its nodes."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from evidence.admission.admitted import AdmittedRun, Place, Readings
from evidence.cards import Card
from evidence.columns import Groups
from evidence.metrics.spellings import plain_word
from evidence.units import quantity_or_none

_PAIRED = ("topology.path", "topology.p2p", "p2p.access", "p2p.bandwidth", "p2p.latency")
_NVBANDWIDTH = ("nvbandwidth.bandwidth", "nvbandwidth.latency")


@dataclass(frozen=True)
class Matrix:
    metric: str
    node: str
    labels: dict[str, str]
    unit: str | None
    #: From, to, and the value. A host transfer's ends are `host` and a card.
    cells: tuple[tuple[str, str, float | str | None], ...]


@dataclass(frozen=True)
class Curve:
    """Bus bandwidth by message size."""

    labels: dict[str, str]
    points: tuple[tuple[float, float], ...]


class _Result(NamedTuple):
    place: Place
    labels: dict[str, str]
    unit: str | None
    #: None if it has no number.
    worst: float | None
    #: NaN if nothing is known.
    last: float | str


def _series(
    run: AdmittedRun, metric: str, worst: np.ufunc, *, unit: str | None = None, before: bool = True
) -> Iterator[_Result]:
    """All in one pass, since there are many and most have one reading. In `unit`, or as printed."""
    pieces = [
        piece.take(piece.places.test(lambda place: place.node))
        for piece in run.pieces(metric, frozenset())
        if (output := piece.origins[0].output).objection is None
        if output.snapshot is None or (before and output.snapshot == "before")
    ]
    if not any(map(len, pieces)):
        return
    readings = Readings.join(pieces)
    stretches = readings.origins.map(lambda o: (o.output.snapshot, None if o.timed else o.log))
    groups = Groups.by(readings.identities(), stretches)
    numbers = np.full(len(groups), np.nan)
    worst.at(numbers, groups.ids, readings.in_unit(unit) if unit else readings.numbers)
    rows = np.flatnonzero(readings.known)
    rows = rows[np.argsort(readings.seconds[rows], kind="stable")]
    lasts = groups.firsts.copy()
    lasts[groups.ids[rows]] = rows
    last = readings.take(lasts)
    cells = zip(last.numbers.tolist(), last.texts, *last.labels.values(), strict=True)
    for place, origin, extreme, (number, text, *labels) in zip(
        last.places, last.origins, numbers.tolist(), cells, strict=True
    ):
        named = {name: one for name, one in zip(last.labels, labels, strict=True) if one}
        known = None if math.isnan(extreme) else extreme
        yield _Result(place, named, origin.unit, known, number if text is None else text)


def matrices(run: AdmittedRun) -> Iterator[Matrix]:
    for metric in (*_PAIRED, *_NVBANDWIDTH):
        groups: dict[
            tuple[str, str | None, tuple[tuple[str, str], ...]],
            dict[tuple[str, str], float | str | None],
        ] = defaultdict(dict)
        worst = np.fmax if metric.endswith("latency") else np.fmin
        for one in _series(run, metric, worst):
            place = one.place
            if place.src and place.dst:
                src, dst = (end.index or end.key for end in (place.src, place.dst))
            elif place.card and metric in _NVBANDWIDTH:
                src, dst = "host", place.card.index or place.card.key
            else:
                continue
            labels = tuple(sorted((k, v) for k, v in one.labels.items() if k not in ("src", "dst")))
            if src != dst:
                cell = one.last if one.worst is None and isinstance(one.last, str) else one.worst
                groups[place.node or "", one.unit, labels][src, dst] = cell
        for (node, unit, labels), cells in groups.items():
            yield Matrix(
                metric, node, dict(labels), unit, tuple((*ends, v) for ends, v in cells.items())
            )


def curves(run: AdmittedRun) -> Iterator[Curve]:
    found: dict[tuple[tuple[str, str], ...], list[tuple[float, float]]] = defaultdict(list)
    for one in _series(run, "nccl.busbw", np.fmin, unit="GB/s", before=False):
        if (size := _bytes(one.labels.get("size", ""))) > 0 and one.worst is not None:
            labels = tuple(
                (k, one.labels[k]) for k in ("collective", "test", "placement") if k in one.labels
            )
            found[labels].append((size, one.worst))
    yield from (Curve(dict(labels), tuple(sorted(points))) for labels, points in found.items())


@lru_cache(maxsize=256)
def _bytes(size: str) -> float:
    return float(quantity.amount) if (quantity := quantity_or_none(size)) else 0


@lru_cache(maxsize=64)
def _is_up(state: float | str) -> bool:
    return plain_word(state) == "true" if isinstance(state, str) else state == 1


def active_links(run: AdmittedRun) -> Iterator[tuple[str, Card, int]]:
    """How many of its NVLinks each card had up, before the run or at its last reading in it."""
    active: dict[tuple[str, Card], set[str]] = defaultdict(set)
    for one in _series(run, "nvlink.active", np.fmin):
        if one.place.node and one.place.card:
            links = active[one.place.node, one.place.card]
            if _is_up(one.last) and "link" in one.labels:
                links.add(one.labels["link"])
    yield from ((node, card, len(links)) for (node, card), links in active.items())
