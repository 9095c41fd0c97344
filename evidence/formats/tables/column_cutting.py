"""Cuts rows into columns of distinct cells, without making a Python object for each cell.

Cells are compared as 8-byte words. `pandas.read_csv` takes twice as long on a day's telemetry,
and its fixed cost exceeds all other work on a small table.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_WORD = np.dtype("<u8")
#: For each length up to a word's, the mask that keeps so many bytes.
_MASKS = np.array([2 ** (8 * length) - 1 for length in range(9)], _WORD)
#: A column with a longer cell is compared as Python bytes.
_MOST_BYTES = 128


class Rows(NamedTuple):
    """Rows of equal width."""

    data: bytes
    #: Where in `data` each cell starts and stops, by row and column.
    starts: NDArray[np.intp]
    stops: NDArray[np.intp]
    lines: NDArray[np.int32]


class Cells(NamedTuple):
    #: For each row, its cell's position in `distinct`.
    codes: NDArray[np.integer[Any]]
    distinct: NDArray[Any]


def cut(rows: Rows, wanted: Sequence[int]) -> Iterator[Cells]:
    """Each wanted column."""
    data = rows.data + bytes(_MOST_BYTES + 8)
    all_starts = rows.starts.T[list(wanted)]
    all_lengths = rows.stops.T[list(wanted)] - all_starts
    extremes = zip(all_lengths.min(axis=1).tolist(), all_lengths.max(axis=1).tolist(), strict=True)
    for starts, lengths, (shortest, longest) in zip(all_starts, all_lengths, extremes, strict=True):
        if longest > _MOST_BYTES:
            spans = zip(starts.tolist(), (starts + lengths).tolist(), strict=True)
            yield Cells(
                *pd.factorize(np.array([data[start:stop] for start, stop in spans], object))
            )
            continue
        size = max(8, longest + -longest % 8)
        # Element n of this view is the `size` bytes from position n on.
        windows = np.ndarray(len(rows.data) + 1, f"V{size}", data, strides=(1,))
        words = list(windows[starts].view(_WORD).reshape(len(starts), -1).T)
        for at in range(shortest // 8, len(words)):
            kept = (longest if shortest == longest else lengths) - 8 * at
            words[at] = words[at] & _MASKS.take(kept, mode="clip")
        yield _distinct(words)


def joined(pieces: Sequence[Cells]) -> Cells:
    """One column from its pieces."""
    if len(pieces) == 1:
        return pieces[0]
    if not pieces:
        return Cells(np.empty(0, np.int8), np.empty(0, "S8"))
    cells = np.concatenate([piece.distinct for piece in pieces])
    if cells.dtype == object:
        merged = Cells(*pd.factorize(cells))
    else:
        merged = _distinct(list(cells.view(_WORD).reshape(len(cells), -1).T))
    ends = np.cumsum([len(piece.distinct) for piece in pieces])
    renumbered = zip(np.split(merged.codes, ends[:-1]), pieces, strict=True)
    codes = np.concatenate([new.take(piece.codes) for new, piece in renumbered])
    return Cells(codes, merged.distinct)


def _distinct(words: Sequence[NDArray[np.uint64]]) -> Cells:
    """`words` holds each cell's first word, then each cell's second, and so on."""
    codes: NDArray[Any] = np.zeros(len(words[0]), np.int8)
    examples = np.zeros(1, np.intp)
    for word in words:
        # Most words tell no more cells apart than those before them did.
        expected = word[0] if len(examples) == 1 else word.take(examples).take(codes)
        if (word == expected).all():
            continue
        finer, kinds = pd.factorize(word)
        if len(examples) > 1:
            finer, kinds = pd.factorize((codes * len(kinds) + finer).astype(np.uint64))
        codes, examples = finer, np.empty(len(kinds), np.intp)
        examples[codes] = np.arange(len(codes))
    distinct = np.empty((len(examples), len(words)), _WORD)
    for at, word in enumerate(words):
        distinct[:, at] = word.take(examples)
    small = codes.astype(np.min_scalar_type(-len(examples) - 1), copy=False)
    return Cells(small, distinct.view(f"S{8 * len(words)}").ravel())
