"""A window of 100 minutes, so that a minute is one per cent."""

import gzip
import json
import random

import pytest

from evidence.errors import InvalidDocument
from evidence.judging.burn_in.course import course_of
from tests.evidence.bench import at, table
from tests.evidence.burn_ins import BOOT, burn, telemetry, xid

ABORTED = {"status": "aborted"}


@pytest.fixture
def bench(bench):
    bench.stage(window="100 min")
    return bench


def ask_all(bench, availability=85, interruptions=1, stretch=40):
    bench.require("burn_in.availability", at_least=f"{availability} %")
    bench.require("burn_in.interruptions", at_most=interruptions)
    bench.require("burn_in.longest_stretch", at_least=f"{stretch} min")


def figures(bench):
    return [(one.verdict, one.actual) for one in bench.check().requirements]


def outage(start, end, **more):
    return {"kind": "outage", "from": at(start), "to": at(end), "why": "Power cut", **more}


def interrupted(bench, first=None, second=None, **fields):
    burn(bench, 0, 60, first, **ABORTED, **fields)
    burn(bench, 70, 100, second, **fields)


def causes(bench):
    return [one.cause for one in bench.check().burn_ins[0].nodes[0].downtimes]


@pytest.mark.parametrize(
    "ending", [ABORTED, {"status": "failed"}, {"exit_code": 9}, ABORTED | {"ended": None}]
)
def test_a_run_that_broke_off_counts(bench, ending):
    ask_all(bench)
    burn(bench, 0, 60, **ending)
    burn(bench, 70, 130)

    assert figures(bench) == [("pass", 90), ("pass", 1), ("pass", 60)]
    assert all(run.counted for run in bench.check().runs)


@pytest.mark.parametrize(
    ("readings", "expected", "cause"),
    [
        ({"silent": [(1, 20, 30)]}, [90, 1, 70], "No readings from card 1."),
        ({"blank": [(0, 20, 22)]}, [98, 1, 78], "No readings from card 0."),
        ({"silent": [(0, 20, 30), (1, 25, 35)]}, [85, 1, 65], "No readings from card 0"),
        ({"silent": [(None, 20, 30)]}, [90, 1, 70], "Unknown"),
        ({"silent": [(None, 90, 999)]}, [90, 1, 90], "The readings stopped before the run did."),
        ({"silent": [(None, -1, 5)]}, [95, 0, 95], "Not yet available."),
    ],
)
def test_a_hole_counts_whole(bench, readings, expected, cause):
    ask_all(bench)
    burn(bench, 0, 100, readings=readings)

    assert figures(bench) == [("pass", value) for value in expected]
    assert causes(bench)[0].startswith(cause)


def test_a_minute_between_runs_or_before_the_end_is_no_hole(bench):
    ask_all(bench)
    burn(bench, 0, 50)
    burn(bench, 51, 100, readings={"silent": [(None, 99, 999)]})
    burn(bench, 2000, 2001)

    assert figures(bench) == [("pass", 100), ("pass", 0), ("pass", 100)]


def test_overlapping_runs_add_nothing(bench):
    ask_all(bench)
    for start in (0, 0, 10):
        burn(bench, start, 50)

    assert figures(bench)[0] == ("insufficient", 100)
    assert bench.outcome() == "insufficient: window_open"


def test_an_open_window_fails_only_what_can_no_longer_be_met(bench):
    ask_all(bench, availability=90, interruptions=0, stretch=70)
    bench.require("burn_in.availability", above="90 %")
    bench.require("kernel.xid", statistic="count", at_most=0)
    burn(bench, 0, 20, **ABORTED)
    burn(bench, 30, 50)

    assert figures(bench) == [
        ("insufficient", 80),
        ("fail", 1),
        ("insufficient", 20),
        ("fail", 80),
        ("insufficient", 0),
    ]


def test_a_run_that_still_runs_passes_nothing(bench):
    ask_all(bench)
    burn(bench, 0, 120, status="running")

    assert bench.outcome() == "insufficient: incomplete_run, missing_run"


def test_a_short_run_long_after_is_no_burn_in(bench):
    bench.require("burn_in.interruptions", at_most=1)
    bench.require("kernel.xid", statistic="count", at_most=0)
    burn(bench, 0, 5)
    burn(bench, 99, 101)
    assert [one.reasons for one in bench.check().requirements] == [("gap",), ("gap",)]

    ask_all(bench)
    assert figures(bench)[2] == ("fail", 6)


