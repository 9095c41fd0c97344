"""Lists, versions, `except`, `share` and event patterns. All samples are synthetic."""

import gzip

import pytest

from evidence.errors import InvalidDocument
from evidence.metrics.versions import compare_versions
from evidence.plan import cells, read_plan
from evidence.plan.obstacles import obstacles
from tests.evidence.bench import table

BOOT = "[    0.000000] Linux version 6.8.0-45-generic\n"


def xids(*codes):
    lines = (
        f"[ {900 + n}.0] NVRM: Xid (PCI:0000:18:00): {c}, pid=1\n" for n, c in enumerate(codes)
    )
    return BOOT + "".join(lines)


@pytest.mark.parametrize(
    ("rule", "log", "outcome"),
    [
        ({"where": {"value": [48, 79]}}, xids(13), "pass"),
        ({"where": {"value": [48, 79]}}, xids(13, 48), "fail"),
        ({"where": {"value": [48]}}, f"$ dmesg | grep 13\n{xids(13)}", "insufficient: no_data"),
        ({"where": {"value": [48]}, "each": "gpu"}, xids(13), "pass"),
        ({"except": {"value": [13, 31]}}, xids(13, 31), "pass"),
        ({"except": {"value": [13, 31]}}, xids(13, 74), "fail"),
        ({"where": {"value": [13, 48]}, "except": {"value": 13}}, xids(13, 74), "pass"),
    ],
)
def test_xids_are_counted_by_their_code(bench, rule, log, outcome):
    bench.require("kernel.xid", statistic="count", at_most=0, **rule)
    bench.run(log)

    assert bench.outcome() == outcome


@pytest.mark.parametrize(
    ("rule", "values", "unit", "outcome"),
    [
        ({"one_of": ["OK", "Present"]}, ["pass", "PRESENT"], "", "pass"),
        ({"one_of": ["OK", "Present"]}, ["OK", "Absent"], "", "fail"),
        ({"one_of": ["OK", "Present"]}, ["OK", "warning"], "", "warn"),
        ({"one_of": ["OK"]}, ["OK", "skipped"], "", "insufficient: not_tested"),
        ({"none_of": ["Failed"]}, ["OK", "FAIL"], "", "fail"),
        ({"none_of": ["warn"]}, ["OK", "Warning"], "", "fail"),
        ({"none_of": ["Failed"]}, ["N/A"], "", "insufficient: unavailable"),
        ({"one_of": ["200 Gb/s", "50 GB/s"]}, [200, 400], "Gb/s", "pass"),
        ({"one_of": ["100 Gb/s", "400 Gb/s"]}, [100, 200, 400, 400, 400], "Gb/s", "fail"),
        ({"none_of": ["25 GB/s"]}, [100, 200, 400, 400, 400], "Gb/s", "fail"),
        ({"none_of": [200]}, [200], "Gb/s", "insufficient: unit_mismatch"),
        ({"none_of": [0]}, [200], "Gb/s", "pass"),
        ({"none_of": [0]}, [0], "Gb/s", "fail"),
        ({"none_of": [3]}, ["broken"], "", "insufficient: unit_mismatch"),
        ({"one_of": ["x16", "x8"]}, [16, 8], "", "pass"),
        ({"one_of": ["yes"]}, [1, "true"], "", "pass"),
        ({"one_of": [2, 4], "statistic": "count"}, ["a", "b", "c"], "", "fail"),
        ({"one_of": ["3 W"], "statistic": "mean"}, [2, 4], "W", "pass"),
        ({"at_least": 1, "none_of": [2]}, [1, 2, 3, 3, 3], "", "fail"),
    ],
)
def test_lists(bench, rule, values, unit, outcome):
    bench.require("part.reading", **rule)
    bench.run(table("part.reading", values, unit, slot=range(len(values))))

    assert bench.outcome() == outcome


def test_a_ban_needs_a_reading(bench):
    bench.require("driver.version", none_of=["550.54.14"])
    bench.run(table("cuda.version", ["12.4"]))

    assert bench.outcome() == "insufficient: no_data"


