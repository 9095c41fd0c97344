from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from pypdf import PdfReader

from acceptance.common import blobs, clock
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.review.services import positions
from acceptance.signing.models import Statement
from tests.acceptance.parties import AGREE, PLAN, browser_of, rates

DISSENT = Statement.Stance.DISSENT


@pytest.fixture
def finding(agreed):
    agreed.run(rates(110, 20))
    jobs.run_due()
    return agreed.trial.findings.get()


def answer(actor, finding, stance, reason=""):
    finding.refresh_from_db()
    wording = positions.wording_digest(finding)
    positions.take_position(actor, finding, stance, wording=wording, reason=reason)


def test_one_finding_lists_every_node_with_its_temperature_at_the_time(parties):
    parties.agree(PLAN.replace("[gpu-01]", "'gpu-[01-02]'"))
    for node in ("gpu-01", "gpu-02"):
        rows = ["time,gpu,work.rate (GB/s),gpu.temperature (degC)"]
        for minute, rate, heat in ((3, 110, 95), (6, 20, 88), (9, 110, 60)):
            time = clock.iso(parties.time + timedelta(minutes=minute))
            rows += [f"{time},0,110,50", f"{time},1,{rate},{heat}"]
        parties.run({"rates.csv": "\n".join(rows) + "\n"}, node=node, context={"matrix": "8192"})
    jobs.run_due()

    finding = parties.trial.findings.get()
    assert finding.nodes == ["gpu-01", "gpu-02"]
    assert finding.particulars[1] | {"subject": None} == {
        **{"subject": None, "card": "1", "test": "Work rate, stage Load", "task": "matrix 8192"},
        **{
            "expected": "At least 100 GB/s",
            "actual": "20 GB/s",
            "temperature": "88 °C at the time",
        },
        **{"run": "r2", "file": "rates.csv", "member": None, "line": 5, "causes": []},
        "detail": "",
    }


def test_the_report_prints_both_positions(agreed, finding):
    positions.assess(agreed.customer, finding, cause="hardware", outcome="quarantined")
    answer(agreed.supplier, finding, DISSENT, "The room was at 35 degrees")
    answer(agreed.customer, finding, AGREE)
    positions.raise_finding(agreed.customer, "A bent rail", "The left one.", ["gpu-01"])

    decision = agreed.decide("rejected")
    jobs.run_due()

    decision.proposal.refresh_from_db()
    pages = PdfReader(blobs.path_of(decision.proposal.report.sha256)).pages
    words = " ".join(page.extract_text() for page in pages)
    for said in (
        "customer agrees",
        "supplier dissents",
        "35 degrees",
        "Quarantined: gpu-01",
        "bent",
    ):
        assert said in words


def test_a_position_holds_only_for_the_wording_that_was_shown(agreed, finding):
    shown = positions.wording_digest(finding)
    answer(agreed.customer, finding, AGREE)

    positions.assess(agreed.supplier, finding, cause="workload")

    assert [one["current"] for one in positions.positions(finding)] == [False]
    with pytest.raises(Refused, match="changed while you were reading"):
        positions.take_position(agreed.supplier, finding, AGREE, wording=shown)
    with pytest.raises(Refused, match="Say why you dissent"):
        answer(agreed.customer, finding, DISSENT)


def test_a_changed_finding_voids_a_decision_that_is_not_yet_signed(agreed, finding):
    decision = agreed.propose_decision("rejected")

    answer(agreed.supplier, finding, DISSENT, "No")

    decision.proposal.refresh_from_db()
    assert decision.proposal.why_closed == "Finding 1 changed."


def test_only_its_own_party_closes_a_raised_finding(agreed, finding):
    raised = positions.raise_finding(agreed.customer, "A bent rail", "The left one.")

    for actor, target in ((agreed.supplier, raised), (agreed.customer, finding)):
        with pytest.raises(Refused, match="Only the party that raised"):
            positions.close_finding(actor, target)
    browser_of(agreed.customer).post(agreed.url("finding", 2), {"act": "close"})
    assert agreed.trial.findings.get(number=2).resolved_at


def test_replies_follow_their_comment_and_attachments_download(agreed, finding):
    page, url = browser_of(agreed.customer), agreed.url("finding", 1)
    photo = SimpleUploadedFile("фото <1>.html", b"<script>x</script>")
    page.post(url, {"text": "First", "attachments": photo})
    page.post(url, {"text": "Second"})
    first = agreed.trial.comments.first()
    browser_of(agreed.supplier).post(url, {"text": "Answer", "reply_to": first.id})

    shown = page.get(url).text
    assert shown.index("First") < shown.index("Answer") < shown.index("Second")
    download = page.get(agreed.url("comment-file", first.id, "фото-1-.html"))
    assert b"".join(download) == b"<script>x</script>"
    assert download["Content-Disposition"].startswith("attachment")
