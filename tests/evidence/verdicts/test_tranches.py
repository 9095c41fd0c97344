"""An order that is delivered in parts. All figures are simulated."""

import itertools
import json

import pytest

from acceptance.cli import main
from evidence.errors import InvalidDocument
from evidence.plan.changes import unchanged_stages
from evidence.plan.schema import Plan
from tests.evidence.bench import at, listing, table

FIRST, SECOND = ["n1", "n2", "n3"], ["n4", "n5", "n6", "n7"]
ALL = FIRST + SECOND
DELIVERED = {"kind": "delivered", "tranche": "B"}


@pytest.fixture
def order(bench):
    bench.system(ALL)
    bench.plan["tranches"] = [{"name": "A", "nodes": FIRST}, {"name": "B", "nodes": SECOND}]
    bench.record()
    return bench


def measure(bench, nodes, value=100, **fields):
    for node in nodes:
        bench.run(table("x", [value]), node=node, **fields)


def pairs(bench, some, value=100):
    for src, dst in some:
        bench.run(table("x", [value]), nodes=[src, dst], labels={"src": src, "dst": dst})


def verdicts(bench):
    """Of the order, and of each tranche."""
    result = bench.check()
    return [result.verdict, *(one.verdict for one in result.tranches)]


def test_a_first_tranche_that_passes_is_no_order_that_passes(order, capsys):
    order.require("x", at_least=90)
    measure(order, FIRST)

    status = main(["check", str(order.write_plan()), str(order.runs), "--json"])
    result = json.loads(capsys.readouterr().out)
    main(["check", str(order.write_plan()), str(order.runs)])
    words = capsys.readouterr().out

    assert (status, result["verdict"]) == (3, "insufficient")
    assert [one["verdict"] for one in result["tranches"]] == ["pass", "not_delivered"]
    assert result["nodes"] == dict.fromkeys(FIRST, "pass") | dict.fromkeys(SECOND, "not_delivered")
    (requirement,) = result["requirements"]
    assert (requirement["verdict"], requirement["missing"]) == ("not_delivered", [])
    assert "The order is not complete: 4 of 7 servers" in words
    assert "Tranche 1 of 2, “A”: ✓ Passed" in words


def test_a_delivered_node_with_no_run_is_a_gap(order):
    order.require("x", at_least=90)
    measure(order, ALL[:-1])
    assert verdicts(order) == ["insufficient", "pass", "not_delivered"]

    order.record(DELIVERED)
    assert verdicts(order) == ["insufficient", "pass", "insufficient"]

    measure(order, ["n7"])
    assert verdicts(order) == ["pass", "pass", "pass"]
    assert list(order.check().of_tranche("B").nodes) == SECOND


def test_with_no_record_a_tranche_that_has_a_run_has_come(order):
    order.require("x", at_least=90)
    (order.runs / "record.yaml").unlink()
    measure(order, ALL[:4])

    assert verdicts(order) == ["insufficient", "pass", "insufficient"]


def test_a_record_that_delivers_an_unknown_tranche_is_refused(order):
    order.require("x", at_least=90)
    order.record({"kind": "delivered", "tranche": "C"})

    with pytest.raises(InvalidDocument, match="no such tranche"):
        order.check()


@pytest.mark.parametrize(
    "rule",
    [
        {"at_least": 90},
        {"relative_to": "peers", "at_least": "90 %"},
        {"spread": {"between": "gpus", "at_most": "5 %"}},
        {"same": "nodes"},
    ],
)
def test_nodes_that_have_not_come_can_fail_but_are_nobodys_peers(order, rule):
    order.require("x", each="gpu", **rule)
    for node in ALL:
        order.run(table("x", [100, 100] if node in FIRST else [50, 500], gpu=[0, 1]), node=node)

    assert verdicts(order) == ["fail", "pass", "fail"]
    assert [order.check().nodes[node] for node in ("n1", "n4")] == ["pass", "fail"]


@pytest.mark.parametrize(
    "rule",
    [
        {"relative_to": "peers", "at_least": "90 %"},
        {"same": "nodes"},
        {"spread": {"between": "nodes", "at_most": "5 %"}},
    ],
)
def test_what_only_both_tranches_show_gates_the_last(order, rule):
    order.require("x", **rule)
    order.record(DELIVERED)
    measure(order, FIRST, 50)
    measure(order, SECOND, 100)

    assert verdicts(order) == ["fail", "pass", "fail"]


def test_the_first_tranches_own_trouble_does_not_hold_up_the_second(order):
    order.require("x", at_least=90)
    order.record(DELIVERED)
    measure(order, ["n1"], 10)
    measure(order, ALL[2:])

    assert verdicts(order) == ["fail", "fail", "pass"]


