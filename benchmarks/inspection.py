"""`rackproof inspect` on simulated deliveries, against `rackproof check` on the same files.

python -m benchmarks.inspection [NODES ...] [--folder DIR] [--rounds N]

Each delivery is inspected as the agent recorded it, and with its descriptions removed. `check`
judges it against the delivery's own plan of 16 requirements. All are CPU times.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.check import MAKE_DELIVERY, RACKPROOF


class Cost(NamedTuple):
    seconds: float
    peak_mib: float
    flagged: set[str]


def timed(*arguments: str | Path) -> Cost:
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen([RACKPROOF, *arguments, "--json"], stdout=output)
        usage = os.wait4(process.pid, 0)[2]
        output.seek(0)
        nodes = json.load(output)["nodes"]
    flagged = {node for node, status in nodes.items() if status not in ("ok", "pass")}
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, flagged)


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
    print("| Servers | Command | CPU time | For a server | Against `check` | Peak memory |")
    print("| ---: | --- | ---: | ---: | ---: | ---: |")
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
            costs = {
                name: min((timed(*command) for _ in range(options.rounds)), key=lambda c: c.seconds)
                for name, command in commands.items()
            }
        hot = {f"gpu-{number:03}" for number in range(16, count + 1, 16)}
        for name, (seconds, memory, flagged) in costs.items():
            ratio = seconds / costs["`check`"].seconds
            cells = f"{seconds:.1f} s | {seconds / count:.2f} s | {ratio:.2f} | {memory:,.0f} MiB"
            print(f"| {count:,} | {name} | {cells} |", flush=True)
            assert flagged == hot, flagged


if __name__ == "__main__":
    main()
