import io
import zipfile

import pytest
from pypdf import PdfReader

import evidence
from acceptance.cli import main
from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.nodes.progress import done_runs
from acceptance.review.reports.report import render_pdf
from acceptance.review.situation import situation_of
from acceptance.trials.earlier_runs import Admission, choose, earlier_runs_of
from acceptance.trials.refiling import what_is_lost
from acceptance.trials.repairs import superseded_by
from acceptance.trials.services import joint
from evidence.runs.record import Repair
from tests.acceptance.parties import AGREE, DECLINE, PLAN, browser_of, rates

HINDSIGHT = "thresholds were agreed after these results were known"
TWO_NODES = PLAN.replace("[gpu-01]", "[gpu-01, gpu-02]")
LONG_AGO = {"started": "2020-01-01T10:00:00Z", "ended": "2020-01-01T10:10:00Z"}


def deliver(parties, *results, plan=PLAN):
    """Runs under a draft, which is then agreed. Each result is a node and its two rates."""
    parties.propose(plan)
    made = [parties.run(rates(*values), node=node) for node, *values in results]
    parties.agree(plan)
    return made


def propose(parties, nodes=()):
    jobs.run_due()
    evaluation = parties.trial.evaluation
    earlier = earlier_runs_of(evaluation)
    admission = Admission(evaluation, earlier, choose(earlier, ["load"], nodes))
    with parties.later():
        return joint.admit_runs(parties.supplier, admission.choice, admission.digest)


def answer(parties, proposal, stance=AGREE):
    jobs.run_due()
    with parties.later():
        joint.answer(parties.customer, [proposal.id], stance, "We want it repeated.")
    jobs.run_due()


def steps(parties):
    return [step.button for step in situation_of(parties.trial).steps]


def test_both_parties_see_the_runs_and_admit_them_from_the_first_page(parties):
    deliver(parties, ("gpu-01", 101, 102), ("gpu-02", 103, 50), plan=TWO_NODES)
    supplier, customer = browser_of(parties.supplier), browser_of(parties.customer)
    assert steps(parties) == ["Admit earlier runs"]
    assert "does not count shows 1 fault, on gpu-02" in customer.get(parties.url("trial")).text
    assert "50 GB/s" in customer.get(parties.url("uncounted-faults")).text

    page = supplier.get(parties.url("admit"))
    supplier.post(parties.url("admit"), {"shown": page.context["admission"].digest})
    assert (parties.result.verdict, steps(parties)) == ("insufficient", ["Review them"])
    asked = customer.get(parties.url("admit"))
    for text in (page.text, asked.text):
        assert "With faults: 1 run." in text
        assert "1 of 1 requirement failed" in text
    customer.post(parties.url("answer"), {"proposals": asked.context["proposal"].id})

    assert parties.result.nodes == {"gpu-01": "pass", "gpu-02": "fail"}
    assert HINDSIGHT in customer.get(parties.url("trial")).text
    assert HINDSIGHT in parties.api().get(parties.url("api-trial")).json()["hindsight"]
    assert len(list(done_runs(parties.trial))) == 2


def test_the_report_and_the_archive_tell_of_the_admission_and_of_what_was_left_out(
    parties, tmp_path, capsys
):
    deliver(parties, ("gpu-01", 101, 102), ("gpu-02", 103, 50), plan=TWO_NODES)
    proposal = propose(parties, ["GPU-01"])
    assert "Left out, with faults: 1 run." in str(proposal)
    answer(parties, proposal)
    parties.run(rates(104, 105), node="gpu-02")
    decision = parties.decide()

    archive = parties.archive(tmp_path / "trial.zip")
    pdf = PdfReader(io.BytesIO(render_pdf(decision.evaluation, decision)))
    first, *others = (" ".join(page.extract_text().split()) for page in pdf.pages)

    assert HINDSIGHT in first
    assert "shows 1 fault, on gpu-02" in first
    assert any("50 GB/s" in page for page in others)
    assert main(["verify", str(archive)]) == 0
    assert HINDSIGHT in capsys.readouterr().out.split("Proved")[0]
    assert evidence.verify(archive).derived_verdict == "pass"


