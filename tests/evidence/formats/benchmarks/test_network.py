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
