import re

import pytest

from evidence.formats import last_line
from evidence.formats.reader import Format, Match
from evidence.formats.text import Text
from tests.evidence.formats.saving import BOOT, read, values


def read_rates(text, found):
    for number, line in text.lines():
        if rate := re.match(r"\w+ +([\d.]+)(?: GB/s)?", line):
            found.add("app.rate", float(rate[1]), line=number)
        if "failed" in line:
            found.add("tool.error", line, line=number)


TRUSTING = Format("trusting", "", "", {}, lambda head: Match.NO, read_rates)


@pytest.mark.parametrize(
    ("lines", "expected", "cut_off"),
    [
        (["copy 1980", "scale 19"], [1980], True),
        (["copy 10.25", "scale 11.2"], [10.25], True),
        (["copy 10.25", "scale 11.25"], [10.25, 11.25], False),
        (["copy   1980", "scale   990"], [1980, 990], False),
        (["copy   1980", "scale   99"], [1980], True),
        (["copy 1980", "scale 19 GB/s"], [1980, 19], False),
        (["copy 1980", "done"], [1980], False),
    ],
)
def test_a_last_value_stays_only_if_something_shows_it_whole(lines, expected, cut_off):
    found = last_line.read(TRUSTING, Text(list(enumerate(lines, 1)), terminated=False))

    assert found.batches()[0].values.tolist() == expected
    assert found.is_cut_off == cut_off


def test_a_failure_on_a_cut_line_still_counts():
    found = last_line.read(TRUSTING, Text([(1, "copy 19 failed at 4")], terminated=False))
    cut = last_line.read(TRUSTING, Text([(1, "failed 4")], terminated=False))

    assert [batch.metric for batch in found.batches()] == ["app.rate", "tool.error"]
    assert [batch.metric for batch in cut.batches()] == ["tool.error"]


@pytest.mark.parametrize("ending", ["Xid (PCI:0000:3b:00): 4", "Xid (PCI:0000:3b"])
def test_a_log_cut_inside_an_event_is_no_evidence_of_silence(ending):
    reading = read(f"{BOOT}[ 9120.331000] NVRM: {ending}")

    assert values(reading) == []
    assert reading.sections[0].cut_off
    assert not reading.sections[0].watches


def test_an_event_cut_after_its_code_is_still_reported():
    assert values(read(f"{BOOT}[ 9120.331000] NVRM: Xid (PCI:0000:3b:00): 48, pid=8")) == [48]
