"""Parsed files by their SHA-256. A large order's do not fit in memory, so they wait on disk."""

import pickle
import threading
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from evidence.errors import UnreadableOutput
from evidence.outputs import Reading


class Readings:
    def __init__(self, folder: Path) -> None:
        # It has no name, so nothing but this object can have written what is unpickled.
        self._file = TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: dict[str, tuple[int, int]] = {}
        # A pool sends runs to its processes from a thread of its own.
        self._lock = threading.Lock()

    def keep(self, digest: str, pickled: bytes) -> None:
        with self._lock:
            self._places[digest] = self._file.seek(0, 2), len(pickled)
            self._file.write(pickled)

    def of(self, digests: Collection[str]) -> "ReadingsOfRun":
        return ReadingsOfRun(frozenset(one for one in digests if one in self._places), self._fetch)

    def _fetch(self, digest: str) -> bytes:
        offset, size = self._places[digest]
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)


@dataclass(frozen=True, eq=False)
class ReadingsOfRun(Mapping[str, Reading | UnreadableOutput]):
    digests: frozenset[str]
    fetch: Callable[[str], bytes]

    def __getitem__(self, digest: str) -> Reading | UnreadableOutput:
        reading: Reading | UnreadableOutput = pickle.loads(self.fetch(digest))
        return reading

    def __iter__(self) -> Iterator[str]:
        return iter(self.digests)

    def __len__(self) -> int:
        return len(self.digests)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process is sent the bytes themselves."""
        fetched = {digest: self.fetch(digest) for digest in self.digests}
        return ReadingsOfRun, (self.digests, fetched.__getitem__)
