"""The search for a culprit on **simulated** fabrics with 2 % noise.

python -m benchmarks.culprits [CASES]
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from random import Random
from statistics import mean

from benchmarks.simulated_fabric import Fabric, Fault, Searched, is_exact, searched, wrongly_named
from evidence.judging.diagnosis.results import Outcome

SIZES = (16, 32, 64, 128, 256, 512, 1024)
RACK_SIZES = (4, 8, 16, 18, 32)
Planting = Callable[[Fabric], None]


def any_fault(random: Random) -> Fault:
    """One in five is a tenth slower, three lose 10 to 60 %, and one fails or hangs."""
    kind = random.random()
    if kind < 0.2:
        return Fault(outcome=random.choice([Outcome.FAILED, Outcome.HUNG]))
    return Fault(0.9 if kind < 0.4 else random.uniform(0.4, 0.9))


def nodes(count: int, fault: Fault | None = None) -> Planting:
    def plant(fabric: Fabric) -> None:
        for node in fabric.random.sample(fabric.nodes, count):
            fabric.bad_nodes[node] = fault or any_fault(fabric.random)

    return plant


def uplink(fabric: Fabric) -> None:
    """Every other one shows only when at least half of its rack sends."""
    random = fabric.random
    fault = replace(any_fault(random), load=random.choice([0, 0.5]))
    fabric.bad_uplinks[random.choice(fabric.racks)] = fault


def nodes_or_uplink(fabric: Fabric) -> None:
    count = fabric.random.randrange(6)
    (nodes(count) if count else uplink)(fabric)


def node_and_uplink(fabric: Fabric) -> None:
    nodes(1)(fabric)
    uplink(fabric)


def with_no_racks_in_the_plan(fabric: Fabric) -> None:
    fabric.names_racks = False
    nodes(fabric.random.randint(1, 5))(fabric)


def cases(size: int, plant: Planting, count: int) -> Iterator[tuple[Fabric, Searched]]:
    """Those in which the whole cluster's run went badly, since only they start a search."""
    # Tune the search on other seeds than these, or the table flatters it.
    random = Random(size + 1)
    while count:
        fabric = Fabric(random, size, random.choice([one for one in RACK_SIZES if one < size]))
        plant(fabric)
        if found := searched(fabric):
            count -= 1
            yield fabric, found


def row(name: str, found: Sequence[tuple[Fabric, Searched]]) -> str:
    tests = [len(one.tests) for _, one in found]
    cells = (
        name,
        f"{mean(is_exact(*case) for case in found):.1%}",
        f"{mean(bool(wrongly_named(*case)) for case in found):.1%}",
        f"{mean(tests):.0f}",
        str(max(tests)),
        f"{mean(one.is_cut_short for _, one in found):.1%}",
        f"{mean(len(one.turns) for _, one in found):.0f}",
    )
    return f"| {' | '.join(cells)} |"


def main(count: int = 300) -> None:
    columns = "Exactly the culprits | Something healthy named | Tests, mean | Tests, worst"
    heading = f"{columns} | Stopped by the limit | Turns, mean |\n| --- |{' ---: |' * 6}"
    print(f"| Nodes | {heading}")
    for size in SIZES:
        print(row(f"{size:,}", list(cases(size, nodes_or_uplink, count))), flush=True)
    print(f"\n| With 256 nodes | {heading}")
    for name, plant in (
        ("Five bad nodes", nodes(5)),
        ("Five nodes, each only 10 % slow", nodes(5, Fault(0.9))),
        ("One bad uplink", uplink),
        ("A bad node and a bad uplink", node_and_uplink),
        ("One node that is slow in half of its tests", nodes(1, Fault(0.6, shows=0.5))),
        ("Up to five bad nodes, and a plan that leaves out the racks", with_no_racks_in_the_plan),
    ):
        print(row(name, list(cases(256, plant, count))), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
