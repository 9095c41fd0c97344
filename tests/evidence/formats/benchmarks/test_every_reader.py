"""Promises that every benchmark reader keeps, tried on all the synthetic samples."""

import random
from contextlib import suppress
from pathlib import Path

import pytest

from evidence.errors import UnreadableOutput
from evidence.formats import FORMATS as ALL_FORMATS
from evidence.formats.benchmarks import FORMATS

SAMPLES = Path(__file__).parent.parent / "samples"
NAMES = [f"{f.id}/{path.name}" for f in FORMATS for path in sorted((SAMPLES / f.id).iterdir())]
DEBRIS = [
    "",
    " ",
    "\n",
    "-",
    "nan",
    "9" * 400,
    "²",
    "1e999",
    '"',
    "{",
    "[]",
    "null",
    "|",
    ":",
    "\0",
]

each_sample = pytest.mark.parametrize("name", NAMES)


@each_sample
def test_a_sample_is_claimed_most_surely_by_its_own_reader(name, source):
    matches = {id: format.recognise(source(name)) for id, format in ALL_FORMATS.items()}

    assert matches.pop(name.partition("/")[0]) > max(matches.values())


@each_sample
def test_every_observation_is_declared_and_has_its_line(name, sample, source):
    found = sample(name)

    assert found.observations
    assert found.coverage.ending != "cut"
    assert not found.problems("left_out")
    for observation in found.observations:
        assert observation["metric"] in ALL_FORMATS[name.partition("/")[0]].metrics
        assert 1 <= observation["line"] <= source(name).count("\n")


@each_sample
def test_a_cut_changes_no_value(name, read, sample, source):
    whole, text = sample(name).observations, source(name)
    for length in random.Random(name).sample(range(len(text)), min(len(text), 150)):
        for kept in read(name.partition("/")[0], text[:length]).observations:
            assert kept["metric"] == "tool.error" or any(
                all(kept[key] == original[key] for key in ("metric", "value", "unit", "line"))
                and kept["labels"].items() <= original["labels"].items()
                for original in whole
            ), f"cut at {length}: {kept}"


@each_sample
def test_damaged_output_yields_declared_metrics_or_a_refusal(name, read, source):
    format, chance = ALL_FORMATS[name.partition("/")[0]], random.Random(name)
    for _ in range(40):
        text = source(name)
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(DEBRIS) + text[at + chance.randrange(12) :]
        format.recognise(text)
        with suppress(UnreadableOutput):
            metrics = {o["metric"] for o in read(format.id, text).observations}
            assert metrics <= set(format.metrics)


def test_a_launcher_that_reports_a_crash_is_a_tool_error(read, source):
    crash = "srun: error: rack-2: tasks 4-7: Exited with exit code 1"

    found = read("osu", f"{source('osu/three-tests.txt')}{crash}\n")

    assert found.values("tool.error") == [crash]


@pytest.mark.parametrize(("ending", "values"), [("3.75", [3.75]), ("3.7", []), ("3", [])])
def test_a_final_number_without_a_newline_counts_only_if_it_is_whole(read, ending, values):
    found = read("osu", f"# Size  Latency (us)\n8  {ending}")

    assert found.values("mpi.latency") == values
    assert found.is_cut_off == (not values)


@pytest.mark.parametrize(
    ("format", "line"),
    [
        ("babelstream", "Validation failed on a[]. Average error 0.0312"),
        ("gpu-burn", 'Failure during compute: Error in "SGEMM": CUBLAS_STATUS_EXECUTION_FAILED'),
        ("gpu-burn", "read[3] error 0read[3] error 0"),
        ("hpl", "HPL ERROR from process # 0, on line 170 of function HPL_pdtest:"),
        ("imb", "Application error code 1 occurred"),
        ("nccl-tests", "rack-1: Test NCCL failure common.cu:9 'unhandled system error'"),
        ("nccl-tests", "srun: error: rack-2: tasks 4-7: Exited with exit code 1"),
        ("nvbandwidth", "ASSERT in expression h_errorFlag == 0 in void memcmpPattern()"),
        ("osu", "This test requires exactly two processes"),
        ("p2p-bandwidth-latency", "Cuda failure p2pBandwidthLatencyTest.cu:9: 'unknown error'"),
        ("perftest", " Completion with error at client"),
    ],
)
def test_a_failure_is_known_on_standard_error(format, line):
    assert ALL_FORMATS[format].failure_lines.search(f"Starting\n{line}\n")


@pytest.mark.parametrize("format", FORMATS, ids=lambda format: format.id)
def test_a_build_log_holds_no_failure_of_a_benchmark(format):
    log = (
        "Error: no such option\nERROR: pip could not find a version\nUnable to open the cache\n"
        "Failed to create a link\nValidation failed for field name\nTest failure in setup\n"
    )

    assert not (format.failure_lines and format.failure_lines.search(log))


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("babelstream/two-runs.txt", "701250.125"),
        ("hpl/sweep-with-failure.out", "2.0203e+03"),
        ("imb/three-benchmarks.txt", "3.05"),
        ("likwid-bench/two-kernels.txt", "181503.00"),
        ("nccl-tests/all-reduce.log", "14.68"),
        ("nvbandwidth/two-cards.txt", "26.25"),
        ("osu/three-tests.txt", "812.25"),
        ("p2p-bandwidth-latency/two-cards.txt", "24.50"),
        ("perftest/bandwidth-and-latency.txt", "45250.75"),
        ("stream/validates.txt", "223125.5"),
    ],
)
def test_a_row_broken_by_another_message_is_not_passed_over(sample, name, cell):
    assert not sample(name).problems("left_out")
    assert sample(name, cell, f"{cell}[warn] cannot pin memory\n").problems("left_out")


@pytest.mark.parametrize(
    ("name", "last"),
    [
        ("hpl/sweep-with-failure.out", "PASSED\n"),
        ("imb/three-benchmarks.txt", "1092.27\n"),
        ("likwid-bench/two-kernels.txt", "15125.25\n"),
        ("nvbandwidth/two-cards.txt", "13.50\n"),
        ("osu/three-tests.txt", "Validation\n"),
        ("p2p-bandwidth-latency/two-cards.txt", "1.55\n"),
        ("perftest/bandwidth-and-latency.txt", "[Mpps]\n"),
        ("stream/validates.txt", "0.011100\n"),
    ],
)
def test_a_whole_run_does_not_hide_the_cut_one_before_it(read, source, name, last):
    format, start = name.partition("/")[0], "".join(source(name).partition(last)[:2])

    assert read(format, start).coverage.ending == "cut"
    assert read(format, start + source(name)).coverage.ending == "cut"
