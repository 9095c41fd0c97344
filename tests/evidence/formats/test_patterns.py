import pytest

from evidence.errors import UnknownFormat, UnreadableOutput
from evidence.formats.patterns import LinePattern
from tests.evidence.formats.saving import TABLE, facts, prefixed, read, values

RATE = LinePattern(r"^pass (?P<step>\d+): (?P<value>\S+) img/s", "app.rate", "img/s")
LOG = "Starting\npass 1: 910.5 img/s\nSaving\npass 2: nan img/s\npass 3: 1,204.5 img/s\n"


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        (r"rate (\d+)", "needs a group named value"),
        (r"(?P<value>\d+", "not valid"),
        (r"(?<=rate )(?P<value>\d+)", "no look-ahead"),
        (r"(?P<value>\d*)", "matches an empty line"),
        (r"(?P<value>\w{1000}\d{1000}.{1000})", "too complex"),
        ("(?P<value>a)" + "b" * 1000, "longer than"),
    ],
)
def test_a_bad_pattern_is_refused_when_it_is_made(pattern, cause):
    with pytest.raises(ValueError, match=cause):
        LinePattern(pattern, "app.rate", None)


def test_a_log_that_no_reader_knows_gives_observations():
    reading = read(LOG, patterns=[RATE])

    rows = [(row["labels"], row["value"], row["line"]) for row in reading.observations()]
    assert reading.format == "pattern"
    assert rows == [({"step": "1"}, 910.5, 2), ({"step": "2"}, None, 4), ({"step": "3"}, 1204.5, 5)]
    assert reading.warnings == ()


def test_a_file_without_a_match_stays_unknown():
    with pytest.raises(UnknownFormat):
        read("Starting\n", patterns=[RATE])


@pytest.mark.parametrize("prefix", ["3: ", "2026-04-07 09:15:00 ", "gpu-01: ", "> "])
def test_an_anchored_pattern_sees_past_prefixes(prefix):
    assert values(read(prefixed(prefix, LOG), patterns=[RATE])) == [910.5, None, 1204.5]


def test_a_pattern_may_take_time_unit_and_labels_from_the_prefix():
    pattern = LinePattern(
        r"\[rank(?P<rank>\d+)\]:(?P<time>\S+) took (?P<value>[\d.]+) (?P<unit>\w+)", "app.t", None
    )

    reading = read("[rank2]:2026-04-07T09:15:00Z took 1.5 ms\n", patterns=[pattern])

    assert facts(reading) == [("app.t", (("rank", "2"),), 1.5, "ms", "2026-04-07T09:15:00+00:00")]


def test_what_a_reader_reported_is_not_repeated():
    text = r"gpu.power,(?P<value>[\d.]+)"
    patterns = [LinePattern(text, "gpu.power", "W"), LinePattern(text, "app.draw", "W")]

    reading = read(TABLE, patterns=patterns * 2)

    assert values(reading, "gpu.power") == values(reading, "app.draw") == [612.5, 598.25]


def test_an_unclear_value_names_its_line():
    with pytest.raises(UnreadableOutput, match=r"Line 1, pattern for app.rate: '1,204' could be"):
        read("pass 1: 1,204 img/s\n", patterns=[RATE])


@pytest.mark.parametrize("ending", ["9", "91.", "9.1e"])
def test_a_value_at_the_very_end_of_a_cut_file_is_left_out(ending):
    pattern = LinePattern(r"rate (?P<value>\d+(\.\d+)?)", "app.rate", None)

    reading = read(f"rate 905\nrate {ending}", patterns=[pattern])

    assert values(reading) == [905]
    assert reading.outputs[0].cut_off


def test_a_pattern_that_would_backtrack_for_ever_ends():
    pattern = LinePattern(r"(?P<value>(a+)+)$", "app.text", None)

    assert values(read("a" * 50_000 + "!\naa\n", patterns=[pattern])) == ["aa"]
