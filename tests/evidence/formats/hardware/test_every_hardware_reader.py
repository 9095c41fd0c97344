"""Promises that every hardware reader keeps, checked on all the synthetic samples."""

import random
from pathlib import Path

import pytest

from evidence.errors import UnreadableOutput
from evidence.formats import FORMATS, fabric, hardware, read_file
from evidence.formats.cleaning import without_escapes
from evidence.formats.reader import Collector, Match
from evidence.formats.text import Text
from evidence.metrics import METRICS
from evidence.outputs import Ending, OutputKind, Severity

FOLDER = Path(__file__).parent.parent / "samples"
READERS = (*hardware.FORMATS, *fabric.FORMATS)
SAMPLES = sorted(path for format in READERS for path in (FOLDER / format.id).iterdir())
each_sample = pytest.mark.parametrize("path", SAMPLES, ids=lambda p: f"{p.parent.name}/{p.name}")


def content(path):
    return without_escapes(path.read_text(encoding="utf-8"))


def observations(format, text):
    lines = list(enumerate(text.removesuffix("\n").split("\n"), start=1))
    found = Collector()
    try:
        format.read(Text(lines, terminated=text.endswith("\n")), found)
    except UnreadableOutput:
        return []
    return [observation for batch in found.batches() for observation in batch.observations()]


def test_every_format_has_a_sample():
    assert {path.parent.name for path in SAMPLES} == {format.id for format in READERS}


@each_sample
def test_a_sample_is_read_without_warnings_into_declared_metrics(path):
    reading = read_file(path)

    assert reading.format == path.parent.name
    assert reading.warnings == ()
    assert {o["metric"] for o in reading.observations()} <= set(FORMATS[reading.format].metrics)
    assert len(reading) > 0 or path.name == "quiet.log"
    assert all(1 <= o["line"] <= content(path).count("\n") for o in reading.observations())


def test_every_format_states_its_kind_and_declared_metrics():
    for format in READERS:
        assert format.kind is not OutputKind.TABLE
        assert (format.kind is OutputKind.BENCHMARK) == (format.id == "iperf3")
        assert set(format.metrics) <= METRICS.keys()


@each_sample
def test_a_whole_sample_is_covered_with_nothing_left_out(path):
    text = Text(list(enumerate(content(path).splitlines(), start=1)))

    coverage = FORMATS[path.parent.name].read(text, Collector())

    assert coverage.ending is not Ending.CUT
    assert Severity.LEFT_OUT not in {problem.severity for problem in coverage.problems}


def test_no_reader_is_sure_of_another_tools_output():
    claims = [
        (format.id, path.name)
        for path in sorted(FOLDER.glob("*/*"))
        for format in READERS
        if format.id != path.parent.name
        and format.recognise(path.read_text(errors="replace")) >= Match.LIKELY
    ]

    assert claims == []


@each_sample
def test_cutting_a_sample_never_changes_a_value(path):
    format, text = FORMATS[path.parent.name], content(path)
    whole = {}
    for o in observations(format, text):
        whole.setdefault((o["metric"], o["line"], o["value"], o["unit"]), []).append(o["labels"])
    # Most damage is done near the end of a line, where the values are.
    ends = [at for at in range(len(text)) if "\n" in text[at : at + 4]]
    rng = random.Random(1)

    for end in rng.sample(ends, min(len(ends), 60)) + rng.sample(range(len(text)), 20):
        for o in observations(format, text[:end]):
            # A failure is reported even if its wording is cut.
            if o["metric"] not in ("tool.error", "gpu.device_id"):
                labels = {name: x for name, x in o["labels"].items() if name != "message"}
                originals = whole.get((o["metric"], o["line"], o["value"], o["unit"]), [])
                assert any(labels.items() <= x.items() for x in originals), (text[:end][-80:], o)


@each_sample
def test_a_damaged_sample_never_crashes_its_reader(path):
    format, text = FORMATS[path.parent.name], content(path)
    junk = ["", "\n", "|", ":", ",", '"', "{", "]", "<", " ", "²", "٣", "9" * 5000, "N/A", "-1e999"]
    rng = random.Random(2)

    for _ in range(25):
        damaged = text
        for _ in range(rng.randint(1, 6)):
            at = rng.randrange(len(damaged) + 1)
            damaged = damaged[:at] + rng.choice(junk) + damaged[at + rng.choice([0, 1, 8, 60]) :]
        assert format.recognise(damaged) in Match
        assert {o["metric"] for o in observations(format, damaged)} <= set(format.metrics)


@each_sample
def test_a_time_on_every_line_changes_no_value(path, parse):
    def values(text):
        return [(o["metric"], o["value"], o["line"]) for o in parse(text).observations]

    stamped = "".join(f"2026-03-02T10:00:00Z {line}" for line in content(path).splitlines(True))

    assert values(stamped) == values(content(path))
