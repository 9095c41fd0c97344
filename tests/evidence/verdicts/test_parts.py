"""Ports, links and modules: each counts once, and a failure names it. Samples are synthetic."""

import pytest

from tests.evidence.bench import table


def ports(states, names=None, **labels):
    names = names or [f"mlx5_{n}" for n in range(len(states))]
    return table("ib.state", states, device=names, port=1, link_layer="InfiniBand", **labels)


def ibstat(count):
    lines = ["State: Active", "Physical state: LinkUp", "Rate: 400", "Link layer: InfiniBand"]
    port = "\tPort 1:\n" + "".join(f"\t\t{line}\n" for line in lines)
    adapter = "CA 'mlx5_{}'\n\tCA type: MT4129\n\tNumber of ports: 1\n"
    return "".join(adapter.format(number) + port for number in range(count))


FOUR = ["Active"] * 4


@pytest.mark.parametrize(
    ("files", "count"),
    [
        ({"a": ibstat(4), "b": ibstat(4)}, 4),
        ({"a": ibstat(4) * 2}, 4),
        ({"a": ibstat(4), "b.csv": ports(FOUR)}, 4),
        ({"a": ibstat(4), "b.csv": ports(FOUR, tool="ibv_devinfo")}, 4),
        ({"a": ibstat(4), "b.csv": ports(FOUR, [f"MLX5_{n}" for n in range(4)])}, 4),
        ({"a": ibstat(4), "b.csv": ports(FOUR, [f"ibp{n}s0" for n in range(4)])}, 4),
        ({"a": ibstat(4), "b.csv": table("ib.state", FOUR)}, 4),
        ({"a": ibstat(4), "before/a": ibstat(4), "after/a": ibstat(4)}, 4),
        ({"a.csv": ports(FOUR), "b.csv": ports(FOUR, list("wxyz"))}, 8),
        ({"a": ibstat(4), "b.csv": ports(["Active"] * 8)}, 8),
        ({"a.csv": ports(["Down"] * 8)}, 0),
    ],
)
def test_a_port_counts_once_however_many_files_tell_of_it(bench, files, count):
    bench.require("ib.state", where={"value": "Active"}, statistic="count", at_least=8)
    bench.run(files)

    assert (bench.outcome(), bench.result().actual) == ("pass" if count == 8 else "fail", count)


@pytest.mark.parametrize(
    ("rule", "outcome"),
    [
        ({"where": {"value": "Active"}, "at_least": 4}, "insufficient: conflicting"),
        ({"where": {"value": "Down"}, "at_most": 0}, "fail: conflicting"),
    ],
)
def test_a_port_that_two_files_disagree_on_passes_no_count(bench, rule, outcome):
    bench.require("ib.state", statistic="count", **rule)
    bench.run({"a": ibstat(4), "b.csv": ports(["Active", "Down", "Active", "Active"])})

    assert bench.outcome() == outcome


def test_a_count_that_falls_short_names_what_was_not_counted(bench):
    where = {"link_layer": "InfiniBand", "value": "Active"}
    bench.require("ib.state", where=where, statistic="count", at_least=3)
    bench.run(ports(["Active", "Down", "Active"]))

    (row,) = bench.result().failed
    assert (row.value, row.detail) == (2, "not counted: device mlx5_1, port 1 (Down)")


def test_a_card_with_no_active_link_has_a_count_of_zero(bench):
    bench.require("nvlink.active", each="gpu", where={"value": True}, statistic="count", at_least=2)
    bench.run(
        table("nvlink.active", ["true"] * 2 + ["false"] * 2, gpu=[0, 0, 1, 1], link=[0, 1] * 2)
    )

    assert [(row.gpu, row.value) for row in bench.result().failed] == [("1", 0)]


@pytest.mark.parametrize(
    ("states", "verdict"), [(["Active", "Down"], "fail"), (["Active"], "insufficient")]
)
def test_a_floor_on_a_count_holds_for_each_value_of_by(bench, states, verdict):
    bench.system(["n1", "n2"])
    bench.require("ib.state", where={"value": "Active"}, by="device", statistic="count", at_least=1)
    bench.run(ports(["Active", "Active"]))
    bench.run(ports(states), node="n2")

    assert bench.check().nodes == {"n1": "pass", "n2": verdict}


@pytest.mark.parametrize(
    ("metric", "values", "unit", "rule", "also"),
    [
        ("ib.state", ["Active", "Down", "Down"], "", {"equals": "Active"}, "Down"),
        ("ib.rate", [400, 100, 200], "Gb/s", {"at_least": "400 Gb/s"}, "200 Gb/s"),
    ],
)
def test_a_failure_names_each_part_without_by(bench, metric, values, unit, rule, also):
    bench.require(metric, **rule)
    bench.run(table(metric, values, unit, device=["a", "b", "c"], port=1))

    (row,) = bench.result().failed
    assert row.labels == {"device": "b", "port": "1"}
    assert row.detail == f"device b, port 1; also device c, port 1 ({also})"


def test_a_nodes_worst_reading_names_its_card(bench):
    bench.require("gpu.temperature", statistic="max", at_most="80 degC")
    bench.run(table("gpu.temperature", [60, 91], "degC", gpu=[0, 1]))

    assert [row.detail for row in bench.result().failed] == ["card 1"]


def test_each_power_supply_has_its_own_row_under_by(bench):
    bench.require("psu.status", by="psu", one_of=["Present, OK", "OK"])
    bench.run(table("psu.status", ['"Present, OK"', '"Present, Critical"', "ok"], psu=[1, 2, 3]))

    assert [row.subject for row in bench.result().failed] == ["n1, psu 2"]
