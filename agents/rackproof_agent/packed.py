"""Opens packed results, layer by layer, so that they can be searched for secrets."""

from __future__ import annotations

import io
import os
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

from rackproof_agent.files import BLOCK

#: The module that opens each. Python is often built without one, so each is imported on use.
_COMPRESSED = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ\0": "lzma", b"\x5d\0\0\x80": "lzma"}
_NOT_OPENED = {
    **dict.fromkeys((b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"), "zstd"),
    **dict.fromkeys((b"\x04\x22\x4d\x18", b"\x02\x21\x4c\x18"), "lz4"),
    **dict.fromkeys((b"\x78\x01", b"\x78\x9c", b"\x78\xda"), "zlib"),
    b"7z\xbc\xaf": "7z",
    b"Rar!\x1a": "rar",
    b"LZIP\x01": "lzip",
    b"\x89LZO": "lzop",
    b"\x1f\x9d": "compress",
    b"\xff\x06\0\0sNaPpY": "snappy",
    b"hsqs": "squashfs",
}
#: Packings that only a name gives away.
_NOT_OPENED_SUFFIXES = (".br", ".lzma", ".snappy")
_ZIP = b"PK\x03\x04"
_MOST_LAYERS, _MOST_BYTES = 6, 16 * 2**30


class Unsearchable(Exception):
    """Says why."""


def is_packed(path: Path, head: bytes) -> bool:
    by_head = head.startswith((*_COMPRESSED, *_NOT_OPENED, _ZIP))
    return by_head or path.suffix.lower() in _NOT_OPENED_SUFFIXES or zipfile.is_zipfile(path)


def blocks_in(path: Path) -> Iterator[bytes]:
    """The file's own bytes, then all that they unpack to. Raises Unsearchable for any rest."""
    size = 0
    try:
        with path.open("rb") as file, path.open("rb") as again:
            # A zip may follow any other content, as in one that unpacks itself.
            inner = _zip(again, 0) if zipfile.is_zipfile(path) else _unpacked(again, path.name, 0)
            for block in chain(_blocks(file), inner):
                size += len(block)
                if size > _MOST_BYTES:
                    raise Unsearchable("it unpacks to over 16 GiB")
                yield block
    except Unsearchable:
        raise
    except Exception as error:  # each unpacker has errors of its own
        raise Unsearchable(f"it cannot be unpacked: {error}") from None


def _blocks(file: Any) -> Iterator[bytes]:
    while block := file.read(BLOCK):
        yield block + file.readline(BLOCK)


def _unpacked(stream: Any, name: str, depth: int) -> Iterator[bytes]:
    if depth > _MOST_LAYERS:
        raise Unsearchable("it is packed too many times over")
    file = io.BufferedReader(stream)
    head, suffix = file.peek(512), Path(name).suffix.lower()
    module = next((own for magic, own in _COMPRESSED.items() if head.startswith(magic)), None)
    other = next((own for magic, own in _NOT_OPENED.items() if head.startswith(magic)), None)
    if module:
        yield from _unpacked(import_module(module).open(file), "", depth + 1)
    elif other or suffix in _NOT_OPENED_SUFFIXES:
        raise Unsearchable(f"the agent does not open {other or suffix}; use gzip, xz or zip")
    elif head.startswith(_ZIP):
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            yield from _zip(copy, depth)
    elif head[257:262] == b"ustar":
        # A tar that was appended to another lies behind the zeros that end the first.
        with tarfile.open(fileobj=file, mode="r|", ignore_zeros=True) as archive:
            for entry in archive:
                yield os.fsencode(f"{entry.name}\n{entry.linkname}\n")
                if entry.isreg():
                    yield from _unpacked(archive.extractfile(entry), entry.name, depth + 1)
    elif depth:
        yield from _blocks(file)


def _zip(file: Any, depth: int) -> Iterator[bytes]:
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            if member.flag_bits & 1:
                raise Unsearchable("it is encrypted")
            yield os.fsencode(f"{member.filename}\n")
            yield from _unpacked(archive.open(member), member.filename, depth + 1)
