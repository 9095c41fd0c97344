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
    assert not found.is_cut_off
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
            assert {
                o["metric"] for o in read(format.id, text).observations
            } <= format.metrics.keys()


def test_a_launcher_that_reports_a_crash_is_a_tool_error(read, source):
    crash = "srun: error: rack-2: tasks 4-7: Exited with exit code 1"

    found = read("osu", f"{source('osu/three-tests.txt')}{crash}\n")

    assert found.values("tool.error") == [crash]


@pytest.mark.parametrize(("ending", "values"), [("3.75", [3.75]), ("3.7", []), ("3", [])])
def test_a_final_number_without_a_newline_counts_only_if_it_is_whole(read, ending, values):
    found = read("osu", f"# Size  Latency (us)\n8  {ending}")

    assert found.values("mpi.latency") == values
    assert found.is_cut_off == (not values)
