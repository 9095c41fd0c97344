"""What a file says, held in columns: a fleet reports millions of values."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

#: A leap year, so that every date fits. Admission moves it to the year that the run suggests.
NO_YEAR = 1904
#: Labels a blank that a tool prints by design, which is then no unavailable reading.
BY_DESIGN = "blank_by_design"

Value = int | float | str | bool | None
# One text for the whole batch, or a cell per observation: integers, or text with None for "absent".
LabelColumn = str | NDArray[Any] | pd.Categorical


@dataclass(frozen=True, eq=False)
class Batch:
    """Observations of one metric in one unit, in the order of the file."""

    metric: str
    unit: str | None
    #: float64 with NaN for "unavailable"; bool; or objects (text, true/false) with None.
    values: NDArray[Any]
    #: 1-based lines of the raw file (rows of a sheet); 0 where there is none.
    lines: NDArray[np.integer[Any]]
    labels: Mapping[str, LabelColumn] = field(default_factory=dict)
    #: datetime64[us] with NaT for "no time"; None if nothing in the batch is timed.
    times: NDArray[np.datetime64] | None = None
    #: True: `times` are UTC. False: they were printed without a zone, and the run supplies it.
    zoned: bool = False
    #: They were printed without a year, as syslog does, and stand in NO_YEAR.
    yearless: bool = False

    def __len__(self) -> int:
        return len(self.values)

    def label(self, name: str) -> NDArray[np.object_]:
        """One label's text for every observation, with None where it is absent."""
        column = self.labels.get(name)
        if column is None or isinstance(column, str):
            return np.full(len(self), column, dtype=object)
        codes, distinct = pd.factorize(column)
        return np.array([*map(str, distinct), None], dtype=object)[codes]

    def distinct_labels(self, names: Sequence[str]) -> list[tuple[str | None, ...]]:
        """Each combination of these labels, in the order of the file."""
        rows = self.first_rows(names)
        return list(zip(*(_texts_at(self.labels.get(name), rows) for name in names), strict=True))

    def first_rows(self, names: Sequence[str]) -> NDArray[np.intp]:
        """Where each combination of these labels first appears."""
        combined: NDArray[Any] = np.zeros(len(self), np.int32)
        count = 1
        for column in map(self.labels.get, names):
            if column is None or isinstance(column, str):
                continue
            if isinstance(column, pd.Categorical):
                codes, kinds = column.codes, len(column.categories) + 1
            else:
                codes, texts = pd.factorize(column)
                kinds = len(texts) + 1
            if count * kinds >= 2**31:
                combined, used = pd.factorize(combined.astype(np.int64) * kinds + codes + 1)
                count = len(used)
            else:
                combined, count = combined * kinds + codes + 1, count * kinds
        if count > 4 * len(self):
            combined, used = pd.factorize(combined)
            count = len(used)
        firsts = np.full(count, len(self), np.int32)
        np.minimum.at(firsts, combined, np.arange(len(self), dtype=np.int32))
        return np.sort(firsts[firsts < len(self)]).astype(np.intp)

    def take(self, rows: NDArray[np.intp]) -> "Batch":
        return replace(
            self,
            values=self.values[rows],
            lines=self.lines[rows],
            labels={
                k: own if isinstance(own, str) else own[rows] for k, own in self.labels.items()
            },
            times=None if self.times is None else self.times[rows],
        )

    def observations(self) -> Iterator[dict[str, Any]]:
        """Each observation as `rackproof parse --json` prints it."""
        labels = {name: self.label(name) for name in self.labels}
        times = [None] * len(self) if self.times is None else self.times.tolist()
        cells = zip(self.values.tolist(), self.lines.tolist(), times, strict=True)
        for row, (value, line, time) in enumerate(cells):
            observation = {
                "metric": self.metric,
                "labels": {k: texts[row] for k, texts in labels.items() if texts[row] is not None},
                "value": plain(value),
                "unit": self.unit,
            }
            if time is not None and not self.yearless:
                observation["time"] = (time.replace(tzinfo=UTC) if self.zoned else time).isoformat()
            if line:
                observation["line"] = line
            yield observation


def label_column(
    texts: Sequence[str | None], codes: NDArray[np.integer[Any]] | None = None
) -> pd.Categorical:
    """The texts, or for each code the text at that position. None is "absent"."""
    distinct = tuple(text for text in dict.fromkeys(texts) if text is not None)
    position = {None: -1} | {text: at for at, text in enumerate(distinct)}
    positions = np.array([position[text] for text in texts], np.min_scalar_type(-len(position)))
    make_type = _shared_type if len(distinct) <= _SHARED_TEXTS else _label_type
    return pd.Categorical.from_codes(
        positions if codes is None else positions.take(codes),
        dtype=make_type(distinct),
        validate=False,
    )


def _label_type(texts: tuple[str, ...]) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(pd.Index(texts, dtype=object))


# Making a type costs more than reading a small table, and a fleet's files name the same things.
_SHARED_TEXTS = 64
_shared_type = lru_cache(maxsize=512)(_label_type)


def _texts_at(column: LabelColumn | None, rows: NDArray[np.intp]) -> list[str | None]:
    if column is None or isinstance(column, str):
        return [column] * len(rows)
    if isinstance(column, pd.Categorical):
        codes, distinct = column.codes[rows], column.categories.to_numpy()
    else:
        codes, distinct = pd.factorize(column[rows])
    texts = [*map(str, distinct.tolist()), None]
    return [texts[code] for code in codes.tolist()]


def plain(value: Any) -> Value:
    """A cell as JSON holds it: NaN and infinity are None, and 700.0 is 700."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        if not math.isfinite(value):
            return None
        if value.is_integer() and abs(value) < 2**53:
            return int(value)
    cell: Value = value
    return cell


def as_datetime64(time: datetime) -> np.datetime64:
    """A zoned time as UTC; one without a zone as it stands."""
    return np.datetime64(time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time, "us")
