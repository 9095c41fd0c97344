import pytest

from evidence import EvidenceError
from tests.evidence.bench import table

MFU = {"kind": "mfu", "stage": "load", "parameters": "1.0e+9", "peak_per_gpu": "100 TFLOP/s"}
NIGHT = {"kind": "interference", "stage": "load", "clean": "clean", "steps_per_night": 6000}


def throughput(value, unit="tokens/s", **labels):
    return table("train.throughput", [1, value, value], unit, step=range(3), **labels)


def steps(seconds, count=200, **labels):
    return table("train.step_time", [seconds] * count, "s", step=range(count), **labels)


@pytest.mark.parametrize(
    ("output", "outcome", "actual"),
    [
        (throughput(10_000), "pass", 30),
        (throughput(5000, per="gpu"), "pass", 30),
        (throughput(9999) + "train.mfu,99,%,2\n", "fail", 29.997),
        (throughput(10_000, "samples/s"), "insufficient: unit_mismatch", None),
        (throughput(10_000) + "train.nan_iterations,2,,2\n", "insufficient: tool_failure", 30),
    ],
)
def test_mfu(bench, output, outcome, actual):
    bench.plan["analyses"] = [MFU]
    bench.stage(warm_up="1 steps")
    bench.require("train.mfu", at_least="30 %")
    bench.run(output)

    assert (bench.outcome(), bench.result().actual) == (outcome, actual)


def test_scaling_needs_its_base_and_shows_its_formula(bench):
    bench.plan["analyses"] = [{"kind": "scaling", "stage": "load", "base": "one"}]
    bench.stage("one", gpus_per_node=1)
    bench.require("scaling.efficiency", each="run", at_least="90 %")
    bench.run(throughput(180))
    assert bench.outcome() == "insufficient: no_reference"

    bench.run(throughput(100), stage="one")

    assert bench.result().actual_row.detail == "90 tokens/s a GPU ÷ 100 in stage one"
    assert bench.outcome() == "pass"


def test_cost_for_each_kind_of_result(bench):
    prices = {"currency": "EUR", "per_gpu_hour": 3, "other_per_hour": 1.2}
    bench.plan["analyses"] = [{"kind": "cost", "stage": "load", **prices}]
    bench.require("cost.per_million_tokens", at_most="1 EUR")
    bench.require("cost.per_step", at_most="1 EUR")
    bench.require("cost.per_step", at_most="1 USD")
    bench.run({"a": throughput(2000), "b": steps(5, 3)})

    found = [(one.verdict, one.actual) for one in bench.check().requirements]
    assert found == [("pass", 1), ("pass", 0.01), ("insufficient", None)]


@pytest.mark.parametrize(
    ("shared", "outcome"),
    [
        (steps(2.1), "pass"),
        (steps(2.11), "fail"),
        (steps(2.1, 199), "insufficient: too_few_samples"),
        (steps(2.1, 200, checkpoint=["true", *["false"] * 199]), "insufficient: too_few_samples"),
    ],
)
def test_interference(bench, shared, outcome):
    bench.plan["analyses"] = [NIGHT]
    bench.stage("clean")
    bench.require("interference.added_time", at_most="10 min")
    bench.run(steps(2), stage="clean")
    bench.run(shared)

    assert bench.outcome() == outcome


@pytest.mark.parametrize(
    ("analysis", "words"),
    [
        (MFU | {"base": "load"}, "does not belong"),
        (MFU | {"peak_per_gpu": "100 W"}, "must be in a unit of flop/s"),
        (MFU | {"flops_per_token": 5}, "either"),
        (NIGHT, "unknown stage `clean`"),
    ],
)
def test_a_broken_analysis_is_refused(bench, analysis, words):
    bench.plan["analyses"] = [analysis]
    bench.require("job.rate", at_least=1)

    with pytest.raises(EvidenceError, match=words):
        bench.check()
