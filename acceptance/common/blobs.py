"""Raw files, immutable, stored under their SHA-256."""

import hashlib
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol

from django.conf import settings
from django.core.files import File
from django.core.files.storage import FileSystemStorage, default_storage

from acceptance.common.errors import Refused, TooLarge
from evidence.formats.limits import FILE_BYTES, in_words

_CHUNK_BYTES = 2**20


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class CorruptBlob(Refused):
    """A stored file is gone or no longer matches its hash."""


@dataclass(frozen=True)
class Blob:
    sha256: str
    size: int


class DurableStorage(FileSystemStorage):
    """A file appears whole and on disk, or not at all. One name always means the same bytes."""

    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        return name

    def _save(self, name: str, content: "File[Any]") -> str:
        target = Path(self.path(name))
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = tempfile.NamedTemporaryFile(dir=target.parent, prefix=".", delete=False)  # noqa: SIM115
        try:
            with partial:
                shutil.copyfileobj(content, partial, _CHUNK_BYTES)
                partial.flush()
                os.fsync(partial.fileno())
            Path(partial.name).replace(target)
        finally:
            Path(partial.name).unlink(missing_ok=True)
        for folder in target.parents[:2]:
            descriptor = os.open(folder, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)
        return name


def check_size(size: int) -> None:
    if size > FILE_BYTES:
        raise TooLarge(f"A file may be at most {in_words(FILE_BYTES)}. Split it, or gzip it.")


def store(stream: Readable) -> Blob:
    """Keeps the bytes. Storing them again is harmless, and mends a damaged copy."""
    digest, size = hashlib.sha256(), 0
    with tempfile.SpooledTemporaryFile(
        _CHUNK_BYTES, dir=str(settings.FILE_UPLOAD_TEMP_DIR)
    ) as spool:
        while chunk := stream.read(_CHUNK_BYTES):
            size += len(chunk)
            check_size(size)
            digest.update(chunk)
            spool.write(chunk)
        spool.seek(0)
        default_storage.save(_name(digest.hexdigest()), File(spool))
    return Blob(digest.hexdigest(), size)


def open_blob(sha256: str) -> IO[bytes]:
    return default_storage.open(_name(sha256))


def path_of(sha256: str) -> Path:
    return Path(default_storage.path(_name(sha256)))


def size_of(sha256: str) -> int:
    return verified_path(sha256).stat().st_size


def verified_path(sha256: str) -> Path:
    """Nothing may be judged, shown or handed out but the bytes that were uploaded."""
    try:
        with path_of(sha256).open("rb") as file:
            intact = hashlib.file_digest(file, "sha256").hexdigest() == sha256
    except FileNotFoundError:
        intact = False
    if not intact:
        raise CorruptBlob(f"The stored file {sha256} is missing or altered. Upload it again.")
    return path_of(sha256)


def _name(sha256: str) -> str:
    return f"{sha256[:2]}/{sha256}"
