"""`warn`. All samples are synthetic."""

import pytest

from acceptance.cli.verdict_table import print_evaluation
from evidence import read_plan
from evidence.judging import listing
from tests.evidence.bench import table
from tests.evidence.verdicts.test_criteria import xids

BAND = {"at_least": "500 TFLOP/s", "warn": {"at_least": "550000 Gflop/s"}}
SPREAD = {"spread": {"between": "gpus", "at_most": "10 %"}}
NARROW = {"spread": {"between": "gpus", "at_most": "3 %"}}


def rates(*values):
    return table("burn.rate", values, "TFLOP/s", gpu=range(len(values)))


@pytest.mark.parametrize(
    ("rule", "values", "verdict", "actual", "warned"),
    [
        (BAND, [600, 550, 600], "pass", 550, []),
        (BAND, [600, 500, 540], "warn", 500, ["1", "2"]),
        (BAND, [600, 499, 540], "fail", 499, ["2"]),
        (BAND, [600, 520], "insufficient", 520, ["1"]),
        ({"warn": {"at_least": "550 TFLOP/s"}}, [600, 1, 600], "warn", 1, ["1"]),
        ({"warn": {"at_least": "550 TFLOP/s"}}, [600, 560, 600], "pass", 560, []),
        ({"warn": {"at_least": "550 TFLOP/s"}}, [], "insufficient", None, []),
        ({"warn": {"at_least": "550 W"}}, [600] * 3, "insufficient", None, []),
        ({**BAND, "warn": {"at_most": "700 TFLOP/s"}}, [501, 701, 600], "warn", 701, ["1"]),
        (
            {"relative_to": "peers", "warn": {"at_least": "95 %"}},
            [600, 540, 600],
            "warn",
            90,
            ["1"],
        ),
        ({**SPREAD, "warn": NARROW}, [600, 570, 600], "warn", 5, ["1"]),
        ({**SPREAD, "warn": NARROW}, [600, 510, 600], "fail", 15, []),
        ({"at_least": "1 TFLOP/s", "warn": NARROW}, [600, 570, 600], "warn", 570, ["1"]),
        ({**SPREAD, "warn": BAND["warn"]}, [560, 540, 560], "warn", 540000, ["1"]),
        ({**BAND, "across": "mean"}, [620, 400, 600], "warn", 540, [None]),
        ({"warn": {"same": "gpus"}}, [600, 570, 600], "warn", 570, ["1"]),
    ],
)
def test_breaking_only_the_second_bound_warns(bench, rule, values, verdict, actual, warned):
    bench.system("n1", gpus=3)
    bench.require("burn.rate", each="gpu", **rule)
    bench.run(rates(*values))

    result = bench.result()
    assert (result.verdict, result.actual) == (verdict, actual)
    assert [row.gpu for row in result.warned] == warned
    assert len([row for row in result.values if row.kind == "value"]) <= len(values)


@pytest.mark.parametrize(
    ("log", "verdict"), [(xids(48), "pass"), (xids(13), "warn"), ("", "insufficient")]
)
def test_application_xids_only_warn(bench, log, verdict):
    bench.require("kernel.xid", where={"value": [13, 31]}, statistic="count", warn={"at_most": 0})
    bench.run(log)

    assert bench.result().verdict == verdict


@pytest.mark.parametrize(("after", "verdict"), [(7, "pass"), (8, "warn"), (18, "fail")])
def test_a_counter_may_warn_before_it_fails(bench, after, verdict):
    bench.require("port.errors", statistic="increase", at_most=10, warn={"at_most": 0})
    bench.run({"before/a": table("port.errors", [7]), "after/a": table("port.errors", [after])})

    assert bench.result().verdict == verdict


@pytest.mark.parametrize("warn", [{"equals": "OK"}, {"one_of": "OK"}, {"none_of": "Degraded"}])
@pytest.mark.parametrize(
    ("state", "verdict"), [("ok", "pass"), ("Degraded", "warn"), ("Absent", "fail")]
)
def test_a_text_may_warn(bench, warn, state, verdict):
    bench.require("psu.status", one_of=["OK", "Degraded"], warn=warn)
    bench.run(table("psu.status", ["OK", state], psu=[1, 2]))

    assert bench.result().verdict == verdict


def test_only_the_node_that_warned_is_named(bench, capsys):
    bench.system(["n1", "n2"])
    bench.require("burn.rate", each="gpu", **BAND)
    bench.run(rates(600, 600))
    bench.run(rates(600, 520), node="n2")

    evaluation = bench.check()
    print_evaluation(read_plan(bench.write_plan()), evaluation)

    assert evaluation.nodes == {"n1": "pass", "n2": "warn"}
    (row,) = evaluation.as_json()["requirements"][0]["warned"]
    assert (row["node"], row["gpu"], row["value"], row["within"]) == ("n2", "1", 520, True)
    assert "! n2, card 1: 520 TFLOP/s [r2/out.txt:3]" in capsys.readouterr().out


def test_a_fleets_table_keeps_every_node_that_warned(bench, monkeypatch):
    for name, most in (("LARGE_RUN", 5), ("MOST_LISTED", 2), ("NEAREST", 2)):
        monkeypatch.setattr(listing, name, most)
    nodes = [f"n{number}" for number in range(10)]
    bench.system(nodes, gpus=0)
    bench.require("link.rate", at_least=500, warn={"at_least": 550})
    bench.run(table("link.rate", [600, 499, *range(520, 528)], node=nodes), nodes=nodes)

    assert list(bench.check().nodes.values()) == ["pass", "fail", *["warn"] * 8]
