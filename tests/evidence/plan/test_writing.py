import io
import re

import jsonschema
import openpyxl
import pytest
import yaml

from evidence import EvidenceError
from evidence.documents.model import document_from
from evidence.documents.tree import load_tree
from evidence.metrics import METRICS
from evidence.plan import parse_plan, spreadsheet, starters
from evidence.plan.advice import before_signing, cautions
from evidence.plan.json_schema import plan_schema
from evidence.plan.obstacles import obstacles
from evidence.plan.questions import questions
from evidence.plan.requirement import Requirement
from evidence.plan.retelling import with_names
from tests.evidence.bench import table
from tests.evidence.plan.test_buyers_sheets import rows_of


def filled(name):
    source = re.sub(r"(at_least|at_most|equals|margin):\n", r"\1: 95 %\n", starters.source(name))
    return re.sub(r"(steps_per_night|per_gpu_hour|sha256|revision):\n", r"\1: 1000\n", source)


@pytest.mark.parametrize("name", starters.NAMES)
def test_a_starter_is_whole_but_for_its_thresholds(name):
    with pytest.raises(EvidenceError, match="has no value"):
        parse_plan(starters.source(name))
    given = [
        item.get(key)
        for item in load_tree(starters.source(name)).root["requirements"]
        for key in ("at_least", "at_most")
    ]
    assert set(given) <= {None, "0"}

    plan = parse_plan(filled(name))

    assert all(stage.command for stage in plan.stages.values())
    assert plan.artifacts
    assert all(
        r.metric in METRICS or plan.analysis_of(r.metric, r.stage[0]) for r in plan.requirements
    )
    assert list(cautions(plan)) == []
    jsonschema.validate(yaml.safe_load(filled(name)), plan_schema())


def test_the_schema_catches_an_unknown_key():
    with pytest.raises(jsonschema.ValidationError, match="stagez"):
        jsonschema.validate(yaml.safe_load(filled("cluster")) | {"stagez": 1}, plan_schema())


@pytest.mark.parametrize(
    ("stage", "words"),
    [
        ({"nodes": "n1"}, "only 1 of 2 nodes"),
        ({"profiled": True}, "is profiled"),
        ({}, "nothing checks"),
    ],
)
def test_cautions(bench, stage, words):
    bench.system("n[1-2]")
    bench.stage(**stage)
    bench.require("burn.rate", at_least=1)

    assert words in " ".join(cautions(parse_plan(bench.write_plan().read_text())))


@pytest.mark.parametrize(
    ("metric", "rule", "words"),
    [
        ("gpu.temperature", {"at_most": 83}, "such as °C, and its limit is 83"),
        ("nccl.busbw", {"at_least": "350 GB"}, "such as GB/s, and its limit is 350 GB"),
        ("nccl.busbw", {"equals": "> 2500 GB/s"}, "never equals the text"),
        ("burn.errors", {"at_most": "1 %"}, "is a plain number"),
        ("train.throughput", {"at_least": 900}, "such as 900 tokens/s"),
        ("gpu.temprature", {"at_most": "83 degC"}, "Did you mean “GPU temperature”"),
        ("nccl.busbw", {"at_least": "2800 Gb/s"}, None),
        ("nccl.busbw", {"at_least": "95 %", "relative_to": "peers"}, None),
        ("nccl.busbw", {"above": 0}, None),
        ("gpu.temperature", {"statistic": "count", "at_least": 100}, None),
        ("serve.error_rate", {"at_most": 0.01}, None),
        ("serve.error_rate", {"at_most": "1 %"}, None),
        ("rack.noise", {"at_most": "80 dB"}, None),
    ],
)
def test_a_rule_that_no_tool_can_pass_is_flagged(bench, metric, rule, words):
    bench.require(metric, **rule)

    found = obstacles(parse_plan(bench.write_plan().read_text()))

    assert len(found) == bool(words)
    assert all(words in one for one in found)


def test_a_plans_own_metric_is_said_to_need_a_table(bench):
    bench.require("rack.noise", at_most="80 dB")

    (note,) = before_signing(parse_plan(bench.write_plan().read_text()))

    assert note.startswith("No tool's output gives “rack.noise”.")


def imported(content):
    return [document_from(Requirement, item) for item in rows_of(content)]


@pytest.mark.parametrize("write", [spreadsheet.as_csv, spreadsheet.as_workbook])
def test_a_matrix_comes_back_from_a_spreadsheet_unchanged(write):
    tricky = "title: '=1+1'\n    spread: {between: gpus, at_most: 3 %}"
    plan = parse_plan(
        filled("nvidia-server").replace("title: Every card sustains its rate", tricky)
    )
    content = write(plan.as_json()["requirements"])

    assert imported(content) == list(plan.requirements)
    if write is spreadsheet.as_csv:
        assert b",=1+1" not in content
    else:
        sheet = openpyxl.load_workbook(io.BytesIO(content)).active
        assert not [cell for row in sheet for cell in row if cell.data_type == "f"]


CUSTOMERS = """Abnahme; Los 3

Check ID;Name;Phase;Quantity;Criterion;Unit;Mandatory;Source
C-1;Rate für alle;load;burn.rate;≥ 320,5;TFLOP/s;yes;Specification
O-1;Power;load;gpu.power;;;no;
"""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_customers_own_sheet(encoding):
    rate, power = imported(CUSTOMERS.encode(encoding))

    assert (rate.title, str(rate.at_least), power.informational) == (
        "Rate für alle",
        "320.5 TFLOP/s",
        True,
    )


def test_a_sign_in_words_eats_no_digit():
    rate, _ = imported(CUSTOMERS.replace("≥ 320,5", "min320,5").encode())

    assert str(rate.at_least) == "320.5 TFLOP/s"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("≥ 320,5", "320", "the least, the most"),
        ("≥ 320,5", "≥ 320 and ≥ 5", "twice"),
        ("yes", "maybe", "Must this be met"),
    ],
)
def test_a_cell_that_could_mean_two_things_is_asked_about(old, new, words):
    row, _ = rows_of(CUSTOMERS.replace(old, new))

    assert words in next(questions(row, {})).words
    with pytest.raises(EvidenceError, match="unsettled"):
        document_from(Requirement, row)


@pytest.mark.parametrize("reported", ["gpu.temperature_x", "other.figure"])
def test_a_metric_is_taken_for_a_slip_only_until_a_value_of_it_is_read(bench, reported):
    bench.require("gpu.temperature_x", at_most=80)
    bench.run(table(reported, [70]))

    told = [with_names(one, None) for one in bench.check().warnings if "no tool" in one]

    guess = "Did you mean “GPU temperature” (“gpu.temperature”)?"
    expected = [f"R-1: no tool reports “gpu.temperature_x”. {guess}"]
    assert told == (expected if reported == "other.figure" else [])
