"""What a file says, held in columns: a fleet reports millions of values."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Value = int | float | str | bool | None
# One text for the whole batch, or a cell per observation: integers, or text with None for "absent".
LabelColumn = str | NDArray[Any] | pd.Categorical


@dataclass(frozen=True, eq=False)
class Batch:
    """Observations of one metric in one unit, in the order of the file."""

    metric: str
    unit: str | None
    #: float64 with NaN for "unavailable"; or objects (text, true/false) with None.
    values: NDArray[Any]
    #: 1-based lines of the raw file (rows of a sheet); 0 where there is none.
    lines: NDArray[np.integer[Any]]
    labels: Mapping[str, LabelColumn] = field(default_factory=dict)
    #: datetime64[us] with NaT for "no time"; None if nothing in the batch is timed.
    times: NDArray[np.datetime64] | None = None
    #: True: `times` are UTC. False: they were printed without a zone, and the run supplies it.
    zoned: bool = False

    def __len__(self) -> int:
        return len(self.values)

    def label(self, name: str) -> NDArray[np.object_]:
        """One label's text for every observation, with None where it is absent."""
        column = self.labels.get(name)
        if column is None or isinstance(column, str):
            return np.full(len(self), column, dtype=object)
        codes, distinct = pd.factorize(column)
        return np.array([*map(str, distinct), None], dtype=object)[codes]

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
            if time is not None:
                observation["time"] = (time.replace(tzinfo=UTC) if self.zoned else time).isoformat()
            if line:
                observation["line"] = line
            yield observation


@dataclass(frozen=True, eq=False)
class Section:
    """The output of one command on one host. Most files hold exactly one."""

    format: str
    batches: tuple[Batch, ...]
    #: Event metrics that this output would have shown, so that their absence means "none".
    watches: frozenset[str] = frozenset()
    #: The host that a pdsh or clush prefix names. Its batches carry it as the label `node` too.
    node: str | None = None
    #: The path inside a zip or tar.
    member: str | None = None
    #: The output stops before the tool's own ending, or in the middle of a line or record.
    cut_off: bool = False


@dataclass(frozen=True, eq=False)
class Reading:
    """Everything that was read from one file."""

    #: The first section's format.
    format: str
    sections: tuple[Section, ...]
    warnings: tuple[str, ...] = ()
    #: Members, hosts and commands that were recognised but could not be read, each with the cause.
    #: They are among the warnings too.
    damaged: tuple[str, ...] = ()
    #: The formats that the damaged parts were recognised as. None if one may be anything.
    damaged_formats: frozenset[str] | None = frozenset()

    def __len__(self) -> int:
        return sum(len(batch) for section in self.sections for batch in section.batches)

    def observations(self) -> Iterator[dict[str, Any]]:
        """Each observation as `rackproof parse --json` prints it."""
        for section in self.sections:
            for batch in section.batches:
                for observation in batch.observations():
                    yield (
                        {**observation, "member": section.member} if section.member else observation
                    )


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
