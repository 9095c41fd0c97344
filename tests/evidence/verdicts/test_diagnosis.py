import pytest

import evidence
from evidence.views.search_tree import tree_of
from tests.evidence.bench import at, table
from tests.evidence.searches import ALL, TESTS, opening, rate

BOOT = "[    0.000000] Linux version 6.8.0-45-generic\n"
XID = "[ 9000.100000] NVRM: Xid (PCI:0000:1b:00): 79, pid=1, GPU has fallen off the bus.\n"
AGREED = {"kind": "agreed", "at": at(-60)}


def search(cluster, tests=TESTS):
    for nodes, figure in tests:
        cluster.test(nodes, rate(figure))


def test_the_culprit_follows_from_the_figures_and_the_first_run_still_fails(cluster):
    cluster.whole(rate(222))
    before = cluster.check()
    search(cluster)

    after = cluster.check()

    assert (after.verdict, after.requirements[0].failed) == ("fail", before.requirements[0].failed)
    assert [(one.test_count, one.requirements) for one in before.searches] == [(0, ("F-1",))]
    (found,) = after.searches
    assert found.sentence == "The search points to n6. The other 7 servers did well together."
    assert found.culprits[0].runs == ("r4", "r7", "r8")
    assert [(t.outcome, t.figure, t.percent) for t in found.tests[1:3]] == [
        ("good", 398, 99.3),
        ("slow", 240, 60.0),
    ]
    assert {run.state for run in after.runs[1:]} == {"diagnosis"}
    assert not after.uncounted_faults
    assert "n6 is the culprit" in found.about("n6")
    assert "n5 is not the culprit" in found.about("n5")
    tree = tree_of(evidence.read_plan(cluster.write_plan()), found)
    pair, *others = tree.root.branches
    assert (pair.name, len(others), tree.closing[0].name) == ("n5 and n6", 3, "all but n6")
    assert [one.name for one in pair.branches] == ["n6 and n8", "n6 and n7", "n5 and n7"]


def test_a_diagnosis_passes_nothing_and_holds_nothing_up(cluster):
    cluster.test(ALL, rate(380))
    assert cluster.outcome() == "insufficient: missing_run"

    cluster.test("n1,n2", {}, status="aborted")
    cluster.test("n3,n4", rate(100), exit_code=1)
    cluster.whole(rate(380))
    assert cluster.outcome() == "pass"


def test_a_bad_try_cannot_hide_as_a_diagnosis(cluster):
    cluster.test(ALL, rate(200))
    cluster.test("n[1-7]", rate(201))
    cluster.whole(rate(380))

    assert [one.run for one in cluster.check().uncounted_faults] == ["r1", "r2"]


def test_an_xid_in_a_diagnosis_is_shown_whichever_stage_forbids_it(cluster):
    cluster.stage("load")
    cluster.require("kernel.xid", statistic="count", at_most=0)
    cluster.whole(rate(222))
    cluster.test("n5,n6", rate(240) | {"n6/dmesg.txt": BOOT + XID, "n5/dmesg.txt": BOOT})

    slow, fault = cluster.check().uncounted_faults

    assert (slow.nodes, slow.requirement) == (("n5", "n6"), "F-1")
    assert (fault.run, fault.nodes, fault.requirement, fault.line) == ("r2", ("n6",), "R-2", 2)


@pytest.mark.parametrize(
    ("nodes", "files", "state"),
    [
        ("n5,n6", opening("n5", diagnosis=True), "diagnosis"),
        ("n5,n6", {}, "incomplete"),
        ("n5,n6", opening("n5"), "valid"),
        ("n5,n6", opening("n5", diagnosis=True) | {"n6/dmesg.txt": BOOT + XID}, "incomplete"),
        (ALL, opening("n5", diagnosis=True), "incomplete"),
    ],
    ids=["declared", "by hand", "relabelled", "with an Xid", "of all nodes"],
)
def test_one_reported_afterwards_needs_agreement_if_it_could_hide_a_bad_run(
    cluster, nodes, files, state
):
    cluster.require("kernel.xid", stage="fabric", statistic="count", at_most=0)
    cluster.test(nodes, rate(380) | files, reported_afterwards=True)

    cluster.record(AGREED)
    assert cluster.states() == [state]
    cluster.record(AGREED, {"kind": "rehearsal_agreed", "run": "r1"})
    assert cluster.states() == ["diagnosis"]


