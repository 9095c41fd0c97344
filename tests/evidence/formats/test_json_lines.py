import json

import pytest

from evidence.errors import UnreadableOutput
from evidence.formats.json_lines import MAX_DEPTH, documents
from evidence.formats.reader import Collector
from evidence.formats.text import Text

DATA = {
    "name": 'a "b" é',
    "jobs": [{"bw": 1234, "ok": True}, {"bw": -5.5e-7, "note": None}],
    "e": {},
}


def load(source):
    found = Collector()
    text = Text(list(enumerate(source.split("\n"), start=1)), terminated=source.endswith("\n"))
    return list(documents(text, found)), found


def is_part_of(part, whole):
    if isinstance(part, dict):
        return all(is_part_of(value, whole[key]) for key, value in part.items())
    if isinstance(part, list):
        return all(map(is_part_of, part, whole))
    return part == whole


@pytest.mark.parametrize("indent", [None, 0, 2])
def test_documents_are_found_among_other_output(indent):
    body = json.dumps(DATA, indent=indent)

    nodes, found = load(f"[INFO] starting {{x}}\n{body}{body}\n[0] done\n{body} bye\n")

    assert [node.value for node in nodes] == [DATA] * 3
    assert not found.warnings


def test_every_value_knows_its_line():
    (root,), _ = load("note\n" + json.dumps(DATA, indent=1))

    assert [job["bw"].line for job in root["jobs"]] == [6, 10]
    assert root["name"].line == 3


def test_what_is_not_there_is_absent():
    (root,), _ = load(json.dumps(DATA))

    assert not root["jobs"][7]["bw"]["x"].present
    assert root["jobs"][1]["note"].present
    assert root["jobs"][0]["ok"].number is None
    assert root["jobs"][0].first("bandwidth", "bw").number == 1234
    assert list(root["name"]) == list(root["jobs"].items()) == []


@pytest.mark.parametrize("spelling", ["NaN", "-Infinity", "-nan", "inf", "1e999", "9" * 5000])
def test_numbers_that_are_not_finite_are_unavailable(spelling):
    (root,), found = load(f'{{"a": {spelling}, "b": 2}}')

    assert (root["a"].number, root["b"].number, found.is_cut_off) == (None, 2, False)


@pytest.mark.parametrize("indent", [None, 2])
def test_a_cut_anywhere_is_reported_and_changes_no_value(indent):
    source = json.dumps(DATA, indent=indent)
    for length in range(1, len(source)):
        (root,), found = load(source[:length])

        assert found.is_cut_off
        assert not root.complete
        assert is_part_of(root.value, DATA)
    assert root.value == DATA


def test_a_broken_line_does_not_lose_the_next():
    nodes, found = load('{"a": 1, "b": 2\n{"a": "x\n{"a": 3}\n')

    assert [node.value for node in nodes] == [{"a": 1}, {}, {"a": 3}]
    assert "line 1" in found.warnings[0]


@pytest.mark.parametrize("depth", [MAX_DEPTH + 1, 100_000])
@pytest.mark.parametrize("gap", ["", "\n"])
def test_absurd_nesting_is_refused(depth, gap):
    with pytest.raises(UnreadableOutput, match="nested"):
        load(f'{{"a":{gap}' * depth + "1" + "}" * depth)
