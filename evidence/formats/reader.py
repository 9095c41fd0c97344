"""What a reader is, and how it hands over what it found."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum

import numpy as np
import pandas as pd

from evidence.formats import limits
from evidence.formats.text import Text
from evidence.observations import Batch, LabelColumn, Value


class Match(IntEnum):
    """How surely a text is one tool's output. The surest reader gets it."""

    NO = 0
    #: Lines that other tools print too, such as `GPU 0: … (UUID: …)`.
    WEAK = 1
    #: The tool's own layout, without its banner.
    LIKELY = 2
    CERTAIN = 3


@dataclass
class _Columns:
    values: list[Value] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    times: list[datetime | None] = field(default_factory=list)
    labels: list[tuple[str, ...]] = field(default_factory=list)


class Collector:
    """Gathers a reader's observations into batches."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self.is_cut_off = False
        self._count = 0
        self._labels: dict[str, str | int | None] = {}
        self._names: tuple[str, ...] = ()
        self._texts: tuple[str, ...] = ()
        self._batches: list[Batch] = []
        self._open: dict[tuple[str, str | None, bool, tuple[str, ...]], _Columns] = {}

    def add(
        self,
        metric: str,
        value: Value,
        unit: str | None = None,
        /,
        *,
        line: int,
        time: datetime | None = None,
        labels: Mapping[str, str | int | None] | None = None,
    ) -> None:
        """Record one observation. None is "unavailable"; a label that is None is left off."""
        # The metrics of one row come one after another, and can share their labels.
        if (labels := labels or {}) != self._labels:
            given = {name: str(text) for name, text in labels.items() if text is not None}
            self._labels, self._names, self._texts = dict(labels), (*given,), (*given.values(),)
        key = (metric, unit, time is not None and time.tzinfo is not None, self._names)
        columns = self._open.get(key)
        if columns is None:
            columns = self._open[key] = _Columns()
            limits.require(len(self._open), limits.SERIES, "kinds of observation")
        self._count += 1
        if self._count > limits.SINGLE_OBSERVATIONS:
            limits.require(self._count, limits.SINGLE_OBSERVATIONS, "observations")
        columns.values.append(value)
        columns.lines.append(line)
        columns.times.append(time)
        columns.labels.append(self._texts)

    def add_batch(self, batch: Batch) -> None:
        """Record many observations at once, for formats that come in bulk."""
        self._batches.append(batch)

    def warn(self, message: str) -> None:
        """Tell people about something that was left out or looks wrong."""
        if len(self.warnings) <= limits.WARNINGS and message not in self.warnings:
            self.warnings.append(message)

    def cut_off(self, message: str) -> None:
        """Warn that the output stops early. What was collected stands."""
        if not self.is_cut_off and message not in self.warnings:
            self.warnings.append(message)  # even when there are too many warnings already
        self.is_cut_off = True
        self.warn(message)

    def batches(self) -> tuple[Batch, ...]:
        return (*self._batches, *(_batch(*key, columns) for key, columns in self._open.items()))


def cut_message(line: int) -> str:
    return (
        f"Line {line} has no line ending and may be cut off, so it was left out. "
        "If it is whole, add a newline after it."
    )


def _batch(
    metric: str, unit: str | None, zoned: bool, names: tuple[str, ...], columns: _Columns
) -> Batch:
    if any(isinstance(value, str | bool) for value in columns.values):
        values = np.array(columns.values, dtype=object)
    else:
        values = np.array(columns.values, dtype=np.float64)
        values[np.isinf(values)] = np.nan
    labels = {name: _label([row[at] for row in columns.labels]) for at, name in enumerate(names)}
    times = None
    if any(columns.times):
        moments = pd.to_datetime(pd.Index(columns.times, dtype=object), utc=True)
        times = moments.tz_localize(None).to_numpy("datetime64[us]")
    return Batch(metric, unit, values, np.array(columns.lines, np.int64), labels, times, zoned)


def _label(cells: list[str]) -> LabelColumn:
    codes, distinct = pd.factorize(np.array(cells, dtype=object))
    if len(distinct) == 1:
        return cells[0]
    return pd.Categorical.from_codes(codes, pd.Index(distinct, dtype=object), validate=False)


@dataclass(frozen=True)
class Format:
    """One tool's output: how to tell it, how to read it, and what the manual says of it."""

    id: str
    title: str
    #: The exact command that produces it.
    command: str
    #: Every metric that the reader can report, with a few words on it and its unit.
    metrics: Mapping[str, str]
    #: Sees the cleaned start of the text. It must be quick and must not raise.
    recognise: Callable[[str], Match]
    #: Reports what the text holds, or raises UnreadableOutput. It never judges or guesses,
    #: and of a text that is not `terminated` it reports no value that the cut may have changed.
    read: Callable[[Text, Collector], None]
    #: Event metrics for which a text with none is evidence of none.
    watches: frozenset[str] = frozenset()
    #: The reader wants the time in front of each line.
    keeps_timestamps: bool = False
    #: Tells an output that has no marks of its own by the command at the prompt above it.
    recognise_command: Callable[[str], bool] | None = None
    #: Words that mark an event. A text that has one anywhere is offered to this reader too.
    marks: tuple[str, ...] = ()


def snake_case(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")