@pytest.mark.parametrize(
    ("readings", "reason"),
    [({"cards": 1}, "missing_subject"), ({"blank": [(1, -1, 999)]}, "unavailable")],
)
def test_a_node_that_lacks_a_card_was_never_available(bench, readings, reason):
    ask_all(bench)
    burn(bench, 0, 100, readings=readings)

    availability, interruptions, _ = bench.check().requirements
    assert (availability.verdict, availability.actual) == ("fail", 0)
    assert (interruptions.verdict, interruptions.reasons) == ("insufficient", (reason,))


@pytest.mark.parametrize(
    ("file", "fields", "reasons"),
    [
        (None, {}, "no_data"),
        (telemetry(0, 49), {}, "no_data"),
        (telemetry(0, 50), {"timezone": "-00:50"}, "counted_twice"),
        (telemetry(50, 100, seed=0), {}, "counted_twice"),
        (telemetry(-500, -450), {}, "another_time, no_data"),
        (table("gpu.temperature", [60, 61], "degC", gpu=[0, 1]), {}, "gap"),
    ],
    ids=["forgotten", "copied", "in another zone", "dated anew", "of another day", "untimed"],
)
def test_readings_that_are_not_the_runs_own_neither_pass_nor_fail(bench, file, fields, reasons):
    ask_all(bench)
    burn(bench, 0, 50, {"gpu.csv": telemetry(0, 50)})
    burn(bench, 50, 100, {"gpu.csv": file}, **fields)

    assert bench.outcome() == f"insufficient: {reasons}"


def test_withheld_readings_fail_nothing(bench):
    ask_all(bench)
    interrupted(bench)
    bench.record({"kind": "withheld", "run": "r1", "file": "gpu.csv"})

    assert {verdict for verdict, _ in figures(bench)} == {"insufficient"}


def test_a_run_that_is_missing_from_the_numbering_may_fill_the_hole(bench):
    ask_all(bench, availability=95)

    def opening(number):
        own = {"type": "agent_opening", "version": 1, "agent": "1", "trial": "", "spool": "s"}
        own |= {"number": number, "previous": None, "node": "n1", "parts": ["n1"], "run": {}}
        return {"agent/opening.json": json.dumps(own)}

    interrupted(bench, opening(1), opening(3))

    assert {(one.verdict, one.reasons) for one in bench.check().requirements} == {
        ("insufficient", ("missing_run",))
    }


def test_an_error_after_the_windows_end_counts(bench):
    bench.require("kernel.xid", statistic="count", at_most=0)
    burn(bench, 0, 100)
    burn(bench, 100, 110, {"dmesg.txt": BOOT + xid()})

    assert bench.outcome() == "fail"


def test_the_bmc_tells_the_next_run_what_a_crash_hid(bench):
    bench.require("sel.event", where={"severity": "fault"}, statistic="count", at_most=0)
    old = "   1 | 01/05/2026 | 08:00:00 | Power Supply #0xc8 | Failure detected | Asserted\n"
    interrupted(bench, {"before/sel": old}, {"before/sel": old, "after/sel": old})
    assert bench.outcome() == "pass"

    new = old + old.replace("1 | 01/05/2026 | 08:00", "2 | 03/02/2026 | 11:01")
    for folder in ("before", "after"):
        (bench.runs / "r2" / folder / "sel").write_text(new)
    assert figures(bench) == [("fail", 1)]
    assert causes(bench)[0].startswith("BMC event")


def test_only_runs_that_count_open_the_window(bench):
    ask_all(bench)
    burn(bench, -300, -200)
    burn(bench, -100, -90, rehearsal=True)
    burn(bench, -60, -20, **ABORTED)
    burn(bench, 0, 100)
    bench.record(
        {"kind": "agreed", "at": at(-150)}, {"kind": "repair", "node": "n1", "at": at(-10)}
    )

    assert figures(bench) == [("pass", 100), ("pass", 0), ("pass", 100)]
    assert not bench.check().uncounted_faults


@pytest.mark.parametrize(("minutes", "state"), [(2, "voided"), (40, "valid")])
def test_a_void_takes_out_a_false_start_but_no_interruption(bench, minutes, state):
    ask_all(bench, interruptions=0)
    burn(bench, 0, minutes, **ABORTED)
    burn(bench, 50, 150)
    bench.record({"kind": "void", "run": "r1", "why": "Botched"})

    assert bench.states()[0] == state
    assert bench.check().verdict == ("pass" if state == "voided" else "fail")


def test_a_void_does_not_make_two_interruptions_one(bench):
    ask_all(bench)
    for start, end in ((0, 60), (63, 66), (69, 100)):
        burn(bench, start, end, **ABORTED)
    bench.record({"kind": "void", "run": "r2", "why": "Botched"})

    assert figures(bench)[1] == ("fail", 2)


