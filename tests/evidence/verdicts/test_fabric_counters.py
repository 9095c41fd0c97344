"""Counters of eight adapters, read before and after a run. The outputs are synthetic."""

from pathlib import Path

import pytest

SAMPLES = Path(__file__).parent.parent / "formats" / "samples"
OLD_ERRORS = [3, 0, 41, 7, 0, 0, 12, 5]
ONE_RISES = [3, 0, 41, 7, 0, 2, 12, 5]


def sample(name):
    return (SAMPLES / name).read_text()


def perfquery(adapter, errors, name="perfquery/extended.txt"):
    text = sample(name).replace("Lid 12", f"Lid {20 + adapter}").replace(".112\n", f".{errors}\n")
    return f"$ perfquery -C mlx5_{adapter} -P 1\n{text}"


def mlxlink(adapter, errors):
    text = sample("mlxlink/infiniband.txt").replace(": 12\n", f": {errors}\n")
    return f"$ mlxlink -d mlx5_{adapter} -c -m\n{text}"


def ethtool(adapter, errors):
    text = sample("ethtool-stats/mlx5.txt").replace(": 17\n", f": {errors}\n")
    return f"$ ethtool -S ens{adapter}\n{text}"


def without_command(tool):
    return lambda adapter, errors: tool(adapter, errors).partition("\n")[2]


def snapshots(tool, before, after):
    return {
        f"{folder}/{adapter}.txt": tool(adapter, errors)
        for folder, counts in (("before", before), ("after", after))
        for adapter, errors in enumerate(counts)
    }


def outcome(bench, metric, files, **rule):
    bench.require(metric, statistic="increase", at_most=0, **rule)
    bench.run(files)
    return bench.outcome()


NAMED = pytest.mark.parametrize(
    ("tool", "metric"),
    [
        (perfquery, "ib.errors"),
        (without_command(perfquery), "ib.errors"),
        (mlxlink, "ib.errors"),
        (ethtool, "nic.counter"),
    ],
)


@NAMED
def test_old_errors_are_no_rise(bench, tool, metric):
    assert outcome(bench, metric, snapshots(tool, OLD_ERRORS, OLD_ERRORS)) == "pass"


@NAMED
def test_a_small_rise_shows_beside_other_adapters_larger_counts(bench, tool, metric):
    assert outcome(bench, metric, snapshots(tool, OLD_ERRORS, ONE_RISES)) == "fail"
    assert bench.result().actual == 2


@NAMED
def test_an_adapter_that_is_read_only_before_cannot_pass(bench, tool, metric):
    files = snapshots(tool, OLD_ERRORS, OLD_ERRORS[:7])

    assert outcome(bench, metric, files) == "insufficient: too_few_samples"


@pytest.mark.parametrize(("tool", "metric"), [(mlxlink, "ib.errors"), (ethtool, "nic.counter")])
@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (OLD_ERRORS, OLD_ERRORS, "insufficient"),
        (OLD_ERRORS, ONE_RISES, "insufficient"),
        ([0] * 8, [0] * 8, "pass"),
        ([0] * 8, [0] * 7 + [1], "fail"),
    ],
)
def test_unnamed_adapters_neither_hide_a_rise_nor_fake_one(
    bench, tool, metric, before, after, expected
):
    files = snapshots(without_command(tool), before, after)

    assert outcome(bench, metric, files).partition(":")[0] == expected


@pytest.mark.parametrize(
    ("name", "before", "kind", "expected"),
    [
        ("perfquery/basic.txt", 65535, "symbol", "insufficient: left_out"),
        ("perfquery/basic.txt", 0, "symbol", "fail: left_out"),
        ("perfquery/basic.txt", 65535, "receive", "pass"),
        ("perfquery/extended.txt", 65535, "symbol", "pass"),
    ],
)
def test_a_counter_at_its_ceiling_cannot_show_that_it_did_not_rise(
    bench, name, before, kind, expected
):
    files = snapshots(lambda adapter, errors: perfquery(adapter, errors, name), [before], [65535])

    assert outcome(bench, "ib.errors", files, where={"kind": kind}) == expected


def test_an_adapter_that_could_not_be_read_holds_a_pass_back(bench):
    failed = "$ mlxlink -d mlx5_7 -c -m\n-E- Failed to open device\n"
    files = snapshots(mlxlink, [0] * 7, [0] * 7) | {"before/7.txt": failed, "after/7.txt": failed}

    assert outcome(bench, "ib.errors", files) == "insufficient: left_out"


@pytest.mark.parametrize(
    ("metric", "bound", "has_ibstat", "expected"),
    [
        ("ib.rate", {"at_least": "100 Gb/s"}, False, "pass"),
        ("ib.rate", {"at_least": "400 Gb/s"}, False, "fail"),
        ("ib.state", {"equals": "Active"}, True, "pass"),
        ("ib.state", {"equals": "Active"}, False, "insufficient: missing_subject"),
    ],
)
def test_a_whole_fabrics_list_counts_but_not_for_the_nodes_own_states(
    bench, metric, bound, has_ibstat, expected
):
    bench.system("gpu-[01-02]")
    bench.require(metric, where={"link_layer": "InfiniBand"}, **bound)
    files = {"links": sample("iblinkinfo/lines.txt").replace("Initialize", "Active")}
    if has_ibstat:
        files["ports"] = sample("ibstat/two-ports-one-down.txt")
    for node in ("gpu-01", "gpu-02"):
        bench.run(files, node=node)

    assert bench.outcome() == expected
