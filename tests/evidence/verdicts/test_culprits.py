"""What follows once a search has named a culprit. The runs are simulated."""

import pytest

from tests.evidence.bench import at, table
from tests.evidence.searches import TESTS, opening, rate

AGREED = {"kind": "agreed", "at": at(-60)}
VOID = {"kind": "void", "run": "r1"}
HELD_UP = "insufficient: unrepaired_culprit"
CRASH = {
    "out.log": "# nThread 1 nGpus 1 minBytes 8 maxBytes 8 step: 2(factor) validation: 1\n"
    "host: Test NCCL failure common.cu:1005 'remote process exited or there was a network error'\n"
}


def repair(node, minutes, stage="fabric"):
    return {"kind": "repair", "node": node, "at": at(minutes), "stages": [stage]}


def search(cluster, tests=TESTS, *, crashes=False):
    for nodes, figure in tests:
        if crashes and "n6" in nodes:
            cluster.test(nodes, CRASH, exit_code=3)
        else:
            cluster.test(nodes, rate(figure))


@pytest.mark.parametrize(
    ("first", "fields", "entry", "rerun"),
    [
        (CRASH, {"exit_code": 3}, VOID, {}),
        (rate(222), {}, repair("n1", 530), {}),
        (rate(222), {}, repair("n1", 330), {}),
        (rate(222), {}, repair("n6", 40), {}),
        (rate(222), {}, {"kind": "fault_confirmed", "run": "r1"}, {"replaces": "r1", "fault": "?"}),
        (rate(375), {}, repair("n6", 530, "load"), {}),
    ],
    ids=["voided", "another node", "another, meanwhile", "too early", "replaced", "passed"],
)
def test_only_its_own_later_repair_lets_a_culprit_pass(cluster, first, fields, entry, rerun):
    cluster.plan["stages"] |= {"load": {}, "fabric": {"reruns": 1}}
    cluster.whole(first, **fields)
    search(cluster)
    cluster.whole(rate(380), **rerun)
    cluster.record(AGREED, entry)

    result = cluster.check()

    assert {n: v for n, v in result.nodes.items() if not v.passes} == {"n6": "insufficient"}
    assert result.requirements[0].reasons == ("unrepaired_culprit",)
    assert result.search_for("F-1").bad_nodes == ["n6"]
    cluster.record(AGREED, entry, repair("n6", 535))
    assert cluster.outcome() == "pass"


def test_a_void_does_not_cut_a_search_in_two(cluster):
    cluster.whole({}, exit_code=3)
    search(cluster, TESTS[:6])
    cluster.whole(rate(380))
    search(cluster, TESTS[6:])
    cluster.record(AGREED, VOID)

    assert cluster.outcome() == HELD_UP


@pytest.mark.parametrize("is_closed_by_a_run", [False, True])
def test_later_good_tests_do_not_clear_a_culprit(cluster, is_closed_by_a_run):
    mild = [(nodes, 360 if "n6" in nodes else figure) for nodes, figure in TESTS]
    cluster.whole(rate(375))
    search(cluster, mild[:-1] if is_closed_by_a_run else mild)
    if is_closed_by_a_run:
        cluster.whole(rate(376))
    search(cluster, [("n5,n6", 402), ("n6,n7", 400.5)])

    assert cluster.outcome() == HELD_UP


def test_an_uplink_holds_up_its_rack_until_a_repair_on_one_of_its_nodes(cluster):
    racks = {"A": "n[1-2]", "B": "n[3-4]", "C": "n[5-6]", "D": "n[7-8]"}
    cluster.plan["system"]["racks"] = racks
    good = ["n[1-2]", "n[3-4]", "n[5-6]", "n[7-8]", "n[7-8]", "n[1-4]", "n[3-6]"]
    search(cluster, [(nodes, 400 + n) for n, nodes in enumerate(good)])
    search(cluster, [("n[1-2],n[7-8]", 200), ("n[3-4],n[7-8]", 201), ("n[5-8]", 202)])
    cluster.whole(rate(380), start=700)

    cluster.record(AGREED, repair("n1", 690))
    result = cluster.check()
    assert [node for node, verdict in result.nodes.items() if not verdict.passes] == ["n7", "n8"]
    assert result.uncounted_summary.endswith("3 faults, on the uplink of rack D.")
    cluster.record(AGREED, repair("n8", 690))
    assert cluster.outcome() == "pass"


