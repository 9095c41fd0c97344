"""Splits a run's readings into the course of each thing over time.

The columns of a table share their times and cards, so its rows are sorted out once for all of them.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from evidence.admission.admitted import AdmittedRun, Origin, Place, Readings
from evidence.columns import Floats, Rows

#: Some rows of a piece.
_Part = tuple[Readings, Rows]


class _Order(NamedTuple):
    """Of the rows of some parts, one part after another."""

    #: Those within the run, in order of time, and their times.
    inside: Rows
    seconds: Floats
    untimed: Rows
    #: The part that has the earliest reading, and that reading's place.
    first: int
    place: Place


class Course(NamedTuple):
    """One thing's readings of one metric. Timed ones are joined across files."""

    labels: dict[str, str]
    #: Of its earliest reading.
    place: Place
    origin: Origin
    parts: list[_Part]
    order: _Order


class Courses:
    """The keys here are ids of columns, which live as long as the run does."""

    def __init__(self, run: AdmittedRun) -> None:
        self._run, self._length = run, run.description.seconds or 0
        self._splits: dict[tuple[int, ...], list[tuple[int, Place, Rows]]] = {}
        self._orders: dict[tuple[tuple[int, int], ...], _Order] = {}
        self._values: dict[tuple[Readings, str | None], Floats] = {}
        self._last_seconds: Floats = np.empty(0)

    def of(self, metric: str, is_wanted: Callable[[dict[str, str]], bool]) -> Iterator[Course]:
        """Those that are the run's own, outside its snapshots, and tied to one of its nodes."""
        found: dict[tuple[Any, ...], list[_Part]] = defaultdict(list)
        for piece in self._run.pieces_during(metric):
            origin = piece.origins[0]
            stretch = None if origin.timed else origin.log
            for row, place, rows in () if origin.output.objection else self._split(piece):
                found[_labels_at(piece, row), place.key, stretch].append((piece, rows))
        for (pairs, _, _), parts in found.items():
            if is_wanted(labels := {name: text for name, text in pairs if text}):
                key = tuple([(id(piece.seconds), id(rows)) for piece, rows in parts])
                order = self._orders.get(key) or self._orders.setdefault(key, self._ordered(parts))
                yield Course(labels, order.place, parts[order.first][0].origins[0], parts, order)
        self._values.clear()

    def in_unit(self, course: Course, unit: str | None) -> tuple[Floats, Floats, Floats]:
        """The times and values within the run, then the values with no time. Some may be NaN."""
        parts = [self._values_of(piece, unit)[rows] for piece, rows in course.parts]
        values, order = parts[0] if len(parts) == 1 else np.concatenate(parts), course.order
        return order.seconds, values[order.inside], values[order.untimed]

    def _values_of(self, piece: Readings, unit: str | None) -> Floats:
        if (piece, unit) not in self._values:
            self._values[piece, unit] = piece.in_unit(unit)
        return self._values[piece, unit]

    def _ordered(self, parts: list[_Part]) -> _Order:
        seconds = np.concatenate([piece.seconds[rows] for piece, rows in parts])
        order = np.argsort(seconds, kind="stable")
        ordered = seconds[order]
        start, end = ordered.searchsorted(0), ordered.searchsorted(self._length, "right")
        # A node's cards are sampled together, and equal times are then held once.
        if not np.array_equal(ordered[start:end], self._last_seconds):
            self._last_seconds = ordered[start:end]
        first, row = 0, int(order[0])
        while row >= len(parts[first][1]):
            first, row = first + 1, row - len(parts[first][1])
        piece, rows = parts[first]
        untimed = order[ordered.searchsorted(np.nan) :]
        return _Order(order[start:end], self._last_seconds, untimed, first, piece.places[rows[row]])

    def _split(self, piece: Readings) -> list[tuple[int, Place, Rows]]:
        """Each thing's first row, its place and its rows."""
        varying = (column for column in piece.labels.values() if len(column.values) > 1)
        key = (id(piece.places), *map(id, varying))
        if key not in self._splits:
            self._splits[key] = [
                (int(rows[0]), place, rows)
                for rows in piece.identities().each()
                if (place := piece.places[rows[0]]).node
            ]
        return self._splits[key]


def _labels_at(piece: Readings, row: int) -> frozenset[tuple[str, str]]:
    labels = piece.labels.items()
    return frozenset([(name, text) for name, column in labels if (text := column[row]) is not None])
