"""The files that a workload wrote."""

from __future__ import annotations

import glob
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from rackproof_agent.files import files_under
from rackproof_agent.keeper import Keeper
from rackproof_agent.messages import say

VARIABLE = "RACKPROOF_RESULTS"
_MOST_FILES = 5000
#: In a run, these names would mean something else.
_RESERVED = ("run.yaml", "run.yml", "run.json", "before", "after", "thumbs.db", "__macosx")

#: What tells a file that was rewritten from one that was not, whatever the file server's clock.
Versions = dict[Path, tuple[int, int, int]]


def versions(patterns: Sequence[str], skipped: Sequence[Path]) -> Versions:
    found = {}
    for path in _matching(patterns):
        if not set(skipped) & set(path.parents) and path.exists():
            status = path.stat()
            found[path] = (status.st_mtime_ns, status.st_ctime_ns, status.st_size)
    return found


def _matching(patterns: Sequence[str]) -> Iterator[Path]:
    for pattern in patterns:
        for name in glob.iglob(pattern, recursive=True):  # noqa: PTH207
            path = Path(os.path.normpath(Path(name).absolute()))
            yield from files_under(path).values() if path.is_dir() else [path] * path.is_file()


def keep(keeper: Keeper, before: Versions, after: Versions, own: Path, folder: str = "") -> None:
    """Keeps what is new, and everything in the run's `own` folder for results."""
    here = Path.cwd()
    fresh = [path for path, version in after.items() if before.get(path) != version]
    if stale := sorted(path.name for path in after.keys() - fresh):
        say(f"Not written by this run, so not kept: {', '.join(stale[:10])}.")
    named = [(p.relative_to(here).parts if here in p.parents else (p.name,), p) for p in fresh]
    named += [(tuple(name.split("/")), path) for name, path in files_under(own).items()]
    if len(named) > _MOST_FILES:
        keeper.problem(f"Only {_MOST_FILES} of {len(named)} result files were kept. Zip them.")
    taken: set[str] = set()
    for parts, path in named[:_MOST_FILES]:
        safe = [_file_name(keeper.filter.text(part)) for part in parts[-3:]]
        name = "/".join(f"{one}_" if one.lower() in _RESERVED else one for one in safe)
        # The name itself stays, since the plan restricts files by their names.
        while name.lower() in taken:
            name = f"{len(taken)}/{name}"
        taken.add(name.lower())
        keeper.copy(f"results/{folder}{name}", path)


def _file_name(text: str) -> str:
    """Its last 100 bytes, without what a portal would refuse or change."""
    name = re.sub(r"[^\w .,+=@#()-]+", "-", unicodedata.normalize("NFC", text))
    return name.encode()[-100:].decode(errors="ignore").strip(" .-") or "x"
