"""Writes a zip as a stream, and reads one without trusting its names or sizes."""

import io
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from evidence.archive.layout import CONTENTS, PAYLOAD
from evidence.errors import UnreadableArchive
from evidence.workers import ALONE, Step

_BLOCK = 2**20
MOST_MEMBERS = 1_000_000


class _Outlet(io.RawIOBase):
    def __init__(self) -> None:
        self.waiting = bytearray()

    def write(self, data: Any) -> int:
        self.waiting += data
        return len(data)

    def take(self) -> bytes:
        taken, self.waiting = bytes(self.waiting), bytearray()
        return taken


def stream_zip(members: Iterable[tuple[str, bytes | Path]], time: datetime) -> Iterator[bytes]:
    outlet = _Outlet()
    with zipfile.ZipFile(outlet, "w") as archive:
        for name, content in members:
            entry = zipfile.ZipInfo(name, time.timetuple()[:6])
            entry.compress_type, entry.external_attr = zipfile.ZIP_DEFLATED, 0o100644 << 16
            entry.file_size = len(content) if isinstance(content, bytes) else content.stat().st_size
            source = io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")
            with source, archive.open(entry, "w") as target:
                while block := source.read(_BLOCK):
                    target.write(block)
                    if len(outlet.waiting) >= _BLOCK:
                        yield outlet.take()
    yield outlet.take()


@contextmanager
def opened(
    path: Path, progress: Callable[[Step], None] = ALONE.progress
) -> Iterator[tuple[dict[str, Path], list[str]]]:
    """The files of a zip or a folder by their path in the bag, and what was wrong with the zip."""
    if path.is_dir():
        found = (one for one in path.rglob("*") if one.is_file())
        yield _from_root({one.relative_to(path).as_posix(): one for one in found}, path), []
        return
    with tempfile.TemporaryDirectory(prefix="rackproof-") as scratch:
        try:
            with zipfile.ZipFile(path) as archive:
                files, faults = _extract(archive, Path(scratch), progress)
        except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError) as error:
            raise UnreadableArchive(f"{path}: not a whole zip file ({error}).") from None
        yield _from_root(files, path), faults


def _extract(
    archive: zipfile.ZipFile, folder: Path, progress: Callable[[Step], None]
) -> tuple[dict[str, Path], list[str]]:
    members = [member for member in archive.infolist() if not member.is_dir() or member.file_size]
    _from_root(dict.fromkeys(archive.namelist(), folder), Path(str(archive.filename)))
    size, free = sum(member.file_size for member in members), shutil.disk_usage(folder).free
    if len(members) > MOST_MEMBERS or size > free * 0.9:
        raise UnreadableArchive(
            f"It unpacks to {len(members):,} files of {size:,} bytes. The limits are "
            f"{MOST_MEMBERS:,} files, and the room in {folder.parent}; TMPDIR names another folder."
        )
    files: dict[str, Path] = {}
    faults = []
    for number, member in enumerate(members):
        progress(Step("Unpacking", number, len(members)))
        if member.filename in files:
            faults.append(f"{member.filename} is in the zip twice.")
        # Never under its own name, which could lead anywhere.
        files[member.filename] = folder / str(number)
        with files[member.filename].open("wb") as target:
            try:
                with archive.open(member) as source:
                    shutil.copyfileobj(source, target, _BLOCK)
            except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
                faults.append(f"{member.filename} is damaged in the zip.")
    return files, faults


def _from_root(files: dict[str, Path], place: Path) -> dict[str, Path]:
    ends = (f"/{PAYLOAD}{CONTENTS}", "/bagit.txt")
    roots = [name[: -len(end) + 1] for name in files for end in ends if f"/{name}".endswith(end)]
    if not roots:
        raise UnreadableArchive(f"{place}: not the archive of a trial. It holds no BagIt bag.")
    root = min(roots, key=len)
    return {
        name[len(root) :] if name.startswith(root) else f"../{name}": file
        for name, file in files.items()
    }
