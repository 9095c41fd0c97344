from itertools import permutations

import numpy as np
import pytest

import evidence
from evidence.checking import read_baseline
from evidence.fleet.drift import drifts
from evidence.fleet.history import histories
from evidence.fleet.pairs import suspects
from evidence.fleet.sheets import sheets_of
from evidence.fleet.survey import survey
from evidence.views.summary import summarise
from tests.evidence.bench import table

NODES = [f"n{number:02}" for number in range(1, 13)]


def surveyed(bench):
    plan = evidence.read_plan(bench.write_plan())
    sheets = sheets_of(plan, read_baseline(plan, bench.runs, summarise), bench.check())
    (history,) = histories(plan, sheets, [])
    return survey(plan, history)


def test_the_five_views_keep_unlike_models_apart(bench):
    bench.system(NODES)
    bench.require("work.rate", at_least="50 GB/s")
    for slowest in (90, 94):
        rates = [100, 101, 99, 100, 100, slowest, *[300] * 6]
        files = {
            "rates.csv": table("work.rate", rates, "GB/s", node=NODES),
            "models.csv": table("gpu.model", ["A100"] * 6 + ["H100"] * 6, node=NODES, gpu=0),
            "heat.csv": table("gpu.temperature", [60] * 5 + [84] * 7, "degC", node=NODES, gpu=0),
        }
        bench.run(files, nodes=NODES)

    old, new = surveyed(bench).partitions

    assert (old.name, old.median, old.tail, new.median) == ("A100", 100, 92, 300)
    assert [(one.name, one.temperature, one.failed) for one in old.outliers] == [("n06", 84, False)]
    assert old.least_repeatable.spread == pytest.approx(4 / 94)
    assert (old.spread, new.spread) == (pytest.approx(9 / 101), 0)


def test_a_partition_with_no_sound_result_is_still_shown(bench):
    bench.system(NODES[:4])
    bench.plan["system"]["partitions"] = {"air": NODES[:2], "liquid": NODES[2:4]}
    bench.require("work.rate", at_least=5)
    bench.run(table("work.rate", [10, 10, "", ""], node=NODES[:4]), nodes=NODES[:4])

    found = surveyed(bench)

    assert (found.unsound, found.outlier_count) == ({"liquid": 2}, 2)


def test_the_pair_map_shows_a_pair_without_a_result_and_those_never_tested(bench):
    bench.system(NODES[:3])
    bench.require("work.rate", each="node_pair", at_least=5)
    ends = {"src": ["n01", "n01", "n02", "n03"], "dst": ["n02", "n03", "n01", "n01"]}
    bench.run(table("work.rate", [10, "", 10, 1], **ends), nodes=NODES[:3])

    pairs = surveyed(bench).pairs

    assert (pairs.tested, pairs.bad, pairs.some_untested) == (4, 2, ["n02 → n03", "n03 → n02"])


@pytest.mark.parametrize(
    ("is_bad", "named"),
    [
        (lambda racks, pair: "n05" in pair, ["Node n05"]),
        (lambda racks, pair: racks == {"A", "C"}, ["The link between racks A and C"]),
        (lambda racks, pair: "B" in racks and len(racks) == 2, ["The uplink of rack B"]),
        (lambda racks, pair: racks == {"D"}, ["The switch of rack D"]),
        (lambda racks, pair: pair in [("n01", "n04"), ("n07", "n10")], []),
        (lambda racks, pair: True, []),
    ],
)
def test_what_the_bad_pairs_share_is_named(is_bad, named):
    rack_of = {node: "ABCD"[place // 3] for place, node in enumerate(NODES)}
    pairs = {pair: is_bad({*map(rack_of.get, pair)}, pair) for pair in permutations(NODES, 2)}

    assert [words.partition(":")[0] for words in suspects(pairs, rack_of, None)] == named


@pytest.mark.parametrize("better", [1, -1])
def test_steps_and_declines_are_told_from_each_devices_own_noise(better):
    random = np.random.default_rng(3)
    values = random.normal(100, 0.5, (30, 70))
    values[0, 60:] -= 3 * better
    values[1, 30:] -= np.arange(40) * 0.1 * better
    values[2, 60:] += 5 * better
    values[3, -1] -= 30 * better
    values[4] = random.normal(100, 5, 70)
    values[5, ::2] = np.nan
    values[5, 56:] -= 4 * better

    found = {one.row: one for one in drifts(values, better)}

    assert {row: one.kind for row, one in found.items()} == {0: "step", 1: "decline", 5: "step"}
    assert (found[0].since, found[0].change) == (60, pytest.approx(-0.03 * better, abs=0.005))


@pytest.mark.parametrize("rounds", [1, 2, 3, 9])
def test_a_short_history_raises_nothing(rounds):
    assert list(drifts(np.linspace(100, 50, rounds)[None], 1)) == []


@pytest.mark.parametrize("strays", [[-1, -2], [-1, -3], [-2, -3], [-9, -10], [-1, -2, -7]])
def test_stray_low_results_are_no_drift_even_side_by_side(strays):
    values = np.random.default_rng(5).normal(100, 1, (64, 60))
    values[:16, strays] *= 0.9

    assert list(drifts(values, 1)) == []


def test_three_bad_rounds_are_a_step_and_a_stray_does_not_hide_one():
    values = np.random.default_rng(5).normal(100, 0.5, (64, 60))
    values[0, -3:] *= 0.9
    values[1, -8:] *= 0.97
    values[1, [20, 21, 56]] *= 0.8

    assert [(one.row, one.since) for one in drifts(values, 1)] == [(0, 57), (1, 52)]
