"""Whatever happens to a sample on its way to an upload, no value that is still reported changes.

The samples are synthetic. Each is tried with a seeded choice of the alterations.
"""

import random
from functools import cache
from pathlib import Path

import pytest

from evidence.errors import UnreadableOutput
from evidence.formats import FORMATS
from tests.evidence.formats.alterations import (
    PREFIXES,
    RE_ENCODINGS,
    changed_by_cut,
    stated,
    with_prefix,
)
from tests.evidence.formats.saving import read

SAMPLES = sorted(Path(__file__).parent.glob("samples/*/*"))
each_sample = pytest.mark.parametrize("path", SAMPLES, ids=lambda p: f"{p.parent.name}/{p.name}")


@cache
def original(path):
    text = path.read_bytes().decode()
    return text, read(text)


def dice_for(path):
    return random.Random(f"{path.parent.name}/{path.name}")


def test_every_format_has_a_sample():
    assert {path.parent.name for path in SAMPLES} == FORMATS.keys()


@each_sample
def test_a_sample_is_one_output_of_its_format(path):
    _, reading = original(path)

    assert {output.format for output in reading.outputs} == {path.parent.name}
    assert reading.damaged == ()


@each_sample
def test_re_encoding_changes_nothing(path):
    text, whole = original(path)

    for name in dice_for(path).sample(sorted(RE_ENCODINGS), 2):
        assert stated(read(RE_ENCODINGS[name](text))) == stated(whole), name


def test_a_tools_csv_may_have_been_through_a_spreadsheet():
    text, whole = original(Path(__file__).parent / "samples/locust/run_stats.csv")
    header, rows = text.split("\n", 1)

    assert stated(read(f"{header.upper().replace(',', ' , ')}\n{rows}")) == stated(whole)


@each_sample
def test_a_prefix_changes_nothing(path):
    text, whole = original(path)

    for name in dice_for(path).sample(sorted(PREFIXES), 3):
        assert stated(read(with_prefix(name, text))) == stated(whole), name


@each_sample
def test_a_cut_changes_no_value_that_is_still_reported(path, caplog):
    caplog.set_level("INFO", "evidence.formats")
    text, whole = original(path)
    dice = dice_for(path)
    ends = [at for at, character in enumerate(text) if character == "\n"] or [len(text)]
    cuts = [dice.randrange(len(text)), *(dice.choice(ends) - lost for lost in (1, 2, 3))]

    for cut in cuts:
        try:
            reading = read(text[: max(cut, 0)])
        except UnreadableOutput:
            continue
        # A table's last cell is read if nothing shows it to be cut, and a warning then quotes it.
        if reading.format == path.parent.name and "read as" not in "".join(reading.warnings):
            assert changed_by_cut(whole, reading) == [], cut
    assert caplog.records == [], "a reader crashed"
