"""Parsed files by their SHA-256. A large order's do not fit in memory, so they wait on disk."""

import pickle
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from evidence.errors import UnreadableOutput
from evidence.outputs import Reading


class Readings:
    """Each process writes and reads them itself, so none has to pass through the parent."""

    def __init__(self, workdir: Path) -> None:
        # It is new and only this user can write to it, so what is unpickled is our own.
        self._folder = Path(mkdtemp(prefix="readings-", dir=workdir))

    def keep(self, digest: str, reading: Reading | UnreadableOutput) -> None:
        with (self._folder / digest).open("xb") as file:
            pickle.dump(reading, file, pickle.HIGHEST_PROTOCOL)

    def of(self, digests: Iterable[str]) -> "ReadingsOfRun":
        kept = (digest for digest in digests if (self._folder / digest).exists())
        return ReadingsOfRun(self._folder, frozenset(kept))


@dataclass(frozen=True, eq=False)
class ReadingsOfRun(Mapping[str, Reading | UnreadableOutput]):
    folder: Path
    digests: frozenset[str]

    def __getitem__(self, digest: str) -> Reading | UnreadableOutput:
        if digest not in self.digests:
            raise KeyError(digest)
        with (self.folder / digest).open("rb") as file:
            reading: Reading | UnreadableOutput = pickle.load(file)
        return reading

    def __iter__(self) -> Iterator[str]:
        return iter(self.digests)

    def __len__(self) -> int:
        return len(self.digests)
