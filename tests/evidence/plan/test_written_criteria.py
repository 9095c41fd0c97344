"""Criteria as they are written, refused, read back and exported."""

import jsonschema
import pytest

from evidence import EvidenceError
from evidence.documents.model import document_from
from evidence.dry_run import dry_run
from evidence.plan import spreadsheet, wording
from evidence.plan.changes import unchanged_stages
from evidence.plan.json_schema import plan_schema
from evidence.plan.obstacles import obstacles
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.plan.sheet_rows import requirements_from
from evidence.signoff.retest import closure_plan
from tests.evidence.bench import table
from tests.evidence.plan.test_buyers_sheets import rows_of

FRAME = {"id": "A", "stage": "load", "metric": "m", "source": "specification"}
SPREAD = {"between": "gpus", "at_most": "3 %"}
READ_BACK = [
    (
        {"metric": "gpu.clock_event", "where": {"reason": "hw_power_brake"}, "equals": "false"},
        "“Reason for a lower clock” (power brake) on each node: Must never occur",
    ),
    ({"metric": "gpu.device_id", "equals": "0x74a1"}, "Must be “0x74a1”"),
    (
        {"metric": "kernel.xid", "except": {"value": [8, 9, 10, 11, 13]}, "statistic": "count"}
        | {"warn": {"at_most": 0}},
        "(except code 8 to 11 or 13) on each node: Only a warning, if there is any",
    ),
    (
        {"where": {"value": [48, 79]}, "statistic": "count", "at_most": 0},
        "The number of “M” (“m”) readings (“48” or “79”) on each node: None allowed",
    ),
    (
        {"except": {"device": ["a, b", "c"], "port": 2}, "equals": "Active"},
        "Every reading of “M” (“m”) (except device a, b or c with port 2) on each node: "
        "Must be “Active”",
    ),
    (
        {"one_of": ["Present, OK", 'on or "off"'], "warn": {"equals": "Present, OK"}},
        'Must be “Present, OK” or “on or "off"”; a warning if it is not “Present, OK”',
    ),
    (
        {"version_at_least": "12.10", "version_below": "13.0", "none_of": ["12.11", "12.12"]},
        "Version 12.10 or newer and older than version 13.0 and must not be “12.11” or “12.12”",
    ),
    ({"same": "gpus"}, "Every reading of “M” (“m”) on each card: The same on all cards of a node"),
    ({"warn": {"same": "nodes"}}, "Only a warning, if it differs between nodes"),
    (
        {"warn": {"version_at_least": "2.0", "version_below": "3.0", "none_of": ["a; b"]}},
        "if older than version 2.0 or version 3.0 or newer or it is “a; b”",
    ),
    (
        {
            "relative_to": "peers",
            "at_least": "90 %",
            "warn": {"at_least": "95 %", "spread": SPREAD},
        },
        "a warning if below 95 % of its peers' median or cards differ by more than 3 %",
    ),
    (
        {"statistic": "share", "matching": ["COMPLETED", "DONE"], "at_least": "95 %"},
        "The share of “M” (“m”) readings that are COMPLETED or DONE on each node: At least 95 %",
    ),
]


def plan_with(bench, **rule):
    return document_from(Plan, bench.plan | {"requirements": [FRAME | rule]})


