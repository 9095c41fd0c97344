"""Writes a zip as a stream, in the same memory however many members it has.

`zipfile` keeps 600 bytes for each member, and cannot write one that is already deflated. Two of
three files of an agent's runs repeat an earlier one.
"""

import struct
import zlib
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Protocol

_BLOCK = 2**20
#: Twice as fast as the usual level, and a fifth larger.
_LEVEL = 3
#: A file up to this size is deflated at once, and kept for its copies within that much memory.
_SMALL_BYTES, _KEPT_BYTES = 4 * _BLOCK, 16 * _BLOCK
#: From here on, a size, an offset or the count needs the zip64 fields.
_LARGE_BYTES, _MANY_MEMBERS = 2**31 - 2**24, 0xFFFF
_SEE_ZIP64, _NAMES_IN_UTF_8, _SIZES_FOLLOW = 0xFFFFFFFF, 0x800, 0x8
_DEFLATED, _VERSION, _ZIP64_VERSION, _OF_UNIX, _PLAIN_FILE = 8, 20, 45, 3 << 8, 0o100644 << 16


class Stored(Protocol):
    """A file that is known by its hash."""

    @property
    def sha256(self) -> str: ...


Content = bytes | Path | Stored


@dataclass(frozen=True)
class _Deflated:
    crc: int
    size: int
    data: bytes


def stream_zip(
    members: Iterable[tuple[str, Content]],
    time: datetime,
    locate: Callable[[str], Path],
    scratch: Path,
) -> Iterator[bytes]:
    """`locate` finds a stored file by its hash. It is asked once for copies that follow closely."""
    waiting = bytearray()
    with SpooledTemporaryFile(_BLOCK, dir=str(scratch)) as directory:
        for piece in _Writer(time, locate, directory).pieces(members):
            waiting += piece
            if len(waiting) >= _BLOCK:
                yield bytes(waiting)
                waiting.clear()
    yield bytes(waiting)


def _compressor(start: bytes) -> "zlib._Compress":
    is_gzip = start.startswith(b"\x1f\x8b")
    return zlib.compressobj(0 if is_gzip else _LEVEL, wbits=-15)


def _deflate(content: bytes) -> _Deflated:
    compressor = _compressor(content)
    data = compressor.compress(content) + compressor.flush()
    return _Deflated(zlib.crc32(content), len(content), data)


