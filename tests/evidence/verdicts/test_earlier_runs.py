import itertools
import random

import pytest

from evidence.errors import InvalidDocument
from evidence.judging.earlier_runs import linked_nodes
from tests.evidence.bench import Bench, at, listing, table

GOOD, BAD = (table("work.rate", [rate], "GB/s") for rate in (101, 50))
AGREED, LATER = {"kind": "agreed", "at": at(1000)}, 2000


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    bench.require("work.rate", at_least="100 GB/s")
    return bench


def admitted(**fields):
    return {"kind": "admitted", **fields}


def both(first, second, *nodes):
    return table("work.rate", [first, second], "GB/s", node=list(nodes))


def faults(bench):
    return [(one.run, *one.nodes) for one in bench.check().uncounted_faults]


@pytest.mark.parametrize(
    "entry", [{"run": "r1"}, {"stage": "load"}, {"stage": "load", "nodes": "N1"}]
)
def test_an_admitted_run_counts_and_brings_in_the_others(bench, entry):
    bench.run(GOOD)
    bench.record(AGREED, admitted(**entry))
    result = bench.check()
    assert (result.verdict, result.runs[0].admitted) == ("pass", True)
    assert "agreed after these results were known" in result.hindsight

    bench.run(BAD)
    assert bench.outcome() == "fail"


def test_without_an_admission_the_verdict_says_what_one_would_give(bench):
    bench.run(BAD)
    bench.record(AGREED)

    result = bench.check()

    assert (result.verdict, result.hindsight, result.admissible_runs) == ("insufficient", "", 1)
    assert result.if_admitted.verdict == "fail"


def test_a_named_run_spreads_through_runs_on_several_nodes(bench):
    bench.system("n[1-4]")
    bench.run(GOOD)
    bench.run(both(101, 102, "n1", "n2"), nodes="n1,n2")
    bench.run(both(103, 104, "n2", "n3"), nodes="n2,n3")
    bench.run(BAD, node="n3")
    bench.run(GOOD, node="n4")
    bench.record(AGREED, admitted(run="r1"))

    assert bench.check().nodes == {"n1": "pass", "n2": "pass", "n3": "fail", "n4": "insufficient"}


def test_a_pair_s_run_cannot_be_left_out_by_filing_it_under_its_other_end(bench):
    bench.system("n[1-2]")
    bench.stage(per="node_pair")
    bench.plan["requirements"][0]["each"] = "node_pair"
    bench.run(GOOD, labels={"src": "n1", "dst": "n2"})
    bench.run(table("work.rate", [50], "GB/s", src="n1", dst="n2"), node="n2")
    bench.record(AGREED, admitted(run="r1"))

    assert bench.check().verdict == "fail"


def test_a_run_that_reaches_beyond_the_signed_nodes_neither_widens_them_nor_is_passed_over(bench):
    bench.system("n[1-2]")
    bench.run(GOOD)
    bench.run(both(50, 102, "n1", "n2"), nodes="n1,n2")
    bench.record(AGREED, admitted(stage="load", nodes="n1"))

    assert bench.check().nodes == {"n1": "insufficient", "n2": "insufficient"}
    assert faults(bench) == [("r2", "n1")]


@pytest.mark.parametrize("excuse", [{"rehearsal": True}, {"profiled": True}, {"status": "aborted"}])
def test_a_bad_run_is_not_excused_afterwards(bench, excuse):
    bench.run(BAD, reported_afterwards=True, **excuse)
    bench.run(GOOD, replaces="r1", fault="The room was hot")
    bench.stage(reruns=1)
    bench.record(AGREED, admitted(run="r2"))

    assert not bench.check().verdict.passes


def test_a_repair_before_the_agreement_supersedes_and_the_fault_stays_in_sight(bench):
    bench.run(BAD)
    bench.run(GOOD)
    bench.record(AGREED, admitted(run="r2"), {"kind": "repair", "node": "n1", "at": at(45)})

    assert (bench.outcome(), faults(bench)) == ("pass", [("r1", "n1")])


def test_a_disruptive_run_still_needs_its_approval(bench):
    bench.stage(disruptive=True)
    bench.run(GOOD)
    bench.record(AGREED, admitted(run="r1"), {"kind": "approval", "stage": "load", "at": at(1001)})

    assert "incomplete_run" in bench.outcome()


def test_a_run_that_is_left_out_still_shows_that_the_cards_were_swapped(bench):
    bench.stage("idle")
    bench.run({"rate.csv": GOOD, "cards.txt": listing(1, 2)})
    bench.run(listing(1, 3), stage="idle")
    bench.record(AGREED, admitted(run="r1"))

    assert "changed_system" in bench.outcome()


@pytest.mark.parametrize(
    "entry", [{"run": "r9"}, {"stage": "laod"}, {"stage": "load", "nodes": "n7"}, {"run": "r3"}]
)
def test_an_entry_that_matches_nothing_lets_nothing_pass(bench, entry):
    bench.stage("idle")
    bench.run(BAD)
    bench.run(GOOD, start=LATER)
    bench.run("", start=LATER + 60, stage="idle")
    bench.record(AGREED, admitted(**entry))

    assert bench.outcome() == "insufficient: unmatched_record"


