"""What lies at the edges of a burn-in's runs. The window is 100 minutes."""

import pytest

from evidence.errors import InvalidDocument
from tests.evidence.bench import at, listing, uuid
from tests.evidence.burn_ins import BOOT, burn, journal, telemetry, xid

ABORTED = {"status": "aborted"}
PROGRESS = (
    "{}.0%  proc'd: {n} (51000 Gflop/s) - {n} (51000 Gflop/s)   errors: 0 - {}   "
    "temps: 68 C - 70 C\n"
)


@pytest.fixture
def bench(bench):
    bench.stage(window="100 min")
    return bench


def figures(bench):
    return [(one.verdict, one.actual) for one in bench.check().requirements]


def outage(start, end, **more):
    return {"kind": "outage", "from": at(start), "to": at(end), "why": "Power cut", **more}


def repair(minute):
    return {"kind": "repair", "node": "n1", "at": at(minute)}


def gpu_burn(*, errors="0", is_whole=True, cards=(0, 1)):
    lines = [PROGRESS.format(n, errors if n == 20 else 0, n=n * 90) for n in range(10, 101, 10)]
    ending = "Tested 2 GPUs:\n\tGPU 0: OK\n\tGPU 1: OK\n"
    return listing(*cards) + ("".join(lines) + ending if is_whole else "".join(lines[:5]))


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [
        ({"dmesg.txt": journal(60.1)}, {}, 1),
        ({"dmesg.txt": None, "after/k": journal(60.1)}, {}, 1),
        ({}, {"dmesg.txt": journal(65)}, 1),
        ({}, {"dmesg.txt": journal(500)}, 1),
        ({"dmesg.txt": journal(30, 60.1)}, {"dmesg.txt": journal(30 + 1 / 60, 60.1, 65)}, 3),
        ({"dmesg.txt": journal(30)}, {"dmesg.txt": journal(30, 30 + 1 / 60)}, 2),
        ({"dmesg.txt": journal(-1)}, {"dmesg.txt": journal(-1)}, 0),
        ({"before/k": journal(65)}, {"dmesg.txt": journal(65)}, 0),
        ({}, {"dmesg.txt": journal(200 * 24 * 60)}, 0),
    ],
    ids=[
        *("at the crash", "in after/", "between runs", "after the last run", "told twice"),
        *("a second apart", "before the opening", "in the first snapshot", "in another year"),
    ],
)
def test_a_timed_event_counts_once_from_the_opening_on(bench, first, second, count):
    bench.require("kernel.xid", statistic="count", at_most=0)
    burn(bench, 0, 60, first, **ABORTED)
    burn(bench, 70, 100, second, **ABORTED)

    assert figures(bench) == [("fail" if count else "pass", count)]


def test_a_rehearsal_takes_no_event_out_of_the_window(bench):
    bench.require("kernel.xid", statistic="count", at_most=0)
    burn(bench, 0, 60)
    burn(bench, 62, 68, {"dmesg.txt": journal(61)}, rehearsal=True)
    burn(bench, 70, 100, {"dmesg.txt": journal(61)})

    assert bench.outcome() == "fail"


def test_the_event_after_the_last_reading_is_the_cause(bench):
    bench.require("burn_in.interruptions", at_most=1)
    burn(bench, 0, 60, {"dmesg.txt": journal(60.1)}, **ABORTED)
    burn(bench, 70, 100)

    assert "Xid 79" in bench.check().burn_ins[0].nodes[0].downtimes[0].cause


@pytest.mark.parametrize(
    ("stage", "log", "repairs", "outcome"),
    [
        ({"window": "100 min"}, journal(50), [10], "insufficient: conflicting"),
        ({"window": "100 min"}, journal(5, 50), [10], "insufficient: conflicting"),
        ({"window": "100 min"}, journal(5), [10], "pass"),
        ({"window": "100 min"}, journal(50), [10, 65], "pass"),
        ({}, journal(50), [10], "insufficient: conflicting"),
        ({}, BOOT + xid(), [10], "insufficient: conflicting"),
        ({}, BOOT + xid(), [59.5], "pass"),
        ({}, BOOT, [10], "pass"),
    ],
    ids=range(8),
)
def test_a_repair_inside_a_run_mends_nothing_later(bench, stage, log, repairs, outcome):
    bench.stage(**stage)
    bench.require("kernel.xid", statistic="count", at_most=0)
    burn(bench, 0, 60, {"dmesg.txt": log})
    burn(bench, 70, 170)
    bench.record(*map(repair, repairs))

    assert bench.outcome() == outcome