def test_each_node_of_a_joint_run_has_its_own_window(bench):
    bench.system("n[1-3]")
    ask_all(bench)
    files = {"n1/gpu.csv": telemetry(0, 100), "n2/gpu.csv": telemetry(0, 70, seed=2)}
    bench.run(files, minutes=100, nodes="n[1-2]")

    assert bench.check().nodes == {"n1": "pass", "n2": "fail", "n3": "insufficient"}


def test_the_cluster_is_down_whenever_a_node_is(bench):
    bench.system("n[1-2]")
    bench.require("burn_in.cluster_availability", at_least="75 %")
    bench.require("burn_in.cluster_interruptions", at_most=1)
    bench.require("burn_in.cluster_longest_stretch", informational=True)
    bench.require("burn_in.cluster_mtbf", at_least="30 min")
    burn(bench, 0, 100, readings={"silent": [(0, 10, 20), (0, 50, 60)]})
    assert bench.check().nodes == {"n1": "insufficient", "n2": "insufficient"}

    burn(bench, 0, 100, node="n2", readings={"silent": [(0, 15, 25)]})
    assert figures(bench) == [
        ("pass", 75),
        ("fail", 2),
        ("info", pytest.approx(2 / 3)),
        ("pass", 37.5),
    ]


@pytest.mark.parametrize(
    ("start", "hours", "outcome"),
    [
        (5, 1, "pass"),
        (5, 1.6, "insufficient: too_few_samples"),
        (50, 0.5, "insufficient: too_short"),
    ],
)
def test_a_cluster_shows_only_the_time_that_its_nodes_ran_together(bench, start, hours, outcome):
    bench.system("n[1-2]")
    bench.require("burn_in.cluster_mtbf", at_least=f"{hours} h")
    burn(bench, 0, 100)
    burn(bench, start, start + 100, node="n2")

    assert bench.outcome() == outcome


@pytest.mark.parametrize(
    ("outages", "expected", "end"),
    [
        ([outage(60, 70)], [100, 0, 100], 110),
        ([outage(30, 200), outage(55, 65, nodes="n1")], [100, 0, 100], 110),
        ([outage(60.5, 69.5)], [100, 0, 100], 110),
        ([outage(62, 66)], [94, 1, 60], 104),
    ],
)
def test_an_agreed_outage_is_left_out_and_the_window_grows(bench, outages, expected, end):
    ask_all(bench)
    interrupted(bench)
    bench.record(*outages)
    assert bench.outcome() == "insufficient: window_open"

    burn(bench, 100, end)
    evaluation = bench.check()
    assert figures(bench) == [("pass", value) for value in expected]
    assert evaluation.burn_ins[0].nodes[0].ends.isoformat() == at(end)
    assert f"{end - 100} min out of stage “Load”, on n1" in evaluation.in_brief().outages_left_out


@pytest.mark.parametrize("entry", [outage(10, 20), outage(-90, -80), outage(60, 70, nodes="n9")])
def test_an_outage_that_matches_nothing_holds_the_stage_up(bench, entry):
    ask_all(bench)
    interrupted(bench)
    bench.record(entry)

    assert bench.outcome() == "insufficient: unmatched_record"


def test_an_outage_excuses_no_error_and_outlasts_a_repair(bench):
    bench.require("kernel.xid", statistic="count", at_most=0)
    interrupted(bench, {"dmesg.txt": BOOT + xid()})
    bench.record(outage(0, 70))
    assert bench.check().verdict == "fail"

    burn(bench, 200, 300)
    bench.record(outage(0, 70), {"kind": "repair", "node": "n1", "at": at(150)})
    assert bench.outcome() == "pass"


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({"dmesg.txt": BOOT + xid()}, {"dmesg.txt": BOOT + xid(50)}, ("fail", 2)),
        ({"dmesg.txt": BOOT + xid()}, {"dmesg.txt": BOOT + xid()}, ("pass", 1)),
        ({"dmesg.txt": BOOT + "[  9.0"}, {}, ("pass", 0)),
        ({"dmesg.txt": None}, {}, ("insufficient", 0)),
        (
            {"dmesg.txt": None, "before/k": BOOT + xid(10), "after/k": BOOT + xid(10) + xid(20)},
            {"dmesg.txt": None}
            | dict.fromkeys(["before/k", "after/k"], BOOT + xid(10) + xid(20) + xid(30)),
            ("fail", 2),
        ),
    ],
    ids=["two", "one told twice", "cut by the crash", "no log", "between the runs"],
)
def test_events_add_up_over_the_window(bench, first, second, expected):
    bench.require("kernel.xid", statistic="count", at_most=1)
    interrupted(bench, first, second)

    assert figures(bench) == [expected]


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        ((7, None, 7, 7), ("pass", 0)),
        ((7, None, 0, 0), ("pass", 0)),
        ((7, None, 9, 9), ("fail", 2)),
        ((7, 8, 0, 1), ("fail", 2)),
        ((None, None, 9, 9), ("insufficient", 0)),
        ((7, 7, 7, None), ("insufficient", 0)),
    ],
)
def test_a_counter_is_followed_across_a_restart(bench, readings, expected):
    bench.require("ecc.uncorrected", each="gpu", statistic="increase", at_most=1)
    texts = [n if n is None else table("ecc.uncorrected", [0, n], gpu=[0, 1]) for n in readings]
    names = ("before/ecc.csv", "after/ecc.csv")
    interrupted(
        bench, dict(zip(names, texts[:2], strict=True)), dict(zip(names, texts[2:], strict=True))
    )

    assert figures(bench) == [expected]


