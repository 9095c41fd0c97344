import io
from datetime import timedelta

from pypdf import PdfReader

from acceptance.jobs import services as jobs
from acceptance.review.reports import report_content
from acceptance.review.reports.report import render_pdf
from acceptance.trials.services import joint
from tests.acceptance.parties import AGREE, PLAN, Parties, rates
from tests.evidence.bench import table


def heated(parties, values, minutes):
    """A synthetic run with telemetry."""
    start = parties.time
    parties.later(minutes + 1)
    times = [(start + timedelta(seconds=one)).isoformat() for one in range(0, 60 * minutes, 10)]
    heat = table("gpu.temperature", [60] * len(times), "degC", gpu=0, time=times)
    began, ended = start.isoformat(), parties.time.isoformat()
    parties.run({**rates(*values), "heat.csv": heat}, started=began, ended=ended)


def test_the_retest_is_charted_however_long_the_superseded_run_was(agreed):
    heated(agreed, (110, 20), minutes=30)
    with agreed.later():
        repair = joint.record_repair(
            agreed.supplier, node="gpu-01", at=agreed.time, stages=["load"], what="New card"
        )
        joint.answer(agreed.customer, [repair.id], AGREE)
    heated(agreed, (110, 115), minutes=10)
    assert agreed.result.verdict == "pass"

    sections = report_content.report(agreed.trial.evaluation, None)["sections"]

    drawn = [(one.title, one.lead) for one in sections if one.title.startswith("Telemetry")]
    assert drawn == [("Telemetry of gpu-01 in run r2", "This run counts.")]


def test_a_report_with_a_workload_has_its_whole_heading(parties):
    parties.agree(
        PLAN + "  - {id: F, title: Fit, metric: attested, at_least: 3, source: specification}\n"
    )

    pages = PdfReader(io.BytesIO(render_pdf(parties.trial.evaluation, None))).pages

    assert "5. The workload, and charts" in " ".join(page.extract_text() for page in pages)


def test_a_long_title_stays_on_the_page(db):
    parties = Parties(title="W" * 200)
    parties.agree()
    jobs.run_due()

    pages = PdfReader(io.BytesIO(render_pdf(parties.trial.evaluation, None))).pages

    # In the running head this letter is 2.6 mm wide, and the text is 178 mm wide.
    lines = [line for page in pages for line in page.extract_text().splitlines()]
    assert max(line.count("W") for line in lines) * 2.6 < 178
    assert pages[0].extract_text().count("W") >= 200