class _Writer:
    """The records are those of PKWARE's APPNOTE.TXT, section 4.3."""

    def __init__(self, time: datetime, locate: Callable[[str], Path], directory: IO[bytes]) -> None:
        self._locate, self._directory = locate, directory
        self._time = time.hour << 11 | time.minute << 5 | time.second // 2
        self._date = (time.year - 1980) << 9 | time.month << 5 | time.day
        self._offset = self._count = self._kept_bytes = 0
        self._kept: OrderedDict[str, _Deflated] = OrderedDict()

    def pieces(self, members: Iterable[tuple[str, Content]]) -> Iterator[bytes]:
        for name, content in members:
            source, start = self._source(content), self._offset
            if isinstance(source, Path):
                pieces = self._large(name.encode(), source, start)
            else:
                pieces = self._small(name.encode(), source, start)
            for piece in pieces:
                self._offset += len(piece)
                yield piece
        size = self._directory.tell()
        self._directory.seek(0)
        yield from iter(lambda: self._directory.read(_BLOCK), b"")
        yield self._ending(size)

    def _source(self, content: Content) -> _Deflated | Path:
        if isinstance(content, bytes):
            return _deflate(content)
        if isinstance(content, Path):
            is_small = content.stat().st_size <= _SMALL_BYTES
            return _deflate(content.read_bytes()) if is_small else content
        if kept := self._kept.get(content.sha256):
            self._kept.move_to_end(content.sha256)
            return kept
        source = self._source(self._locate(content.sha256))
        if isinstance(source, _Deflated):
            self._keep(content.sha256, source)
        return source

    def _keep(self, sha256: str, deflated: _Deflated) -> None:
        overhead = 400
        self._kept[sha256] = deflated
        self._kept_bytes += len(deflated.data) + overhead
        while self._kept_bytes > _KEPT_BYTES:
            self._kept_bytes -= len(self._kept.popitem(last=False)[1].data) + overhead

    def _small(self, name: bytes, own: _Deflated, start: int) -> Iterator[bytes]:
        described = self._describe(_VERSION, 0, own.crc, len(own.data), own.size)
        yield b"PK\x03\x04" + described + struct.pack("<2H", len(name), 0) + name
        yield own.data
        self._list(name, 0, own.crc, len(own.data), own.size, start)

    def _large(self, name: bytes, path: Path, start: int) -> Iterator[bytes]:
        if is_zip64 := path.stat().st_size >= _LARGE_BYTES:
            described = self._describe(_ZIP64_VERSION, _SIZES_FOLLOW, 0, _SEE_ZIP64, _SEE_ZIP64)
            extra = struct.pack("<2H2Q", 1, 16, 0, 0)
        else:
            described, extra = self._describe(_VERSION, _SIZES_FOLLOW, 0, 0, 0), b""
        yield b"PK\x03\x04" + described + struct.pack("<2H", len(name), len(extra)) + name + extra
        first, crc, size = self._offset, 0, 0
        with path.open("rb") as file:
            compressor = _compressor(file.peek(2))
            while block := file.read(_BLOCK):
                crc, size = zlib.crc32(block, crc), size + len(block)
                yield compressor.compress(block)
        yield compressor.flush()
        packed = self._offset - first
        yield b"PK\x07\x08" + struct.pack("<L2Q" if is_zip64 else "<3L", crc, packed, size)
        self._list(name, _SIZES_FOLLOW, crc, packed, size, start)

    def _describe(self, version: int, flags: int, crc: int, packed: int, size: int) -> bytes:
        fields = (version, flags | _NAMES_IN_UTF_8, _DEFLATED, self._time, self._date)
        return struct.pack("<5H3L", *fields, crc, packed, size)

    def _list(self, name: bytes, flags: int, crc: int, packed: int, size: int, start: int) -> None:
        """Adds a member to the directory that ends the zip."""
        version, wide = _VERSION, []
        if size >= _LARGE_BYTES:
            wide, size, packed = [size, packed], _SEE_ZIP64, _SEE_ZIP64
        if start >= _LARGE_BYTES:
            wide, start = [*wide, start], _SEE_ZIP64
        extra = b""
        if wide:
            version, extra = (
                _ZIP64_VERSION,
                struct.pack(f"<2H{len(wide)}Q", 1, 8 * len(wide), *wide),
            )
        made_by = struct.pack("<H", _OF_UNIX | version)
        place = struct.pack("<5H2L", len(name), len(extra), 0, 0, 0, _PLAIN_FILE, start)
        described = self._describe(version, flags, crc, packed, size)
        self._directory.write(b"PK\x01\x02" + made_by + described + place + name + extra)
        self._count += 1

    def _ending(self, size: int) -> bytes:
        count, start, zip64 = self._count, self._offset, b""
        if count >= _MANY_MEMBERS or start + size >= _LARGE_BYTES:
            versions = (_OF_UNIX | _ZIP64_VERSION, _ZIP64_VERSION)
            record = struct.pack("<Q2H2L4Q", 44, *versions, 0, 0, count, count, size, start)
            locator = struct.pack("<LQL", 0, start + size, 1)
            zip64 = b"PK\x06\x06" + record + b"PK\x06\x07" + locator
            count, size, start = 0xFFFF, _SEE_ZIP64, _SEE_ZIP64
        return zip64 + b"PK\x05\x06" + struct.pack("<4H2LH", 0, 0, count, count, size, start, 0)