def test_a_run_that_broke_off_need_not_have_its_ending(bench):
    ask_all(bench)
    bench.require("gpu.temperature", each="gpu", at_most="80 degC")
    bench.require("burn.status", each="gpu", equals="pass")
    packed = gzip.compress(telemetry(0, 60).encode(), compresslevel=0)
    first = {"gpu.csv": None, "gpu.csv.gz": packed[:-200]}
    interrupted(bench, first)
    assert [verdict for verdict, _ in figures(bench)] == [*["pass"] * 4, "insufficient"]

    (bench.runs / "r2/burn.csv").write_text(table("burn.status", ["pass"] * 2, gpu=[0, 1]))
    assert bench.check().verdict == "pass"


def test_telemetry_must_cover_the_time_that_the_node_was_available(bench):
    bench.require("gpu.temperature", each="gpu", at_most="80 degC")
    bench.require("gpu.temperature", each="gpu", at_most="80 degC", max_gap="60 s")
    bench.require("gpu.power", each="gpu", at_most="700 W")
    power = table("gpu.power", [600, 600], "W", gpu=[0, 1], time=at(1))
    burn(bench, 0, 100, {"power.csv": power}, readings={"silent": [(None, 20, 30)]})

    assert [one.reasons for one in bench.check().requirements] == [(), ("gap",), ("gap",)]


def test_an_interruption_stands_beside_its_cause(bench):
    ask_all(bench)

    def up(seconds):
        return {"uptime.csv": table("host.uptime", [seconds], "s")}

    burn(bench, 0, 20, up(1000) | {"dmesg.txt": BOOT + xid(2190)}, **ABORTED)
    burn(bench, 30, 40, up(120), exit_code=9)
    burn(bench, 45, 60, up(1020), **ABORTED)
    burn(bench, 65, 80, up(2220))
    burn(bench, 90, 100, up(3720))

    assert causes(bench) == [
        "The driver reported Xid 79 on the card at PCI address 0000:1b:00.0. The card dropped off "
        "the PCIe bus. Suspect its power, heat, seating or riser. The node restarted.",
        "The test program stopped with an error (exit code 9).",
        "The test was stopped, while the node stayed on.",
        "No test was running.",
    ]


@pytest.mark.parametrize(
    ("stage", "rule", "words"),
    [
        ({}, {}, "needs a stage with a `window`"),
        ({"window": "0 h"}, {}, "lasts from"),
        ({"window": "1 h", "repeats": 2}, {}, "not repeated"),
        ({"window": "1 h", "per": "gpu"}, {}, "no `per`"),
        ({"window": "1 h"}, {"each": "gpu"}, "one figure for a node"),
        ({"window": "1 h"}, {"statistic": "count"}, "one figure for a node"),
    ],
)
def test_a_plan_that_cannot_mean_a_burn_in_is_refused(bench, stage, rule, words):
    bench.stage(**stage)
    bench.require("burn_in.interruptions", at_most=1, **rule)

    with pytest.raises(InvalidDocument, match=words):
        bench.check()


def test_the_arithmetic_agrees_with_counting_minute_by_minute():
    chance, step = random.Random(1), 120_000
    for _ in range(500):
        # Each letter is two minutes: up, down, or down and agreed.
        letters = "u" + "".join(chance.choices("uuuda", k=60)) + "u" * 40
        up, agreed = (
            [(n * step, (n + 1) * step) for n, one in enumerate(letters) if one == wanted]
            for wanted in "ua"
        )
        course = course_of(0, 40 * step, up, [len(letters) * step], agreed)

        counted = letters.replace("a", "")[:40]
        assert course.available == counted.count("u") * step
        assert course.interruptions == counted.count("ud")
        assert course.longest_stretch == max(map(len, counted.split("d"))) * step
