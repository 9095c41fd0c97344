from datetime import timedelta
from functools import partial

import pytest

from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.review.models import Outcome, Report
from acceptance.review.services import decisions
from acceptance.review.services.conditions import Stipulation
from tests.acceptance.parties import AGREE, PASSWORD, PLAN, Parties, browser_of, rates


def sign(actor, decision):
    decisions.sign_decision(actor, decision, AGREE, password=PASSWORD)


def exception(requirement="C-1", days=14):
    deadline = (clock.now() + timedelta(days=days)).date()
    return Stipulation("A part is on order.", "supplier", deadline, "C-1", (), requirement)


@pytest.mark.parametrize("values", [(101, 99), (101,)])
def test_plain_acceptance_needs_a_passing_verdict(agreed, values):
    agreed.run(rates(*values))

    with pytest.raises(Refused, match="C-1 did not pass"):
        agreed.propose_decision("accepted")


@pytest.mark.parametrize(
    ("conditions", "cause"),
    [
        ([], "needs a comment with an owner"),
        ([exception(None)], "Fill in an exception for C-1"),
        ([exception(days=-3)], "has already passed"),
    ],
)
def test_a_failure_is_accepted_only_as_a_named_exception(agreed, conditions, cause):
    agreed.run(rates(101, 99))

    with pytest.raises(Refused, match=cause):
        agreed.propose_decision("accepted_with_comments", conditions=conditions)


def test_one_node_can_be_accepted_while_another_awaits_a_part(parties):
    parties.agree(PLAN.replace("[gpu-01]", "[gpu-01, gpu-02]"))
    parties.run(rates(101, 102))
    parties.run(rates(101, 50), node="gpu-02")

    with pytest.raises(Refused, match="C-1 did not pass"):
        parties.propose_decision("accepted", nodes={"gpu-01": Outcome.REPEAT_AFTER_REPAIR})
    decision = parties.decide("accepted", nodes={"gpu-02": Outcome.REPEAT_AFTER_REPAIR})

    assert decision.by_outcome == [("accepted", ["gpu-01"]), ("repeat_after_repair", ["gpu-02"])]


def test_a_decision_on_a_verdict_that_has_changed_is_refused(agreed):
    agreed.run(rates(101, 102))
    jobs.run_due()
    answers = {"evaluation": agreed.trial.evaluation_id, "outcome": "accepted", "remarks": "Kept."}
    agreed.run(rates(101, 50))

    page = browser_of(agreed.customer).post(agreed.url("propose-decision"), answers)

    assert "The evidence changed while you were writing" in page.text
    assert "Kept." in page.text


def test_new_evidence_voids_a_signature_visibly(agreed):
    agreed.run(rates(101, 102))
    decision = agreed.propose_decision()
    sign(agreed.customer, decision)

    agreed.run(rates(101, 50))

    with pytest.raises(Refused, match="Run r2 was registered"):
        sign(agreed.supplier, decision)
    page = browser_of(agreed.customer).get(agreed.url("decision", 1))
    assert "no signature on it binds anyone" in page.text


def test_both_signing_at_once_issue_one_report(at_once):
    parties = Parties()
    parties.agree()
    parties.run(rates(101, 102))
    parties.propose_decision()
    jobs.run_due()
    signers = (parties.customer, parties.supplier)

    assert (
        at_once(*(partial(sign, a, parties.trial.decisions.get()) for a in signers)) == [None] * 2
    )

    jobs.run_due()
    assert Report.objects.count() == 1


def test_a_late_upload_never_moves_a_signed_report(agreed):
    agreed.run(rates(101, 102))
    agreed.decide()
    jobs.run_due()
    customer = browser_of(agreed.customer)
    issued = customer.get(agreed.url("report", 1)).getvalue()

    agreed.run(rates(101, 50))

    assert agreed.result.verdict == "fail"
    assert customer.get(agreed.url("report", 1)).getvalue() == issued
    assert "The evidence has changed since" in customer.get(agreed.url("trial")).text
