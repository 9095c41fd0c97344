"""Each node's verdict and value on each requirement, as the grid and a node's page show them."""

import random

import pytest

import evidence
from evidence.judging import listing
from evidence.judging.by_node import results_by_node
from evidence.judging.evaluation import worst
from tests.evidence.bench import table

NODES = ["n1", "n2", "n3", "n4"]
RULES = [
    {"at_least": 90},
    {"at_least": 90, "each": "gpu", "warn": {"at_least": 100}},
    {"at_least": 80, "spread": {"between": "gpus", "at_most": "15 %"}},
    {"spread": {"between": "nodes", "at_most": "10 %"}},
    {"at_least": 100, "across": "median"},
    {"at_least": "90 %", "relative_to": "peers"},
    {"at_least": 90, "where": {"node": "n2"}},
    {"at_least": 90, "stage": "few"},
    {"same": "nodes"},
    {"informational": True},
]


def node_results(plan, evaluation, node):
    found = {
        rule.id: results_by_node(rule, result, only=node).get(node)
        for rule, result in zip(plan.requirements, evaluation.requirements, strict=True)
    }
    return {name: result for name, result in found.items() if result}


def cells(bench):
    plan, evaluation = evidence.read_plan(bench.write_plan()), bench.check()
    return evaluation, {node: node_results(plan, evaluation, node) for node in evaluation.nodes}


def first(bench):
    found = {node: own.get("R-1") for node, own in cells(bench)[1].items()}
    return {node: one and (one.verdict, one.value, one.is_shared) for node, one in found.items()}


def rates(*values):
    return table("job.rate", values, gpu=range(len(values)))


@pytest.mark.parametrize("seed", range(25))
def test_a_nodes_worst_result_is_its_verdict_and_its_value_bears_that_out(bench, seed):
    chance = random.Random(seed)
    bench.system(NODES if seed % 4 else {"count": 5})
    bench.stage("few", nodes=NODES[:2] if seed % 4 else {"count": 2})
    bench.require("job.rate", at_least=1)
    for rule in chance.sample(RULES, 3):
        bench.require("job.rate", **rule)
    for stage, nodes in (("load", NODES), ("few", NODES[:2])):
        for node in (node for node in nodes if chance.random() > 0.1):
            values = chance.choices((70, 95, 110), (1, 2, 12), k=chance.choice([1, 2, 2, 2, 2]))
            status = chance.choice(["completed"] * 9 + ["aborted"])
            bench.run(rates(*values), node=node, stage=stage, status=status)

    evaluation, found = cells(bench)

    rows = {node: worst(one.verdict for one in own.values()) for node, own in found.items()}
    assert rows == evaluation.nodes
    for one in (one for own in found.values() for one in own.values()):
        assert (one.verdict == "fail") == bool(one.row and one.row.within is False)
        assert one.value is not None or not one.verdict.passes


def test_a_node_that_a_requirement_leaves_out_has_not_passed_it(bench):
    bench.system(NODES[:2])
    bench.require("job.rate", at_least=90, where={"node": "n2"})
    for node in NODES[:2]:
        bench.run(rates(95, 99), node=node)

    assert first(bench) == {"n1": None, "n2": ("pass", 95, False)}


def test_both_ends_answer_for_a_pair_and_nobody_else(bench):
    bench.system(NODES[:3])
    bench.stage(pairs={"n1": "n2"}, per="node_pair")
    bench.require("job.rate", at_least=90, each="node_pair")
    bench.run(table("job.rate", [80], src="n1", dst="n2"), nodes=NODES[:2])

    assert first(bench) == {"n1": ("fail", 80, True), "n2": ("fail", 80, True), "n3": None}


def test_a_node_that_fails_by_its_spread_shows_the_spread(bench):
    bench.require("job.rate", at_least=50, spread={"between": "gpus", "at_most": "5 %"})
    bench.run(rates(80, 100))

    result = cells(bench)[1]["n1"]["R-1"]

    assert (result.verdict, result.kind, result.value, result.unit) == ("fail", "spread", 20, "%")


@pytest.mark.parametrize(
    "rule", [{"at_least": 90}, {"warn": {"at_least": 90}}, {"at_least": 80, "warn": {"above": 90}}]
)
def test_a_table_too_large_to_list_still_gives_each_nodes_worst_value(bench, monkeypatch, rule):
    bench.system(NODES)
    bench.require("job.rate", by="test", **rule)
    values, nodes = [85, 99, 96, 92, 97, 98, 120, 110], sorted(NODES * 2)
    bench.run(table("job.rate", values, node=nodes, test=["a", "b"] * 4), nodes=NODES)
    whole = first(bench)
    for name in ("LARGE_RUN", "MOST_LISTED", "NEAREST"):
        monkeypatch.setattr(listing, name, 1)

    assert len(bench.result().values) < 4
    assert first(bench) == whole
    assert [value for _, value, _ in whole.values()] == [85, 92, 97, 110]
