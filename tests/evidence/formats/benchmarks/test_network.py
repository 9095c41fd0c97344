"""Synthetic samples in the layouts of OSU 7.3, Intel MPI Benchmarks 2021 and perftest 24."""

import pytest

PERFTEST = "perftest/bandwidth-and-latency.txt"


def test_osu_columns_are_found_by_their_header(sample):
    found = sample("osu/three-tests.txt")

    assert found.values("mpi.bandwidth", test="bibw") == [812.25, 1590.75]
    assert found.values("mpi.status") == ["pass", "fail"]
    assert found.values("mpi.latency", test="alltoall", stat="avg") == [6.25]
    assert found.values("mpi.latency", stat="max") == [8.5]
    assert found.values("mpi.latency", percentile=99) == [11.25]
    assert found.all("mpi.latency")[-1]["labels"] == {"test": "barrier", "stat": "avg"}


@pytest.mark.parametrize(
    ("title", "test"),
    [
        ("MPI-ROCM Latency", "latency"),
        ("MPI Multiple Bandwidth / Message Rate", "mbw_mr"),
        ("MPI Non-blocking Allreduce Latency", "iallreduce"),
        ("MPI_Put Latency", "put_latency"),
    ],
)
def test_an_osu_test_is_named_after_its_program(read, title, test):
    found = read("osu", f"# OSU {title} Test v7.3\n# Size  Latency (us)\n8  2.50\n")

    assert found.values("mpi.latency", test=test) == [2.5]


def test_imb_columns_change_with_the_benchmark(sample):
    found = sample("imb/three-benchmarks.txt")

    assert found.values("mpi.latency", test="multi-pingpong", stat="avg") == [3.05]
    assert found.values("mpi.bandwidth", ranks=2, groups=4) == [1092.27]
    assert found.values("mpi.wrong", size=4096) == [2]
    assert found.values("mpi.latency", size=8388608) == [None] * 3
    assert found.all("mpi.latency")[-1]["labels"] == {
        "test": "barrier",
        "ranks": "8",
        "stat": "avg",
    }


def test_perftest_keeps_its_unit_and_direction(sample):
    found = sample(PERFTEST)

    rates = found.quantities("rdma.bandwidth", test="read_bw", direction="bidirectional")
    assert rates == [(None, "MiB/s"), (45250.75, "MiB/s")]
    assert found.values("rdma.latency", test="write_lat", stat="typical") == [1.65]
    assert found.values("rdma.latency", stat="avg") == [1.75]
    assert found.values("rdma.latency", percentile="99.9") == [6.85]


@pytest.mark.parametrize(
    ("line", "errors"),
    [("Completion with error at client", 1), ("Conflicting CPU frequency values detected", 0)],
)
def test_only_real_perftest_failures_are_errors(read, source, line, errors):
    assert len(read("perftest", f"{source(PERFTEST)} {line}\n").all("tool.error")) == errors


def address(side, lid, host=None):
    gid = f" GID: {'00:' * 10}255:255:192:00:02:{host}\n" if host else ""
    return f" {side} address: LID {lid} QPN 0x0051 PSN 0x41c2aa\n{gid}"


@pytest.mark.parametrize(
    ("ends", "is_loopback"),
    [
        ([("local", "0x24"), ("remote", "0x24")], True),
        ([("local", "0000", 11), ("remote", "0000", 11)], True),
        ([("local", "0x24"), ("remote", "0x11")], False),
        ([("local", "0000", 11), ("remote", "0000", 12)], False),
        ([("local", "0000"), ("remote", "0000")], False),
        ([("local", "0x24"), ("local", "0x11"), ("remote", "0x11"), ("remote", "0x24")], False),
    ],
)
def test_perftest_tells_a_loop_inside_one_adapter(sample, ends, is_loopback):
    found = sample(PERFTEST, "mlx5_3\n", "mlx5_3\n" + "".join(address(*end) for end in ends))

    assert [p.labels for p in found.problems()] == ([{"loopback": "true"}] if is_loopback else [])
    assert bool(found.all("rdma.bandwidth", loopback="true")) == is_loopback
    assert not found.all("rdma.latency", loopback="true")


@pytest.mark.parametrize(("closing", "ending"), [("", "cut"), ("-" * 40 + "\n", "whole")])
def test_a_perftest_sweep_needs_its_closing_rule(read, source, closing, ending):
    header = source(PERFTEST).partition(" 1048576")[0]
    rows = " 2 5000 5.32 5.30 2.778732\n 4 5000 10.65 10.64 2.788833\n"

    assert read("perftest", header + rows + closing).coverage.ending == ending


def test_figures_from_an_overflowed_count_are_doubted(sample):
    assert sample(PERFTEST, "5000", "-1733021184").problems("failed")


def test_a_perftest_report_of_unknown_unit_keeps_only_its_bandwidth_from_passing(sample):
    (problem,) = sample("perftest/report.json", "0.746250", "0.000000").problems()

    assert problem.metrics == {"rdma.bandwidth"}


def test_osu_says_which_bandwidth_adds_both_directions(sample):
    assert len(sample("osu/three-tests.txt").all("mpi.bandwidth", direction="bidirectional")) == 2


def test_imb_states_its_date(sample):
    found = sample(
        "imb/three-benchmarks.txt", "part\n", "part\n# Date : Mon Mar  2 10:00:00 2026\n"
    )

    assert found.coverage.span.first == found.coverage.span.last
    assert found.coverage.span.first.isoformat() == "2026-03-02T10:00:00"
