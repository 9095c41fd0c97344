"""Writes a run's files through the filter. Each file only ever grows, so it can be sent early."""

from __future__ import annotations

import json
import shutil
from pathlib import Path
from typing import Any

from rackproof_agent import packed
from rackproof_agent.files import BLOCK, sha256_of
from rackproof_agent.messages import say
from rackproof_agent.redaction import Filter, Pass

#: The portal's limit for one file.
MOST_BYTES = 2 * 2**30


class Keeper:
    def __init__(self, folder: Path, originals: Path, filter: Filter) -> None:
        self.folder, self.originals, self.filter = folder, originals, filter
        #: Why the recording is not whole. With any, the run cannot end as completed.
        self.problems: list[str] = []
        #: What could not be read, and why.
        self.unread: dict[str, str] = {}
        self.passes: dict[str, Pass] = {}

    def problem(self, what: str) -> None:
        if what not in self.problems:
            self.problems.append(what)
            say(what)

    def put(self, name: str, content: bytes) -> None:
        with Stream(self, name) as stream:
            stream.write(content)

    def put_json(self, name: str, document: Any) -> None:
        self.put(name, json.dumps(document, indent=1).encode() + b"\n")

    def copy(self, name: str, source: Path) -> None:
        try:
            if source.stat().st_size > MOST_BYTES:
                self.problem(f"{name} is over 2 GiB and was not kept. Split it, or gzip it.")
                return
            with source.open("rb") as file:
                head = file.read(8192)
                if b"\0" in head or packed.is_packed(source, head):
                    self._copy_binary(name, source)
                    return
                with Stream(self, name) as stream:
                    stream.write(head)
                    while block := file.read(BLOCK):
                        stream.write(block)
        except OSError as error:
            self.problem(f"{name} could not be kept: {error.strerror}.")

    def _copy_binary(self, name: str, source: Path) -> None:
        """It cannot be filtered, so it is kept whole or not at all."""
        # The copy is searched, since the workload's file may still change.
        original, search = self.originals / name, Pass(self.filter)
        original.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, original)
        why = "holds a secret and is not plain text"
        try:
            for block in packed.blocks_in(original):
                search.clean(block.replace(b"\0", b""))  # UTF-16 is then plain text
        except packed.Unsearchable as error:
            search.hits["not searched"] += 1
            why = f"cannot be searched for secrets ({error})"
        if search.hits:
            self.passes[name] = search
            self.problem(f"{name} {why}, so it stays on the node.")
        else:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(str(original), self.folder / name)

    def redactions(self) -> dict[str, Any]:
        return {
            name: {"hits": dict(done.hits), "original_sha256": sha256_of(self.originals / name)}
            for name, done in self.passes.items()
            if done.hits and (self.originals / name).exists()
        }


class Stream:
    """One text file. Its original is kept from the moment that the two differ."""

    def __init__(self, keeper: Keeper, name: str) -> None:
        self._keeper, self._name = keeper, name
        self._pass = keeper.passes.setdefault(name, Pass(keeper.filter))
        self._pending = b""
        self._failed = False
        self.size = 0

    def __enter__(self) -> Stream:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write(self, data: bytes) -> None:
        data = self._pending + data
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if len(data) - end > BLOCK:
            end = data.rfind(b" ", end) + 1 or len(data)
        self._pending = data[end:]
        if end:
            self._append(data[:end])

    def close(self) -> None:
        self._append(self._pending)
        self._pending = b""

    def _append(self, raw: bytes) -> None:
        if self._failed:
            return
        clean = self._pass.clean(raw)
        path, original = self._keeper.folder / self._name, self._keeper.originals / self._name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if self._pass.hits:
                if not original.exists():
                    original.parent.mkdir(parents=True, exist_ok=True)
                    path.touch()
                    shutil.copyfile(path, original)
                with original.open("ab") as file:
                    file.write(raw)
            with path.open("ab") as file:
                file.write(clean)
            self.size += len(clean)
        except OSError as error:
            self._failed = True
            self._keeper.problem(f"{self._name} could not be written whole: {error.strerror}.")
