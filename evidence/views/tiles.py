"""A node's telemetry at several resolutions, in tiles, so that a chart reads only its window.

A cell of level n lasts 4**n seconds and holds the lowest and the highest reading in it. No level
therefore hides a dip. A tile has CELLS cells of one level, and a row for each channel.
"""

import math
import sys
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evidence.cards import Card
from evidence.measuring.timeline import LONGEST_HOLD, Line

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CELLS = 2048
_FACTOR = 4
#: This bounds the number of tiles. A run of over 48 days has no cells as short as a second.
_MOST_CELLS = 2**22
_LARGEST = float(np.finfo(np.float32).max)

#: The lows and the highs, each by row and cell. NaN where there is no reading.
Extremes = NDArray[np.float32]
#: Given a level and places in it, the data of those tiles that exist.
TileSource = Callable[[int, range], Mapping[int, bytes]]


@dataclass(frozen=True)
class Channel:
    """One metric of one card, or of the host."""

    row: int
    metric: str
    card: Card | None
    unit: str | None
    #: For how many seconds a reading stands, if no other follows.
    hold: float


class Tile(NamedTuple):
    level: int
    place: int
    data: bytes


class Columns(NamedTuple):
    """A window, thinned to the width of a chart."""

    #: Of each column, in seconds from the run's start.
    middles: NDArray[np.float64]
    #: By a channel's row, then by column. NaN in a hole.
    lows: NDArray[np.float32]
    highs: NDArray[np.float32]


def _level_for(seconds: float, cells: int) -> int:
    """The finest at which so many cells span these seconds."""
    level = 0
    while seconds >= cells * _FACTOR**level:
        level += 1
    return level


def _width(length: float, level: int, place: int) -> int:
    """The run's last tile ends with the run."""
    cells: int = int(length) // _FACTOR**level + 1
    return min(cells - place * CELLS, CELLS)


def tiles_of(lines: Sequence[Line], length: float) -> Iterator[Tile]:
    """A row for each line. Only a few tiles are in memory at once, and an empty one is left out."""
    tables: dict[int, list[int]] = defaultdict(list)
    for row, line in enumerate(lines):
        tables[id(line.seconds)].append(row)
    yield from _made(lines, list(tables.values()), length, _level_for(length, CELLS), 0)


def _made(
    lines: Sequence[Line], tables: list[list[int]], length: float, level: int, place: int
) -> Generator[Tile, None, Extremes | None]:
    """Each of `tables` has the rows of lines that share their times.

    Not a closure, whose call of itself would keep the lines in memory until a collection.
    """
    span = CELLS * _FACTOR**level
    alike = [lines[rows[0]].seconds for rows in tables]
    edges = [seconds.searchsorted((place * span, (place + 1) * span)) for seconds in alike]
    if not any(first < stop for first, stop in edges):
        return None
    extremes = np.full((2, len(lines), _width(length, level, place)), np.nan, np.float32)
    if level == _level_for(length, _MOST_CELLS):
        for rows, seconds, (first, stop) in zip(tables, alike, edges, strict=True):
            cells = (seconds[first:stop] / _FACTOR**level).astype(np.intp) - place * CELLS
            _spread([lines[row].values[first:stop] for row in rows], rows, cells, extremes)
    else:
        for part in range(_FACTOR):
            finer = yield from _made(lines, tables, length, level - 1, place * _FACTOR + part)
            if finer is not None:
                merged, first = _merged(finer, _FACTOR), part * CELLS // _FACTOR
                extremes[:, :, first : first + merged.shape[2]] = merged
    yield Tile(level, place, _packed(extremes))
    return extremes


def _spread(
    values: list[NDArray[np.float64]], rows: list[int], cells: NDArray[np.intp], extremes: Extremes
) -> None:
    with np.errstate(over="ignore"):
        lows = highs = np.array(values, np.float32).clip(-_LARGEST, _LARGEST)
    firsts = np.flatnonzero(np.diff(cells, prepend=-1))
    if len(firsts) < len(cells):
        lows, highs = np.minimum.reduceat(lows, firsts, 1), np.maximum.reduceat(highs, firsts, 1)
    table = np.full((2, len(rows), extremes.shape[2]), np.nan, np.float32)
    table[0][:, cells[firsts]], table[1][:, cells[firsts]] = lows, highs
    extremes[:, rows] = table


def _merged(extremes: Extremes, size: int) -> Extremes:
    """Each `size` cells as one."""
    lows, highs = merged = extremes[:, :, ::size].copy()
    for offset in range(1, size):
        more = extremes[:, :, offset::size]
        count = more.shape[2]
        np.fmin(lows[:, :count], more[0], out=lows[:, :count])
        np.fmax(highs[:, :count], more[1], out=highs[:, :count])
    return merged


def _packed(extremes: Extremes) -> bytes:
    """A high is kept as the bits in which it differs from its low. Mostly there are none."""
    lows, highs = extremes.view(np.uint32)
    return zstd.compress(np.stack([lows, lows ^ highs]).astype("<u4", copy=False).data, level=1)


def _unpacked(data: bytes, width: int) -> Extremes:
    lows, changes = np.frombuffer(zstd.decompress(data), "<u4").reshape(2, -1, width)
    return np.stack([lows, lows ^ changes]).astype(np.uint32, copy=False).view(np.float32)


def columns_of(
    source: TileSource,
    channels: Sequence[Channel],
    length: float,
    window: tuple[float, float],
    count: int,
) -> Columns:
    """At most `count` columns, from at most three tiles. Other channels' rows mean nothing."""
    start, end = (min(max(edge, 0), length) for edge in window)
    level = max(_level_for(end - start, CELLS), _level_for(length, _MOST_CELLS))
    step, rows = _FACTOR**level, 1 + max(channel.row for channel in channels)
    # A reading from just before the window may still stand in it.
    earliest, first, last = (int(at) // step for at in (max(start - LONGEST_HOLD, 0), start, end))
    places = range(earliest // CELLS, last // CELLS + 1)
    extremes = np.full((2, rows, len(places) * CELLS), np.nan, np.float32)
    for place, data in source(level, places).items():
        width, at = _width(length, level, place), (place - places.start) * CELLS
        extremes[:, :, at : at + width] = _unpacked(data, width)[:, :rows]
    offset = places.start * CELLS
    extremes = extremes[:, :, earliest - offset : last + 1 - offset]
    for channel in channels:
        _hold(extremes[:, channel.row], int(channel.hold / step))
    size = math.ceil((last + 1 - first) / count)
    lows, highs = _merged(extremes[:, :, first - earliest :], size)
    return Columns((first + (np.arange(lows.shape[1]) + 0.5) * size) * step, lows, highs)


def _hold(extremes: Extremes, cells: int) -> None:
    """An empty cell of this row repeats the last that is not, if that is at most `cells` back."""
    if cells and (is_empty := np.isnan(extremes[0])).any():
        places = np.arange(len(is_empty))
        latest = np.maximum.accumulate(np.where(is_empty, 0, places))
        extremes[:] = np.where(places - latest <= cells, extremes[:, latest], np.nan)
