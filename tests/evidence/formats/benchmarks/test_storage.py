"""Synthetic samples in the layouts of fio 3.33 and 2.16, IOR 4.0 and 3.0, and mdtest 4.0."""

import json

import pytest

from evidence.formats import FORMATS
from evidence.outputs import Ending, Severity

FIO = "fio/mixed.txt"
MDTEST = "mdtest/rates-and-times.txt"


def test_fio_units_change_line_by_line(sample):
    found = sample(FIO)

    assert found.quantities("storage.bandwidth") == [(126, "MiB/s"), (820, "KiB/s")]
    assert found.values("storage.iops") == [32300, 205]
    assert found.quantities("storage.latency", stat="max") == [(1250500, "ns"), (35, "ms")]
    assert found.quantities("storage.latency", percentile=50) == [(58, "us")]
    assert found.values("storage.status", test="scratch") == ["pass"]


def test_a_fio_job_with_an_error_fails(sample):
    found = sample(FIO, "err= 0: pid", "err= 5 (file:io_u.c:1, func=io_u error): pid")

    assert found.values("storage.status") == ["fail"]


def test_fio_2_json_is_in_kibibytes_and_microseconds(sample):
    found = sample("fio/version-2.json")

    assert found.quantities("storage.bandwidth") == [(204800, "KiB/s")]
    assert found.all("storage.bandwidth")[0]["line"] == 10
    assert found.values("storage.latency") == [40, 950, 155.25, 620]
    assert found.quantities("storage.latency", percentile="99.9") == [(620, "us")]
    assert found.values("storage.status") == ["warn"]


def test_fio_3_json_is_in_nanoseconds(sample):
    found = sample("fio/version-2.json", '"clat"', '"lat_ns"')

    assert found.quantities("storage.latency", kind="lat", stat="avg") == [(155.25, "ns")]


def test_ior_reads_each_summary_by_its_own_header(sample):
    found = sample("ior/two-runs.txt")

    assert found.values("storage.bandwidth", stat="avg") == [8900.5, 11500.5]
    assert found.values("storage.iops", stat="avg") == [4450.25]
    assert found.values("storage.tasks") == [32, 8]
    assert found.values("storage.status", repeat=1) == ["pass"]
    assert found.values("storage.status", repeat=2) == ["fail"]


def test_mdtest_times_are_not_rates(sample):
    found = sample(MDTEST)

    assert found.values("storage.metadata_rate", stat="avg") == [40125.25, None]
    assert found.values("storage.metadata_rate", operation="file_creation", stat="min") == [
        39000.375
    ]
    assert found.values("storage.tasks") == [48]
    assert found.values("storage.status") == ["pass"]


def test_mdtest_that_finishes_after_an_error_fails(sample):
    found = sample(MDTEST, "SUMMARY rate", "ERROR: verifying the data on read\nSUMMARY rate")

    assert found.values("storage.status") == ["fail"]


def fio_report(elapsed=60, start=1772445600, options=None, **more):
    figures = {"io_bytes": 1, "bw": elapsed, "runtime": 1000 * elapsed}
    job = {"jobname": "scratch", "error": 0, "elapsed": elapsed, "read": figures, **more}
    report = {"fio version": "fio-3.36", "timestamp": start + elapsed}
    return json.dumps({**report, "global options": options or {}, "jobs": [job]}) + "\n"


def ior_run(middle="", end="Finished            : Mon Mar  2 10:05:00 2026\n"):
    return (
        "IOR-4.0.0: MPI Coordinated Test of Parallel I/O\n"
        "Began               : Mon Mar  2 10:00:00 2026\n"
        "Machine             : Linux rack-1\n"
        f"{middle}Summary of all tests:\n"
        "Operation   Max(MiB)   Min(MiB)  Mean(MiB)\n"
        f"write        9100.25    8700.75    8900.50\n{end}"
    )


def sizes(moved):
    return (
        "WARNING: Expected aggregate file size       = 4096.\n"
        "WARNING: Stat() of aggregate file size      = 1024.\n"
        f"WARNING: Using actual aggregate bytes moved = {moved}.\n"
    )


