"""Turns a table's columns into batches of observations."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evidence.errors import UnreadableOutput
from evidence.formats import limits
from evidence.formats.reader import Collector
from evidence.formats.tables import cells, problems
from evidence.formats.tables.cells import DecimalMark, Unclear
from evidence.formats.tables.columns import Times, groups, plain_numbers, time_column
from evidence.formats.tables.grid import Column, Grid
from evidence.formats.tables.header import LABELS, Header
from evidence.observations import Batch

Rows = NDArray[np.intp]
#: With fewer distinct cells, reading each on its own is quicker.
_BULK_CELLS = 8


@dataclass(frozen=True)
class _Places:
    """Where and when each row was measured. A wide table's batches all share one of these."""

    lines: NDArray[np.int32]
    labels: Mapping[str, pd.Categorical]
    times: Times | None
    zoned: NDArray[np.bool_]

    def take(self, rows: Rows) -> "_Places":
        labels = {
            name: texts[rows] for name, texts in self.labels.items() if texts.codes[rows].max() >= 0
        }
        times = None if self.times is None else self.times[rows]
        return _Places(self.lines[rows], labels, _unless_empty(times), self.zoned[rows])


@dataclass(frozen=True)
class _Series:
    """The cells of one metric, in the unit that the table gives beside or above them."""

    metric: str
    unit: str | None
    places: _Places
    column: Column
    labels: tuple[tuple[str, str], ...] = ()


def collect(header: Header, grid: Grid, found: Collector) -> None:
    if not len(grid.lines):
        return
    _check_headings(header, grid, found)
    labels = {
        header.headings[at].name: grid.columns[at].labels(
            partial(_label, header.headings[at].name, header.headings[at].unit)
        )
        for at in header.positions("label")
    }
    times, zoned = _times(header, grid)
    labels = {name: texts for name, texts in labels.items() if len(texts.categories)}
    places = _Places(grid.lines, labels, _unless_empty(times), zoned)
    every = list((_long if header.positions("value") else _wide)(header, grid, places))
    limits.require(len(every) * len(labels), limits.LABELLED_SERIES, "pairs of metric and label")
    marks = cells.decimal_marks(
        one.column.texts.tolist() for one in every if not cells.is_text_metric(one.metric)
    )
    mark = next(iter(marks)) if len(marks) == 1 else None
    # Where commas are decimal marks, cells are separated by semicolons and 1.234 is a thousand.
    doubted = ".," if header.delimiter == ";" or len(marks) > 1 else ","
    for series in every:
        for batch in _batches(series, *_values(series, mark, doubted)):
            found.add_batch(batch)
            if batch.metric == problems.LOSS:
                nan_lines = series.places.lines[series.column.where(cells.says_nan)]
                problems.report_lost_loss(
                    batch.values, batch.lines, np.isin(batch.lines, nan_lines), found
                )


def _batches(series: _Series, values: NDArray[Any], units: NDArray[np.object_]) -> Iterator[Batch]:
    """One, unless the rows differ in their unit or in having a time zone."""
    codes, zoned = series.column.codes, series.places.zoned
    parts = [(codes, series.places)]
    if len(set(units)) > 1 or zoned.any() != zoned.all():
        unit_codes, _ = pd.factorize(units, use_na_sentinel=False)
        kinds, _ = pd.factorize(unit_codes[codes] * 2 + zoned)
        parts = [(codes[rows], series.places.take(rows)) for rows in groups(kinds)]
    for codes, places in parts:
        yield Batch(
            series.metric,
            units[codes[0]],
            values.take(codes),
            places.lines,
            {**places.labels, **dict(series.labels)},
            places.times,
            bool(places.zoned[0]),
        )


def _unless_empty(times: Times | None) -> Times | None:
    return None if times is None or np.isnat(times).all() else times


def _label(name: str, unit: str | None, text: str) -> str | None:
    label = cells.label_text(name, text)
    return f"{label} {unit}" if label and unit and unit not in ("B", "bytes", "%") else label


def _check_headings(header: Header, grid: Grid, found: Collector) -> None:
    names = [(heading.name, heading.labels) for heading in header.headings]
    for at, heading in enumerate(header.headings):
        if heading.role == "unnamed":
            filled = grid.columns[at].where(str.strip)
            # pandas and R write the row numbers first, under no name.
            if at and filled.any():
                raise UnreadableOutput(
                    f"Line {grid.first_line(filled)} has a cell in column {at + 1}, "
                    "which has no name in the header."
                )
        elif names.index(names[at]) != at:
            raise UnreadableOutput(f"The header has two columns named {heading.name!r}.")
        elif heading.role == "label" and heading.name not in LABELS and header.positions("figure"):
            found.warn(
                f"The column {heading.name!r} was read as a label. To measure it, give it a "
                f"unit in brackets or a dotted name, such as app.{heading.name}."
            )


