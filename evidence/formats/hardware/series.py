"""Gathers the rows of a monitor's table into batches: a day of them holds millions of values."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pandas as pd

from evidence.formats.hardware.cells import Meaning, is_whole, value_of
from evidence.formats.hardware.endings import report_misfit, report_unfinished
from evidence.formats.hardware.partitions import PARTITION_METRICS
from evidence.formats.hardware.vocabulary import ValueType, type_of, unit_of
from evidence.formats.reader import Collector
from evidence.observations import Batch, LabelColumn, as_datetime64

#: The label that names what a row is about, and its value: ("gpu", "3").
Subject = tuple[str, str]

_CELLS_PER_BATCH = 500_000


class _Row(NamedTuple):
    line: int
    subject: Subject
    sample: int
    cells: Sequence[str]
    time: datetime | None
    partition: str | None


class Series:
    """A table with a row for each subject and moment. Call `flush` after the last row."""

    def __init__(self, found: Collector, *, counts_samples: bool = True) -> None:
        self._found = found
        self._counts_samples = counts_samples
        self._names: Sequence[str] = ()
        self._columns: list[tuple[int, Meaning]] = []
        self._samples: Counter[tuple[Subject, str | None]] = Counter()
        self._rows: list[_Row] = []

    def set_header(self, names: Sequence[str], meanings: Mapping[str, Sequence[Meaning]]) -> None:
        """Name the columns of the rows to come. Monitors repeat their header, or change it."""
        known = dict.fromkeys(name for name in names if name in meanings)
        columns = [(names.index(name), meaning) for name in known for meaning in meanings[name]]
        if columns != self._columns:
            self.flush()
        self._names, self._columns = names, columns

    def add(
        self,
        line: int,
        subject: Subject,
        cells: Sequence[str],
        time: datetime | None = None,
        *,
        unfinished: bool = False,
        whole: bool = False,
        partition: str | None = None,
    ) -> None:
        """Take a row. The last cell of an `unfinished` one is doubted, unless it is `whole`."""
        row = _Row(line, subject, self._samples[subject, partition], cells, time, partition)
        self._samples[subject, partition] += 1
        width = len(self._names)
        if len(cells) > width or (len(cells) < width and not unfinished):
            report_misfit(self._found, line, dict([subject]))
        elif unfinished:
            self._add_unfinished(row, whole)
        else:
            self._rows.append(row)
            if len(self._rows) * width >= _CELLS_PER_BATCH:
                self.flush()

    def flush(self) -> None:
        if self._rows:
            self._publish(self._rows, self._columns)
        self._rows = []

    def _add_unfinished(self, row: _Row, whole: bool) -> None:
        last = len(row.cells) - 1
        sound = [
            (position, meaning)
            for position, meaning in self._columns
            if position < last
            or (position == last and (whole or is_whole(meaning.metric, row.cells[last])))
        ]
        if len(sound) < len(self._columns):
            report_unfinished(self._found, row.line)
        self.flush()
        self._publish([row], sound)

    def _publish(self, rows: list[_Row], columns: list[tuple[int, Meaning]]) -> None:
        lines = np.array([row.line for row in rows], np.int64)
        labels: dict[str, LabelColumn] = {
            name: pd.Categorical([r.subject[1] if r.subject[0] == name else None for r in rows])
            for name in sorted({row.subject[0] for row in rows})
        }
        is_first = np.array([row.partition is None for row in rows])
        if not is_first.all():
            labels["partition"] = pd.Categorical([row.partition for row in rows])
        if self._counts_samples:
            labels["sample"] = np.array([row.sample for row in rows], np.int64)
        moments = {time: as_datetime64(time) for time in {row.time for row in rows} if time}
        zoned = any(time.tzinfo for time in moments)
        times = None
        if moments:
            times = np.array([row.time and moments[row.time] for row in rows], "datetime64[us]")
        for position, (metric, own_labels, extract) in columns:
            cells = [row.cells[position] for row in rows]
            first_rows = dict(zip(reversed(cells), reversed(rows), strict=True))
            known = {
                cell: value_of(metric, extract(cell), self._found, row.line)
                for cell, row in first_rows.items()
            }
            dtype = float if type_of(metric) is ValueType.NUMBER else object
            values = np.array([known[cell] for cell in cells], dtype)
            named = {**labels, **own_labels}
            batch = Batch(metric, unit_of(metric), values, lines, named, times, zoned)
            if not is_first.all():
                is_own = pd.notna(values) & (metric in PARTITION_METRICS)
                batch = batch.take(np.flatnonzero(is_first | is_own))
            self._found.add_batch(batch)
