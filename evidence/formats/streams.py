"""Opens a file as a stream of bytes: unpacked if it is gzip, and within its allowance."""

import gzip
import io
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evidence.errors import UnreadableOutput
from evidence.formats.limits import MIB, Allowance

GZIP_MAGIC = b"\x1f\x8b\x08"
#: What the standard library's unpackers raise on damaged input.
DAMAGE = (OSError, EOFError, zlib.error, zipfile.BadZipFile, tarfile.TarError)


class StopsEarly(UnreadableOutput):
    """Compressed data that ends before its own ending. What came before it is sound."""


class _Metered(io.RawIOBase):
    """Unpacked data, charged to an allowance, with damage reported in our own terms."""

    def __init__(self, packed: io.BufferedIOBase, allowance: Allowance) -> None:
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
        self._allowance.spend(len(data))
        buffer[: len(data)] = data
        return len(data)


def metered(packed: Any, allowance: Allowance) -> io.BufferedReader:
    return io.BufferedReader(_Metered(packed, allowance), 64 * 1024)


@contextmanager
def opened(path: Path) -> Iterator[tuple[io.BufferedReader, Allowance]]:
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
        yield file, Allowance(status.st_size)


def gunzipped(file: io.BufferedReader, allowance: Allowance) -> io.BufferedReader:
    """The file's content. Two layers are removed: browsers and proxies sometimes add one."""
    for _ in range(2):
        if file.peek(3).startswith(GZIP_MAGIC):
            file = metered(gzip.GzipFile(fileobj=file), allowance)
    return file


def chunks(file: io.BufferedReader) -> Iterator[bytes]:
    """The bytes, a megabyte at a time. All that precedes a cut is yielded before it is raised."""
    pending = bytearray()
    try:
        while data := file.read1(MIB):
            pending += data
            if len(pending) >= MIB:
                yield bytes(pending)
                pending.clear()
    except StopsEarly:
        if pending:
            yield bytes(pending)
        raise
    if pending:
        yield bytes(pending)