@pytest.mark.parametrize(
    ("errors", "outcome"), [("0", "pass"), ("3  (WARNING!)", "insufficient: tool_failure")]
)
def test_a_missing_result_is_excused_only_with_no_failure(bench, errors, outcome):
    bench.require("burn.status", each="gpu", equals="pass")
    burn(bench, 0, 60, {"burn.log": gpu_burn(errors=errors, is_whole=False)}, **ABORTED)
    burn(bench, 61, 100, {"burn.log": gpu_burn()})

    assert bench.outcome() == outcome


@pytest.mark.parametrize(
    ("silent", "expected"),
    [
        ([(1, 40, 60)], [("fail", 80), ("fail", 1)]),
        ([(1, 30, 60), (0, 40, 60)], [("fail", 90), ("fail", 1)]),
        ([(1, 39, 60), (0, 40, 61)], [("pass", 100), ("pass", 0)]),
    ],
    ids=["one card", "one card first", "a reading apart"],
)
def test_an_outage_leaves_out_only_a_silent_node(bench, silent, expected):
    bench.require("burn_in.availability", at_least="99 %")
    bench.require("burn_in.interruptions", at_most=0)
    burn(bench, 0, 130, readings={"silent": silent})
    bench.record(outage(20, 70))

    assert figures(bench) == expected


@pytest.mark.parametrize(
    ("later", "burnt", "outcome"),
    [
        (1, (0, 1), "pass"),
        (1, (0, 7), "insufficient: conflicting"),
        (7, None, "insufficient: changed_system"),
    ],
)
def test_a_runs_files_must_name_the_same_cards(bench, later, burnt, outcome):
    bench.require("burn_in.availability", at_least="99 %")
    header, *rows = telemetry(0, 100).splitlines()
    cards = [0, 1] * 50 + [0, later] * 51
    named = "".join(f"{row}, {uuid(card)}\n" for row, card in zip(rows, cards, strict=True))
    files = {"gpu.csv": f"{header}, uuid\n{named}", "burn.log": burnt and gpu_burn(cards=burnt)}
    burn(bench, 0, 100, files)

    assert bench.outcome() == outcome


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([(0, 100, {"silent": [(None, -1, 5), (1, 20, 30), (None, 90, 999)]})], ("pass", 100)),
        ([(0, 50, {}), (50, 52, {"idle": [(0, 0, 99)]}), (52, 100, {})], ("pass", 98)),
        ([(0, 10, {}), (10, 100, {"idle": [(0, 0, 999)]})], ("fail", 10)),
        ([(0, 400, {"idle": [(0, -1, 20)]})], ("fail", 80)),
        ([(0, 200, {"idle": [(0, 99, 999)]})], ("pass", 100)),
        ([(0, 50, {}), (0, 50, {}), (0, 100, {"idle": [(0, 79, 999)]})], ("fail", 80)),
        ([(0, 20, {"idle": [(0, -1, 5)]})], ("insufficient", 75)),
        ([(0, 20, {"idle": [(0, -1, 15)]})], ("fail", 25)),
    ],
    ids=[
        *("holes", "a failed start", "idle", "loaded after the end", "idle after the end"),
        *("runs that overlap", "open", "open and lost"),
    ],
)
def test_the_load_is_weighed_over_the_available_time(bench, runs, expected):
    bench.require("validity.concurrent_load", at_least="90 %")
    for start, end, readings in runs:
        burn(bench, start, end, readings=readings, **ABORTED)

    assert figures(bench) == [expected]


def test_the_load_needs_readings_whenever_the_node_was_available(bench):
    bench.require("validity.concurrent_load", at_least="90 %")
    heat = telemetry(0, 100).replace(", utilization.gpu [%]", "").replace(", 100 %", "")
    burn(bench, 0, 100, {"heat.csv": heat}, readings={"silent": [(None, 20, 30)]})

    assert bench.outcome() == "insufficient: unavailable"


