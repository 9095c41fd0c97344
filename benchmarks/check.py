"""`rackproof check` on simulated deliveries, against the least that any reader must do.

python -m benchmarks.check [--folder DIR]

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

import pandas as pd

RACKPROOF = Path(sys.executable).with_name("rackproof")
MAKE_DELIVERY = Path(__file__).resolve().parents[2] / "shared/tools/make-delivery"
#: Each delivery's options, and the nodes that have a planted fault.
DELIVERIES = {"--nodes 16": {"gpu-016"}, "--nodes 1 --soak-hours 72": set()}


def floor_seconds(folder: Path) -> float:
    start = time.process_time()
    for path in (path for path in folder.rglob("*") if path.is_file()):
        with path.open("rb") as file:
            hashlib.file_digest(file, "sha256")
        if path.name.endswith((".csv", ".csv.gz")):
            pd.read_csv(path)
    return time.process_time() - start


def timed_check(folder: Path) -> tuple[float, float, set[str]]:
    """CPU seconds, peak MiB, and the nodes that did not pass."""
    # A child's peak starts at its parent's, so the command is started from a small process.
    script = (
        "import os, subprocess, sys\n"
        "usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)[2]\n"
        "print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, file=sys.stderr)"
    )
    command = [sys.executable, "-c", script, RACKPROOF, "check", "plan.yaml", "runs", "--json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    seconds, memory = map(float, done.stderr.split())
    nodes = json.loads(done.stdout)["nodes"]
    return seconds, memory, {node for node, verdict in nodes.items() if verdict != "pass"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keep the deliveries here, for another time")
    kept = parser.parse_args().folder
    print("| `make-delivery` | Floor | `check` | Ratio | Peak memory |")
    print("| --- | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as scratch:
        for options, faulty in DELIVERIES.items():
            folder = (kept or Path(scratch)) / options.replace(" ", "").lstrip("-")
            if not folder.exists():
                subprocess.run(
                    [sys.executable, MAKE_DELIVERY, folder, *options.split()], check=True
                )
            rounds = [(floor_seconds(folder / "runs"), timed_check(folder)) for _ in range(3)]
            floor, (seconds, memory, found) = (min(column) for column in zip(*rounds, strict=True))
            assert found == faulty, found
            cells = (f"{floor:.1f} s", f"{seconds:.1f} s", f"{seconds / floor:.1f}")
            print(f"| `{options}` | {' | '.join(cells)} | {memory:,.0f} MiB |")


if __name__ == "__main__":
    main()
