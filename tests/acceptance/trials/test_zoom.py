from datetime import timedelta

import pytest

from acceptance.common import blobs, clock
from acceptance.jobs import services as jobs
from acceptance.trials.models import CachedStudy, CachedSummary, CachedTile, WantedRun
from acceptance.trials.reading import stored_lines, studies, summaries
from acceptance.trials.reading.studies import studies_of
from acceptance.trials.storing import files
from evidence.formats import line_index
from tests.acceptance.parties import PLAN, browser_of, rates, stored
from tests.evidence.bench import listing, table, uuid


@pytest.fixture
def read(monkeypatch):
    """The id of each run, each time that its files are read."""
    names, summarise = [], summaries.summarise

    def counting(plan, run, *rest):
        names.append(run.description.id)
        return summarise(plan, run, *rest)

    monkeypatch.setattr(summaries, "summarise", counting)
    return names


def run_with_a_dip(parties, seconds=100, others=(), **columns):
    """Two thirds of the way in, card 0's clock is 900 MHz for one second."""
    start = parties.time + timedelta(minutes=1)
    parties.time += timedelta(seconds=seconds)
    times = [clock.iso(start + timedelta(seconds=second)) for second in range(seconds)]
    clocks = [900 if second == 2 * seconds // 3 else 1980 for second in range(seconds)]
    own = {
        "clock.csv": table("gpu.sm_clock", clocks, "MHz", gpu="0", time=times, **columns),
        "power.csv": table("gpu.power", [700] * 2, "W", gpu="0", time=times[:2], **columns),
    }
    nodes = {"nodes": "gpu-[01-02]"} if columns else {}
    run = parties.run(own | dict(others), started=times[0], ended=times[-1], **nodes)
    jobs.run_due()
    return run


def titles(page):
    return [picture.title for picture in page.context["section"].pictures]


def test_one_reading_serves_the_verdict_and_every_zoom(agreed, read):
    run_with_a_dip(agreed, 7500)
    page, url = browser_of(agreed.customer), agreed.url("run-telemetry", "r1")
    study = studies_of(agreed.trial.evaluation, ["r1"], "gpu-01")["r1"]

    assert "1:00:00" in page.get(url).text
    assert "1:23:20" in page.get(url, {"start": 4995, "end": 5005}).text
    assert page.get(agreed.url("node", "gpu-01")).status_code == 200
    assert list(study.columns((4999, 5001), 600).lows[0]) == [1980, 900, 1980]
    assert study.columns((0, 7500), 600).lows[0].min() == 900
    assert read == ["r1"]


def test_each_node_of_a_run_has_its_own_telemetry(parties):
    parties.agree(PLAN.replace("[gpu-01]", '"gpu-[01-02]"'))
    run_with_a_dip(parties, node="gpu-02")

    page = browser_of(parties.customer).get(parties.url("run-telemetry", "r1"))

    assert (page.context["nodes"], titles(page)[0]) == (("gpu-02",), "Clock (MHz)")
    assert not studies_of(parties.trial.evaluation, ["r1"], "gpu-01")["r1"].channels


def test_a_withheld_file_is_drawn_only_once_it_is_released(parties):
    hidden = "  - {id: clock, stage: load, owner: supplier, files: clock.csv, restricted: true}\n"
    parties.agree(PLAN.replace("requirements:", f"{hidden}requirements:"))
    run = run_with_a_dip(parties)
    page, url = browser_of(parties.customer), parties.url("run-telemetry", "r1")
    assert titles(page.get(url)) == ["Power, averaged (W)"]

    files.release_file(parties.supplier, run.files.get(path="clock.csv"))
    jobs.run_due()

    assert titles(page.get(url)) == ["Clock (MHz)", "Power, averaged (W)"]
    assert set(CachedStudy.objects.values_list("key")) == set(
        CachedSummary.objects.values_list("key")
    )
    assert CachedTile.objects.count() == 1


@pytest.mark.parametrize(
    ("lost", "page"),
    [
        (CachedStudy, ("run-telemetry", "r1")),
        (CachedStudy, ("card", uuid(1))),
        (CachedSummary, ("node", "gpu-01")),
    ],
)
def test_a_page_waits_for_a_job_to_read_what_is_no_longer_kept(agreed, read, lost, page):
    run_with_a_dip(agreed, others=rates(110, 120) | {"cards.txt": listing(1, 2)})
    browser, url = browser_of(agreed.customer), agreed.url(*page)
    lost.objects.all().delete()

    waiting = [browser.get(url) for _ in range(2)][-1]

    assert (waiting.status_code, waiting["Refresh"], read) == (202, "2", ["r1"])
    assert "It needs 1 more run to be read again" in waiting.text
    assert browser.get(url, headers={"HX-Request": "true"}).status_code == 204
    jobs.run_due()
    assert (browser.get(url).status_code, read) == (200, ["r1", "r1"])
    assert (CachedTile.objects.count(), WantedRun.objects.count()) == (1, 0)


def test_reading_again_keeps_a_withheld_file_out(parties):
    hidden = "  - {id: clock, stage: load, owner: supplier, files: clock.csv, restricted: true}\n"
    parties.agree(PLAN.replace("requirements:", f"{hidden}requirements:"))
    run_with_a_dip(parties)
    page, url = browser_of(parties.customer), parties.url("run-telemetry", "r1")
    CachedStudy.objects.all().delete()

    page.get(url)
    jobs.run_due()

    assert titles(page.get(url)) == ["Power, averaged (W)"]


def test_a_page_does_not_wait_for_a_run_that_cannot_be_read(agreed):
    run = run_with_a_dip(agreed)
    page, url = browser_of(agreed.customer), agreed.url("run-telemetry", "r1")
    CachedStudy.objects.all().delete()
    path = blobs.path_of(run.files.get(path="clock.csv").sha256)
    intact = path.read_bytes()
    path.write_text("altered")

    page.get(url)
    jobs.run_due()

    assert "missing or altered" in page.get(url).text
    path.write_bytes(intact)
    assert page.get(url).status_code == 202
    jobs.run_due()
    assert page.get(url).status_code == 200


def test_of_a_long_log_only_the_part_that_is_shown_is_read_and_checked(db, monkeypatch):
    log = "".join(f"{number:099}\n" for number in range(1, 60_001))
    sha256, sizes = stored({"": log})[0].blob.sha256, []

    def line(number):
        return stored_lines.stored_lines(sha256, number, 1, None)

    assert line(1) == [(1, f"{1:099}")]
    hashed = line_index.hashlib.sha256
    monkeypatch.setattr(
        line_index.hashlib, "sha256", lambda data: sizes.append(len(data)) or hashed(data)
    )
    blobs.path_of(sha256).write_text(log.replace(f"{30_000:099}", "x" * 99))

    assert line(59_999) == [(59_999, f"{59_999:099}")]
    assert 0 < sum(sizes) < 1.1 * 2**20
    with pytest.raises(blobs.CorruptBlob):
        line(30_000)


def test_the_tests_fail_a_page_that_reads_a_run_itself(agreed, monkeypatch):
    run_with_a_dip(agreed)
    CachedStudy.objects.all().delete()
    monkeypatch.setattr(studies, "leave_to_a_job", lambda *_: None)

    with pytest.raises(pytest.fail.Exception, match="A web request admitted a run"):
        browser_of(agreed.customer).get(agreed.url("run-telemetry", "r1"))