@pytest.mark.parametrize(
    ("files", "fields", "outcome"),
    [
        ({}, {"exit_code": 1}, "failed"),
        ({}, {"exit_code": 124, "status": "failed"}, "hung"),
        ({}, {"status": "aborted", "minutes": 4}, "hung"),
        ({}, {"status": "aborted", "minutes": 1}, "not_run"),
        ({}, {"exit_code": 127}, "not_run"),
        ({}, {}, "not_run"),
        (rate(100), {"command": "sleep 1"}, "not_run"),
        (rate(100) | {"ranks.csv": table("nccl.ranks", [16])}, {}, "not_run"),
        (rate(400) | {"wrong.csv": table("nccl.wrong", [3])}, {}, "failed"),
    ],
)
def test_only_a_test_of_the_stages_own_command_speaks_against_its_nodes(
    cluster, files, fields, outcome
):
    cluster.whole(rate(222))
    cluster.test("n5,n6", files, **fields)

    assert cluster.check().searches[0].tests[0].outcome == outcome


def test_a_withheld_file_gives_no_figure(cluster):
    cluster.whole(rate(222))
    search(cluster)
    cluster.record(AGREED, {"kind": "withheld", "run": "r4", "file": "nccl.csv"})

    (found,) = cluster.check().searches

    assert (found.tests[2].outcome, found.tests[2].figure, found.culprits) == ("not_run", None, ())
    assert found.sentence == "The fault could not be narrowed down beyond n6."


def test_a_rate_that_grows_with_the_nodes_is_held_only_against_like_groups(cluster):
    cluster.plan["requirements"][0] |= {"metric": "job.rate", "at_least": 750}
    cluster.whole({"out.csv": table("job.rate", [480])})
    for nodes, figure in TESTS:
        cluster.test(nodes, {"out.csv": table("job.rate", [figure / 2])})

    result = cluster.check()

    assert (result.searches[0].bad_nodes, result.uncounted_faults) == (["n6"], ())
    assert result.searches[0].tests[-1].outcome == "unmatched"


def test_a_time_is_slow_when_it_is_long(cluster):
    del cluster.plan["requirements"][0]["at_least"]
    cluster.plan["requirements"][0] |= {"metric": "nccl.time", "at_most": "30 ms"}
    cluster.whole({"out.csv": table("nccl.time", [45000], "us")})
    for nodes, figure in TESTS:
        cluster.test(nodes, {"out.csv": table("nccl.time", [10_000_000 // figure], "us")})

    (found,) = cluster.check().searches

    assert (found.bad_nodes, found.origin.figure, found.unit) == (["n6"], 45, "ms")


def test_a_run_that_is_slower_than_its_baseline_is_searched_too(cluster, tmp_path):
    cluster.plan["requirements"][0] |= {"relative_to": "baseline", "at_least": "95 %"}
    cluster.whole(rate(375), start=-600)
    baseline = cluster.runs.rename(tmp_path / "baseline")
    cluster.whole(rate(222))
    search(cluster)

    (found,) = cluster.check(baseline).searches

    assert found.sentence == "The search points to n6. The other 7 servers did well together."


def test_a_repair_ends_the_search_and_keeps_its_conclusion(cluster):
    cluster.whole({}, exit_code=1)
    search(cluster)
    assert cluster.check().search_for("F-1").bad_nodes == ["n6"]
    repair = {"kind": "repair", "node": "n6", "at": at(530), "stages": ["fabric"], "what": "Cable"}
    cluster.record(AGREED, repair)
    cluster.test("n5,n6", rate(400))
    cluster.whole(rate(380))

    result = cluster.check()

    assert (result.verdict, result.search_for("F-1")) == ("pass", None)
    assert [(one.bad_nodes, one.test_count) for one in result.searches] == [(["n6"], 8), ([], 1)]
