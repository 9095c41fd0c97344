"""`same`. All samples are synthetic."""

import pytest

from tests.evidence.bench import table

OLD, NEW = "96.00.74.00.01", "96.00.99.00.0D"


def fleet(bench, *outputs, gpus=2):
    names = [f"n{number + 1}" for number in range(len(outputs))]
    bench.system(names, gpus)
    for name, output in zip(names, outputs, strict=True):
        bench.run(output, node=name)


def drivers(*versions):
    return [table("driver.version", [version]) for version in versions]


def firmware(*versions):
    return table("gpu.vbios", versions, gpu=range(len(versions)))


def verdicts(bench):
    return " ".join(bench.check().nodes.values())


@pytest.mark.parametrize(
    ("versions", "expected"),
    [
        (["550.90.07"], "pass"),
        (["550.90.07", "550.90.7"], "pass pass"),
        (["12.1", "12.10", "12.1"], "pass fail pass"),
        (["550.90.07", "570.86.15"], "fail fail"),
        (["550.90.07", "N/A", "550.90.07"], "pass insufficient pass"),
    ],
)
def test_nodes_that_differ_from_the_most_common_value_fail(bench, versions, expected):
    bench.require("driver.version", same="nodes")
    fleet(bench, *drivers(*versions))

    assert verdicts(bench) == expected


@pytest.mark.parametrize(
    ("versions", "odd", "detail"),
    [
        ([NEW, OLD, NEW.lower(), NEW], ["1"], f"the most common among the cards is {NEW}"),
        ([NEW, OLD, OLD, NEW], list("0123"), f"the cards are evenly split between {NEW} and {OLD}"),
    ],
)
def test_cards_are_held_against_their_own_node(bench, versions, odd, detail):
    bench.require("gpu.vbios", same="gpus")
    fleet(bench, firmware(*versions), firmware(*[OLD] * 4), gpus=4)

    failed = bench.result().failed
    assert [(row.node, row.gpu, row.detail) for row in failed] == [("n1", n, detail) for n in odd]


def test_a_silent_card_is_not_the_same_as_the_others(bench):
    bench.require("gpu.vbios", same="gpus")
    fleet(bench, firmware(NEW, NEW), gpus=3)

    assert bench.outcome() == "insufficient: missing_subject"


@pytest.mark.parametrize("others", [0, 1, 2])
def test_one_odd_card_is_named_among_nodes(bench, others):
    bench.require("gpu.vbios", same="nodes")
    fleet(bench, firmware(NEW, NEW, OLD), *[firmware(NEW, NEW, NEW)] * others, gpus=3)

    assert [(r.node, r.labels, r.value) for r in bench.result().failed] == [
        ("n1", {"gpu": "2"}, OLD)
    ]


def test_a_node_has_one_vote_however_often_it_ran(bench):
    bench.require("driver.version", same="nodes")
    fleet(bench, *drivers("1.0.1", "1.0.2", "1.0.2"))
    bench.run(*drivers("1.0.1"))
    bench.run(*drivers("1.0.1"))

    assert verdicts(bench) == "fail pass pass"


def test_incomplete_runs_cannot_outvote_a_sound_one(bench):
    bench.require("driver.version", same="nodes")
    bench.system(["n1", "n2", "n3"])
    bench.run(*drivers("1.0.1"))
    for node in ("n2", "n3"):
        bench.run(*drivers("1.0.2"), node=node, status="aborted")

    assert verdicts(bench) == "pass fail fail"


def test_nodes_are_compared_within_their_partition(bench):
    bench.require("driver.version", same="nodes")
    fleet(bench, *drivers("1.0.1", "1.0.1", "1.0.2", "1.0.2", "1.0.1"))
    bench.plan["system"]["partitions"] = {"old": "n[1-2]", "new": "n[3-5]"}

    assert verdicts(bench) == "pass pass pass pass fail"


def modules(*sizes, unit="GiB"):
    return table("memory.module_size", sizes, unit, slot=list("ABCDE"[: len(sizes)]))


@pytest.mark.parametrize(
    ("rule", "usual", "third", "verdict"),
    [
        ({}, modules(64, 64), modules(65536, 65536, unit="MiB"), "pass"),
        ({}, modules(64, 64), modules(64, 64, 32, 64, 128), "fail"),
        ({}, modules(64, 64), modules(64, 64, unit=""), "insufficient"),
        ({"by": "slot"}, modules(64, 32), modules(64, 32), "pass"),
        ({"by": "slot"}, modules(64, 32), modules(32, 64), "fail"),
        ({"by": "slot"}, modules(64, 32), modules(64), "insufficient"),
        ({"statistic": "count"}, modules(64, 64), modules(64, 32), "pass"),
        ({"statistic": "count"}, modules(64, 64), modules(128), "fail"),
        ({"statistic": "count"}, modules(64, 64), drivers("1.0")[0], "insufficient"),
        ({"statistic": "sum"}, modules(64, 64), modules(128), "pass"),
        ({"statistic": "sum"}, modules(64, 64), modules(64), "fail"),
    ],
)
def test_memory_modules(bench, rule, usual, third, verdict):
    bench.require("memory.module_size", same="nodes", **rule)
    fleet(bench, usual, usual, third)

    assert verdicts(bench) == f"pass pass {verdict}"