def test_a_hole_a_failed_start_and_a_warm_restart_make_no_test_invalid(bench):
    bench.require("validity.plateau", each="gpu", at_least="20 min")
    bench.require("validity.start_temperature", each="gpu", at_most="40 degC")

    def steady(start, end, first, **readings):
        header, *rows = (row.split(", ") for row in telemetry(start, end, **readings).splitlines())
        lines = [[*row[:2], first if n < 2 else "70", row[3], "1980"] for n, row in enumerate(rows)]
        return {
            "gpu.csv": "".join(", ".join(one) + "\n" for one in [[*header, "clocks.sm"], *lines])
        }

    burn(bench, 0, 50, steady(0, 50, "30", silent=[(None, 40, 45)]))
    burn(bench, 50, 53, steady(50, 53, "70", idle=[(None, 0, 99)]), status="failed")
    burn(bench, 53, 100, steady(53, 100, "70"))

    assert [verdict for verdict, _ in figures(bench)] == ["pass", "pass"]


@pytest.mark.parametrize(
    ("runs", "outcome"),
    [
        ([(0, 100, telemetry(30, 130))], "insufficient: another_time"),
        ([(0, 100, telemetry(-30, 70))], "insufficient: another_time"),
        ([(-30, 100, telemetry(0, 100))], "insufficient: another_time"),
        ([(0, 50, telemetry(0, 50)), (60, 100, telemetry(50, 100))], "insufficient: another_time"),
        ([(0, 100, telemetry(30, 130, silent=[(0, 50, 60)]))], "fail: another_time"),
        ([(0, 100, telemetry(30, 100))], "fail"),
        ([(0, 100, telemetry(-60, 160, silent=[(0, 50, 60)]))], "fail"),
        ([(0, 100, telemetry(-60, 160))], "pass"),
        ([(a, a + 50, telemetry(0, 100, silent=[(0, 10, 20)])) for a in (0, 50)], "fail"),
    ],
    ids=[
        *("zone ahead", "zone behind", "started too early", "started too late", "short anyway"),
        *("a late first reading", "a longer log", "a longer log with no hole", "a shared log"),
    ],
)
def test_misdated_readings_fail_only_what_they_could_not_save(bench, runs, outcome):
    bench.require("burn_in.availability", at_least="99 %")
    for start, end, readings in runs:
        burn(bench, start, end, {"gpu.csv": readings})

    assert bench.outcome() == outcome
    assert all("`timezone`" in one.message for one in bench.result().missing)


@pytest.mark.parametrize(
    ("entry", "verdict"),
    [
        (outage(1500, 1510), "insufficient"),
        (outage(60, 70, nodes="n9"), "insufficient"),
        (outage(60, 70, nodes="n2"), "insufficient"),
        (outage(1500, 1505), "fail"),
    ],
)
def test_a_mistyped_outage_fails_only_what_it_could_not_save(bench, entry, verdict):
    bench.system("n[1-2]")
    bench.require("burn_in.availability", at_least="99 %")
    burn(bench, 0, 110, readings={"silent": [(None, 60, 70)]})
    burn(bench, 0, 110, node="n2")
    bench.record(entry)

    assert bench.check().nodes["n1"] == verdict


@pytest.mark.parametrize(
    ("metric", "bound", "words"),
    [
        ("availability", {"at_least": 99}, "like `99 %`"),
        ("longest_stretch", {"at_least": 1}, "like `24 h`"),
        ("interruptions", {"at_most": "1 %"}, "with no unit"),
        ("availability", {"at_least": "101 %"}, "never exceeds 100 %"),
        ("cluster_availability", {"above": "100 %"}, "never exceeds 100 %"),
        ("longest_stretch", {"at_least": "72 h"}, "never exceeds the window of 100 min"),
        ("cluster_mtbf", {"warn": {"at_least": "2 h"}}, "never exceeds the window"),
        ("interruptions", {"below": 0}, "never falls below 0"),
        ("availability", {"at_most": "99 %"}, "Write `at_least`"),
        ("cluster_interruptions", {"at_least": 1}, "Write `at_most`"),
    ],
)
def test_a_bound_that_no_window_can_meet_is_refused(bench, metric, bound, words):
    bench.require(f"burn_in.{metric}", **bound)

    with pytest.raises(InvalidDocument, match=words):
        bench.check()


def test_a_failed_figure_cites_the_run_that_no_outage_excuses(bench):
    bench.require("burn_in.availability", at_least="100 %")
    bench.require("burn_in.longest_stretch", at_least="100 min")
    bench.require("burn_in.cluster_interruptions", at_most=0)
    for start, end in ((0, 30), (50, 80), (85, 120)):
        burn(bench, start, end, **ABORTED)
    bench.record(outage(30, 50))

    assert [one.failed[0].run for one in bench.check().requirements] == ["r2"] * 3
