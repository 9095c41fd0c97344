from pathlib import Path

import pytest

from evidence import read_file

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.mark.parametrize(
    ("sample", "metric", "labels", "expected"),
    [
        ("fio/terse.txt", "storage.bandwidth", {}, (2_048_000, "KiB/s")),
        ("fio/terse.txt", "storage.latency", {"percentile": "99"}, (880, "us")),
        ("k6/console.txt", "serve.latency", {"stat": "max"}, (1.5, "s")),
        ("k6/console.txt", "serve.error_rate", {}, (1 / 40_000, None)),
        ("locust/console.txt", "serve.latency", {"percentile": "95"}, (790, "ms")),
        ("locust/console.txt", "serve.failures", {}, (6, None)),
        ("perftest/report.json", "rdma.bandwidth", {"stat": "avg"}, (391.25, "Gb/s")),
        ("sacct/jobs.json", "job.exit_code", {"job": "812"}, ("3:0", None)),
    ],
)
def test_a_tools_other_layout_gives_the_same_metrics(sample, metric, labels, expected):
    found = {
        (row["value"], row["unit"])
        for row in read_file(SAMPLES / sample).observations()
        if row["metric"] == metric and labels.items() <= row["labels"].items()
    }

    assert found == {expected}
