"""How often a fault that was planted in a simulated node gets the right explanation.

    python -m benchmarks.explanations [--cases 100] [--healthy 500] [--seed 100000]

Right means that explanation alone, on the right card. The exit status is 1 under 95 %, or if over
1 % of the healthy nodes get any explanation.
"""

import argparse
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.simulated_node import FAULTS, PLAN, Node
from evidence.documents.model import document_from
from evidence.plan.schema import Plan
from evidence.runs.folder import read_runs
from evidence.views.explanations import KINDS
from evidence.views.summary import studies_in_memory


def study_of(node: Node):
    with tempfile.TemporaryDirectory() as folder:
        node.write(Path(folder, "r1"))
        run = read_runs(Path(folder)).runs[0]
        return studies_in_memory(document_from(Plan, PLAN), run, None)[run.description.hosts[0]]


def is_right(seed: int, fault: str | None) -> bool:
    node = Node(seed, fault)
    found = study_of(node).observations
    named = [one.kind for one in found if str(node.card) in one.cards]
    return [one.kind for one in found] == named == ([fault] if fault else [])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--healthy", type=int, default=500)
    parser.add_argument("--seed", type=int, default=100_000)
    options = parser.parse_args()
    print("| Planted | Cases | Right |\n| --- | ---: | ---: |")
    missed = False
    with ProcessPoolExecutor() as pool:
        for number, fault in enumerate((*FAULTS, None)):
            count = options.cases if fault else options.healthy
            seeds = range(options.seed + 1000 * number, options.seed + 1000 * number + count)
            share = sum(pool.map(is_right, seeds, [fault] * count)) / count
            missed |= share < (0.95 if fault else 0.99)
            print(
                f"| {KINDS[fault][0] if fault else 'Nothing'} | {count} | {100 * share:.1f} % |",
                flush=True,
            )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
