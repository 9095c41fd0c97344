"""Splits a run's readings into the course of each thing over time.

The columns of a table share their times and cards, so its rows are sorted out once for all of them.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from evidence.admission.admitted import AdmittedRun, Origin, Place, Readings
from evidence.columns import Floats, Rows


class _Part(NamedTuple):
    piece: Readings
    rows: Rows


@dataclass(frozen=True)
class _Order:
    """Of the rows of some parts, one part after another."""

    #: Those within the run, in order of time, and their times.
    inside: Rows
    seconds: Floats
    untimed: Rows
    #: The part that has the earliest reading, and its row there.
    first: tuple[int, int]


class Course:
    """One thing's readings of one metric. Timed ones are joined across files."""

    def __init__(self, courses: "Courses", labels: dict[str, str], parts: list[_Part]) -> None:
        self._courses, self.labels, self._parts = courses, labels, parts

    @cached_property
    def _order(self) -> _Order:
        return self._courses.order_of(self._parts)

    @property
    def start(self) -> tuple[Place, Origin]:
        """Of its earliest reading."""
        part, row = self._order.first
        piece = self._parts[part].piece
        return piece.places[row], piece.origins[row]

    def in_unit(self, unit: str | None) -> tuple[Floats, Floats, Floats]:
        """The times and values within the run, then the values with no time. Some may be NaN."""
        parts = [self._courses.values_of(piece, unit)[rows] for piece, rows in self._parts]
        values, order = parts[0] if len(parts) == 1 else np.concatenate(parts), self._order
        return order.seconds, values[order.inside], values[order.untimed]


class Courses:
    """The keys here are ids of columns, which live as long as the run does."""

    def __init__(self, run: AdmittedRun) -> None:
        self._run, self._length = run, run.description.seconds or 0
        self._splits: dict[tuple[int, ...], list[tuple[int, Place, Rows]]] = {}
        self._orders: dict[tuple[tuple[int, int], ...], _Order] = {}
        self._values: dict[tuple[int, str | None], Floats] = {}
        self._last_seconds: Floats = np.empty(0)

    def of(self, metric: str) -> Iterator[Course]:
        """Those that are the run's own, outside its snapshots, and tied to one of its nodes."""
        found: dict[tuple[Any, ...], list[_Part]] = defaultdict(list)
        for piece in self._run.pieces_during(metric):
            origin = piece.origins[0]
            if origin.output.objection:
                continue
            for row, place, rows in self._split(piece):
                labels = frozenset(
                    (name, text)
                    for name, column in piece.labels.items()
                    if (text := column[row]) is not None
                )
                stretch = None if origin.timed else origin.log
                found[labels, place.key, stretch].append(_Part(piece, rows))
        for (labels, *_), parts in found.items():
            yield Course(self, {name: text for name, text in labels if text}, parts)
        self._values.clear()

    def values_of(self, piece: Readings, unit: str | None) -> Floats:
        if (id(piece), unit) not in self._values:
            self._values[id(piece), unit] = piece.in_unit(unit)
        return self._values[id(piece), unit]

    def order_of(self, parts: list[_Part]) -> _Order:
        key = tuple((id(piece.seconds), id(rows)) for piece, rows in parts)
        if key not in self._orders:
            self._orders[key] = self._ordered(parts)
        return self._orders[key]

    def _ordered(self, parts: list[_Part]) -> _Order:
        seconds = np.concatenate([piece.seconds[rows] for piece, rows in parts])
        order = np.argsort(seconds, kind="stable")
        ordered = seconds[order]
        start, end = ordered.searchsorted(0), ordered.searchsorted(self._length, "right")
        # A node's cards are sampled together, and equal times are then held once.
        if not np.array_equal(ordered[start:end], self._last_seconds):
            self._last_seconds = ordered[start:end]
        part, row = 0, int(order[0])
        while row >= len(parts[part].rows):
            part, row = part + 1, row - len(parts[part].rows)
        untimed = order[ordered.searchsorted(np.nan) :]
        return _Order(order[start:end], self._last_seconds, untimed, (part, parts[part].rows[row]))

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
