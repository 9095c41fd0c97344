"""Reads an archive's zip without trusting its names or sizes."""

import copy
import hashlib
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from evidence.archive.layout import CONTENTS, PAYLOAD
from evidence.errors import UnreadableArchive
from evidence.workers import ALONE, Step

_BLOCK = 2**20
#: What a file takes on disk beyond its size, at most.
_DISK_BLOCK = 4096
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


@contextmanager
def opened(
    path: Path, progress: Callable[[Step], None] = ALONE.progress
) -> Iterator[tuple[dict[str, Path], list[str]]]:
    """The files of a zip or a folder by their path in the bag, and what was wrong with the zip.

    Members with the same bytes are unpacked once, and share that file.
    """
    if path.is_dir():
        names = list(_names_under(path))
        root = _root_of(names, path)
        files = {_in_bag(name, root): path / name for name in names}
        del names  # this frame lives as long as the check
        yield files, []
        return
    with tempfile.TemporaryDirectory(prefix="rackproof-") as scratch:
        yield _extract(path, Path(scratch), progress)


def _names_under(root: Path) -> Iterator[str]:
    for folder, _, names in os.walk(root):
        prefix = "".join(f"{part}/" for part in Path(folder).relative_to(root).parts)
        yield from (prefix + name for name in names if Path(folder, name).is_file())


def _extract(
    path: Path, folder: Path, progress: Callable[[Step], None]
) -> tuple[dict[str, Path], list[str]]:
    files: dict[str, Path] = {}
    try:
        with zipfile.ZipFile(path) as archive:
            root = _root_of(archive.namelist(), path)
            members = [one for one in archive.infolist() if not one.is_dir() or one.file_size]
            unpacker = _Unpacker(archive, folder, members)
            for number, member in enumerate(members):
                progress(Step("Unpacking", number, len(members)))
                if (name := _in_bag(member.filename, root)) in files:
                    unpacker.faults.append(f"{member.filename} is in the zip twice.")
                files[name] = unpacker.file_of(member)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError) as error:
        raise UnreadableArchive(f"{path}: not a whole zip file ({error}).") from None
    return files, unpacker.faults


class _Unpacker:
    def __init__(
        self, archive: zipfile.ZipFile, folder: Path, members: Collection[zipfile.ZipInfo]
    ) -> None:
        self._archive, self._folder = archive, folder
        self._room, self._used, self._count = int(shutil.disk_usage(folder).free * 0.9), 0, 0
        self._known: dict[bytes, Path] = {}
        self.faults: list[str] = []
        # The checksums are only the zip's word, so this refuses early and proves nothing.
        distinct = {(one.CRC, one.file_size) for one in members}
        self._require_room(sum(size + _DISK_BLOCK for _, size in distinct))

    def file_of(self, member: zipfile.ZipInfo) -> Path:
        key = self._identity(member)
        if key in self._known:
            return self._known[key]
        self._used += member.file_size + _DISK_BLOCK
        self._require_room(self._used)
        self._count += 1
        # Never under its own name, which could lead anywhere.
        file = self._folder / str(self._count)
        with file.open("wb") as target:
            try:
                with self._archive.open(member) as source:
                    shutil.copyfileobj(source, target, _BLOCK)
            except _DAMAGE:
                self.faults.append(f"{member.filename} is damaged in the zip.")
                return file
        if key:
            self._known[key] = file
        return file

    def _identity(self, member: zipfile.ZipInfo) -> bytes:
        """Of its packed bytes and all that decides how they unpack. Empty if they are damaged."""
        packed = copy.copy(member)
        packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
        del packed.CRC  # which is that of the unpacked bytes
        how = (member.compress_type, member.flag_bits, member.CRC, member.file_size)
        digest = hashlib.sha256(repr(how).encode())
        with suppress(*_DAMAGE), self._archive.open(packed) as source:
            while block := source.read(_BLOCK):
                digest.update(block)
            return digest.digest()
        return b""

    def _require_room(self, size: int) -> None:
        if size > self._room:
            raise UnreadableArchive(
                f"It unpacks to at least {size:,} bytes, and {self._folder.parent} has no room for "
                "that. Name another folder in TMPDIR."
            )


def _root_of(names: Collection[str], place: Path) -> str:
    ends = (f"/{PAYLOAD}{CONTENTS}", "/bagit.txt")
    roots = [name[: -len(end) + 1] for name in names for end in ends if f"/{name}".endswith(end)]
    if not roots:
        raise UnreadableArchive(f"{place}: not the archive of a trial. It holds no BagIt bag.")
    return min(roots, key=len)


def _in_bag(name: str, root: str) -> str:
    return name[len(root) :] if name.startswith(root) else f"../{name}"