@pytest.mark.parametrize(
    ("rule", "version", "outcome"),
    [
        ({"one_of": ["535.104.5"]}, "535.104.05", "pass"),
        ({"one_of": ["12.1"]}, "12.10", "fail"),
        ({"none_of": ["12.1"]}, "12.4.1", "pass"),
        ({"version_at_least": "12.9"}, "12.10", "pass"),
        ({"version_at_least": "535", "version_below": "570"}, "570.86.15", "fail"),
        ({"version_at_least": "535", "none_of": ["550.54.14"]}, "550.54.14", "fail"),
        ({"version_at_least": "1.0"}, "custom build", "insufficient: unit_mismatch"),
        ({"version_below": "999.0"}, "r535", "insufficient: unit_mismatch"),
        ({"warn": {"version_below": "999.0"}}, "r535", "insufficient: unit_mismatch"),
    ],
)
def test_versions(bench, rule, version, outcome):
    bench.require("driver.version", **rule)
    bench.run(table("driver.version", [version]))

    assert bench.outcome() == outcome


def test_a_decimal_number_is_no_version(bench):
    bench.require("app.build", version_below="12.5")
    bench.run(table("app.build", ["12.10"]))

    assert bench.result().verdict != "pass"


@pytest.mark.parametrize(
    ("version", "bound", "order"),
    [
        ("535.54.03", "535.104.12", -1),
        ("535.104.05", "535.104.5", 0),
        ("535", "535.0.0", 0),
        ("535.104.05", "535", 1),
        ("6.4.0-47", "6.4.0", 0),
        ("6.4.0-47", "6.4.0-120", -1),
        ("6.4.0", "6.4.0-1", -1),
        ("6.4-47", "6.4.1", -1),
        ("5.15.0-105-generic", "5.15.0-94", 1),
        ("96.00.99.00.0D", "96.00.99.00.0a", 1),
        ("96.00.A5.00.01", "96.00.99.00.0D", 1),
        ("96.00.99.00.0D", "96.00.99.00.10", -1),
        ("2.1a", "2.2", -1),
        ("2.1a", "2.10", -1),
        ("2.1a", "2.1", 1),
        ("2.0.0rc1", "2.0.0", -1),
        ("2.0.0-rc1", "2.0.0", -1),
        ("2.0.0.dev3", "2.0.0", -1),
        ("v2.21.5+cuda12.4", "2.21.5", 0),
        ("28.39.1002 (MT_0000000838)", "28.39", 1),
        ("2.x", "2.1", None),
        ("2024-01-05", "2.1", None),
        ("3 errors", "2.1", None),
    ],
)
def test_versions_are_ordered_part_by_part(version, bound, order):
    assert compare_versions(version, bound) == order


PORTS = table("ib.state", ["Active", "Down", "Down"], device=["a", "a", "b"], port=[1, 2, 1])


@pytest.mark.parametrize(
    ("excepted", "outcome"),
    [
        ({"device": "a", "port": 2}, "fail"),
        ({"device": ["a", "b"], "value": "down"}, "pass"),
        ({"device": "a", "value": "down"}, "fail"),
        ({"rail": 1}, "fail"),
        ({"device": ["a", "b"]}, "insufficient: missing_subject"),
        ({"value": ["Active", "Down"]}, "insufficient: missing_subject"),
    ],
)
def test_except_leaves_out_what_fits_all_its_labels(bench, excepted, outcome):
    bench.require("ib.state", equals="Active", **{"except": excepted})
    bench.run(PORTS)

    assert bench.outcome() == outcome


@pytest.mark.parametrize("each", ["gpu", "node"])
@pytest.mark.parametrize(
    ("cards", "values", "verdict"),
    [
        ([0, 1, 2], [60, 60, 99], "pass"),
        ([0, 1, 2], [60, 60, "N/A"], "pass"),
        ([0, 2], [60, 99], "insufficient"),
    ],
)
def test_an_excepted_card_is_not_judged_and_excuses_no_other(bench, each, cards, values, verdict):
    bench.system("n1", gpus=3)
    bench.require("gpu.temperature", each=each, at_most="80 degC", **{"except": {"gpu": 2}})
    bench.run(table("gpu.temperature", values, "degC", gpu=cards))

    assert bench.result().verdict == verdict


