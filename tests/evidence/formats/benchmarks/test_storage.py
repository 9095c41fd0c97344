"""Synthetic samples in the layouts of fio 3.33 and 2.16, IOR 4.0 and 3.0, and mdtest 4.0."""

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
