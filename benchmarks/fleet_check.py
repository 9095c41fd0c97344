"""`rackproof check` on a simulated SuperBench fleet, against a plain read of the same file.

python -m benchmarks.fleet_check [NODES ...]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

METRICS = 500
RACKPROOF = Path(sys.executable).with_name("rackproof")
PLAN = """\
title: Simulated fleet
system: {{nodes: "{nodes}", gpus_per_node: 8}}
stages: {{suite: {{}}}}
requirements:
  - {{id: F-1, stage: suite, metric: superbench.value, by: {by}, relative_to: peers,
     at_least: 95 %, at_most: 105 %, source: specification}}
"""
RUN = 'id: r1\nstage: suite\nnodes: "{}"\nstarted: 2026-03-02T10:00Z\nended: 2026-03-02T11:00Z\n'


def write_fleet(folder: Path, count: int) -> set[str]:
    """Returns the nodes with one metric planted 8 % low. Half of the metrics come in 8 ranks."""
    random, run = np.random.default_rng(count), folder / "runs/r1"
    run.mkdir(parents=True)
    (run / "run.yaml").write_text(RUN.format(f"node-[00001-{count:05}]"))
    keys = [f"test-{n % 20}/metric_{n}_bw" for n in range(METRICS // 2)]
    keys += [f"ranked-{n // 8}/bandwidth:{n % 8}" for n in range(METRICS // 2)]
    usual = np.concatenate([random.uniform(1, 1000, METRICS // 2), np.full(METRICS // 2, 300.0)])
    slow = set()
    with (run / "results-summary.jsonl").open("w") as file:
        for node in (f"node-{number:05}" for number in range(1, count + 1)):
            values = usual * random.normal(1, 0.005, METRICS)
            if random.random() < 0.01:
                values[random.integers(METRICS)] *= 0.92
                slow.add(node)
            results = dict(zip(keys, values.tolist(), strict=True))
            print(json.dumps({"node": node, **results}), file=file)
    return slow


def plain_read(path: Path) -> float:
    start = time.perf_counter()
    with path.open() as file:
        for line in file:
            json.loads(line)
    return time.perf_counter() - start


def timed_check(folder: Path) -> tuple[float, float, set[str]]:
    start, command = time.perf_counter(), [RACKPROOF, "check", "plan.yaml", "runs", "--json"]
    with (folder / "verdict.json").open("w") as output:
        usage = os.wait4(subprocess.Popen(command, cwd=folder, stdout=output).pid, 0)[2]
    seconds, nodes = time.perf_counter() - start, json.loads(Path(output.name).read_text())["nodes"]
    return seconds, usage.ru_maxrss / 1024, {n for n, own in nodes.items() if own != "pass"}


def main() -> None:
    print("| Nodes | `by` | `json.loads` | `check` | Ratio | Peak memory |")
    print("| ---: | --- | ---: | ---: | ---: | ---: |")
    for count in map(int, sys.argv[1:] or (1000, 3000, 10_000)):
        with tempfile.TemporaryDirectory() as scratch:
            slow = write_fleet(folder := Path(scratch), count)
            read = min(plain_read(folder / "runs/r1/results-summary.jsonl") for _ in range(3))
            for by in ("[name, rank]", "name"):
                plan = PLAN.format(nodes=f"node-[00001-{count:05}]", by=by)
                (folder / "plan.yaml").write_text(plan)
                seconds, memory, found = min(timed_check(folder) for _ in range(3))
                assert found == slow
                cells = (f"{read:.2f} s", f"{seconds:.2f} s", f"{seconds / read:.1f}")
                print(f"| {count:,} | `{by}` | {' | '.join(cells)} | {memory:.0f} MiB |")


if __name__ == "__main__":
    main()