@pytest.mark.parametrize(
    ("excepted", "verdict"), [(["n2"], "pass"), (["n1", "n2"], "insufficient")]
)
def test_an_excepted_node_is_not_judged(bench, excepted, verdict):
    bench.system(["n1", "n2"])
    bench.require("ib.state", equals="Active", **{"except": {"node": excepted}})
    bench.run(table("ib.state", ["Active"]))
    bench.run(table("ib.state", ["Down"]), node="n2")

    assert bench.result().verdict == verdict


@pytest.mark.parametrize("choice", [{"where": {"value": "Down"}}, {"except": {"value": "Active"}}])
@pytest.mark.parametrize(("state", "reason"), [("N/A", "unavailable"), ("Active", "")])
def test_choosing_by_value_hides_no_unavailable_reading(bench, choice, state, reason):
    bench.require("ib.state", statistic="count", at_most=0, **choice)
    bench.run(table("ib.state", ["Active", state], device=["a", "b"]))

    assert bench.outcome() == (f"insufficient: {reason}" if reason else "pass")


@pytest.mark.parametrize(
    ("metric", "values", "unit", "wanted", "reason"),
    [
        ("diag.status", ["pass", "skip"], "", "fail", "not_tested"),
        ("ib.rate", [400, 200], "Gb/s", 200, "unit_mismatch"),
    ],
)
def test_a_count_of_zero_needs_values_that_could_have_been_chosen(
    bench, metric, values, unit, wanted, reason
):
    bench.require(metric, where={"value": wanted}, statistic="count", at_most=0)
    bench.run(table(metric, values, unit, test=["a", "b"]))

    assert bench.outcome() == f"insufficient: {reason}"


def test_a_card_with_no_value_left_is_not_carried_by_another_cards_warning(bench):
    bench.require("diag.status", each="gpu", equals="pass", **{"except": {"value": "fail"}})
    bench.run(table("diag.status", ["warn", "fail"], gpu=[0, 1]))

    assert bench.outcome() == "insufficient: missing_subject"


@pytest.mark.parametrize(
    ("states", "rule", "outcome", "actual"),
    [
        (["completed"] * 19 + ["FAILED"], {}, "pass", 95),
        (["COMPLETED"] * 9 + ["FAILED"], {}, "fail", 90),
        (["COMPLETED"] * 9 + ["CANCELLED"], {"except": {"value": "CANCELLED"}}, "pass", 100),
        (["N/A", "COMPLETED"], {}, "insufficient: unavailable", 100),
        (["COMPLETED", "N/A"], {}, "insufficient: unavailable", 100),
        (["N/A"], {}, "insufficient: unavailable", None),
        (["CANCELLED"], {"except": {"value": "CANCELLED"}}, "insufficient: no_data", None),
        (["COMPLETED"], {"where": {"queue": "gpu"}}, "insufficient: no_data", None),
    ],
)
def test_share(bench, states, rule, outcome, actual):
    bench.require("job.state", statistic="share", matching="COMPLETED", at_least="95 %", **rule)
    bench.run(table("job.state", states))

    assert (bench.outcome(), bench.result().actual) == (outcome, actual)


CLEAN, RESTARTED = "step 1\ndone\n", "step 1\nworker 3 restarted\n"


