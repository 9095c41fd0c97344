"""A stream of bytes as numbered lines, exactly as the file has them."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import chain

import numpy as np

from evidence.formats import file_types, limits, streams
from evidence.formats.decoding import encoding_of
from evidence.formats.text import Block

_NOT_ASCII = bytes(range(128, 256))


class Source:
    """One pass over a text file. Once `blocks` has ended, the attributes say how the file did."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file = file
        self.terminated = True
        self.encoding: str | None = None
        #: Set if compressed data stopped early. The unfinished line is then left out.
        self.cut: str | None = None

    def blocks(self) -> Iterator[Block]:
        """Raises UnknownFormat for an empty or binary file, UnreadableOutput for a sealed one."""
        number = 1
        pending: list[str] = []
        for text in self._texts():
            lines, newline, rest = text.rpartition("\n")
            if newline:
                whole = "".join([*pending, lines, newline])
                pending = []
                count = _count_lines(whole)
                limits.require(number + count - 1, limits.LINES, "lines")
                yield Block(whole, range(number, number + count))
                number += count
            pending.append(rest)
            limits.require(sum(map(len, pending)), limits.LINE_CHARACTERS, "characters in a line")
        last = "".join(pending).strip("\0")
        if last and not self.cut:
            self.terminated = last.endswith("\r")
            yield Block(f"{last}\n", range(number, number + 1))

    def _texts(self) -> Iterator[str]:
        try:
            chunks = streams.chunks(self._file)
            first = next(chunks, b"")
            # A full chunk may end in the middle of a character.
            is_full = len(first) >= limits.MIB
            encoding = encoding_of(first[: limits.MIB].rstrip(_NOT_ASCII) if is_full else first)
            self.encoding = encoding
            texts = codecs.iterdecode(chain([first], chunks), encoding, "replace")
            start = next(texts, "").removeprefix("\ufeff")
            file_types.require_text(first[: file_types.START_BYTES], start)
            if "\n" not in start and "\r" in start:  # as Excel for Mac saves CSV
                yield from (re.sub("\r\n?", "\n", text) for text in chain([start], texts))
            else:
                yield from chain([start], texts)
        except streams.StopsEarly as cut:
            self.cut = str(cut)


def _count_lines(text: str) -> int:
    """Several times as fast as `str.count`."""
    return int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))
