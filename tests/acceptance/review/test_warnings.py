import io

from pypdf import PdfReader

from acceptance.review.reports.report import render_pdf
from tests.acceptance.parties import PLAN, browser_of, rates


def test_a_warning_names_its_card_and_value_on_the_pages_and_in_the_report(parties):
    parties.agree(PLAN.replace("100 GB/s,", "100 GB/s, warn: {at_least: 120 GB/s},"))
    parties.run(rates(130, 110))
    assert parties.result.verdict == "warn"

    page = browser_of(parties.customer).get(parties.url("requirement", "C-1"))
    report = PdfReader(io.BytesIO(render_pdf(parties.trial.evaluation, None)))

    rows = [(row.subject, row.warned) for row in page.context["page"]]
    assert rows == [("gpu-01, card 1", True), ("gpu-01, card 0", False)]
    assert "With a warning" in page.text
    assert "beyond the dotted line" in page.text
    words = " ".join(" ".join(sheet.extract_text() for sheet in report.pages).split())
    assert "C-1 gave a warning on gpu-01, card 1: 110 GB/s" in words
