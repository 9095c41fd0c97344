"""Opens a file as a stream of bytes: unpacked if it is compressed, and within its allowance."""

import bz2
import gzip
import io
import lzma
import stat
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evidence.errors import UnreadableOutput
from evidence.formats.file_types import START_BYTES, type_of
from evidence.formats.limits import MIB, Allowance

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

OPENERS: dict[str | None, Callable[[Any], Any]] = {
    "gz": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
    "zst": zstd.open,
}
#: What the standard library's unpackers raise on damaged input.
DAMAGE = (
    OSError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    zipfile.BadZipFile,
    tarfile.TarError,
)


class StopsEarly(UnreadableOutput):
    """Compressed data that ends before its own ending. What came before it is sound."""


class _Metered(io.RawIOBase):
    """Unpacked data, charged to an allowance, with damage reported in our own terms."""

    def __init__(
        self, packed: io.BufferedIOBase, allowance: Allowance, outer: io.BufferedReader | None
    ) -> None:
        self._outer = outer
        self._packed = packed
        self._allowance = allowance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._packed.read1(min(len(buffer), MIB))
        except (EOFError, tarfile.ReadError):
            raise StopsEarly("The compressed data stops early: the file was cut off.") from None
        except DAMAGE as error:
            raise UnreadableOutput(f"The compressed data is damaged ({error}).") from None
        # bz2 and lzma take a damaged second stream for padding, and stop without a word.
        if not data and self._outer is not None and self._outer.peek(1).strip(b"\0"):
            raise UnreadableOutput("The compressed data is damaged: more follows its end.")
        self._allowance.spend(len(data))
        buffer[: len(data)] = data
        return len(data)


def metered(
    packed: Any, allowance: Allowance, outer: io.BufferedReader | None = None
) -> io.BufferedReader:
    return io.BufferedReader(_Metered(packed, allowance, outer), 64 * 1024)


@contextmanager
def opened(
    path: Path, *, is_delivery: bool = False
) -> Iterator[tuple[io.BufferedReader, Allowance]]:
    """The file, and what it may expand to."""
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise UnreadableOutput("It is a folder. Name a file, or a zip or tar of the folder.")
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableOutput("It is a pipe or a device. Save the output to a file first.")
        file = path.open("rb")
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UnreadableOutput(f"It cannot be opened: {cause}.") from None
    with file:
        yield file, Allowance(status.st_size, is_delivery=is_delivery)


def decompressed(file: io.BufferedReader, allowance: Allowance) -> io.BufferedReader:
    """The file's content. Two layers are removed: browsers and proxies sometimes add one."""
    for _ in range(2):
        if not (open_packed := OPENERS.get(type_of(file.peek(START_BYTES)))):
            break
        file = metered(open_packed(file), allowance, outer=file)
    return file


def chunks(file: io.BufferedReader) -> Iterator[bytes]:
    """The bytes, a megabyte at a time. All that precedes a cut is yielded before it is raised."""
    pending: list[bytes] = []
    size = 0
    try:
        while data := file.read1(MIB):
            pending.append(data)
            if (size := size + len(data)) >= MIB:
                yield b"".join(pending)
                pending, size = [], 0
    except StopsEarly:
        if pending:
            yield b"".join(pending)
        raise
    if pending:
        yield b"".join(pending)