def test_a_card_that_was_moved_on_passes_no_second_node(order):
    order.require("x", at_least=90)
    order.record(DELIVERED)
    for number, node in enumerate(ALL):
        cards = listing(number, 100 + number % 6)
        order.run({"x.csv": table("x", [100]), "cards.txt": cards}, node=node)

    assert order.check().tranches[1].nodes["n7"] == "insufficient"


def test_a_stage_over_the_whole_cluster_gates_only_the_last(order):
    order.stage("cluster")
    order.require("x", stage="all", at_least=90)
    order.require("y", stage="cluster", each="run", at_least=90)
    measure(order, ALL)
    assert verdicts(order) == ["insufficient", "pass", "not_delivered"]
    assert order.check().tranches[0].to_come == {"cluster": ("R-1", "R-2")}

    order.record(DELIVERED)
    assert verdicts(order) == ["insufficient", "pass", "insufficient"]

    # The fault is on a node of the first tranche, whose decision may be long signed.
    files = {"x.csv": table("x", [10] + [100] * 6, node=ALL), "y.csv": table("y", [100])}
    order.run(files, stage="cluster", nodes=ALL)
    assert verdicts(order) == ["fail", "fail", "fail"]


def test_a_bound_on_the_fleet_waits_for_all_of_it(order):
    order.require("x", at_least=90)
    order.require("x", across="sum", at_least=700)
    measure(order, FIRST)
    assert verdicts(order) == ["insufficient", "pass", "not_delivered"]

    order.record(DELIVERED)
    measure(order, SECOND, 99)
    assert verdicts(order) == ["fail", "pass", "fail"]


def test_a_tranche_of_which_nothing_can_be_asked_does_not_pass(order):
    order.require("y", each="run", at_least=90)

    assert verdicts(order) == ["insufficient", "insufficient", "not_delivered"]


def test_pairs_between_tranches_are_owed_by_the_later(order):
    order.stage(per="node_pair", pairs=dict(zip(ALL, [*ALL[1:], "n1"], strict=True)))
    order.require("x", each="node_pair", at_least=90)
    pairs(order, itertools.pairwise(FIRST))
    assert verdicts(order) == ["insufficient", "pass", "not_delivered"]

    order.record(DELIVERED)
    pairs(order, itertools.pairwise(SECOND))
    assert verdicts(order) == ["insufficient", "pass", "insufficient"]

    pairs(order, [("n3", "n4"), ("n7", "n1")])
    assert verdicts(order) == ["pass", "pass", "pass"]


def test_too_few_peers_in_the_first_tranche_is_no_gap(order):
    order.plan["tranches"] = [{"name": "A", "nodes": "n1"}, {"name": "B", "nodes": ALL[1:]}]
    order.require("x", at_least=10)
    order.require("x", relative_to="peers", at_least="90 %")
    measure(order, ["n1"], 50)
    assert verdicts(order) == ["insufficient", "pass", "not_delivered"]

    order.record(DELIVERED)
    measure(order, ALL[1:])
    assert verdicts(order) == ["fail", "pass", "fail"]


@pytest.mark.parametrize(
    ("second", "words"),
    [
        ("n[3-7]", "“A” and “B” both have n3"),
        ("n[4-8]", "“B” has n8, which the system does not have"),
        ("n[4-6]", "no tranche has n7"),
    ],
)
def test_each_node_is_in_exactly_one_tranche(order, second, words):
    order.require("x", at_least=90)
    order.plan["tranches"][1]["nodes"] = second

    with pytest.raises(InvalidDocument, match=words):
        order.check()


def test_added_nodes_leave_all_but_the_whole_clusters_stages_as_they_were(bench):
    bench.stage("cluster")
    bench.require("x", at_least="90")
    bench.require("y", stage="cluster", each="run", at_least="90")

    def plan(nodes):
        system = {"nodes": nodes, "gpus_per_node": 2, "partitions": {"h100": nodes}}
        return Plan.model_validate(bench.plan | {"system": system})

    assert unchanged_stages(plan(FIRST), plan(ALL)) == ["load"]
    assert unchanged_stages(plan(ALL), plan(FIRST)) == []


def test_a_run_from_before_its_node_was_added_needs_admitting(bench):
    bench.system(["n1", "n2", "n3"])
    bench.require("x", at_least=90)
    bench.run(table("x", [100, 100], node=["n1", "n2"]), nodes=["n1", "n2"])
    measure(bench, ["n3"])
    added = {"kind": "added", "nodes": ["n2", "n3"], "stages": ["load"], "at": at(500)}

    bench.record(added, {"kind": "admitted", "stage": "load", "without": ["n2", "n3"]})
    assert bench.check().nodes == {"n1": "pass", "n2": "insufficient", "n3": "insufficient"}
    assert bench.states() == ["valid", "before_agreement"]

    bench.record(added, {"kind": "admitted", "stage": "load"})
    assert bench.check().verdict == "pass"
