"""The simulated servers' files, packed as a supplier would send them."""

import subprocess
import sys
import zipfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.check import MAKE_DELIVERY


class Delivery:
    def __init__(self, folder: Path, nodes: int) -> None:
        self.nodes, self.plan, self.runs = nodes, folder / "plan.yaml", folder / "runs"
        if not folder.exists():
            unfinished = folder.with_suffix(".unfinished")
            command = [sys.executable, MAKE_DELIVERY, unfinished, "--nodes", str(nodes)]
            subprocess.run(command, check=True)
            unfinished.rename(folder)
        names = sorted(run.name for run in self.runs.iterdir())
        #: Some servers' last runs are held back, to come one by one after the first verdict.
        self.late = [name for name in names if name.startswith("train-")][: max(nodes // 256, 1)]
        self.early = [name for name in names if name not in self.late]

    def packed(self, name: str, runs: Sequence[str]) -> Path:
        """`name` ends in `.zip` or `.tar.gz`. The tar holds a file that repeats as a link."""
        archive = self.runs.with_name(name)
        if not archive.exists():
            unfinished = archive.with_suffix(".unfinished")
            (self._zip if name.endswith(".zip") else self._tar)(unfinished, runs)
            unfinished.rename(archive)
        return archive

    def _tar(self, archive: Path, runs: Sequence[str]) -> None:
        command = ["tar", "-I", "gzip -1", "-cf", archive, "-C", self.runs, "-T", "-"]
        subprocess.run(command, input="\n".join(runs), text=True, check=True)

    def _zip(self, archive: Path, runs: Sequence[str]) -> None:
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
            for path in (path for run in runs for path in sorted((self.runs / run).rglob("*"))):
                if path.is_file():
                    packed.write(path, path.relative_to(self.runs))
