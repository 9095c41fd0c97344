"""A stream of bytes as numbered lines, exactly as the file has them."""

import io
import re
from collections.abc import Iterator
from itertools import chain

from evidence.errors import UnknownFormat
from evidence.formats import limits, streams
from evidence.formats.decoding import decode, decode_chunks
from evidence.formats.text import Block

_OTHER_KINDS = {
    b"%PDF-": "a PDF document.",
    b"\x89PNG": "a PNG image.",
    b"\xff\xd8\xff": "a JPEG image.",
    b"\xd0\xcf\x11\xe0": "an old or encrypted Office file. Save a table as xlsx or CSV.",
    b"BZh91AY": "compressed with bzip2. Use gzip or zip.",
    b"\xfd7zXZ\0": "compressed with xz. Use gzip or zip.",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Use gzip or zip.",
    b"7z\xbc\xaf": "a 7-Zip archive. Use zip or tar.",
    b"Rar!\x1a": "a RAR archive. Use zip or tar.",
}
# A long run of zeros is not counted: a crash or a rotation leaves one in an ordinary log.
_BINARY = re.compile(r"[\x01-\x06\x0e-\x19\x1c-\x1f]|\0+")


class Source:
    """One pass over a text file. Once `blocks` has ended, the attributes say how the file did."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file = file
        self.terminated = True
        #: Set if compressed data stopped early. The unfinished line is then left out.
        self.cut: str | None = None

    def blocks(self) -> Iterator[Block]:
        """Raises UnknownFormat for an empty or binary file."""
        number = 1
        pending: list[str] = []
        for text in self._texts():
            lines, newline, rest = text.rpartition("\n")
            if newline:
                whole = "".join([*pending, lines, newline])
                pending = []
                count = whole.count("\n")
                limits.require(number + count - 1, limits.LINES, "lines")
                yield Block(whole, range(number, number + count))
                number += count
            pending.append(rest)
            limits.require(sum(map(len, pending)), limits.LINE_CHARACTERS, "characters in a line")
        last = "".join(pending)
        if last and not self.cut:
            self.terminated = last.endswith("\r")
            yield Block(f"{last}\n", range(number, number + 1))

    def _texts(self) -> Iterator[str]:
        try:
            chunks = streams.chunks(self._file)
            first = next(chunks, b"")
            _require_text(first)
            texts = decode_chunks(chain([first], chunks))
            start = next(texts)
            if start.count("\r") > 0 and "\n" not in start:  # as Excel for Mac saves CSV
                yield from (re.sub("\r\n?", "\n", text) for text in chain([start], texts))
            else:
                yield from chain([start], texts)
        except streams.StopsEarly as cut:
            self.cut = str(cut)


def _require_text(start: bytes) -> None:
    if not start:
        raise UnknownFormat("The file is empty.")
    for magic, kind in _OTHER_KINDS.items():
        if start.startswith(magic):
            raise UnknownFormat(f"The file is binary, not text: it is {kind}")
    text = decode(start[:8192])
    if len(_BINARY.findall(text)) > max(2, len(text) // 50):
        raise UnknownFormat("The file is binary, not text.")
