import pytest

from acceptance.common import blobs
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
