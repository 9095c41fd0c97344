"""`rackproof inspect` on simulated deliveries, against `rackproof check` on the same files.

python -m benchmarks.inspection [NODES ...] [--folder DIR] [--rounds N]

Each delivery is inspected as the agent recorded it, and with its descriptions removed. `check`
judges it against the delivery's own plan of 16 requirements.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.check import MAKE_DELIVERY, hot_nodes, timed


def make(folder: Path, count: int) -> None:
    subprocess.run([sys.executable, MAKE_DELIVERY, folder, "--nodes", str(count)], check=True)
    descriptions = shutil.ignore_patterns("run.yaml", "agent")
    shutil.copytree(folder / "runs", folder / "bare", ignore=descriptions, copy_function=os.link)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", type=int, nargs="*", default=[16, 128])
    parser.add_argument("--folder", type=Path, help="keep the deliveries here, for another time")
    parser.add_argument("--rounds", type=int, default=1, help="take the quickest of so many")
    options = parser.parse_args()
    print("| Servers | Command | CPU | Against `check` | Wall | Largest process | All processes |")
    print("| ---: | --- | ---: | ---: | ---: | ---: | ---: |")
    for count in options.nodes:
        with tempfile.TemporaryDirectory() as scratch:
            folder = (options.folder or Path(scratch)) / f"nodes{count}"
            if not folder.exists():
                make(folder, count)
            commands: dict[str, tuple[str | Path, ...]] = {
                "`check`": ("check", folder / "plan.yaml", folder / "runs"),
                "`inspect`": ("inspect", folder / "runs"),
                "`inspect`, no `run.yaml`": ("inspect", folder / "bare"),
            }
            # In turns, since the machine's speed drifts.
            rounds = [
                {name: timed(*command) for name, command in commands.items()}
                for _ in range(options.rounds)
            ]
            costs = {name: min(one[name] for one in rounds) for name in commands}
        for name, (seconds, wall, largest, together, flagged) in costs.items():
            ratio = seconds / costs["`check`"].cpu_seconds
            cells = f"{seconds:.1f} s | {ratio:.2f} | {wall:.1f} s | {largest:,.0f} MiB"
            print(f"| {count:,} | {name} | {cells} | {together:,.0f} MiB |", flush=True)
            assert flagged == hot_nodes(count), flagged


if __name__ == "__main__":
    main()
