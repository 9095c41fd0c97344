"""What a stored file holds under every layer of packing, by name and hash."""

import gzip
import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple

from django.conf import settings

from acceptance.common import blobs
from acceptance.common.storage import CHUNK_BYTES
from evidence.errors import EvidenceError
from evidence.formats import containers, streams
from evidence.formats.file_types import START_BYTES, type_of

#: 7z, rar, lz4, lzip, lzma and compress.
_NOT_OPENED = (
    b"7z\xbc\xaf",
    b"Rar!\x1a",
    b"\x04\x22\x4d\x18",
    b"LZIP\x01",
    b"\x5d\0\0",
    b"\x1f\x9d",
)
_MOST_LAYERS, _MOST_RATIO, _HARMLESS_BYTES, _MOST_BYTES = 6, 250, 2**25, 2**32
_PLAIN_BYTES = 4 * 2**20


class Content(NamedTuple):
    #: Its name in each archive around it, the outermost first.
    names: tuple[str, ...]
    #: Empty for what could not be opened.
    sha256: str
    size: int


class _PastLimit(EvidenceError):
    pass


def contents_of(blob: blobs.Blob) -> list[Content]:
    """The file itself, and everything that it unpacks to."""
    room = min(max(blob.size * _MOST_RATIO, _HARMLESS_BYTES), _MOST_BYTES)
    inner = _Unpacking(room).inside(blobs.verified_path(blob.sha256), (), 0)
    return [Content((), blob.sha256, blob.size), *inner]


def plain_contents_of(blob: blobs.Blob) -> list[Content]:
    """As `contents_of`, for a file that is not packed, or is one small gzip of such a file.

    Those are all that an agent sends, and cost no more than storing them. Empty for any other.
    """
    own, path = Content((), blob.sha256, blob.size), blobs.verified_path(blob.sha256)
    with path.open("rb") as file:
        head = file.read(START_BYTES)
    if not _is_packed(head):
        return [own]
    if type_of(head) != "gz":
        return []
    try:
        with gzip.open(path) as stream:
            inner = stream.read(_PLAIN_BYTES)
    except streams.DAMAGE:
        return []
    if len(inner) == _PLAIN_BYTES or _is_packed(inner[:START_BYTES]):
        return []
    return [own, Content(tuple(_gzip_name(head)), hashlib.sha256(inner).hexdigest(), len(inner))]


def _is_packed(head: bytes) -> bool:
    is_archive = head.startswith((b"PK", *_NOT_OPENED)) or head[257:262] == b"ustar"
    return is_archive or type_of(head) in streams.OPENERS


class _Unpacking:
    def __init__(self, room_bytes: int) -> None:
        self._room_bytes = room_bytes

    def inside(self, path: Path, names: tuple[str, ...], depth: int) -> Iterator[Content]:
        with path.open("rb") as file:
            head = file.read(START_BYTES)
        opener = streams.OPENERS.get(type_of(head))
        try:
            if opener:
                with opener(path) as stream:
                    yield from self._layer(stream, (*names, *_gzip_name(head)), depth)
            elif containers.is_container(path):
                for name, member in containers.members(path):
                    yield from self._layer(member, (*names, name), depth)
            elif head.startswith(_NOT_OPENED):
                yield Content(names, "", 0)
        except (EvidenceError, *streams.DAMAGE):
            yield Content(names, "", 0)

    def _layer(self, stream: Any, names: tuple[str, ...], depth: int) -> Iterator[Content]:
        digest = hashlib.sha256()
        with NamedTemporaryFile(dir=str(settings.FILE_UPLOAD_TEMP_DIR)) as copy:
            # Telemetry is cut off when its node goes down. Nothing can hide behind the cut.
            with suppress(EOFError):
                while chunk := stream.read1(CHUNK_BYTES):
                    self._room_bytes -= len(chunk)
                    if self._room_bytes < 0 or depth == _MOST_LAYERS:
                        raise _PastLimit
                    digest.update(chunk)
                    copy.write(chunk)
            copy.flush()
            yield Content(names, digest.hexdigest(), copy.tell())
            yield from self.inside(Path(copy.name), names, depth + 1)


def _gzip_name(head: bytes) -> list[str]:
    """gzip keeps the name that the file had, which Python's reader passes over."""
    has_only_a_name = head.startswith(b"\x1f\x8b\x08\x08")
    return [head[10:].partition(b"\0")[0].decode(errors="replace")] if has_only_a_name else []
