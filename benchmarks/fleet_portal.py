"""The portal's pages for a simulated fleet, in which every node uploads its own run.

python -m benchmarks.fleet_portal [NODES]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from acceptance.cli import portal

PLAN = """\
title: Simulated fleet
system: {{nodes: "n[1-{}]", gpus_per_node: 8}}
stages: {{load: {{}}}}
artifacts: [{{id: rates, stage: load, owner: supplier, files: rates.csv}}]
requirements:
  - {{id: A, stage: load, metric: work.rate, each: gpu, at_least: 95 GB/s, source: specification}}
  - {{id: B, stage: load, metric: work.rate, each: gpu, relative_to: peers, at_least: 96 %,
     source: specification}}
  - {{id: C, stage: load, metric: gpu.temperature, each: gpu, at_most: 85 C, source: specification}}
"""


def measure(count: int) -> None:
    from django.db import connection
    from django.test.utils import CaptureQueriesContext, setup_test_environment

    from acceptance.jobs import services as jobs
    from tests.acceptance.parties import Parties, browser_of
    from tests.evidence.bench import table, uuid

    setup_test_environment()
    random, parties = np.random.default_rng(1), Parties(days_ago=2 + count // 100)
    parties.agree(PLAN.format(count))

    def upload(node: int) -> None:
        cards = {"gpu": range(8), "uuid": [uuid(node * 8 + gpu) for gpu in range(8)]}
        rates = table("work.rate", random.normal(100, 1.5, 8).round(2), "GB/s", **cards)
        heat = table("gpu.temperature", random.integers(60, 80, 8), "degC", **cards)
        parties.run({"rates.csv": rates, "heat.csv": heat}, node=f"n{node}")

    for words, nodes in (("A burst of", range(1, count)), ("Then", [count])):
        for node in nodes:
            upload(node)
        start = time.perf_counter()
        jobs.run_due()
        print(
            f"{words} {len(nodes):,} runs: judged and surveyed in "
            f"{time.perf_counter() - start:.1f} s"
        )
    browser, key = browser_of(parties.customer), parties.trial.fleet_views.all()[0].key
    print("| Page | Median of 20 | Slowest | Queries |\n| --- | ---: | ---: | ---: |")
    for page in (("trial",), ("fleet",), ("measure", key), ("device", uuid(8))):
        times = []
        for _ in range(21):
            start = time.perf_counter()
            with CaptureQueriesContext(connection) as queries:
                assert browser.get(parties.url(*page)).status_code == 200
            times.append(1000 * (time.perf_counter() - start))
        middle, slowest = np.median(times[1:]), max(times[1:])
        print(f"| {page[0]} | {middle:.0f} ms | {slowest:.0f} ms | {len(queries)} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        portal.prepare(Path(scratch))
        measure(int(sys.argv[1]) if sys.argv[1:] else 1000)
