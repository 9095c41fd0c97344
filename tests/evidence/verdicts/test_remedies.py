"""A doubt names its true cause, and a way out that is open. All data is synthetic."""

import pytest

from tests.evidence.bench import Bench, table

UNREAD = table("work.rate", [101, "N/A"], "GB/s", gpu=[0, 1])


def rates(first):
    return table("work.rate", [first, 102], "GB/s", gpu=[0, 1])


def told(bench, baseline=None):
    return " ".join(doubt.message for doubt in bench.result(baseline).missing)


@pytest.mark.parametrize(
    ("fields", "offer"), [({}, "as an agreed rerun"), ({"status": "aborted"}, "void or replace")]
)
@pytest.mark.parametrize(("reruns", "spent"), [(0, 0), (1, 0), (1, 1), (2, 1)])
def test_a_rerun_is_offered_only_where_one_is_left(bench, fields, offer, reruns, spent):
    bench.stage("load", reruns=reruns)
    bench.require("work.rate", each="gpu", at_least="100 GB/s")
    if spent:
        bench.run(rates(50))
    bench.run(UNREAD, **fields, **({"replaces": "r1", "fault": "Outage"} if spent else {}))

    assert "Repeat" in told(bench)
    assert (offer in told(bench)) is (reruns > spent)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"context": {"precision": "fp16"}}, ["its run r1 cannot serve", "precision", "fp16"]),
        ({"context": {}}, ["its run r1 cannot serve", "precision"]),
        ({"minutes": 5}, ["its run r1 cannot serve. It lasted 5 min; the stage needs 10 min"]),
        ({"stage": "idle"}, ["it has no run of this stage"]),
    ],
)
def test_a_baseline_that_cannot_serve_says_why(bench, tmp_path, fields, cause):
    accepted, as_agreed = Bench(tmp_path / "accepted"), {"context": {"precision": "fp8"}}
    accepted.run(rates(101), start=-600, **as_agreed | fields)
    bench.stage("idle")
    bench.stage("load", frozen={"precision": "fp8"}, duration="10 min")
    bench.require("work.rate", each="gpu", at_least="95 %", relative_to="baseline")
    bench.run(rates(103), **as_agreed)

    assert bench.outcome(accepted.runs) == "insufficient: no_reference"
    assert all(words in told(bench, accepted.runs) for words in cause)
    assert "UUID" not in told(bench, accepted.runs)


def test_a_botched_baseline_run_is_not_blamed_beside_a_valid_one(bench, tmp_path):
    accepted = Bench(tmp_path / "accepted")
    accepted.run(table("work.rate", [101], "GB/s", gpu=[0]), start=-600)
    accepted.run(rates(104), start=-500, status="aborted")
    bench.require("work.rate", each="gpu", at_least="95 %", relative_to="baseline")
    bench.run(rates(103))

    assert bench.outcome(accepted.runs) == "insufficient: no_reference"
    assert "cannot serve" not in told(bench, accepted.runs)
