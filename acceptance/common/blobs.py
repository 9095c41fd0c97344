"""Raw files, immutable, stored under their SHA-256."""

import hashlib
import os
import tempfile
import time
from collections import deque
from collections.abc import Container, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, Protocol, Self

from django.conf import settings
from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import Storage, default_storage

from acceptance.common import storage
from acceptance.common.errors import Refused, TooLarge
from evidence.formats.limits import FILE_BYTES, in_words

#: A local copy of a file in S3 goes once nobody has read it for this long.
_COPY_SECONDS, _PRUNE_SECONDS = 24 * 3600, 3600
_WRITERS, _SYNCED_AT_ONCE = 4, 64
#: How long a form that is shown again may refer to the files that were sent with it.
FORM_AGE = timedelta(days=7)


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class CorruptBlob(Refused):
    """A stored file is gone or no longer matches its hash."""


@dataclass(frozen=True)
class Blob:
    sha256: str
    size: int


def check_size(size: int, name: str = "A file", most: int = FILE_BYTES) -> None:
    if size > most:
        raise TooLarge(f"{name} may be at most {in_words(most)}. Split it, or gzip it.")


def store(stream: Readable, *, most: int = FILE_BYTES) -> Blob:
    """Keeps the bytes. Storing them again is harmless, and mends a damaged copy."""
    return store_chunks(_chunks_of(stream), most=most)


def store_chunks(
    chunks: Iterable[bytes], *, most: int, name: str = "A file", just_stored: Container[Blob] = ()
) -> Blob:
    digest, size = hashlib.sha256(), 0
    with tempfile.SpooledTemporaryFile(
        storage.CHUNK_BYTES, dir=str(settings.FILE_UPLOAD_TEMP_DIR)
    ) as spool:
        for chunk in chunks:
            size += len(chunk)
            check_size(size, name, most)
            digest.update(chunk)
            spool.write(chunk)
        blob = Blob(digest.hexdigest(), size)
        if blob not in just_stored:
            spool.seek(0)
            default_storage.save(name_of(blob.sha256), File(spool))
    return blob


def _chunks_of(stream: Readable) -> Iterator[bytes]:
    return iter(lambda: stream.read(storage.CHUNK_BYTES), b"")


class Storing:
    """Stores many files, each once. All of them are kept when its block ends.

    Small ones are under way several at a time, since each mostly waits for the disk or for S3.
    """

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_WRITERS)
        self._writes: deque[Future[Any]] = deque()
        self._unsynced, self._written = ExitStack(), count(1)
        self._folders: set[Path] = set()
        self._stored: dict[Blob, Blob] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self._pool.shutdown()
        self._unsynced.__exit__(*failure)
        if any(failure):
            return
        for write in self._writes:
            write.result()
        for folder in self._folders | {folder.parent for folder in self._folders}:
            storage.sync_folder(folder)

    def add(self, stream: Readable, name: str) -> Blob:
        chunks = _chunks_of(stream)
        start = list(islice(chunks, 2))
        if len(start) > 1:
            whole = chain(start, chunks)
            blob = store_chunks(whole, most=FILE_BYTES, name=name, just_stored=self._stored)
        else:
            content = b"".join(start)
            blob = Blob(hashlib.sha256(content).hexdigest(), len(content))
            if blob not in self._stored:
                self._write(blob, ContentFile(content))
        return self._stored.setdefault(blob, blob)

    def _write(self, blob: Blob, file: "File[bytes]") -> None:
        if storage.is_local():
            # Files that are synced together cost a fraction. Each folder is synced at the end.
            target = path_of(blob.sha256)
            self._folders.add(target.parent)
            self._unsynced.enter_context(storage.writing(target, file))
            if next(self._written) % _SYNCED_AT_ONCE == 0:
                self._unsynced.close()
        else:
            if len(self._writes) >= 4 * _WRITERS:
                self._writes.popleft().result()
            self._writes.append(self._pool.submit(default_storage.save, name_of(blob.sha256), file))


def store_file(path: Path) -> Blob:
    with path.open("rb") as file:
        return store(file)


def name_of(sha256: str) -> str:
    return f"{sha256[:2]}/{sha256}"


def name_aside(sha256: str) -> str:
    return f"removed/{sha256}"


def path_of(sha256: str) -> Path:
    """Where it lies on this machine. Read it only through `verified_path`."""
    return Path((default_storage if storage.is_local() else _copies()).path(name_of(sha256)))


def size_of(sha256: str) -> int:
    return verified_path(sha256).stat().st_size


def verified_path(sha256: str) -> Path:
    """Nothing may be judged, shown or handed out but the bytes that were uploaded."""
    path = path_of(sha256)
    if not storage.is_local():
        with suppress(FileNotFoundError):
            os.utime(path)
        prune_copies()
    is_here = _holds(path, sha256) or (_fetch(sha256) and _holds(path, sha256))
    if not (is_here or (bring_back(sha256) and _fetch(sha256) and _holds(path, sha256))):
        raise CorruptBlob(f"The stored file {sha256} is missing or altered. Upload it again.")
    return path


def set_aside(sha256: str) -> None:
    """The first step of removal. An upload in flight may yet need the same bytes."""
    _copy(name_of(sha256), default_storage, name_aside(sha256))
    default_storage.delete(name_of(sha256))


def bring_back(sha256: str) -> bool:
    return _copy(name_aside(sha256), default_storage, name_of(sha256))


def discard(sha256: str) -> None:
    """Ends a file that was set aside."""
    default_storage.delete(name_aside(sha256))


def prune_copies() -> None:
    stamp, now = settings.DATA / "copies-pruned", time.time()
    if stamp.exists() and stamp.stat().st_mtime > now - _PRUNE_SECONDS:
        return
    stamp.touch()
    for copy in (settings.DATA / "copies").glob("*/*"):
        with suppress(FileNotFoundError):
            if copy.stat().st_mtime < now - _COPY_SECONDS:
                copy.unlink()


def _holds(path: Path, sha256: str) -> bool:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == sha256
    except FileNotFoundError:
        return False


def _fetch(sha256: str) -> bool:
    return storage.is_local() or _copy(name_of(sha256), _copies(), name_of(sha256))


def _copy(name: str, target: Storage, new_name: str) -> bool:
    try:
        with default_storage.open(name) as file:
            target.save(new_name, file)
    except FileNotFoundError:
        return False
    return True


def _copies() -> Storage:
    return storage.DurableStorage(settings.DATA / "copies")