@pytest.mark.parametrize(
    ("files", "verdict", "actual"),
    [
        ({"train.log": CLEAN}, "pass", 0),
        ({"logs/Train-2.log.gz": gzip.compress(CLEAN.encode())}, "pass", 0),
        ({"train.log": RESTARTED}, "fail", 1),
        ({"train.log": RESTARTED.rstrip()}, "fail", 1),
        ({"train.log": RESTARTED, "train (2).log": RESTARTED}, "fail", 1),
        ({"train.log": RESTARTED, "train-b.log": "rank 1\n" + RESTARTED}, "fail", 2),
        ({"train.log": CLEAN, "stderr": RESTARTED}, "fail", 1),
        ({"before/train.log": RESTARTED, "after/train.log": RESTARTED + CLEAN}, "pass", 0),
        ({"other.log": CLEAN}, "insufficient", None),
        ({"before/train.log": CLEAN}, "insufficient", None),
        ({"train.log": f"$ tail train.log\n{CLEAN}"}, "insufficient", None),
        ({"train.log": ""}, "insufficient", None),
        ({"train.log": f"$ cat train.log | grep step\n{CLEAN}"}, "insufficient", None),
        ({"train.log.gz": gzip.compress(CLEAN.encode())[:-6]}, "insufficient", 0),
    ],
)
def test_a_patterns_count_of_zero_needs_a_whole_file_of_that_name(bench, files, verdict, actual):
    bench.plan["patterns"] = [
        {
            "metric": "app.restart",
            "pattern": r"worker \d+ restarted",
            "event": True,
            "files": "train*.log",
        }
    ]
    bench.require("app.restart", statistic="count", at_most=0)
    bench.run(files)

    assert (bench.result().verdict, bench.result().actual) == (verdict, actual)


def test_an_event_that_is_not_chosen_does_not_make_its_file_the_named_log(bench):
    bench.plan["patterns"] = [
        {
            "metric": "app.exit",
            "pattern": r"exit (?P<value>\d+)",
            "event": True,
            "files": "train.log",
        }
    ]
    bench.require("app.exit", statistic="count", at_most=0, **{"except": {"value": 0}})
    bench.run({"other.log": "exit 0\n"})

    assert "no whole and unfiltered file is named train.log" in bench.result().missing[0].message


@pytest.mark.parametrize(
    ("metric", "where"),
    [
        ("kernel.xid", {"value": "74-80"}),
        ("kernel.xid", {"value": "Xid 79"}),
        ("kernel.xid", {"value": "48,79"}),
        ("kernel.aer", {"value": "uncorrectable"}),
        ("kernel.edac", {"cause": "UE"}),
        ("kernel.edac", {"causes": "uncorrectable"}),
    ],
)
def test_a_count_of_what_can_never_happen_does_not_pass(bench, metric, where):
    bench.require(metric, where=where, statistic="count", at_most=0)
    bench.run(xids(79))

    assert bench.outcome() == "insufficient: no_data"
    assert "R-1 cannot pass" in obstacles(read_plan(bench.write_plan()))[0]


@pytest.mark.parametrize(("word", "verdict"), [("FAILD", "insufficient"), ("EVICTED", "pass")])
def test_a_misspelt_state_has_no_share_of_nothing(bench, word, verdict):
    bench.require("job.state", statistic="share", matching=word, at_most="5 %")
    bench.run(table("job.state", ["COMPLETED", "FAILED"], job=[1, 2]))

    assert bench.result().verdict == verdict


@pytest.mark.parametrize("typed", ["48, 79", "48 or 79", "550.54.14 535.86.05", "550.*"])
@pytest.mark.parametrize("key", ["none_of", "where"])
def test_several_values_in_one_entry_are_refused(bench, key, typed):
    rule = {"none_of": typed} if key == "none_of" else {"where": {"value": typed}, "equals": 1}
    bench.require("driver.version", **rule)

    with pytest.raises(InvalidDocument, match="List each"):
        bench.check()


def test_a_typed_choice_is_split_at_or():
    assert cells.from_text("where", "value = 48 or 79") == {"value": ["48", "79"]}


@pytest.mark.parametrize(
    ("banned", "found", "outcome"),
    [
        ("550.54.14", "v550.54.14", "fail"),
        ("550.54.14", "550.54.14-1", "fail"),
        ("550.54", "550.54.14", "fail"),
        ("550.5", "550.54.14", "pass"),
        ("550.54.14-2", "550.54.14-1", "pass"),
    ],
)
def test_a_ban_covers_a_versions_builds(bench, banned, found, outcome):
    bench.require("driver.version", none_of=banned)
    bench.run(table("driver.version", [found]))

    assert bench.outcome() == outcome
