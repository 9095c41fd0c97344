"""Drift detection on simulated histories: 1 % noise, and 5 % between the best and worst node.

python -m benchmarks.drift
"""

import numpy as np

from evidence.fleet.drift import drifts

HISTORY, PARTITION, SERIES = 30, 64, 10
STRAYS = 1 / 200


def fleet(random: np.random.Generator, nodes: int, rounds: int) -> np.ndarray:
    return random.uniform(97.5, 102.5, (nodes, 1)) * random.normal(1, 0.01, (nodes, rounds))


def caught(loss: np.ndarray, nodes: int, cases: int = 2000) -> tuple[float, float]:
    """The share that is caught by the end of `loss`, and the median round in which it is."""
    random, delays, hit = np.random.default_rng(1), [], min(nodes, 4)
    for _ in range(cases // hit):
        values, first = fleet(random, nodes, HISTORY + len(loss)), {}
        values[:hit, HISTORY:] *= 1 - loss
        for since in range(1, len(loss) + 1):
            for drift in drifts(values[:, : HISTORY + since], 1):
                first.setdefault(drift.row, since)
        delays += [since for row, since in first.items() if row < hit]
    return len(delays) / cases, float(np.median(delays))


def false_alarms(partitions: int, stray: float) -> tuple[int, float]:
    """Node-years, and the share with any alarm in any of a node's series."""
    random, alarmed = np.random.default_rng(2), set()
    for partition in range(partitions):
        values = fleet(random, PARTITION * SERIES, HISTORY + 365)
        values[random.random(values.shape) < STRAYS] *= 1 - stray
        for day in range(HISTORY + 1, HISTORY + 366):
            alarmed |= {(partition, one.row // SERIES) for one in drifts(values[:, :day], 1)}
    return partitions * PARTITION, len(alarmed) / (partitions * PARTITION)


def main() -> None:
    print("| Case | Result |\n| --- | --- |")
    for words, loss, nodes in (
        (f"A 3 % step, within 8 rounds, among {PARTITION} nodes", np.full(8, 0.03), PARTITION),
        ("The same, on a node with no peers", np.full(8, 0.03), 1),
        ("A decline of 0.1 % a round, within 45 rounds", np.arange(1, 46) / 1000, PARTITION),
    ):
        share, delay = caught(loss, nodes, 2000 if len(loss) < 10 else 400)
        print(f"| {words} | {share:.1%} caught, half by round {delay:.0f} |")
    for words, stray in (
        (f"Healthy, {SERIES} series a node", 0.0),
        ("The same, with 1 result in 200 down 10 %", 0.1),
        ("The same, with 1 result in 200 down 5 %", 0.05),
    ):
        years, share = false_alarms(16, stray)
        print(f"| {words} | False alarms in {share:.2%} of {years:,} node-years |")


if __name__ == "__main__":
    main()
