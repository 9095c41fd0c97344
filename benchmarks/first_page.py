"""A trial's first page for a simulated order: its time and size, and those of its export.

    python -m benchmarks.first_page [--nodes 1024] [--requirements 66] [--data DIR]

With --data the trial is kept, and `rackproof serve --data DIR` shows it. Sign in as
buyer@example.org, with the password in tests/acceptance/parties.py.
"""

import argparse
import gzip
import json
import random
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from acceptance.cli import portal

#: Each kind of requirement: its title, its rule, the unit, and a healthy value with its scatter.
KINDS = [
    ("Every server computes fast enough", {"at_least": "640 TFLOP/s"}, "TFLOP/s", 665, 5),
    ("No server overheats", {"at_most": "85 C", "warn": {"at_most": "82 C"}}, "degC", 71, 3),
    ("No server has a memory error", {"at_most": 0}, "", 0, 0),
    (
        "No server is slower than its peers",
        {"relative_to": "peers", "at_least": "95 %"},
        "GB/s",
        370,
        4,
    ),
]
STAGES = ("inventory", "load", "links")
RACK = 16


def simulated_plan(nodes: list[str], requirements: int) -> dict[str, Any]:
    racks = {f"R{n // RACK + 1:02}": nodes[n : n + RACK] for n in range(0, len(nodes), RACK)}
    return {
        "title": "Simulated order",
        "system": {"nodes": nodes, "gpus_per_node": 8, "racks": racks if len(racks) > 1 else {}},
        "stages": {name: {} for name in STAGES},
        "requirements": [
            {
                "id": f"S-{n + 1}",
                "title": f"{KINDS[n % len(KINDS)][0]} in test {n + 1}",
                "stage": STAGES[n % len(STAGES)],
                "metric": f"simulated.figure_{n}",
                "source": "specification",
                **KINDS[n % len(KINDS)][1],
            }
            for n in range(requirements)
        ],
    }


def simulated_table(nodes: list[str], numbers: range, chance: random.Random) -> str:
    """About one server in fifty has a fault or a gap, and one rack runs hot."""
    lines = ["metric,node,value,unit"]
    for number in numbers:
        *_, unit, usual, scatter = KINDS[number % len(KINDS)]
        for place, node in enumerate(nodes):
            value = round(chance.gauss(usual, scatter), 1)
            if number == 1 and place // RACK == 2:
                value += 13
            elif number in (0, 7) and place % 97 == number + 3:
                value = round(usual * chance.uniform(0.8, 0.93), 1)
            elif number == 2 and place % 211 == 5:
                value = 2
            elif number == 4 and place % 157 == 9:
                continue
            lines.append(f"simulated.figure_{number},{node},{value:.1f},{unit}")
    return "\n".join(lines) + "\n"


def simulated_order(count: int, requirements: int) -> Any:
    """The parties to a trial with one run of all nodes for each stage. Django must be started."""
    from acceptance.trials.models import Trial
    from tests.acceptance.parties import Parties

    nodes, chance = [f"gpu-{n:04}" for n in range(1, count + 1)], random.Random(1)
    parties = Parties(f"Order of {count:,} servers")
    Trial.objects.filter(id=parties.id).update(simulated=True)
    parties.agree(json.dumps(simulated_plan(nodes, requirements)))
    for first, stage in enumerate(STAGES):
        table = simulated_table(nodes, range(first, requirements, len(STAGES)), chance)
        parties.run({"results.csv": table}, stage=stage, nodes=nodes)
    return parties


def measure(count: int, requirements: int) -> None:
    from django.test.utils import setup_test_environment

    from acceptance.jobs import services as jobs
    from tests.acceptance.parties import browser_of

    setup_test_environment()
    parties = simulated_order(count, requirements)
    jobs.run_due()
    browser, first = browser_of(parties.customer), parties.url("trial")
    pages = {
        "First page": first,
        "Filtered to the servers that passed": f"{first}?status=pass",
        "A requirement's page": parties.url("requirement", "S-1"),
        "The list of nodes": parties.url("nodes"),
        "A failed node's page": parties.url("node", "gpu-0004"),
        "Export to Excel": parties.url("export-grid"),
    }
    print("| Page | Processor time, median of 3 | Size | With gzip |\n| --- | ---: | ---: | ---: |")
    for name, address in pages.items():
        times = []
        for _ in range(3):
            start = time.process_time()
            response = browser.get(address)
            times.append(1000 * (time.process_time() - start))
        assert response.status_code == 200
        size, packed = len(response.content) / 1000, len(gzip.compress(response.content)) / 1000
        print(
            f"| {name} | {statistics.median(times):,.0f} ms | {size:,.0f} kB | {packed:,.0f} kB |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, default=1024)
    parser.add_argument("--requirements", type=int, default=66)
    parser.add_argument("--data", type=Path, help="keep the trial in this new data folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        portal.prepare(options.data or Path(scratch))
        measure(options.nodes, options.requirements)
