"""Whole columns of times and numbers."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evidence.errors import UnreadableOutput
from evidence.formats.tables.grid import Column
from evidence.formats.times import date_order, parse_time
from evidence.observations import as_datetime64

_DIGITS = str.maketrans("123456789", "000000000")
# Spellings that can be read in bulk just as `parse_time` does, with every digit as 0.
_BULK_SHAPE = re.compile(r"0000([-/])00(?:\1)00[T ]00:00:00(?:\.0{1,9})?(Z|[+-]00:00)?")

Times = NDArray[np.datetime64]


def time_column(column: Column, lines: NDArray[np.int32]) -> tuple[Times, NDArray[np.bool_]]:
    """Each row's time (NaT if its cell is empty), and whether it has a zone and is now UTC."""
    with suppress(ValueError):
        times, is_zoned = _uniform_times(column.texts)
        return times.take(column.codes), np.full(len(column.codes), is_zoned)
    if column.texts.dtype.kind == "S":
        texts = [octets.decode(errors="replace") for octets in column.texts.tolist()]
        column = Column(column.codes, np.array(texts, object))
    times = np.full(len(column.texts), "NaT", "datetime64[us]")
    zoned = np.zeros(len(column.texts), bool)
    for shape, rows in _by_shape(column.texts):
        if bulk := _BULK_SHAPE.fullmatch(shape):
            times[rows], zoned[rows] = _in_bulk(column.texts[rows]), bool(bulk[2])
    others = np.flatnonzero(~_is_usual(times))
    order = date_order(column.texts[others])
    for at in others.tolist():
        if text := column.texts[at].strip():
            try:
                time = parse_time(text, order=order)
            except ValueError as error:
                line = lines[(column.codes == at).argmax()]
                raise UnreadableOutput(f"Line {line}: {error}") from None
            times[at], zoned[at] = as_datetime64(time), time.tzinfo is not None
    return times[column.codes], zoned[column.codes]


def _uniform_times(cells: NDArray[Any]) -> tuple[Times, bool]:
    """Times in one spelling and one zone, as loggers write them. Raises ValueError for others."""
    if cells.dtype == object:
        (width,) = set(map(len, cells))
        cells = cells.astype(f"S{width}")
    data = cells.tobytes().replace(b"/", b"-")
    shapes = data.translate(bytes.maketrans(b"123456789", b"0" * 9))
    first = shapes[: cells.itemsize]
    bulk = _BULK_SHAPE.fullmatch(first.decode("latin-1"))
    if not bulk or shapes != first * len(cells):
        raise ValueError
    zone_bytes = len(bulk[2] or "")
    parts = np.frombuffer(data, f"S{cells.itemsize - zone_bytes},S{zone_bytes}")
    times = parts["f0"].astype("datetime64[us]")
    if not _is_usual(times).all() or (parts["f1"] != parts["f1"][0]).any():
        raise ValueError
    offset = parse_time(data[: cells.itemsize].decode()).utcoffset()
    if offset:
        times -= np.timedelta64(offset)
    return times, offset is not None


def _is_usual(times: Times) -> NDArray[np.bool_]:
    return (times >= np.datetime64("1901")) & (times < np.datetime64("2200"))


def _in_bulk(texts: NDArray[np.object_]) -> Times:
    """Times of one shape. Those that are impossible come back as NaT."""
    index = pd.Index(texts, dtype=object)
    parsed = pd.to_datetime(index, format="ISO8601", utc=True, errors="coerce", cache=False)
    return parsed.tz_localize(None).to_numpy("datetime64[us]")


def plain_numbers(
    texts: NDArray[np.object_], suffix: str = "", max_decimals: int = 30
) -> NDArray[np.float64]:
    """The cells that are plain numbers, with or without `suffix`; NaN for all the others."""
    numbers = np.full(len(texts), np.nan)
    plain = re.compile(rf"-?(?:0{{1,16}}|0{{1,30}}\.0{{1,{max_decimals}}})(?:[eE][+-]?00?)?")
    shapes = set("\0".join(texts).translate(_DIGITS).split("\0"))
    if all(map(plain.fullmatch, shapes)):
        with suppress(ValueError):
            return texts.astype(np.float64)
    for shape, rows in _by_shape(texts):
        if plain.fullmatch(digits := shape.removesuffix(suffix)):
            numbers[rows] = [float(text[: len(digits)]) for text in texts[rows]]
    return numbers


def _by_shape(texts: NDArray[np.object_]) -> Sequence[tuple[str, NDArray[np.intp]]]:
    """The cells' positions, grouped by their text with every digit as 0."""
    joined = "\0".join(texts).translate(_DIGITS)
    first = joined[: len(texts[0])] if len(texts) else ""
    if len(joined) + 1 == (len(first) + 1) * len(texts) and joined + "\0" == f"{first}\0" * len(
        texts
    ):
        return [(first, np.arange(len(texts)))]
    shapes = np.array(joined.split("\0"), object)
    if len(shapes) != len(texts):
        return []
    codes, distinct = pd.factorize(shapes)
    return list(zip(distinct, groups(codes), strict=True))


def groups(codes: NDArray[np.integer]) -> list[NDArray[np.intp]]:
    """The positions of each code, from 0 up, in their order."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