def test_a_misspelt_stage_hides_no_earlier_run(bench):
    bench.run(GOOD)
    bench.run(BAD, stage="laod")
    bench.record(AGREED, admitted(run="r1"))

    assert bench.outcome() == "insufficient: unmatched_record"


@pytest.mark.parametrize("entry", [{}, {"run": "r1", "stage": "load"}, {"nodes": "n1"}])
def test_an_entry_must_say_what_it_admits(bench, entry):
    bench.run(GOOD)
    bench.record(AGREED, admitted(**entry))

    with pytest.raises(InvalidDocument, match="give either `run`, or `stage`"):
        bench.check()


def test_an_admitted_run_serves_in_a_baseline(bench, tmp_path):
    accepted = Bench(tmp_path / "accepted")
    accepted.run(table("work.rate", [200], "GB/s"))
    accepted.record(AGREED, admitted(run="r1"))
    bench.plan["requirements"][0] |= {"relative_to": "baseline", "at_least": "90 %"}
    bench.run(GOOD, start=LATER)

    assert bench.outcome(accepted.runs) == "fail"


@pytest.mark.parametrize(
    ("fields", "entries"),
    [
        ({"start": 0}, []),
        ({"rehearsal": True}, []),
        ({"profiled": True}, []),
        ({}, [{"kind": "fault_confirmed", "run": "r1"}]),
        ({}, [{"kind": "repair", "node": "n1", "at": at(LATER + 45)}]),
    ],
)
def test_a_fault_that_does_not_count_is_listed_and_changes_no_verdict(bench, fields, entries):
    bench.stage(reruns=1)
    bench.run(BAD, **{"start": LATER} | fields)
    bench.run(GOOD, start=LATER + 60, replaces="r1", fault="The room was hot")
    bench.record(AGREED, *entries)

    result = bench.check()

    (fault,) = result.uncounted_faults
    assert (result.verdict, fault.artifact, fault.line) == ("pass", "r1/out.txt", 2)
    assert fault.why == result.runs[0].why


def test_of_a_run_that_still_counts_only_the_repaired_node_s_fault_is_listed(bench):
    bench.system("n[1-2]")
    bench.run(both(50, 60, "n1", "n2"), nodes="n1,n2")
    bench.record({"kind": "repair", "node": "n1", "at": at(45)})

    assert faults(bench) == [("r1", "n1")]


def test_a_run_that_does_not_count_is_held_against_its_peers(bench):
    bench.system("n[1-3]")
    bench.plan["requirements"][0] |= {"relative_to": "peers", "at_least": "90 %"}
    bench.run(BAD)
    for node in ("n1", "n2", "n3"):
        bench.run(GOOD, node=node, start=LATER)
    bench.record(AGREED)

    assert (bench.outcome(), faults(bench)) == ("pass", [("r1", "n1")])


def test_a_tool_s_own_failure_is_listed_though_its_rate_is_good(bench):
    bench.plan["requirements"][0] |= {"metric": "burn.rate", "at_least": "1 TFLOP/s"}
    bench.run(
        "100.0%  proc'd: 13500 (51020 Gflop/s)   errors: 7  (WARNING!)  temps: 66 C\n"
        "Tested 1 GPUs:\n\tGPU 0: FAULTY\n"
    )
    bench.record(AGREED)

    assert set(faults(bench)) == {("r1", "n1")}


def test_a_withheld_file_shows_no_fault_and_passes_nothing_once_admitted(bench):
    bench.run({"good.csv": GOOD, "secret.csv": BAD})
    withheld = {"kind": "withheld", "run": "r1", "file": "secret.csv"}
    bench.record(AGREED, withheld)
    assert faults(bench) == []

    bench.record(AGREED, withheld, admitted(run="r1"))
    assert bench.outcome() == "insufficient: withheld"


def test_no_run_lies_partly_inside_the_linked_nodes():
    chance = random.Random(1)
    for _ in range(200):
        runs = [chance.sample("abcdefghij", chance.randint(1, 3)) for _ in range(6)]
        expected = {"a"}
        for run in itertools.chain(*[runs] * len(runs)):
            expected |= set(run) if expected.intersection(run) else set()

        assert linked_nodes(["A"], runs) == expected


def test_admitting_is_not_suggested_for_runs_that_could_never_count(tmp_path):
    bench = Bench(tmp_path)
    bench.system("n[1-3]")
    bench.require("work.rate", each="run", at_least="100 GB/s")
    bench.run(GOOD, nodes="n1,n2")
    bench.run(GOOD, nodes="n[1-3]", status="aborted")
    bench.record(AGREED, {"kind": "void", "run": "r2", "why": "Botched"})

    result = bench.check()

    assert (result.admissible_runs, result.if_admitted) == (0, None)
    assert [one.reason for one in result.requirements[0].missing] == ["missing_run"]
    bench.run(GOOD, nodes="n[1-3]")
    assert bench.check().admissible_runs == 1


def test_an_uncounted_event_is_named_without_its_count_of_one(tmp_path):
    bench = Bench(tmp_path)
    bench.require("kernel.xid", statistic="count", at_most=0)
    bench.run(table("kernel.xid", [79]))
    bench.record(AGREED)

    assert [one.message for one in bench.check().uncounted_faults] == ["n1: Xid 79"]
