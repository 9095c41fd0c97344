import io
import re

import openpyxl
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from acceptance.editor import drafts
from tests.acceptance.parties import browser_of
from tests.evidence.plan.test_buyers_sheets import tender


@pytest.fixture
def page(parties):
    drafts.start(parties.customer, None)
    page, url = browser_of(parties.customer), parties.url("import-sheet")
    form = page.post(url, {"sheet": SimpleUploadedFile("annex.xlsx", tender())}).context["form"]
    page.post(url, {field.name: field.value() for field in form if field.value()})
    return page


def offered(parties, page):
    return re.findall(r'name="answer" value="(.*?)"', page.get(parties.url("draft")).text)


def rows(parties):
    return parties.trial.drafts.get().document["requirements"]


def test_a_tender_is_settled_by_clicks_and_its_notes_reach_the_versions_export(parties, page):
    refused = page.post(parties.url("draft"), {"after": 0})
    assert "First settle what the spreadsheet left unclear in 2 and 7." in refused.text
    assert "J. Weber" in [text.words for text in refused.context["texts"]]

    while answers := offered(parties, page):
        page.post(parties.url("draft"), {"answer": answers[0]})
    shown = page.post(parties.url("draft"), {"after": 0}, follow=True)

    assert "Responsible: Supplier" in shown.text
    export = b"".join(page.get(parties.url("plan-xlsx", 1)))
    header, first, *others = openpyxl.load_workbook(io.BytesIO(export)).active.values
    assert dict(zip(header, first, strict=True))["owner"] == "J. Weber"
    assert len(others) == 11


def test_an_answer_may_be_sent_twice_but_not_about_a_row_that_has_changed(parties, page):
    _, at_least, at_most, *_ = offered(parties, page)

    told = [
        "meanwhile" in page.post(parties.url("draft"), {"answer": one}, follow=True).text
        for one in (at_least, at_least, at_most)
    ]

    assert told == [False, False, True]
    assert (rows(parties)[1]["at_least"], rows(parties)[1].get("at_most")) == ("8", None)


def test_the_form_shows_an_unclear_cell_and_settles_it_only_with_a_limit(parties, page):
    url = parties.url("edit-draft", "requirements", 1)
    shown = page.get(url)
    typed = {field.name: field.value() for field in shown.context["form"] if field.value()}
    typed |= {"metric": "gpu.attached", "stage": "inventory", "note_0": "Part A"}

    assert "Criterion: “8”" in shown.text
    assert page.post(url, typed).status_code == 200
    assert page.post(url, typed | {"equals": "8"}).status_code == 302
    assert "unsettled" not in rows(parties)[1]
    assert rows(parties)[1]["notes"] == {"Section": "Part A"}
