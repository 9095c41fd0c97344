"""A verdict that lags behind the evidence never shows as a pass."""

import io

import pytest
from django.test import Client
from pypdf import PdfReader

from acceptance.common import clock
from acceptance.jobs import services as jobs
from acceptance.offers.services import add_offer
from acceptance.trials.reading import activity, summaries
from acceptance.trials.services import joint
from tests.acceptance.parties import AGREE, browser_of, rates


@pytest.fixture
def dying(agreed, monkeypatch):
    """It has passed. Then a file arrives whose reading kills the worker, twice."""
    agreed.run(rates(101, 102))
    assert agreed.result.verdict == "pass"
    summarise = summaries.summarise

    def read(path):
        if path.read_bytes() == b"Too much.":
            raise SystemExit

    def summarise_or_die(plan, run, record, *rest):
        for name, path in run.files.items():
            if not record.format_of(run.description.id, name):
                read(path)
        return summarise(plan, run, record, *rest)

    monkeypatch.setattr(activity, "read_file", read)
    monkeypatch.setattr(summaries, "summarise", summarise_or_die)
    agreed.run({**rates(101, 50), "huge.log": "Too much.", "z.txt": "Harmless."})
    for leases in (0, 1):
        with clock.set_to(clock.now() + leases * jobs.LEASE), pytest.raises(SystemExit):
            jobs.run_due()
    with clock.set_to(clock.now() + 2 * jobs.LEASE):
        yield agreed


def test_pages_say_that_it_is_behind_and_name_the_file(dying):
    person = browser_of(dying.customer)

    for address in ("/", dying.url("trial")):
        page = person.get(address).text
        assert "No verdict yet on the latest evidence" in page
        assert "killed while reading huge.log of run r2" in page
        assert not any(words in page for words in ("Ready to sign", "Propose the decision"))
    for name in ("decisions", "runs", "nodes", "findings"):
        assert "any verdict shown here is out of date" in person.get(dying.url(name)).text


def test_every_page_of_the_draft_report_says_so(dying):
    pdf = dying.download("draft-report")

    pages = PdfReader(io.BytesIO(pdf)).pages
    assert all("OUT OF DATE" in page.extract_text() for page in pages)


def test_the_metrics_show_no_pass_and_a_failing_job(dying, settings):
    settings.METRICS_TOKEN = "secret"

    own = dying.api().get(dying.url("api-metrics")).text.splitlines()
    portal = Client().get("/metrics", headers={"Authorization": "Bearer secret"}).text

    raised = [line.partition("{")[0] for line in own if line.endswith(" 1.0")]
    assert raised == ["rackproof_verdict_behind"]
    assert 'rackproof_jobs_failing{name="evaluate"} 0.0' not in portal
    assert "rackproof_verdicts_behind 1.0" in portal


def test_it_is_not_compared_as_a_passing_offer(dying):
    offer, _ = add_offer(dying.customer, "Another")

    page = browser_of(dying.customer).get(f"/comparisons/{offer.offer.comparison_id}/")

    assert page.context["passing"] == []
    assert "has evidence that is not judged yet" in page.text


def test_taking_the_file_as_an_attachment_lets_the_verdict_catch_up(dying):
    file = dying.trial.runs.get(name="r2").files.get(path="huge.log")
    proposal = joint.correct_format(dying.supplier, file, "attachment", "It is a core dump.")
    joint.answer(dying.customer, [proposal.id], AGREE)

    assert dying.result.verdict == "fail"
    assert jobs.trouble_with(dying.id) == ""