@pytest.mark.parametrize(("rule", "words"), READ_BACK)
def test_a_criterion_is_read_back_and_survives_every_form(bench, rule, words):
    plan = plan_with(bench, **rule)
    (item,) = plan.requirements

    assert words in f"{wording.describe_quantity(item)}: {wording.describe_criterion(item)}"
    assert document_from(Plan, plan.as_json()).as_json() == plan.as_json()
    jsonschema.validate(bench.plan | {"requirements": [FRAME | rule]}, plan_schema())
    for write in (spreadsheet.as_csv, spreadsheet.as_workbook):
        (found,) = rows_of(write([item.as_json()]))
        assert document_from(Requirement, found).as_json() == item.as_json()


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({"at_least": "500 W", "warn": {"at_least": "0.4 kW"}}, "its `at_least` is looser"),
        ({"below": 5, "warn": {"at_most": 6}}, "its `at_most` is looser"),
        ({"one_of": "a", "warn": {"one_of": ["a", "b"]}}, "its `one_of` is looser"),
        ({"equals": "a", "warn": {"equals": "b"}}, "its `equals` is looser"),
        ({"version_at_least": "2.10", "warn": {"version_at_least": "2.9"}}, "is looser"),
        ({"spread": SPREAD, "warn": {"spread": SPREAD | {"at_most": "4 %"}}}, "`spread` is looser"),
        ({"at_least": "5 W", "warn": {"at_least": "6 s"}}, "units that do not convert"),
        ({"warn": {}}, "`warn` needs a bound"),
        ({"warn": {"at_least": None}}, "has no value"),
        ({"warn": {"at_lest": 1}}, "Did you mean `at_least`"),
        ({"excepted": {"a": "b"}, "at_most": 1}, "Did you mean `except`"),
        ({"warn": {"at_most": 1}, "informational": True}, "takes no bound"),
        ({"warn": {"at_most": 1}, "relative_to": "peers"}, "bounds are percentages"),
        ({"one_of": []}, "must not be empty"),
        ({"one_of": "OK", "none_of": "pass"}, "in both"),
        ({"one_of": "OK", "statistic": "mean"}, "must list numbers"),
        ({"one_of": 1, "across": "max"}, "does not go with `across`"),
        ({"version_at_least": "latest"}, "is not a version"),
        ({"version_at_least": "2.0", "version_below": "2"}, "nothing can pass"),
        ({"version_at_least": "2.0", "statistic": "max"}, "compares text"),
        ({"same": "nodes", "each": "run"}, "does not go with `each: run`"),
        ({"statistic": "share", "at_least": "95 %"}, "`matching` must list"),
        ({"statistic": "share", "matching": "a", "at_least": 95}, "are percentages"),
        ({"matching": "a", "at_least": 95}, "goes only with"),
        ({"statistic": "increase", "except": {"value": 0}, "at_most": 0}, "all a counter's"),
        ({"across": "mean", "except": {"node": "n1"}, "at_most": 0}, "rather than `except`"),
        ({"metric": "attested", "same": "nodes"}, "takes no `same`"),
    ],
)
def test_a_criterion_that_cannot_be_meant_is_refused(bench, rule, words):
    with pytest.raises(EvidenceError, match=words):
        plan_with(bench, **rule)


def imported(*rows):
    meanings = ["criterion", "warn", "unit", "mandatory"]
    sheet = spreadsheet.Sheet("", meanings, list(map(spreadsheet.Row, rows)))
    return requirements_from(sheet, meanings)


def test_a_customers_criteria_are_read_in_their_own_words():
    assert imported(
        ["one of 200 or 400", "≥ 400", "Gb/s", ""],
        ["Version ≥ 535.104.05 and the same on all nodes; none of 550.54.14", "", "", ""],
    ) == [
        {"one_of": ["200 Gb/s", "400 Gb/s"], "warn": {"at_least": "400 Gb/s"}},
        {"version_at_least": "535.104.05", "same": "nodes", "none_of": ["550.54.14"]},
    ]


def test_a_sheet_keeps_every_cell_that_cannot_be_read():
    assert imported(["350", "380", "", "perhaps"], ["≥ 1; ≥ 2", "", "", ""]) == [
        {"unsettled": {"criterion": "350", "warn": "380", "mandatory": "perhaps"}},
        {"unsettled": {"criterion": "≥ 1; ≥ 2"}},
    ]


@pytest.mark.parametrize(
    "rule",
    [
        {"one_of": [200, 400]},
        {"warn": {"at_least": "400 W"}},
        {"version_at_least": "4.0"},
        {"where": {"value": 400}, "statistic": "count", "at_least": 8},
    ],
)
def test_a_criterion_in_the_wrong_unit_is_an_obstacle(bench, rule):
    (obstacle,) = obstacles(plan_with(bench, metric="ib.rate", **rule))

    assert "such as Gb/s" in obstacle


def test_an_event_with_no_named_log_is_an_obstacle(bench):
    bench.plan["patterns"] = [{"metric": "m", "pattern": "restarted", "event": True}]

    assert "name the files" in obstacles(plan_with(bench, statistic="count", at_most=0))[0]


@pytest.mark.parametrize(
    "change", [{"except": {"value": 13}}, {"warn": {"at_most": 0}}, {"none_of": 1}]
)
def test_a_changed_criterion_carries_no_run_over(bench, change):
    old = plan_with(bench, at_most=2)

    assert unchanged_stages(old, old) == ["load"]
    assert unchanged_stages(old, plan_with(bench, at_most=2, **change)) == []


def test_the_odd_node_cannot_be_retested_against_itself(bench):
    bench.system(["n1", "n2"])
    plan = plan_with(bench, same="nodes")

    with pytest.raises(EvidenceError, match="Retest them all"):
        closure_plan(plan, plan.requirements[0].as_json(), ["n2"])


def test_a_dry_run_measures_a_rule_whose_bound_is_blank_beside_its_warning(bench, tmp_path):
    (sample := tmp_path / "out.csv").write_text(table("m", [7], "W"))
    draft = bench.plan | {"requirements": [FRAME | {"at_least": None, "warn": {"at_least": "9 W"}}]}

    (tried,), _ = dry_run(draft, "load", {"out.csv": sample})

    assert (tried.result.actual, tried.blanks) == (7, ("at_least",))
