"""Every process that a workload started, whatever its group or session."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class _Process(NamedTuple):
    id: int
    parent: int
    group: int
    #: With the id, it tells a process from a later one that got the same id.
    started: int


class Descendants:
    """One whose parent has ended is known by `variable`, which only this run's processes have."""

    def __init__(self, first: int, variable: str) -> None:
        self._variable = os.fsencode(variable)
        self._known = {(one.id, one.started) for one in _processes(str(first))}

    def alive(self) -> list[_Process]:
        others, found = list(_processes("[0-9]*")), []
        new = [one for one in others if (one.id, one.started) in self._known or self._has_mark(one)]
        while new:
            found += new
            ids = {one.id for one in found}
            new = [one for one in others if one.parent in ids and one.id not in ids]
        self._known = {(one.id, one.started) for one in found}
        return found

    def signal(self, number: int, *, except_group: int | None = None) -> None:
        for process in self.alive():
            if process.group != except_group:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(process.id, number)

    def _has_mark(self, process: _Process) -> bool:
        try:
            return self._variable in Path(f"/proc/{process.id}/environ").read_bytes().split(b"\0")
        except OSError:
            return False


def _processes(pattern: str) -> Iterator[_Process]:
    for folder in Path("/proc").glob(pattern):
        try:
            # The name comes before the last bracket, and may hold anything.
            fields = (folder / "stat").read_bytes().rpartition(b")")[2].split()
        except OSError:
            continue
        if fields and fields[0] != b"Z":
            yield _Process(int(folder.name), int(fields[1]), int(fields[2]), int(fields[19]))