def test_check_opens_with_the_admission_on_an_export(parties, tmp_path, capsys):
    deliver(parties, ("gpu-01", 101, 102), ("gpu-02", 103, 50), plan=TWO_NODES)
    answer(parties, propose(parties, ["gpu-01"]))
    zipfile.ZipFile(io.BytesIO(parties.download("export"))).extractall(tmp_path)
    plan, page = next(tmp_path.rglob("plan.yaml")), tmp_path / "review.html"

    assert main(["check", str(plan), str(plan.parent / "runs"), "--html", str(page)]) == 3

    opening, rest = " ".join(capsys.readouterr().out.split()).split("Criterion")
    assert HINDSIGHT in opening
    assert HINDSIGHT in page.read_text()
    assert "does not count ✕ C-1 Rate of each card, run r2: gpu-02, card 1: 50 GB/s" in rest


def test_a_run_on_several_nodes_widens_the_choice_before_anyone_signs(parties):
    parties.propose(TWO_NODES)
    parties.run(rates(101, 102), nodes=["gpu-01", "gpu-02"])
    parties.run(rates(103, 50), node="gpu-02")
    parties.agree(TWO_NODES)
    browser = browser_of(parties.customer)

    page = browser.get(parties.url("admit"), {"stages": "load", "nodes": "gpu-01"})
    unknown = browser.get(parties.url("admit"), {"stages": "load", "nodes": "gpu-07"})

    assert "load on gpu-01 and gpu-02: 2 runs" in page.text
    assert "no earlier run on gpu-07" in unknown.text
    assert "Propose for" not in unknown.text


def test_a_run_that_arrives_before_the_second_signature_must_be_seen(parties):
    deliver(parties, ("gpu-01", 101, 102))
    proposal = propose(parties)
    parties.run(rates(103, 50), **LONG_AGO)

    with pytest.raises(Refused, match="still being judged"):
        joint.answer(parties.customer, [proposal.id], AGREE)
    with pytest.raises(Refused, match="have changed"):
        answer(parties, proposal)
    answer(parties, propose(parties))

    proposal.refresh_from_db()
    assert (proposal.state, parties.result.verdict) == ("lapsed", "fail")


def test_an_earlier_run_that_arrives_after_the_admission_counts(parties):
    deliver(parties, ("gpu-01", 101, 102))
    answer(parties, propose(parties))
    assert parties.result.verdict == "pass"

    parties.run(rates(103, 50), rehearsal=True, **LONG_AGO)

    assert parties.result.verdict == "fail"


@pytest.mark.parametrize(
    ("change", "carry_over", "verdict"),
    [
        (("One small", "A small"), True, "fail"),
        (("One small", "A small"), False, "insufficient"),
        (("100 GB/s", "40 GB/s"), True, "insufficient"),
    ],
)
def test_an_admission_outlasts_a_plan_only_for_stages_that_are_carried_over(
    parties, change, carry_over, verdict
):
    deliver(parties, ("gpu-01", 101, 50))
    answer(parties, propose(parties))

    parties.agree(PLAN.replace(*change), carry_over=carry_over)

    assert parties.result.verdict == verdict


def test_a_proposal_lapses_with_its_plan(parties):
    deliver(parties, ("gpu-01", 101, 50))
    proposal = propose(parties)
    parties.agree(PLAN.replace("100 GB/s", "40 GB/s"))

    with pytest.raises(Refused, match="can no longer be signed"):
        answer(parties, proposal)


def test_once_it_is_declined_the_supplier_is_asked_for_the_evidence(parties):
    deliver(parties, ("gpu-01", 101, 102))

    answer(parties, propose(parties), DECLINE)

    assert steps(parties) == ["See it", "See what is owed"]


def test_a_bad_earlier_run_is_not_repaired_or_refiled_away_unseen(parties):
    (run,) = deliver(parties, ("gpu-01", 101, 50))
    repair = Repair(kind="repair", node="gpu-01", at=clock.now())

    assert [one.has_failed for one in superseded_by(parties.trial, [repair])[0]] == [True]
    assert "Its failure of C-1" in what_is_lost(parties.trial, run)
    assert "Faults that change" in browser_of(parties.customer).get(parties.url("run", "r1")).text
