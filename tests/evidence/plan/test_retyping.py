import pytest

from evidence.plan.limits import limits_of
from evidence.plan.retyping import Mistyped, retyped

RATE = {"metric": "nccl.busbw", "at_least": "300 GB/s"}
PEERS = {"metric": "nccl.busbw", "at_least": "90 %", "relative_to": "peers"}
POWER = {"metric": "gpu.power", "at_least": "600 W", "at_most": "720 W"}
XIDS = {"metric": "kernel.xid", "statistic": "count", "at_most": "0"}
SPREAD = {"metric": "burn.rate", "spread": {"between": "gpus", "at_most": "3 %"}}
WARNED = RATE | {"warn": {"at_least": "380 GB/s"}}
MODEL = {"metric": "gpu.model", "equals": None}
DRIVER = {"metric": "driver.version", "version_at_least": "535.104.05"}


@pytest.mark.parametrize(
    ("item", "name", "text", "changed"),
    [
        (RATE, "at_least", "350", {"at_least": "350 GB/s"}),
        (RATE, "at_least", "350GB/s", {"at_least": "350 GB/s"}),
        (RATE, "at_least", "2800 Gb/s", {"at_least": "2800 Gb/s"}),
        (RATE, "at_least", "1,5", {"at_least": "1.5 GB/s"}),
        (RATE, "at_least", "1 500", {"at_least": "1500 GB/s"}),
        (RATE, "at_least", "0", {"at_least": "0 GB/s"}),
        (RATE, "at_least", "350+", {"at_least": "350 GB/s"}),
        (RATE, "at_least", "650-700", {"at_least": "650 GB/s", "at_most": "700 GB/s"}),
        (RATE, "at_least", "650–700", {"at_least": "650 GB/s", "at_most": "700 GB/s"}),
        (RATE, "at_least", "> 350", {"at_least": ..., "above": "350 GB/s"}),
        (RATE, "at_least", "≥ 97 % of peers", {"at_least": "97 %", "relative_to": "peers"}),
        (PEERS, "at_least", "95", {"at_least": "95 %"}),
        (PEERS, "at_least", "95%", {"at_least": "95 %"}),
        (PEERS, "at_least", "350 GB/s", {"at_least": "350 GB/s", "relative_to": ...}),
        (POWER, "at_most", "700 ±3%", {"at_least": "679 W", "at_most": "721 W"}),
        (POWER, "at_most", "0.7 kW", {"at_most": "0.7 kW"}),
        ({"metric": "own.drift", "above": "1"}, "above", "-2", {"above": "-2"}),
        (
            {"metric": "gpu.power", "at_most": None},
            "at_most",
            "≥ 9",
            {"at_most": ..., "at_least": "9 W"},
        ),
        (POWER, "at_least", "", {"at_least": ...}),
        (XIDS, "at_most", "3", {"at_most": "3"}),
        ({"metric": "disk.wear", "at_most": "0"}, "at_most", "5", {"at_most": "5 %"}),
        ({"metric": "gpu.temperature", "at_most": None}, "at_most", "83", {"at_most": "83 degC"}),
        ({"metric": "own.rate", "above": None}, "above", "9 rows/s", {"above": "9 rows/s"}),
        (SPREAD, "spread", "2,5%", {"spread": {"between": "gpus", "at_most": "2.5 %"}}),
        (WARNED, "warn-at_least", "390", {"warn": {"at_least": "390 GB/s"}}),
        (WARNED, "warn-at_least", "", {"warn": ...}),
        (MODEL, "equals", "NVIDIA A100-SXM4-80GB", {"equals": "NVIDIA A100-SXM4-80GB"}),
        (MODEL, "equals", "one of H100, H200", {"equals": ..., "one_of": ["H100", "H200"]}),
        ({"metric": "cuda.version", "equals": "12.1"}, "equals", "12.10", {"equals": "12.10"}),
        (DRIVER, "version_at_least", "550.10", {"version_at_least": "550.10"}),
        (DRIVER, "version_at_least", "≥ 550.10", {"version_at_least": "550.10"}),
        (RATE, "one_of", "200, 400 Gb/s", {"one_of": ["200 GB/s", "400 Gb/s"]}),
    ],
)
def test_what_is_typed_changes_only_that(item, name, text, changed):
    expected = {key: value for key, value in (item | changed).items() if value is not ...}

    assert retyped(item, {name: text}) == expected


@pytest.mark.parametrize(
    ("item", "typed", "words"),
    [
        (RATE, {"at_least": "1,500"}, "could mean 1500 or 1.5"),
        (RATE, {"at_least": "1.500"}, "could mean 1500 or 1.5"),
        (RATE, {"at_least": "3%"}, "This limit is in GB/s. To compare"),
        (RATE, {"at_least": "350 W"}, "W does not convert"),
        (RATE, {"at_least": "350 gb/s"}, "capitals tell bytes"),
        (RATE, {"at_least": "fast"}, "It is not a number"),
        (RATE, {"at_least": "Pass"}, "It is not a number"),
        (RATE, {"at_least": "700-650"}, "no range"),
        (RATE, {"at_least": "±3%"}, "around which value"),
        (WARNED, {"at_least": "≥ 90 % of peers"}, "other limits mean"),
        (RATE, {"at_least": "-340"}, "never below zero"),
        (RATE, {"at_least": "≤ 340"}, "holds a lower limit, and you typed an upper one"),
        (POWER, {"at_most": "> 650"}, "holds an upper limit"),
        (XIDS, {"at_most": "3 W"}, "a plain number"),
        (SPREAD, {"spread": "3 W"}, "Type a percentage"),
        (POWER, {"at_least": "650-700", "at_most": "710"}, "sets the same limit"),
        ({"metric": "gpu.power"}, {"criterion": "700"}, "put ≥, ≤ or = before it"),
    ],
)
def test_what_could_mean_two_things_or_nothing_is_asked_about(item, typed, words):
    with pytest.raises(Mistyped, match=words):
        retyped(item, typed)


def test_each_field_shows_its_own_unit():
    item = PEERS | {"spread": SPREAD["spread"], "warn": {"at_least": "95 %"}}

    assert [(one.label, one.text, one.suffix) for one in limits_of(item)] == [
        ("At least", "90", "% of its peers' median"),
        ("Cards within", "3", "% of each other"),
        ("Warn unless at least", "95", "% of its peers' median"),
    ]