@pytest.mark.parametrize(("group", "seconds"), [(0, 60.001), (1, 120.002)])
def test_fio_groups_run_in_a_row_and_their_jobs_together(read, source, group, seconds):
    start, status = source(FIO).split("Run status")
    second = start[start.index("scratch: (groupid") :].replace("groupid=0", f"groupid={group}")

    coverage = read("fio", f"{start}{second}Run status{status}").coverage

    assert coverage.span.seconds == pytest.approx(seconds)
    assert coverage.span.last.isoformat() == "2026-03-02T10:00:00"
    assert (coverage.ending, coverage.problems) == (Ending.WHOLE, ())


def test_a_second_fio_run_that_never_reports_is_a_cut(read, source):
    assert read("fio", source(FIO) + source(FIO).partition("\n")[0] + "\n").is_cut_off


def test_fio_reports_of_a_run_in_progress_give_way_to_its_last(read):
    progress = read("fio", fio_report(30, eta=30) + fio_report(60))
    two_runs = read("fio", fio_report(30, eta=30) + fio_report(60, start=1772445700))

    assert (progress.values("storage.bandwidth"), progress.coverage.span.seconds) == ([60], 60)
    assert (two_runs.values("storage.bandwidth"), two_runs.coverage.span.seconds) == ([30, 60], 90)


def test_fio_with_error_0_can_still_have_failed(read, sample):
    ignored = "     errors    : total=3, first_error=5/<Input/output error>\n  fsync/"

    assert read("fio", fio_report(total_err=3)).values("tool.error") == ["3 I/O errors"]
    assert sample(FIO, "  fsync/", ignored).problems(Severity.FAILED)
    assert read("fio", fio_report(options={"ioengine": "null"})).problems(Severity.FAILED)
    assert sample(FIO, "libaio", "null").problems(Severity.FAILED)


def test_fio_names_its_clients_and_options(read):
    total = fio_report(jobname="All clients", hostname="rack-2")

    found = read("fio", fio_report(hostname="rack-1", options={"direct": "0"}) + total)

    assert (found.coverage.hosts, found.settings) == (("rack-1",), {"direct": "0"})


def test_a_damaged_fio_line_is_left_out(read, sample, source):
    terse = source("fio/terse.txt")

    assert sample(FIO, "BW=820KiB/s", "BW=8").problems(Severity.LEFT_OUT)
    assert read("fio", f"{terse}{terse[:40]}\n").problems(Severity.LEFT_OUT)


def test_ior_names_its_machine_and_time(read):
    coverage = read("ior", ior_run()).coverage

    assert (coverage.hosts, coverage.span.seconds) == (("rack-1",), 300)
    assert (coverage.ending, coverage.problems) == (Ending.WHOLE, ())


@pytest.mark.parametrize("after", ["", ior_run()])
def test_an_ior_run_that_does_not_finish_is_cut(read, after):
    assert read("ior", ior_run(end="") + after).is_cut_off


@pytest.mark.parametrize(
    ("lines", "has_failed"),
    [
        (sizes(2048), True),
        ("WARNING: fsync(17) failed\n", True),
        ("api                 : DUMMY\n", True),
        (sizes(4096), False),
        (sizes(2048) + "WARNING: Maybe caused by deadlineForStonewalling\n", False),
        ("ERROR: ld.so: object 'libdarshan.so' cannot be preloaded: ignored.\n", False),
    ],
)
def test_iors_warnings_are_told_apart(read, lines, has_failed):
    assert bool(read("ior", ior_run(lines)).problems()) == has_failed


def test_mdtest_dates_have_the_month_first(read, source):
    span = read("mdtest", f"-- started at 03/02/2026 10:00:00 --\n{source(MDTEST)}").coverage.span

    assert (span.first.isoformat(), span.seconds) == ("2026-03-02T10:00:00", 300)


def test_mdtest_counts_operations_that_failed(sample):
    found = sample(MDTEST, "SUMMARY rate", "WARNING: unable to stat file /x/f.0\nSUMMARY rate")

    assert found.values("storage.status") == ["fail"]


def test_an_unfinished_mdtest_is_not_hidden_by_the_next(read, source):
    assert read("mdtest", source(MDTEST).partition("-- finished")[0] + source(MDTEST)).is_cut_off


@pytest.mark.parametrize("format", ["fio", "ior", "mdtest"])
def test_another_programs_error_is_not_a_storage_failure(format):
    assert not FORMATS[format].failure_lines.search("ERROR: pip could not install a package")
