"""Synthetic samples in the layouts of nccl-tests 2.17 (table and JSON) and 2.11."""

import pytest

NEW = "nccl-tests/all-reduce.log"


def test_each_row_holds_both_placements(sample):
    found = sample(NEW)

    assert found.values("nccl.busbw", size=2**20, placement="out_of_place") == [14.68]
    assert found.values("nccl.algbw", size=2**20, placement="in_place") == [14.93]
    assert found.quantities("nccl.time", size=2**30) == [(51131, "us"), (1.2e7, "us")]
    assert found.values("nccl.wrong", size=2**30) == [0, None]
    assert found.values("nccl.ranks", collective="all_reduce") == [2]
    assert found.values("nccl.status") == ["pass"]


def test_the_old_error_column_is_a_deviation(sample):
    found = sample("nccl-tests/old-all-gather.log")

    assert found.values("nccl.max_error", size=4096) == [0, 3e-7]
    assert found.values("nccl.busbw", size=4096) == [0.05, 0.06]
    assert found.values("nccl.wrong") == []


@pytest.mark.parametrize("name", [NEW, "nccl-tests/old-all-gather.log"])
def test_rows_without_their_header_read_the_same(name, read, sample, source):
    rows = "".join(line for line in source(name).splitlines(True) if not line.startswith("#"))

    found = read("nccl-tests", rows)

    for metric in ("nccl.time", "nccl.busbw", "nccl.wrong", "nccl.max_error"):
        assert found.values(metric) == sample(name).values(metric)


@pytest.mark.parametrize("before", ["-1", "-1    71.50   14.67   14.68       0"])
@pytest.mark.parametrize("host", ["rack-1", "unlisted"])
def test_a_log_line_inside_a_row_loses_nothing(sample, before, host):
    start = f"262144     float     sum      {before}"

    found = sample(NEW, start, f"{start}{host}:7001:7044 [1] NCCL INFO Connected all rings\n")

    assert found.values("nccl.busbw", size=2**20) == [14.68, 14.94]
    assert found.values("nccl.wrong", size=2**20) == [0, 0]


def test_an_aborted_run_fails_and_the_next_is_its_own(read, source):
    start = source(NEW).partition("        1024   ")[0].replace("all_reduce", "alltoall")

    found = read("nccl-tests", f"{start}rack-1: Test NCCL failure common.cu:9 'x'\n{source(NEW)}")

    assert found.values("nccl.status", collective="alltoall") == ["fail"]
    assert found.values("nccl.status", collective="all_reduce") == ["pass"]
    assert len(found.all("tool.error", collective="alltoall")) == 1


def test_a_failed_bandwidth_check_is_reported_beside_the_ok(sample):
    assert sample(NEW, "8.48512", "8.48512 FAILED").values("nccl.status") == ["pass", "fail"]


def test_a_cut_list_of_ranks_is_not_counted(read, source):
    found = read("nccl-tests", source(NEW).partition("#  Rank  1")[0])

    assert found.values("nccl.ranks") == []
    assert found.is_cut_off


def test_split_groups_are_not_passed_off_as_one_collective(sample):
    found = sample(NEW, "Rank  1 Group  0", "Rank  1 Group  1")

    assert len(found.all("nccl.busbw", groups=2)) == 6
    assert "2 separate groups" in found.warnings


def test_the_json_report_counts_every_gpu_of_every_process(sample):
    found = sample("nccl-tests/report.json")

    assert found.values("nccl.ranks", collective="alltoall") == [8]
    assert found.values("nccl.busbw", size=4096) == [0.175, 0.14]
    assert found.values("nccl.wrong") == [12, None]
    assert found.values("nccl.status") == ["fail"]
    assert "secret" not in str(found.observations)
