"""Keeps cleaned text for readers to go through again: in memory while small, then on disk."""

from collections.abc import Iterable, Iterator, Sequence
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

from evidence.formats.limits import MIB
from evidence.formats.text import Block


class Kept(NamedTuple):
    offset: int
    size: int
    numbers: Sequence[int]


class Spool:
    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(16 * MIB)  # noqa: SIM115
        self._size = 0

    def keep(self, block: Block) -> Kept:
        self._file.seek(self._size)
        kept = Kept(self._size, self._file.write(block.text.encode()), block.numbers)
        self._size += kept.size
        return kept

    def fetch(self, blocks: Iterable[Kept]) -> Iterator[Block]:
        for kept in blocks:
            self._file.seek(kept.offset)
            yield Block(self._file.read(kept.size).decode(), kept.numbers)

    def close(self) -> None:
        self._file.close()
