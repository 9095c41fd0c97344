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


def test_ranks_state_their_hosts_and_cards(sample):
    coverage = sample(NEW, "rack-1 device  1", "rack-2 device  0").coverage

    assert coverage.hosts == ("rack-1", "rack-2")
    assert [(host, card.index, card.bus_id) for host, card in coverage.cards] == [
        ("rack-1", "0", "0000:17:00.0"),
        ("rack-2", "0", "0000:2a:00.0"),
    ]
    assert (coverage.ending, coverage.problems) == ("whole", ())


def test_tasks_that_each_see_one_card_are_told_apart_by_its_address(sample):
    cards = sample(NEW, "device  1", "device  0").coverage.cards

    assert [card.key for _, card in cards] == ["0000:17:00.0", "0000:2a:00.0"]


def test_the_json_report_states_its_hosts_cards_and_times(sample):
    times = '"start_time":"2026-03-02 10:00:00","end_time":"2026-03-02 10:02:00","version"'

    coverage = sample("nccl-tests/report.json", '"version"', times).coverage

    assert (coverage.hosts, len(coverage.cards)) == (("rack-1", "rack-2"), 8)
    assert (coverage.span.last - coverage.span.first).seconds == 120


def test_a_rows_time_stamp_dates_the_run(sample):
    found = sample(NEW, "14.94       0", "14.94       0  2026-03-02 10:00:05")

    assert found.coverage.span.first.isoformat() == "2026-03-02T10:00:05"
    assert found.problems() == []


def test_separate_jobs_in_one_log_are_not_one_collective(sample):
    found = sample(NEW, "Rank  1 Group  0 Pid   7001 on     rack-1", "Rank  0 on rack-2")

    assert found.values("nccl.ranks") == [1]
    assert found.problems("failed")


def test_groups_that_stay_inside_their_hosts_do_not_test_the_fabric(sample):
    found = sample(NEW, "Rank  1 Group  0 Pid   7001 on     rack-1", "Rank  1 Group  1 on rack-2")

    assert found.problems("failed")


@pytest.mark.parametrize(
    ("old", "new"), [("validation: 1", "validation: 0"), ("       0", "     N/A")]
)
def test_ok_without_validation_vouches_for_no_values(sample, old, new):
    (problem,) = sample(NEW, old, new).problems()

    assert problem.metrics == {"nccl.status", "nccl.wrong", "nccl.max_error"}


def test_a_json_report_without_validation_vouches_for_no_values(read, source):
    report = source("nccl-tests/report.json").replace("12.000000", "null")

    (problem,) = read("nccl-tests", report.replace('"count":1,', '"count":0,')).problems()

    assert "nccl.status" in problem.metrics


def test_a_ucx_warning_inside_a_row_loses_nothing(sample):
    warning = "[1772445900.123456] [rack-1:7001 :0] ib_md.c:9 UCX WARN fork\n"

    found = sample(NEW, "14.68       0", f"14.68       0{warning}")

    assert found.values("nccl.busbw", size=2**20) == [14.68, 14.94]
    assert found.problems() == []


def test_a_row_behind_another_message_is_not_passed_over(sample):
    assert sample(NEW, "     1048576 ", "a warning     1048576 ").problems("left_out")
