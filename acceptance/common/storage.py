"""The storage of raw files on a local disk, and what holds for S3 as well."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from django.core.files import File
from django.core.files.storage import FileSystemStorage, default_storage

CHUNK_BYTES = 2**20
_UNFINISHED = ".unfinished-"


class DurableStorage(FileSystemStorage):
    """A file appears whole and on disk, or not at all. One name always means the same bytes."""

    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        return name

    def _save(self, name: str, content: "File[Any]") -> str:
        target = Path(self.path(name))
        with writing(target, content):
            pass
        for folder in target.parents[:2]:
            sync_folder(folder)
        return name


@contextmanager
def writing(target: Path, content: "File[Any]") -> Iterator[None]:
    """Starts to write it. It is on disk, and appears, when the block ends without an error.

    Its name is on disk only once its folder is synced, and the folder above if that is new.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    descriptor, partial = tempfile.mkstemp(dir=target.parent, prefix=_UNFINISHED)
    try:
        with os.fdopen(descriptor, "wb") as file:
            shutil.copyfileobj(content, file, CHUNK_BYTES)
            file.flush()
            if sys.platform == "linux":  # this sends it to the disk, and does not wait
                os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
            yield
            os.fsync(descriptor)
        Path(partial).replace(target)
    except BaseException:
        Path(partial).unlink(missing_ok=True)
        raise


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def remove_unfinished(before: datetime) -> None:
    """What a killed process was writing would otherwise outlast its trial's retention."""
    if not is_local():
        return
    for path in Path(default_storage.path("")).rglob(f"{_UNFINISHED}*"):
        with suppress(FileNotFoundError):  # its writer has just finished
            if path.stat().st_mtime < before.timestamp():
                path.unlink()


def is_local() -> bool:
    return isinstance(default_storage, FileSystemStorage)


def names_in(folder: str = "") -> Iterator[str]:
    """Every stored file under a folder, but for writes that were cut short."""
    try:
        folders, files = default_storage.listdir(folder)
    except FileNotFoundError:
        return
    prefix = folder and f"{folder}/"
    yield from (prefix + name for name in sorted(files) if name and not name.startswith("."))
    for name in sorted(folders):
        yield from names_in(prefix + name)
