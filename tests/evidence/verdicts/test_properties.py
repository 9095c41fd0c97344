"""Random fleets, judged again by arithmetic that shares no code with the engine."""

import random
import shutil

import pytest

from tests.evidence.bench import table

NODES, CARDS, REPEATS, FLOOR = ("n1", "n2", "n3"), (0, 1), 2, 90


def random_runs(chance):
    for node in NODES:
        for _ in range(REPEATS + chance.choices((-1, 0, 1), (1, 12, 3))[0]):
            cards = [card for card in CARDS if chance.random() > 0.03]
            rates = {card: chance.choices((89.99, 90, 120), (1, 10, 20))[0] for card in cards}
            yield node, rates, chance.random() > 0.04


def expected(runs):
    if any(rate < FLOOR for _, rates, _ in runs for rate in rates.values()):
        return "fail"
    whole = all(complete and len(rates) == len(CARDS) for _, rates, complete in runs)
    return "pass" if whole and len(runs) >= REPEATS else "insufficient"


def fill(bench, runs):
    bench.system(list(NODES))
    bench.stage(repeats=REPEATS)
    bench.require("job.rate", each="gpu", at_least=FLOOR)
    for node, rates, complete in runs:
        output = table("job.rate", list(rates.values()), gpu=list(rates))
        bench.run(output, node=node, status="completed" if complete else "aborted")


@pytest.mark.parametrize("seed", range(40))
def test_each_nodes_verdict_is_that_of_plain_arithmetic(bench, seed):
    runs = list(random_runs(random.Random(seed)))
    fill(bench, runs)

    assert bench.check().nodes == {
        node: expected([run for run in runs if run[0] == node]) for node in NODES
    }


@pytest.mark.parametrize("seed", range(20))
def test_losing_a_file_never_yields_a_pass(bench, seed):
    chance = random.Random(seed)
    fill(bench, list(random_runs(chance)))

    chance.choice(sorted(bench.runs.glob("*/out.txt"))).unlink()

    assert not bench.check().verdict.passes


@pytest.mark.parametrize("seed", range(10))
def test_names_copies_and_attachments_change_no_verdict(bench, seed):
    chance = random.Random(seed)
    fill(bench, list(random_runs(chance)))
    before = bench.check()

    for folder in sorted(bench.runs.iterdir()):
        renamed = (folder / "out.txt").rename(folder / f"{chance.random()}.log")
        shutil.copy(renamed, folder / "copy (1).txt")
        (folder / "notes.txt").write_text("The rack was noisy.\n")
        folder.rename(bench.runs / str(chance.random()))

    after = bench.check()
    assert (after.nodes, after.requirements[0].actual) == (
        before.nodes,
        before.requirements[0].actual,
    )
