import pytest

from tests.evidence.bench import at, listing, table, uuid

AGREED = {"kind": "agreed", "at": at(-60)}
LAPSED = "insufficient: changed_system, missing_run"


def driver(version):
    return table("driver.version", [version])


def limit(watts):
    return table("gpu.power_limit", [700, watts], "W", uuid=[uuid(1), uuid(2)])


@pytest.fixture
def run(bench):
    bench.stage("later")
    bench.require("job.rate", at_least=90)

    def run(inventory=None, stage="load", rate=100, **more):
        bench.run({"rate": table("job.rate", [rate]), "what": inventory or "", **more}, stage=stage)

    return run


@pytest.mark.parametrize(
    ("before", "after", "outcome"),
    [
        (driver("570.124.06"), driver("575.51.03"), LAPSED),
        (driver("570.124.06"), driver("570.124.6"), "pass"),
        (driver("570.124.06"), None, "pass"),
        (limit(700), limit(500), LAPSED),
        (limit(700), limit("700.00"), "pass"),
        (listing(1, 2), listing(1, 3), LAPSED),
        (listing(1, 2), listing(2, 1), "pass"),
    ],
)
def test_a_change_between_stages_lapses_an_earlier_pass(bench, run, before, after, outcome):
    run(before)
    run(after, "later")

    assert bench.outcome() == outcome


def test_repeating_the_stage_or_changing_back_mends_it(bench, run):
    run(driver("1.0"))
    run(driver("2.0"), "later")
    run(driver("1.0"), "later")
    assert bench.outcome() == "pass"

    run(driver("2.0"))
    assert bench.outcome() == "pass"


def test_a_run_that_may_be_from_before_the_change_lapses_too(bench, run):
    run(driver("1.0"), "later")
    run()
    run(driver("2.0"), "later")

    assert bench.outcome() == LAPSED


def test_a_change_in_the_middle_of_a_run_lapses_it(bench, run):
    run(**{"before/what": driver("1.0"), "after/what": driver("2.0")})

    assert bench.outcome() == LAPSED


def test_an_earlier_failure_stands(bench, run):
    run(driver("1.0"), rate=5)
    run(driver("2.0"))

    assert bench.outcome() == "fail"


@pytest.mark.parametrize(("after", "outcome"), [("2.0", "pass"), ("3.0", LAPSED)])
def test_an_equivalence_covers_only_the_change_that_it_names(bench, run, after, outcome):
    run(driver("1.0"))
    run(driver(after), "later")
    change = {"what": "driver.version", "before": "1.0", "after": "2.0"}
    bench.record(AGREED, {"kind": "equivalence", "nodes": ["n1"], **change})

    assert bench.outcome() == outcome


@pytest.mark.parametrize(
    ("tool", "status", "outcome"),
    [
        ("cuda_memtest", "pass", "pass"),
        ("cuda_memtest", "fail", "fail"),
        ("other", "pass", "insufficient: not_tested"),
    ],
)
def test_only_the_agreed_substitute_stands_in_for_a_skipped_test(bench, tool, status, outcome):
    bench.require("diag.status", equals="pass", substitute="cuda_memtest")
    bench.run(table("diag.status", ["skip", status], test="memory", tool=["", tool]))

    assert bench.outcome() == outcome


def test_versions_with_the_same_digits_are_still_a_change(bench):
    bench.require("work.rate", at_least=1)
    for version in ("v2.1.10", "v2.11.0"):
        bench.run({"d.csv": table("driver.version", [version]), "r.csv": table("work.rate", [2])})

    assert [change.after for change in bench.check().changes] == ["v2.11.0"]
