"""Keeps cleaned text for readers to go through again: in memory while small, then on disk."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

from evidence.formats.limits import MIB
from evidence.formats.text import Block

_MOST_IN_MEMORY = 12 * MIB


class _Written(NamedTuple):
    offset: int
    size: int
    numbers: Sequence[int]


Kept = Block | _Written


class Spool:
    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(4 * MIB)  # noqa: SIM115
        self._size = self._offered = 0

    def keep(self, block: Block) -> Kept:
        self._offered += sys.getsizeof(block.text)
        if self._offered <= _MOST_IN_MEMORY:
            return block
        self._file.seek(self._size)
        kept = _Written(self._size, self._file.write(block.text.encode()), block.numbers)
        self._size += kept.size
        return kept

    def fetch(self, blocks: Iterable[Kept]) -> Iterator[Block]:
        for kept in blocks:
            if isinstance(kept, Block):
                yield kept
            else:
                self._file.seek(kept.offset)
                yield Block(self._file.read(kept.size).decode(), kept.numbers)

    def close(self) -> None:
        self._file.close()