def test_a_culprit_goes_with_its_stages_runs_into_a_new_plan(cluster):
    cluster.whole({}, exit_code=3)
    search(cluster, crashes=True)
    cluster.whole(rate(380))
    later = {"kind": "agreed", "at": at(530)}

    cluster.record(later)
    result = cluster.check()
    assert (result.verdict, result.uncounted_summary[-6:]) == ("pass", "on n6.")
    for entry in (
        {"kind": "carry_over", "stages": ["fabric"], "since": at(-60)},
        {"kind": "admitted", "stage": "fabric"},
    ):
        cluster.record(later, entry, VOID)
        assert cluster.outcome() == HELD_UP


def test_a_culprit_in_an_early_tranche_holds_up_the_last(cluster):
    cluster.plan["tranches"] = [{"name": "A", "nodes": "n[1-7]"}, {"name": "B", "nodes": "n8"}]
    search(cluster, [*TESTS[:3], ("n5,n7", 399), ("n6,n7", 239), ("n6,n5", 241)])
    cluster.whole(rate(380))
    cluster.record(AGREED, {"kind": "delivered", "tranche": "B"})

    first, last = cluster.check().tranches

    assert "points to n6" in first.requirements[0].warnings[0]
    assert last.verdict == "insufficient"


def test_crashes_are_listed_and_laid_to_the_culprit(cluster):
    cluster.whole(CRASH, exit_code=3)
    search(cluster, crashes=True)
    cluster.record(AGREED, VOID, repair("n6", 530))

    faults = cluster.check().uncounted_faults

    assert [(one.run, one.nodes, one.repaired, one.line) for one in faults] == [
        (run, ("n6",), ("n6",), 2) for run in ("r1", "r4", "r7", "r8")
    ]


@pytest.mark.parametrize(
    ("files", "fields", "words"),
    [
        (CRASH, {"exit_code": 3, "diagnosis": True}, "Test NCCL failure"),
        (CRASH, {"exit_code": 3, "rehearsal": True}, "Test NCCL failure"),
        ({}, {"exit_code": 3, "diagnosis": True}, "exit code 3"),
        ({}, {"status": "aborted", "diagnosis": True}, "hung"),
    ],
)
def test_a_crash_of_the_whole_cluster_cannot_hide(cluster, files, fields, words):
    cluster.whole(rate(380))
    cluster.whole(files, **fields)

    (fault,) = cluster.check().uncounted_faults

    assert words in fault.message


def test_what_the_culprit_does_not_explain_is_listed(cluster):
    cluster.require("nccl.wrong", stage="fabric", each="run", at_most=0)
    cluster.whole(rate(222))
    search(cluster)
    cluster.test("n6,n7", rate(238) | {"wrong.csv": table("nccl.wrong", [17])})
    cluster.test("n1,n2", rate(365))
    cluster.record(AGREED, repair("n6", 700))

    result = cluster.check()

    assert {one.run: one.nodes for one in result.uncounted_faults} == {
        "r1": ("n6",),
        "r10": ("n6", "n7"),
        "r11": ("n1", "n2"),
    }
    assert result.searches[0].sentence.endswith("That does not explain a bad test of n6 and n7.")


@pytest.mark.parametrize("key", ["diagnosis", "rehearsal", "profiled"])
@pytest.mark.parametrize(("is_declared", "verdict"), [(True, "pass"), (False, "fail")])
def test_a_run_is_left_out_only_if_its_agents_declared_that(cluster, key, is_declared, verdict):
    cluster.whole(rate(222) | opening("n1", **{key: is_declared}), **{key: True})
    cluster.whole(rate(380))

    assert cluster.outcome() == verdict


def test_a_good_diagnosis_cannot_be_made_to_count_afterwards(cluster):
    cluster.whole(rate(380) | opening("n1", diagnosis=True))

    assert "incomplete_run" in cluster.outcome()
