import json
from hashlib import sha256

import pytest

import evidence
from evidence.admission.misfiling import better_stages, unknown_nodes
from evidence.errors import InvalidDocument
from tests.evidence.bench import Bench, at, table

GOOD, BAD = (table("work.rate", [101, second], "GB/s", gpu=[0, 1]) for second in (102, 50))


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    bench.stage("idle")
    bench.require("work.rate", each="gpu", at_least="100 GB/s")
    return bench


def refiled(**fields):
    return {"kind": "refiled", "run": "r1", "stage": "load", "nodes": "n1"} | fields


@pytest.mark.parametrize("mistake", [{"stage": "idle"}, {"stage": "laod"}, {"node": "n01"}])
@pytest.mark.parametrize(("files", "verdict"), [(GOOD, "pass"), (BAD, "fail")])
def test_a_refiled_run_is_judged_where_it_belongs(bench, mistake, files, verdict):
    bench.run(files, **mistake)
    bench.record(refiled())

    result = bench.check()

    assert result.nodes == {"n1": verdict}
    assert (result.runs[0].stage, result.runs[0].nodes) == ("load", ("n1",))


def test_the_latest_refiling_counts_and_an_earlier_failure_stays_in_the_notes(bench):
    bench.run(BAD)
    bench.record(refiled(stage="idle", failed=["R-1"]), refiled(stage="idle", nodes="n2"))

    (run,) = bench.check().runs

    assert (run.stage, run.nodes) == ("idle", ("n2",))
    assert "Where it was filed before, it failed R-1." in run.notes


@pytest.mark.parametrize(
    ("stage", "reason"),
    [({"duration": "2 h"}, "incomplete_run"), ({"frozen": {"batch": "8"}}, "different_config")],
)
def test_it_must_meet_its_new_stage(bench, stage, reason):
    bench.stage("load", **stage)
    bench.run(GOOD, stage="idle")
    bench.record(refiled())

    assert bench.outcome().startswith("insufficient")
    assert reason in bench.outcome()


def test_another_nodes_output_passes_nothing_after_a_refiling(bench):
    bench.system("n[1-2]")
    bench.run({"n2/rates.csv": GOOD}, node="n2")
    assert bench.check().nodes["n2"] == "pass"

    bench.record(refiled())

    assert set(bench.check().nodes.values()) == {"insufficient"}
    assert "another_node" in bench.outcome()


def test_a_refiling_of_an_absent_run_is_a_doubt(bench):
    bench.run(GOOD)
    bench.record(refiled(run="r9"))

    assert bench.outcome() == "insufficient: unmatched_record"


def test_a_misspelt_stage_cannot_hide_a_failure_that_was_carried_over(bench):
    bench.run(BAD)
    bench.run(GOOD)
    agreed = {"kind": "agreed", "at": at(40)}
    carried = {"kind": "carry_over", "stages": "load", "since": at(0)}
    bench.record(agreed, carried, refiled(stage="laod"))

    with pytest.raises(InvalidDocument, match="refiles run r1 under `laod`"):
        bench.check()

    bench.record(agreed, carried, refiled(stage="dropped", at=at(35)))
    assert bench.states() == ["before_agreement", "valid"]


def test_a_baseline_holds_its_refiled_runs(bench, tmp_path):
    accepted = Bench(tmp_path / "accepted")
    accepted.run(GOOD, stage="laod", start=-600)
    accepted.record(refiled())
    bench.plan["requirements"] = []
    bench.require("work.rate", each="gpu", at_least="95 %", relative_to="baseline")
    bench.run(table("work.rate", [100, 103], "GB/s", gpu=[0, 1]))

    assert bench.outcome(accepted.runs) == "pass"


@pytest.mark.parametrize(
    ("stage", "metrics", "better"),
    [
        ("load", ["work.rate"], []),
        ("disk", ["work.rate", "gpu.temperature"], ["load", "idle"]),
        ("idle", ["work.rate"], ["load"]),
        ("idle", ["gpu.temperature", "gpu.power"], []),
        ("load", ["gpu.temperature"], []),
        ("load", ["work.rate", "disk.rate"], []),
        ("load", ["other.rate"], []),
        ("load", ["disk.rate", "work.rate"], []),
    ],
)
def test_files_are_questioned_only_if_they_speak_for_another_stage(bench, stage, metrics, better):
    bench.stage("disk")
    bench.require("disk.rate", stage="disk", informational=True)
    bench.require("gpu.temperature", stage=["load", "idle"], informational=True)
    bench.require("gpu.power", informational=True)
    units = {"gpu.temperature": "C", "gpu.power": "W"}
    files = [bench.folder / f"{metric}.csv" for metric in metrics]
    for metric, file in zip(metrics, files, strict=True):
        file.write_text(table(metric, [60, 61], units.get(metric, "GB/s"), gpu=[0, 1]))

    assert list(better_stages(evidence.read_plan(bench.write_plan()), stage, files)) == better


def test_a_node_is_unknown_only_where_the_plan_names_its_nodes(bench):
    bench.system("gpu-[01-02]")
    named = evidence.read_plan(bench.write_plan())
    bench.system({"count": 2})
    counted = evidence.read_plan(bench.write_plan())

    assert "does not list gpu-1 " in unknown_nodes(named, "load", ["gpu-1", "gpu-02"])
    assert not unknown_nodes(named, "load", ["GPU-01.example.org"])
    assert not unknown_nodes(counted, "load", ["gpu-1"])


def test_a_pairs_run_takes_the_ends_that_it_is_refiled_with(bench):
    bench.system("n[1-2]")
    bench.stage("load", per="node_pair")
    bench.plan["requirements"][0]["each"] = "node_pair"
    for rate in (101, 102):
        bench.run(table("work.rate", [rate], "GB/s"), labels={"src": "n1", "dst": "n2"})
    assert bench.outcome().startswith("insufficient")

    bench.record(refiled(nodes="n2", src="n2", dst="n1"))

    assert bench.outcome() == "pass"
    assert "stage load on n2, from n2 to n1." in bench.check().runs[0].notes[0]


def test_an_agents_run_passes_nothing_for_a_node_that_it_was_not_recorded_on(bench):
    bench.system("n[1-2]")
    opening = {"type": "agent_opening", "version": 1, "agent": "0.2.0", "trial": "", "run": {}}
    opening |= {"spool": "s", "number": 1, "previous": None, "node": "n1", "parts": ["n1"]}
    closing = {"type": "agent_closing", "version": 1, "status": "completed", "ended": at(30)}
    closing |= {"exit_code": 0, "problems": []}
    files = {"rates.csv": GOOD, "agent/opening.json": json.dumps(opening)}
    closing["files"] = {
        path: {"sha256": sha256(text.encode()).hexdigest(), "size": len(text)}
        for path, text in files.items()
    }
    bench.run(files | {"agent/closing.json": json.dumps(closing)})
    assert bench.check().nodes["n1"] == "pass"

    bench.record(refiled(nodes="n2"))

    assert bench.check().nodes["n2"] == "insufficient"
    (doubt,) = (one for one in bench.result().missing if one.reason == "another_node")
    assert "the agent on n1 recorded it, but it is refiled for other nodes" in doubt.message
