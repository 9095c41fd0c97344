import pytest

from evidence import EvidenceError
from tests.evidence.bench import at, table

GOOD, BAD = table("job.rate", [100]), table("job.rate", [50])
AGREED = {"kind": "agreed", "at": at(-60)}


@pytest.fixture(autouse=True)
def _floor(bench):
    bench.require("job.rate", at_least=90)


def test_no_run_is_no_pass(bench):
    assert bench.outcome() == "insufficient: missing_run"


def test_good_runs_never_outweigh_a_bad_one(bench):
    for output in (BAD, GOOD, GOOD, GOOD):
        bench.run(output)

    (failed,) = bench.result().failed
    assert (failed.run, failed.artifact, failed.line, failed.value) == ("r1", "r1/out.txt", 2, 50)


def test_overlapping_runs_are_one_repeat(bench):
    bench.stage(repeats=2)
    bench.run(GOOD, start=0)
    bench.run(table("job.rate", [101]), start=10)
    assert bench.outcome() == "insufficient: missing_run"

    bench.run(table("job.rate", [102]), start=60)
    assert bench.outcome() == "pass"


@pytest.mark.parametrize(
    "ending", [{"status": "aborted"}, {"status": "failed"}, {"exit_code": 3}, {"minutes": 29}]
)
def test_an_incomplete_run_can_fail_but_not_pass(bench, ending):
    bench.stage(duration="30 min")
    bench.run(GOOD)
    bench.run(GOOD, **ending)
    assert bench.outcome() == "insufficient: incomplete_run"

    bench.run(BAD, **ending)
    assert bench.result().verdict == "fail"


def test_an_agreed_exit_code_is_complete(bench):
    bench.stage(ok_exit_codes=[0, 124])
    bench.run(GOOD, exit_code=124)

    assert bench.outcome() == "pass"


@pytest.mark.parametrize(
    ("context", "outcome"),
    [
        ({"precision": "bf16"}, "fail"),
        ({"precision": "fp16"}, "fail"),
        ({"precision": "fp8"}, "insufficient: different_configuration, missing_run"),
        ({}, "insufficient: different_configuration, missing_run"),
    ],
)
def test_only_the_frozen_configuration_is_judged(bench, context, outcome):
    bench.stage(frozen={"precision": "bf16"}, substitutions={"precision": ["fp16"]})
    bench.run(BAD, context=context)

    assert bench.outcome() == outcome


@pytest.mark.parametrize(
    ("reruns", "rerun", "confirmed", "verdict"),
    [
        (1, {"fault": "Cooling"}, True, "pass"),
        (0, {"fault": "Cooling"}, True, "fail"),
        (1, {"fault": " "}, True, "fail"),
        (1, {"fault": "Cooling"}, False, "fail"),
        (1, {"fault": "Cooling", "rehearsal": True}, True, "fail"),
        (1, {"fault": "Cooling", "start": -45}, True, "fail"),
    ],
)
def test_a_rerun_replaces_only_as_agreed(bench, reruns, rerun, confirmed, verdict):
    bench.stage(reruns=reruns)
    bench.run(BAD)
    bench.run(GOOD, replaces="r1", **rerun)
    bench.record(AGREED, *[{"kind": "fault_confirmed", "run": "r1"}] * confirmed)

    assert bench.result().verdict == verdict


def test_reruns_are_used_up(bench):
    bench.stage(reruns=1)
    bench.run(BAD)
    bench.run(BAD, replaces="r1", fault="Cooling")
    bench.run(GOOD, replaces="r2", fault="Cooling")

    assert bench.states() == ["replaced", "valid", "valid"]


@pytest.mark.parametrize(
    ("output", "status", "state"),
    [(GOOD, "aborted", "voided"), (BAD, "aborted", "incomplete"), (BAD, "completed", "valid")],
)
def test_a_void_never_removes_a_failure(bench, output, status, state):
    bench.run(output, status=status)
    bench.record(AGREED, {"kind": "void", "run": "r1", "why": "Typo"})

    assert bench.states() == [state]


def test_a_voided_run_is_still_called_so_under_a_later_plan(bench):
    bench.run(GOOD, status="aborted")
    bench.record({"kind": "agreed", "at": at(1000)}, {"kind": "void", "run": "r1", "why": "Typo"})

    assert bench.check().runs[0].why == "Voided by agreement: Typo"


def test_a_repair_needs_the_repeats_afresh(bench):
    bench.stage(repeats=2)
    for output in (GOOD, BAD, GOOD):
        bench.run(output)
    bench.record(AGREED, {"kind": "repair", "node": "n1", "at": at(100), "stages": ["load"]})
    assert bench.outcome() == "insufficient: missing_run"

    bench.run(GOOD)
    assert bench.outcome() == "pass"


def test_a_repair_leaves_another_nodes_failure_in_the_same_run(bench):
    bench.system("n[1-2]")
    bench.run(table("job.rate", [50, 50], node=["n1", "n2"]), nodes="n[1-2]")
    bench.run(GOOD)
    bench.record(AGREED, {"kind": "repair", "node": "n1", "at": at(45)})

    assert bench.check().nodes == {"n1": "pass", "n2": "fail"}


def test_a_run_before_the_agreement_counts_only_if_carried_over(bench):
    bench.run(GOOD)
    late = {"kind": "agreed", "at": at(5)}
    bench.record(late)
    assert bench.outcome() == "insufficient: before_agreement, missing_run"

    bench.record(late, {"kind": "carry_over", "stages": ["load"], "since": at(-5)})
    assert bench.outcome() == "pass"


def test_a_rehearsal_reported_afterwards_needs_agreement(bench):
    bench.run(GOOD)
    bench.run(BAD, rehearsal=True, reported_afterwards=True)
    bench.record(AGREED)
    assert bench.outcome() == "fail"

    bench.record(AGREED, {"kind": "rehearsal_agreed", "run": "r2"})
    assert bench.outcome() == "pass"


def test_a_withheld_file_holds_the_verdict_up(bench):
    bench.run({"a.csv": GOOD, "b.csv": BAD})
    bench.record(AGREED, {"kind": "withheld", "run": "r1", "file": "b.csv"})

    assert bench.outcome() == "insufficient: withheld"


def test_a_misspelt_stage_cannot_hide_a_run(bench):
    bench.run(BAD, stage="laod")

    with pytest.raises(EvidenceError, match=r"no stage `laod`. Did you mean `load`"):
        bench.check()


def test_a_stranger_cannot_stand_in_for_a_node(bench):
    bench.run(GOOD, node="other")

    assert bench.outcome() == "insufficient: missing_run"
