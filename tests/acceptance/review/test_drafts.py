"""A job makes the draft report, and pages only hand it out."""

import io
import zipfile

import pytest

from acceptance.accounts import services as accounts
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.jobs import waiting
from acceptance.review.models import DraftReport
from acceptance.review.reports import drafts
from acceptance.review.services import positions
from tests.acceptance.parties import browser_of, rates


@pytest.fixture
def made(agreed, monkeypatch):
    """The decision of each draft that has been rendered."""
    rendered = []

    def render(evaluation, decision):
        rendered.append(decision)
        return f"PDF {len(rendered)}".encode()

    monkeypatch.setattr(drafts, "render_pdf", render)
    agreed.run(rates(110, 120))
    jobs.run_due()
    return rendered


def test_the_page_waits_for_the_job_and_the_draft_is_then_kept(agreed, made):
    page, url = browser_of(agreed.customer), agreed.url("draft-report")

    assert "is being made" in page.get(url).text
    assert "is being made" in page.get(url, {"waiting": ""}).text
    assert made == []
    jobs.run_due()

    assert f"{url}?awaited" in page.get(url, {"waiting": ""}).text
    assert browser_of(agreed.supplier).get(url).getvalue() == b"PDF 1"
    exported = zipfile.ZipFile(io.BytesIO(page.get(agreed.url("export")).getvalue()))
    assert (exported.read("report.pdf"), made) == (b"PDF 1", [None])


def test_any_change_that_it_shows_has_it_replaced(agreed, made):
    changes = (
        lambda: None,
        lambda: positions.raise_finding(agreed.customer, "A dent", "In the lid."),
        lambda: accounts.set_letterhead(agreed.supplier, "Seller GmbH"),
        lambda: agreed.run(rates(111, 121)),
        jobs.run_due,
    )
    for number, change in enumerate(changes, 1):
        change()
        assert agreed.download("draft-report") == f"PDF {number}".encode()

    assert DraftReport.objects.count() == 1


def test_whoever_waited_gets_it_although_the_trial_has_moved_on(agreed, made):
    page, url = browser_of(agreed.customer), agreed.url("draft-report")
    page.get(url)
    jobs.run_due()
    agreed.run(rates(111, 121))
    jobs.run_due()

    assert page.get(url, {"awaited": ""}).getvalue() == b"PDF 1"
    assert "is being made" in page.get(agreed.url("export"), {"awaited": ""}).text
    assert "is being made" in page.get(url).text


def test_a_decision_has_its_own_until_another_takes_its_place(agreed, made):
    first = agreed.propose_decision()
    agreed.download("report", 1)
    second = agreed.propose_decision("rejected")
    agreed.download("report", 2)

    assert made == [first, second]
    assert [one.decision for one in DraftReport.objects.all()] == [2]


def test_a_refusal_is_shown_and_not_tried_for_ever(agreed, made, monkeypatch):
    def refuse(*_):
        raise Refused("PDF reports need the Pango library.")

    monkeypatch.setattr(drafts, "render_pdf", refuse)

    assert b"need the Pango library" in agreed.download("draft-report")
    assert not drafts.is_being_made(DraftReport.objects.get())


def test_the_api_waits_for_a_worker_and_otherwise_says_to_ask_again(agreed, made, monkeypatch):
    client, url = agreed.api(), agreed.url("api-export")
    with monkeypatch.context() as impatient:
        impatient.setattr(waiting, "wait_for", lambda *_: None)
        answer = client.get(url)
    assert (answer.status_code, answer["Retry-After"], made) == (503, "10", [])

    assert zipfile.ZipFile(io.BytesIO(client.get(url).getvalue())).read("report.pdf") == b"PDF 1"
