"""Tables as parallel arrays, so that eight values and five million take the same path."""

import base64
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cache, lru_cache
from operator import attrgetter
from typing import Annotated, Any, Generic, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator

Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]
Floats = NDArray[np.float64]
T = TypeVar("T", bound=Hashable)
Other = TypeVar("Other", bound=Hashable)
#: Up to so many rows, Python's own dict is quicker than a call into pandas.
_FEW_ROWS = 64


@lru_cache(maxsize=1024)
def repeated(value: Any, count: int, dtype: Any = np.float64) -> NDArray[Any]:
    """A column of one value, which takes no memory."""
    return np.ndarray((count,), dtype, np.array(value, dtype).tobytes(), strides=(0,))


def _is_repeated(array: NDArray[Any]) -> bool:
    return array.strides == (0,) and len(array) > 0


def compact(array: NDArray[Any]) -> NDArray[Any]:
    """An equal array, which is read-only and shared if it is short or holds one value."""
    first = array[:1].tobytes()
    if _is_repeated(array) or array.tobytes() == first * len(array):
        return _shared(first, len(array), array.dtype)
    return _shared(array.tobytes(), len(array), array.dtype) if len(array) <= _FEW_ROWS else array


@lru_cache(maxsize=4096)
def _shared(data: bytes, count: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    step = 0 if len(data) == dtype.itemsize else dtype.itemsize
    return np.ndarray((count,), dtype, data, strides=(step,))


def _take(array: NDArray[Any], rows: Rows) -> NDArray[Any]:
    return repeated(array[0], len(rows), array.dtype) if _is_repeated(array) else array[rows]


def _join(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    if all(map(_is_repeated, arrays)) and len({array[:1].tobytes() for array in arrays}) == 1:
        return repeated(arrays[0][0], sum(map(len, arrays)), arrays[0].dtype)
    return np.concatenate(arrays)


def _packed(array: NDArray[Any]) -> str:
    data = base64.b64encode((array[:1] if _is_repeated(array) else array).tobytes())
    return f"{array.dtype.str} {len(array)} {data.decode()}"


def _unpacked(text: str) -> NDArray[Any]:
    dtype, count, data = text.split(" ")
    array = np.frombuffer(base64.b64decode(data), dtype)
    return array if len(array) == int(count) else repeated(array[0], int(count), dtype)


#: An array that can be kept as JSON.
Array = Annotated[np.ndarray, PlainValidator(_unpacked), PlainSerializer(_packed)]


def _codes(numbers: Sequence[int], count: int) -> NDArray[Any]:
    return np.array(numbers, np.uint8 if count < 2**8 else np.min_scalar_type(count))


@dataclass(frozen=True, eq=False)
class Coded(Generic[T]):
    """A column of few distinct values. Python's work on it is done once for each of those."""

    codes: Array
    #: Some may be unused.
    values: tuple[T, ...]

    @staticmethod
    def constant(value: Other, count: int) -> "Coded[Other]":
        return Coded(repeated(0, count, np.uint8), (value,))

    @staticmethod
    def of(cells: Sequence[Other]) -> "Coded[Other]":
        places: dict[Other, int] = {}
        numbers = [places.setdefault(cell, len(places)) for cell in cells]
        return Coded(_codes(numbers, len(places)), tuple(places))

    @staticmethod
    def join(parts: Sequence["Coded[Other]"]) -> "Coded[Other]":
        if all(part.values is parts[0].values for part in parts):
            return Coded(_join([part.codes for part in parts]), parts[0].values)
        places: dict[Other, int] = {}
        numbers: list[int] = []
        # Parts often share their values. This is where each one's new codes begin in `numbers`.
        starts: dict[int, int] = {}
        for part in parts:
            if id(part.values) not in starts:
                starts[id(part.values)] = len(numbers)
                numbers += [places.setdefault(one, len(places)) for one in part.values]
        sizes = [len(part.codes) for part in parts]
        if len(places) == 1:
            return Coded.constant(next(iter(places)), sum(sizes))
        new = _codes(numbers, len(places))
        codes = [new[starts[id(part.values)] :][part.codes] for part in parts]
        return Coded(np.concatenate(codes), tuple(places))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: Any) -> T:
        return self.values[int(self.codes[row])]

    def __iter__(self) -> Iterator[T]:
        return map(self.values.__getitem__, self.codes.tolist())

    def take(self, rows: Rows) -> "Coded[T]":
        return Coded(_take(self.codes, rows), self.values)

    def spread(self, results: Sequence[Any], dtype: Any) -> NDArray[Any]:
        """For each row, the result for its value."""
        if len(results) == 1:
            return repeated(results[0], len(self), dtype)
        column: NDArray[Any] = np.array(results, dtype)[self.codes]
        return column

    def test(self, holds: Callable[[T], object]) -> Mask:
        return self.spread([bool(holds(value)) for value in self.values], np.bool_)

    def floats(self, number: Callable[[T], Any]) -> Floats:
        return self.spread([float(number(value)) for value in self.values], np.float64)

    def map(self, change: Callable[[T], Other]) -> "Coded[Other]":
        """Values that become equal share a code."""
        changed = Coded.of([change(value) for value in self.values])
        if len(changed.values) == 1:
            return Coded.constant(changed.values[0], len(self))
        is_one_to_one = len(changed.values) == len(self.values)
        return Coded(self.codes if is_one_to_one else changed.codes[self.codes], changed.values)

    def used(self) -> list[T]:
        """The values that some row has, in the order of the rows."""
        if len(self.values) == 1:
            return list(self.values[: len(self)])
        codes = self.codes if len(self) <= _FEW_ROWS else pd.unique(self.codes)
        return [self.values[code] for code in dict.fromkeys(codes.tolist())]


@dataclass(frozen=True, eq=False)
class Groups:
    """Rows that agree in some columns, numbered in the order in which they first appear."""

    #: For each row, its group.
    ids: NDArray[Any]
    #: For each group, its first row.
    firsts: Rows

    @staticmethod
    def by(*columns: "Coded[Any] | Groups") -> "Groups":
        count, size = len(columns[0].codes), 1
        combined = repeated(0, count, np.int64)
        for column in columns:
            width = len(column.values if isinstance(column, Coded) else column)
            if width > 1:
                if size * width > 2**62:
                    combined, size = pd.factorize(combined)[0], count
                combined, size = combined * width + column.codes, size * width
        if size == 1 or not count:
            return Groups(repeated(0, count, np.uint8), np.zeros(min(count, 1), np.intp))
        ids, distinct = pd.factorize(combined)
        highest = np.maximum.accumulate(ids)
        firsts = np.concatenate([[0], np.flatnonzero(highest[1:] != highest[:-1]) + 1])
        # Small integers sort in linear time.
        return Groups(ids.astype(np.uint16 if len(distinct) < 2**16 else np.int32), firsts)

    def __len__(self) -> int:
        return len(self.firsts)

    @property
    def codes(self) -> NDArray[Any]:
        return self.ids

    def sizes(self) -> Rows:
        return np.bincount(self.ids, minlength=len(self))

    def having(self, rows: Mask | Rows) -> Mask:
        """For each group, whether it has any of these rows."""
        found = np.zeros(len(self), bool)
        found[self.ids[rows]] = True
        return found

    def each(self, among: Mask | None = None) -> Iterator[Rows]:
        """The rows of each group, or of each that `among` marks."""
        if among is None:
            order = np.argsort(self.ids, kind="stable")
        else:
            rows = np.flatnonzero(among[self.ids])
            order = rows[np.argsort(self.ids[rows], kind="stable")]
        sizes = self.sizes() if among is None else self.sizes()[among]
        start = 0
        for end in np.cumsum(sizes).tolist():
            yield order[start:end]
            start = end


def combined(*columns: Coded[Any]) -> Coded[tuple[Any, ...]]:
    """One column of these columns' values together."""
    if len(columns[0]) <= _FEW_ROWS:
        return Coded.of(list(zip(*columns, strict=True)))
    groups = Groups.by(*columns)
    cells = zip(*(column.take(groups.firsts) for column in columns), strict=True)
    return Coded(groups.ids, tuple(cells))


class Table:
    """A dataclass whose fields are arrays, coded columns, or dicts of coded columns."""

    lines: NDArray[Any]

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: Mask | Rows) -> Self:
        if rows.dtype == bool and rows.all():
            return self
        chosen: Any = np.flatnonzero(rows) if rows.dtype == bool else rows

        def cut(column: Any) -> Any:
            if isinstance(column, dict):
                return {name: one.take(chosen) for name, one in column.items()}
            return column.take(chosen) if isinstance(column, Coded) else _take(column, chosen)

        return type(self)(*map(cut, self._columns()))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """A column that a part's dict lacks is None there."""
        parts = [part for part in parts if len(part)] or parts[:1]
        if len(parts) == 1:
            return parts[0]

        def joined(columns: tuple[Any, ...]) -> Any:
            if not isinstance(columns[0], dict):
                return Coded.join(columns) if isinstance(columns[0], Coded) else _join(columns)
            absent = [Coded.constant(None, len(part)) for part in parts]
            return {
                name: Coded.join([d.get(name, no) for d, no in zip(columns, absent, strict=True)])
                for name in dict.fromkeys(name for one in columns for name in one)
            }

        return cls(*map(joined, zip(*(part._columns() for part in parts), strict=True)))

    def _columns(self) -> list[Any]:
        table: Any = type(self)
        return list(_columns_of(table)(self))


@cache
def _columns_of(table: Any) -> Callable[[Table], Sequence[Any]]:
    return attrgetter(*(column.name for column in fields(table)))
