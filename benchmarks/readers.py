"""Each large format's speed and peak memory, at its usual size and at ten times that.

    python benchmarks/readers.py [INPUT ...] [--scales 1 10]

Inputs are simulated. Each is read in a fresh process, and time is CPU time. Telemetry is also read
by a bare `pandas.read_csv`; the exit status is 1 if Rackproof takes over three times as long.
"""

import argparse
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from reader_inputs import INPUTS

ALLOWED_RATIO = 3


class Cost(NamedTuple):
    seconds: float
    peak_mib: float
    observations: int


def rackproof(path: Path) -> Cost:
    from evidence.formats import read_file
    from evidence.formats.patterns import LinePattern

    rate = LinePattern(r"^pass (?P<step>\d+): (?P<value>\S+) img/s", "app.rate", "img/s")
    patterns = [rate] if path.name == "line_pattern" else []
    return measured(lambda: len(read_file(path, patterns=patterns)))


def pandas_alone(path: Path) -> Cost:
    import pandas as pd

    return measured(lambda: pd.read_csv(path).size)


def measured(read: Callable[[], int]) -> Cost:
    start = time.process_time()
    observations = read()
    peak_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Cost(time.process_time() - start, peak_kib / 1024, observations)


def best_of(repeats: int, readers: list[Callable[[Path], Cost]], path: Path) -> list[Cost]:
    """The readers take turns, so that a busy spell slows them alike."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        costs = [pool.submit(reader, path).result() for reader in readers * repeats]
    return [min(costs[turn :: len(readers)]) for turn in range(len(readers))]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("inputs", nargs="*", metavar="INPUT", help=", ".join(INPUTS))
    parser.add_argument("--scales", nargs="+", type=float, default=[1, 10])
    options = parser.parse_args()
    print("| Input | MB | Observations | CPU s | MB/s | Peak MiB | Against pandas |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    worst = 0.0
    for name in options.inputs or INPUTS:
        for scale in options.scales:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, name)
                with path.open("w") as file:
                    file.writelines(f"{line}\n" for line in INPUTS[name](scale))
                megabytes = path.stat().st_size / 1e6
                is_telemetry = name.startswith(("nvidia_smi_csv", "agent_telemetry"))
                readers = [rackproof, pandas_alone] if is_telemetry else [rackproof]
                cost, *bare = best_of(5 if is_telemetry and scale <= 1 else 1, readers, path)
            ratio = cost.seconds / bare[0].seconds if bare else 0
            worst = max(worst, ratio)
            print(
                f"| `{name}` | {megabytes:,.0f} | {cost.observations:,} | {cost.seconds:.1f} "
                f"| {megabytes / cost.seconds:.1f} | {cost.peak_mib:,.0f} "
                f"| {f'{ratio:.1f}×' if ratio else ''} |",
                flush=True,
            )
    return int(worst > ALLOWED_RATIO)


if __name__ == "__main__":
    sys.exit(main())
