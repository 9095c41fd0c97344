"""What a large order changes in proposing, in the report and in the archive's index."""

import io
import zipfile

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from pypdf import PdfReader

from acceptance.jobs import services as jobs
from acceptance.review.archives import index_page
from acceptance.review.reports import attachments, report_content
from acceptance.review.reports.report import render_pdf
from acceptance.review.services import proposal_requests
from tests.acceptance.parties import browser_of, rates


@pytest.fixture
def large(agreed, monkeypatch):
    monkeypatch.setattr(proposal_requests, "_FEW_RUNS", 0)
    agreed.run(rates(110, 120))
    jobs.run_due()
    return agreed


def propose(parties, **answers):
    page = browser_of(parties.customer)
    answers = {"evaluation": parties.trial.evaluation_id, "outcome": "accepted", **answers}
    return page, page.post(parties.url("propose-decision"), answers)["Location"]


def test_a_job_proposes_and_no_page_reads_the_verdict_or_a_run(large):
    with CaptureQueriesContext(connection) as asking:
        assert (
            "Propose and review"
            in browser_of(large.customer).get(large.url("propose-decision")).text
        )
        propose(large)
        page, waiting = propose(large)
        assert "is being drawn up" in page.get(waiting).text
    jobs.run_due()

    assert page.get(waiting, headers={"HX-Request": "true"})["HX-Refresh"] == "true"
    with CaptureQueriesContext(connection) as showing:
        assert "1 of 1 server accepted" in page.get(waiting, follow=True).text
    assert large.trial.decisions.count() == 1
    queries = " ".join(query["sql"] for query in (*asking, *showing))
    assert '"trials_evaluation"."outcome"' not in queries
    assert "trials_cachedsummary" not in queries


def test_a_refusal_comes_back_with_the_answers_and_only_to_who_asked(large):
    page, waiting = propose(large, remarks="Well packed.")
    large.run(rates(110, 20))
    jobs.run_due()

    shown = page.get(waiting).text
    assert "The evidence changed while you were writing" in shown
    assert "Well packed." in shown
    assert str(large.trial.evaluation_id) in shown
    assert "Well packed." not in browser_of(large.supplier).get(waiting).text
    assert not large.trial.decisions.exists()


def test_someone_who_left_the_page_still_learns_of_a_refusal(large):
    large.run(rates(110, 20))
    jobs.run_due()
    page, _ = propose(large, remarks="Well packed.")
    jobs.run_due()

    assert "Or give gpu-01 another outcome" in page.get(large.url("decisions"), follow=True).text
    assert "Well packed." in page.get(large.url("propose-decision")).text
    assert "refused" not in browser_of(large.supplier).get(large.url("decisions"), follow=True).text


def test_a_cut_table_of_runs_keeps_the_one_that_failed(large, monkeypatch):
    large.run(rates(110, 20))
    jobs.run_due()
    monkeypatch.setattr(report_content, "MOST_ROWS", 1)

    content = report_content.report(large.trial.evaluation, None)

    assert (
        [own.id for _, own in content["runs"]] == [one["run"] for one in content["files"]] == ["r2"]
    )


def test_nothing_is_proposed_for_someone_who_has_lost_the_role(large):
    propose(large)
    large.customer.user.memberships.update(role="viewer")

    jobs.run_due()

    assert large.trial.proposal_requests.get().refusal
    assert not large.trial.decisions.exists()


def test_what_is_too_large_to_attach_is_named_and_lies_in_the_archive(large, monkeypatch, tmp_path):
    evaluation = large.trial.evaluation
    monkeypatch.setattr(attachments, "_MOST_CHARACTERS", len(evaluation.outcome) - 1)
    monkeypatch.setattr(attachments, "_MOST_FILES", 0)
    monkeypatch.setattr(index_page, "_MOST_LINKS", 0)

    pdf = PdfReader(io.BytesIO(render_pdf(evaluation, large.propose_decision())))

    assert not {"evaluation.json", "SHA256SUMS"} & pdf.attachments.keys()
    text = "".join("".join(page.extract_text().split()) for page in pdf.pages)
    archive = zipfile.ZipFile(large.archive(tmp_path / "archive.zip"))
    read = {name.partition("/")[2]: archive.read(name).decode() for name in archive.namelist()}
    for part in ("outcome", "evidence"):
        line = f"{evaluation.inputs[part]}  data/evaluation/{part}.json"
        assert line in read["manifest-sha256.txt"]
        assert evaluation.inputs[part] in text.partition("toolargetoattach")[2]
    assert '_r1/"' in read["data/index.html"]
