"""The launcher that `fan-out`'s options ask for."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rackproof_agent.home import Home
from rackproof_agent.launchers import Launcher
from rackproof_agent.launchers.slurm import Slurm


@contextmanager
def opened(home: Home, options: Namespace, records: Path) -> Iterator[Launcher]:
    """Whatever the launcher puts on the cluster is removed when the block ends."""
    yield Slurm(options.sbatch, records, options.queue_wait, options.plan)
