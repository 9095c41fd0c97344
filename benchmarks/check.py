"""`rackproof check` on simulated deliveries, against the least that any reader must do.

python -m benchmarks.check [NODES ...] [--folder DIR] [--rounds N] [--jobs N]

The floor is hashing every file and passing each table through `pandas.read_csv`. Both are CPU
times, taken in the same run. `make-delivery` is expected in `../shared/tools`.
"""

import argparse
import hashlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

RACKPROOF = Path(sys.executable).with_name("rackproof")
MAKE_DELIVERY = Path(__file__).resolve().parents[2] / "shared/tools/make-delivery"
#: Each delivery's options, and the nodes that have a planted fault.
DELIVERIES = {"--nodes 16": {"gpu-016"}, "--nodes 1 --soak-hours 72": set()}


def hot_nodes(count: int) -> set[str]:
    return {f"gpu-{number:03}" for number in range(16, count + 1, 16)}


def floor_seconds(folder: Path) -> float:
    start = time.process_time()
    for path in (path for path in folder.rglob("*") if path.is_file()):
        with path.open("rb") as file:
            hashlib.file_digest(file, "sha256")
        if path.name.endswith((".csv", ".csv.gz")):
            pd.read_csv(path)
    return time.process_time() - start


class Cost(NamedTuple):
    #: Of the command and all its processes.
    cpu_seconds: float
    wall_seconds: float
    largest_process_mib: float
    #: Pages that processes share are counted once.
    all_processes_mib: float
    flagged: set[str]


def watched(*arguments: str | Path) -> tuple[list[float], Any]:
    """The first four figures of a `rackproof` command's `Cost`, and the JSON that it prints."""
    # A child's peak starts at its parent's, so the command is started from a small process.
    command = [sys.executable, Path(__file__).with_name("watch.py"), RACKPROOF, *arguments]
    done = subprocess.run([*command, "--json"], capture_output=True, text=True, check=True)
    assert done.stdout, done.stderr
    return list(map(float, done.stderr.splitlines()[-1].split())), json.loads(done.stdout)


def timed(*arguments: str | Path) -> Cost:
    """What a `rackproof` command costs, and the nodes that it did not pass."""
    figures, result = watched(*arguments)
    nodes = result["nodes"]
    return Cost(*figures, {node for node, status in nodes.items() if status not in ("ok", "pass")})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", type=int, nargs="*", help="default: 16, and one 72-hour soak")
    parser.add_argument("--folder", type=Path, help="keep the deliveries here, for another time")
    parser.add_argument("--rounds", type=int, default=3, help="take the quickest of so many")
    parser.add_argument("--jobs", help="passed on to `rackproof check`")
    given = parser.parse_args()
    deliveries = {f"--nodes {count}": hot_nodes(count) for count in given.nodes} or DELIVERIES
    jobs = ["--jobs", given.jobs] if given.jobs else []
    print("| `make-delivery` | Floor | CPU | Ratio | Wall | Largest process | All processes |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as scratch:
        for options, faulty in deliveries.items():
            folder = (given.folder or Path(scratch)) / options.replace(" ", "").lstrip("-")
            if not folder.exists():
                subprocess.run(
                    [sys.executable, MAKE_DELIVERY, folder, *options.split()], check=True
                )
            plan, runs = folder / "plan.yaml", folder / "runs"
            rounds = [
                (floor_seconds(runs), timed("check", plan, runs, *jobs))
                for _ in range(given.rounds)
            ]
            floor, cost = (min(column) for column in zip(*rounds, strict=True))
            assert cost.flagged == faulty, cost.flagged
            print(
                f"| `{options}` | {floor:.1f} s | {cost.cpu_seconds:.1f} s "
                f"| {cost.cpu_seconds / floor:.1f} | {cost.wall_seconds:.1f} s "
                f"| {cost.largest_process_mib:,.0f} MiB | {cost.all_processes_mib:,.0f} MiB |"
            )


if __name__ == "__main__":
    main()
