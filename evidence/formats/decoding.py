"""Bytes to text, whichever program saved them."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain

# UTF-32 first: its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_UNFINISHED_CHARACTER = re.compile(rb"[\xc2-\xf4][\x80-\xbf]{0,2}\Z")


def decode(data: bytes) -> str:
    """The text in UTF-8, UTF-16 or UTF-32, else Windows-1252, without a byte-order mark."""
    return "".join(decode_chunks([data]))


def decode_chunks(chunks: Iterable[bytes]) -> Iterator[str]:
    """As `decode`, piece by piece. The first chunk decides the encoding."""
    rest = iter(chunks)
    first = next(rest, b"")
    if encoding := _wide_encoding(first):
        decoder = codecs.getincrementaldecoder(encoding)("replace")
        yield decoder.decode(first).removeprefix("\ufeff")
        yield from map(decoder.decode, rest)
        return
    held = b""
    for chunk in chain([first.removeprefix(codecs.BOM_UTF8)], rest):
        data = held + chunk
        unfinished = _UNFINISHED_CHARACTER.search(data[-3:])
        held = unfinished[0] if unfinished else b""
        yield _decode_narrow(data[: len(data) - len(held)])
    yield _decode_narrow(held)


def _wide_encoding(start: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    # Without a mark, Latin text in UTF-16 shows as a zero in every other byte.
    even, odd = start[:2000:2], start[1:2000:2]
    for zeros, letters, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > 0.7 * len(zeros) and letters.count(0) < 0.05 * len(letters):
            return encoding
    return None


def _decode_narrow(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        # Line by line, so that one stray byte does not garble the rest of a UTF-8 log.
        return "\n".join(map(_decode_line, data.split(b"\n")))


def _decode_line(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        return line.decode("cp1252", "replace")
