"""Synthetic samples: STREAM 5.10, TheBandwidthBenchmark, BabelStream 5, likwid 5.2, HPL 2.3."""

import pytest

HPL = "hpl/sweep-with-failure.out"


def test_stream_reports_its_best_rate_and_its_check(sample):
    found = sample("stream/validates.txt")

    assert found.quantities("stream.bandwidth", kernel="triad") == [(223125.5, "MB/s")]
    assert found.values("stream.status") == ["pass"]


def test_stream_fails_when_validation_does(sample):
    found = sample("stream/validates.txt", "Solution Validates", "Failed Validation on array a[]")

    assert found.values("stream.status") == ["fail"]


def test_byte_and_flop_rates_keep_their_printed_units(sample):
    found = sample("thebandwidthbenchmark/gigabytes.txt")

    assert found.quantities("stream.bandwidth", kernel="triad") == [(120.75, "GB/s")]
    assert found.quantities("stream.flop_rate", kernel="striad") == [(63.25, "GFlop/s")]
    assert found.values("stream.flop_rate", kernel="copy") == [None]


def test_babelstream_keeps_runs_and_units_apart(sample):
    found = sample("babelstream/two-runs.txt")

    assert found.quantities("stream.bandwidth", repeat=2) == [(668750.625, "MiB/s")]
    assert found.values("stream.bandwidth", repeat=1) == [701250.125, 688500.375]
    assert found.values("stream.status") == found.values("stream.status", repeat=2) == ["fail"]


def test_babelstream_csv_leaves_out_the_set_up_phases(sample):
    assert sample("babelstream/one-run.csv").quantities("stream.bandwidth") == [(1.25e6, "MB/s")]


def test_likwid_names_each_kernel(sample):
    found = sample("likwid-bench/two-kernels.txt")

    assert found.quantities("stream.bandwidth", kernel="stream_avx") == [(181503, "MB/s")]
    assert found.values("stream.flop_rate") == [15125.25, None]


def test_each_hpl_result_has_its_own_check(sample):
    found = sample(HPL)

    assert found.values("hpl.rate") == [2020.3, 108000]
    assert found.values("hpl.rate_per_gpu", n=90000, nb=1024, p=2, q=2) == [27000]
    assert found.values("hpl.residual") == [0.0025, None]
    assert found.values("hpl.status", n=50000) == ["pass"]
    assert found.values("hpl.status", n=90000) == ["fail"]


def test_a_failure_that_only_the_tally_shows_is_reported(sample):
    found = sample(HPL, "...... FAILED", "")

    assert found.values("hpl.status") == ["pass", "fail"]
    assert [problem.metrics for problem in found.problems("left_out")] == [None]


def test_a_loose_threshold_does_not_pass_a_wrong_answer(sample):
    found = sample(HPL, "2.50000000e-03", "2.50000000e+03")

    assert [problem.line for problem in found.problems("failed")] == [6, 9]


def test_hpl_states_its_host_and_when_it_ran(sample):
    said = (
        "2.0203e+03\nHPL_pdgesv() start time Mon Mar  2 10:00:00 2026\n"
        "HPL_pdgesv() end time   Mon Mar  2 10:00:41 2026\nrack-1 : Column=001024 Fraction=0.5"
    )

    coverage = sample(HPL, "2.0203e+03", said).coverage

    assert coverage.hosts == ("rack-1",)
    assert (coverage.span.last - coverage.span.first).seconds == 41
    assert sample(HPL).coverage.span.seconds == 45.75


@pytest.mark.parametrize(("ticks", "problems"), [(3, 1), (13558, 0)])
def test_a_stream_test_too_short_to_time_is_doubted(sample, ticks, problems):
    found = sample("stream/validates.txt", "Function", f"   (= {ticks} clock ticks)\nFunction")

    assert len(found.problems()) == problems


@pytest.mark.parametrize(("rows", "ending"), [(1, "cut"), (3, "cut"), (4, "cut"), (5, "whole")])
def test_babelstream_is_whole_only_with_its_last_kernel(read, rows, ending):
    start = "BabelStream\nRunning kernels 100 times\nPrecision: float\n"
    header = "Function MBytes/sec Min (sec) Max Average\n"
    kernels = ("Copy", "Mul", "Add", "Triad", "Dot")[:rows]

    found = read("babelstream", start + header + "".join(f"{k} 9.5 1 1 1\n" for k in kernels))

    assert found.coverage.ending == ending
    assert found.settings == {"precision": "fp32"}
