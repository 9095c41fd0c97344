import pytest

from tests.evidence.bench import at, table


def temperatures(minutes, hot=()):
    values = [95 if minute in hot else 70 for minute in minutes]
    return table("gpu.temperature", values, "degC", gpu="0", time=[at(m) for m in minutes])


@pytest.mark.parametrize(
    ("minutes", "hot", "outcome"),
    [
        (range(31), (), "pass"),
        (range(31), (4,), "pass"),
        (range(31), (6,), "fail"),
        (range(40), (35,), "pass"),
        ([m for m in range(31) if m != 12], (), "insufficient: gap"),
        (range(28), (), "insufficient: gap"),
        (range(8, 31), (), "insufficient: gap"),
    ],
)
def test_telemetry_covers_the_run_after_its_warm_up(bench, minutes, hot, outcome):
    bench.system("n1", gpus=1)
    bench.stage(duration="30 min", warm_up="5 min")
    bench.require("gpu.temperature", each="gpu", at_most="85 °C")
    bench.run(temperatures(minutes, hot))

    assert bench.outcome() == outcome


def test_one_untimed_reading_is_no_soak(bench):
    bench.stage(duration="30 min")
    bench.require("gpu.temperature", at_most="85 °C")
    bench.run(table("gpu.temperature", [40], "degC"))

    assert bench.outcome() == "insufficient: gap"


def test_readings_in_another_zone_are_explained(bench):
    bench.require("gpu.temperature", at_most="85 °C")
    bench.run(temperatures(range(300, 331)))

    result = bench.result()
    assert result.verdict == "insufficient"
    assert "time zone" in " ".join(result.warnings)


def test_a_warm_up_in_steps_drops_the_first_values(bench):
    bench.stage(warm_up="2 steps")
    bench.require("train.throughput", at_least=90)
    bench.run(table("train.throughput", [1, 2, 91, 100], step=range(4)))

    assert (bench.outcome(), bench.result().actual) == ("pass", 91)


def test_a_job_warms_up_once_however_many_epochs_it_has(bench):
    bench.stage(warm_up="1 steps")
    bench.require("train.throughput", at_least=90)
    bench.run(table("train.throughput", [1, 100, 2, 100], step=range(4), epoch=[0, 0, 1, 1]))

    assert bench.result().actual == 2


def test_warm_up_never_drops_errors(bench):
    bench.stage(warm_up="2 steps")
    bench.require("burn.errors", at_most=0)
    bench.run(table("burn.errors", [4, 0, 0, 0], step=range(4)))

    assert bench.result().verdict == "fail"