def _times(header: Header, grid: Grid) -> tuple[Times | None, NDArray[np.bool_]]:
    at, date_at = header.position("time"), header.position("date")
    if at is None:
        return None, np.zeros(len(grid.lines), bool)
    column = grid.columns[at]
    if date_at is not None:
        dates = grid.columns[date_at]
        pairs = zip(dates.texts[dates.codes], column.texts[column.codes], strict=True)
        joined = [time if re.search(r"\d{4}\D", time) else f"{date} {time}" for date, time in pairs]
        column = Column(*pd.factorize(np.array(joined, object)))
    if (header.headings[at].unit or "").upper() in ("UTC", "GMT", "Z"):
        times, _ = time_column(column, grid.lines)
        return times, ~np.isnat(times)
    return time_column(column, grid.lines)


def _wide(header: Header, grid: Grid, places: _Places) -> Iterator[_Series]:
    for at in header.positions("figure"):
        heading = header.headings[at]
        yield _Series(heading.name, heading.unit, places, grid.columns[at], heading.labels)


def _long(header: Header, grid: Grid, places: _Places) -> Iterator[_Series]:
    (metric_at,), (value_at,) = header.positions("metric"), header.positions("value")
    metrics = grid.columns[metric_at].labels(lambda text: text.strip().lower() or None)
    if (nameless := metrics.codes < 0).any():
        raise UnreadableOutput(f"Line {grid.first_line(nameless)} names no metric.")
    unit_at = header.position("unit")
    units = None if unit_at is None else grid.columns[unit_at].labels(cells.unit_spelling)
    keys = metrics.codes.astype(np.int64)
    if units is not None:
        keys = keys * (len(units.categories) + 1) + units.codes + 1
    codes, distinct = pd.factorize(keys)
    limits.require(len(distinct), limits.SERIES, "different metrics")
    above = cells.unit_spelling(header.headings[value_at].unit)
    for rows in groups(codes):
        unit = above if units is None or units.codes[rows[0]] < 0 else str(units[rows[0]])
        if unit and unit != "1" and re.fullmatch(r"[\d.,]+", unit):
            raise UnreadableOutput(
                f"Line {grid.lines[rows[0]]}: the unit is {unit!r}. If that is the end of a value "
                "with a comma in it, put quotation marks around the value."
            )
        if above and unit != above:
            raise UnreadableOutput(
                f"Line {grid.lines[rows[0]]}: the unit is {unit}, but the header says {above}."
            )
        yield _Series(
            str(metrics[rows[0]]), unit, places.take(rows), grid.columns[value_at].take(rows)
        )


def _values(
    series: _Series, mark: DecimalMark | None, doubted: str
) -> tuple[NDArray[Any], NDArray[np.object_]]:
    """The value and unit of each distinct cell."""

    def refusal(at: int, why: str) -> UnreadableOutput:
        line = series.places.lines[(series.column.codes == at).argmax()]
        return UnreadableOutput(f"Line {line}, {series.metric}: {why}")

    texts = series.column.texts
    numbers = np.full(len(texts), np.nan)
    if len(texts) > _BULK_CELLS and not cells.is_text_metric(series.metric):
        is_point_sure = mark == "." or (mark is None and "." not in doubted)
        numbers = plain_numbers(texts, max_decimals=30 if is_point_sure else 2)
        if not series.unit:
            numbers[[text[:1] == "0" and text.isdigit() for text in texts]] = np.nan  # as 007
    units = np.full(len(texts), cells.unit_spelling(series.unit), object)
    words: dict[int, str | bool] = {}
    for at in np.flatnonzero(np.isnan(numbers)).tolist():
        try:
            value, units[at] = cells.cell_value(
                texts[at], series.metric, series.unit, mark, doubted
            )
        except Unclear as doubt:
            raise refusal(at, str(doubt)) from None
        if isinstance(value, str | bool):
            words[at] = value
        elif value is not None:
            numbers[at] = value
    if not words:
        if len(spelled := set(units[~np.isnan(numbers)])) == 1:
            units[:] = spelled.pop()  # "N/A" among "700 W" belongs to the same series
        return numbers, units
    if len(words) == len(texts) and all(isinstance(word, bool) for word in words.values()):
        return np.array(list(words.values()), bool), units
    if not np.isnan(numbers).all():
        for at, word in words.items():
            if isinstance(word, str) and not cells.is_status(word):
                raise refusal(at, f"{word[:60]!r} is not a number, as its other values are.")
    values = np.where(np.isnan(numbers), np.array(None), numbers.astype(object))
    for at, word in words.items():
        values[at] = word
    return values, units
