import sys

import pytest

from acceptance.common import blobs, clock
from acceptance.jobs import services as jobs
from acceptance.trials.models import CachedSummary, ReadingBatch
from acceptance.trials.reading import batches, summaries
from acceptance.trials.services.trials import evidence_changed
from tests.acceptance.parties import browser_of, rates


@pytest.fixture
def handed_out(agreed, monkeypatch):
    """Three runs, a batch each, in two lanes. The last is the only one that fails."""
    monkeypatch.setattr(batches, "BATCH_WORK", 1)
    monkeypatch.setattr(batches, "LANES", 2)
    for rate in (101, 102, 77):
        agreed.run(rates(103, rate))
    jobs.run("evaluate", agreed.trial.id)
    assert [job[2] for job in jobs.due() if job[0] == "read_runs"] == [1, 2]
    return agreed


def test_no_verdict_comes_before_every_batch_is_read(handed_out):
    for lane in (2, 1):
        jobs.run("read_runs", handed_out.trial.id, lane)
    evidence_changed(handed_out.trial, "Again.", None)
    jobs.run("evaluate", handed_out.trial.id)

    assert handed_out.trial.is_evaluating
    assert CachedSummary.objects.count() == 2
    page = browser_of(handed_out.customer).get(handed_out.url("trial")).text
    assert "Reading the files: 66 %, under a minute left" in page
    assert handed_out.result.verdict == "fail"
    assert not ReadingBatch.objects.exists()


def test_each_run_is_read_once_and_a_late_one_is_judged_too(handed_out, monkeypatch):
    read, summarise = [], summaries.summarise

    def counting(plan, run, *rest):
        read.append(run.description.id)
        return summarise(plan, run, *rest)

    monkeypatch.setattr(summaries, "summarise", counting)
    jobs.run("read_runs", handed_out.trial.id, 1)

    handed_out.run(rates(103, 104))

    assert [run.id for run in handed_out.result.runs] == sorted(read) == ["r1", "r2", "r3", "r4"]


def test_a_batch_that_cannot_be_read_holds_the_verdict_until_it_can(handed_out):
    stored = blobs.path_of(handed_out.trial.runs.get(name="r3").files.get().sha256)
    original = stored.read_bytes()
    stored.write_text("altered")

    jobs.run_due()

    assert handed_out.trial.is_evaluating
    assert "missing or altered" in jobs.trouble_with(handed_out.trial.id)

    stored.write_bytes(original)
    evidence_changed(handed_out.trial, "Sent again.", None)

    assert handed_out.result.verdict == "fail"
    assert jobs.trouble_with(handed_out.trial.id) == ""


def test_one_lane_reads_what_the_others_never_come_for_and_locks_only_at_the_end(
    handed_out, monkeypatch
):
    locks = []
    monkeypatch.setattr(batches, "locked_trial", locks.append)

    while jobs.run("read_runs", handed_out.trial.id, 2):
        pass

    assert not ReadingBatch.objects.exists()
    assert locks == [handed_out.trial.id]
    assert handed_out.result.verdict == "fail"


def test_the_batch_of_a_killed_worker_is_read_again(handed_out, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(batches, "_read", lambda batch: sys.exit())
        with pytest.raises(SystemExit):
            jobs.run("read_runs", handed_out.trial.id, 1)
    jobs.run_due()
    assert handed_out.trial.is_evaluating
    assert ReadingBatch.objects.filter(is_read=False).count() == 1

    with clock.set_to(clock.now() + jobs.LEASE):
        assert [run.id for run in handed_out.result.runs] == ["r1", "r2", "r3"]
