import random
from decimal import Decimal
from fractions import Fraction

import pytest

from evidence.units import show_value
from tests.evidence.bench import Bench, at, table


@pytest.mark.parametrize(
    ("value", "unit", "rule", "outcome"),
    [
        (90, "GB/s", {"at_least": "90 GB/s"}, "pass"),
        (90, "GB/s", {"above": "90 GB/s"}, "fail"),
        (90, "GB/s", {"at_least": "90 GiB/s"}, "fail"),
        (400, "Gb/s", {"equals": "50 GB/s"}, "pass"),
        (1100, "Gflop/s", {"at_most": "1.1 TFLOP/s"}, "pass"),
        (1100, "ms", {"below": "1.1 s"}, "fail"),
        (90, "W", {"at_least": "90 GB/s"}, "insufficient: unit_mismatch"),
    ],
)
def test_units_convert_exactly(bench, value, unit, rule, outcome):
    bench.require("job.rate", **rule)
    bench.run(table("job.rate", [value], unit))

    assert bench.outcome() == outcome


@pytest.mark.parametrize(
    ("statistic", "actual"),
    [
        *[("min", 1), ("max", 1000), ("mean", 500.5), ("median", 500.5), ("last", 1000)],
        *[("sum", 500_500), ("count", 1000), ("p99.9", 999), ("p50", 500)],
    ],
)
def test_statistics(bench, statistic, actual):
    bench.require("job.rate", statistic=statistic, equals=actual)
    bench.run(table("job.rate", range(1, 1001)))

    assert (bench.outcome(), bench.result().actual) == ("pass", actual)


def test_a_mean_on_its_bound_is_judged_as_in_decimals(tmp_path):
    chance = random.Random(1)
    for case in range(25):
        values = [Decimal(chance.randrange(1, 10**6)) / 1000 for _ in range(10)]
        bench = Bench(tmp_path / str(case))
        for bound in ("at_least", "at_most", "above", "below"):
            bench.require("job.rate", statistic="mean", **{bound: str(sum(values) / 10)})
        bench.run(table("job.rate", values))

        verdicts = [result.verdict for result in bench.check().requirements]
        assert verdicts == ["pass", "pass", "fail", "fail"], values


@pytest.mark.parametrize(
    ("rates", "outcome"),
    [
        ([100, 100, 95], "pass"),
        ([100, 100, 94.9], "fail"),
        ([100, 100], "insufficient: too_few_samples"),
    ],
)
def test_peers(bench, rates, outcome):
    bench.system("n1", gpus=len(rates))
    bench.require("job.rate", each="gpu", relative_to="peers", at_least="95 %")
    bench.run(table("job.rate", rates, gpu=range(len(rates))))

    assert bench.outcome() == outcome


def test_a_baseline_is_the_same_subjects_accepted_value(bench, tmp_path):
    accepted = Bench(tmp_path / "accepted")
    accepted.run(table("job.rate", [100, 200], gpu=[0, 1]))
    bench.require("job.rate", each="gpu", relative_to="baseline", at_least="95 %")
    bench.run(table("job.rate", [100, 180], gpu=[0, 1]))

    assert bench.outcome() == "insufficient: no_reference"
    assert [(row.gpu, row.value) for row in bench.result(accepted.runs).failed] == [("1", 90)]


def test_another_stage_as_the_reference(bench):
    bench.stage("alone")
    bench.require("job.rate", relative_to="alone", at_least="90 %")
    bench.run(table("job.rate", [85]))
    bench.run(table("job.rate", [100]), stage="alone")

    assert (bench.outcome(), bench.result().actual) == ("fail", 85)


@pytest.mark.parametrize(("lowest", "outcome"), [(97, "pass"), (96.99, "fail")])
def test_a_spread_between_cards(bench, lowest, outcome):
    bench.require("job.rate", spread={"between": "gpus", "at_most": "3 %"})
    bench.run(table("job.rate", [100, lowest], gpu=[0, 1]))

    assert bench.outcome() == outcome
    assert bench.result().actual == float(100 - Fraction(str(lowest)))


def test_a_fleet_figure_needs_every_node(bench):
    bench.system("n[1-2]")
    bench.require("job.rate", across="mean", at_least=90)
    bench.run(table("job.rate", [100]))
    assert bench.result().verdict == "insufficient"

    bench.run(table("job.rate", [80]), node="n2")
    assert bench.outcome() == "pass"


def test_an_informational_requirement_decides_nothing(bench):
    bench.require("job.absent", informational=True)
    bench.require("job.rate", at_least=90)
    bench.run(table("job.rate", [100]))

    assert (bench.result().verdict, bench.check().verdict) == ("info", "pass")


@pytest.mark.parametrize(
    ("value", "unit", "shown"),
    [
        (16.02999, "%", "16.03 %"),
        (3.00004, "%", "3.00004 %"),
        (94.99996, "%", "94.99996 %"),
        (919.99999999, None, "919.99999999"),
        (76000.0, "tokens/s", "76,000 tokens/s"),
        (12345678.9, None, "12,345,679"),
        (85, "degC", "85 °C"),
    ],
)
def test_rounding_never_hides_a_near_miss(value, unit, shown):
    assert show_value(value, unit) == shown


@pytest.mark.parametrize(("statistic", "actual"), [("sum", "160 GiB"), ("count", 2)])
def test_a_part_that_two_files_tell_of_is_there_once(bench, statistic, actual):
    bench.require("gpu.memory_total", statistic=statistic, equals=actual)
    memory = table("gpu.memory_total", [80, 80], "GiB", gpu=[0, 1])
    timed = table("gpu.memory_total", [80, 80], "GiB", gpu="0", time=[at(1), at(2)])
    bench.run({"first": timed, "second": memory, "third": memory + "\n"})

    assert bench.outcome() == "pass"


def test_a_spread_between_nodes_on_its_bound_is_worked_out_from_the_right_values(bench):
    bench.system("n[1-2]")
    bench.require("work.rate", spread={"between": "nodes", "at_most": "10 %"}, by="port")
    for node, rate in (("n1", 100), ("n2", 90)):
        bench.run(table("work.rate", [rate] * 4, "GB/s", port=[1, 1, 2, 2]), node=node)

    assert (bench.outcome(), bench.result().actual) == ("pass", 10)
