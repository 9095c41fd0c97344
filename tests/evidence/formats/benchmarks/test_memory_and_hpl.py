"""Synthetic samples: STREAM 5.10, TheBandwidthBenchmark, BabelStream 5, likwid 5.2, HPL 2.3."""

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
    assert "no residual check" in found.warnings
