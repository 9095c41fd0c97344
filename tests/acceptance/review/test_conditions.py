from dataclasses import replace
from datetime import timedelta

import pytest
from pypdf import PdfReader

import evidence
from acceptance.common import blobs, clock
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.review.models import Condition, Outcome
from acceptance.review.services import conditions
from acceptance.review.services.conditions import Stipulation
from acceptance.trials.services import joint
from tests.acceptance.parties import AGREE, PASSWORD, PLAN, browser_of, rates
from tests.evidence.verdicts.test_admission import opening


def in_days(days):
    return (clock.now() + timedelta(days=days)).date()


def exception(closure="C-1", nodes=()):
    return Stipulation("Card 1 is replaced.", "supplier", in_days(14), closure, nodes, "C-1")


@pytest.fixture
def excepted(agreed):
    agreed.run(rates(110, 20))
    agreed.decide("accepted_with_comments", conditions=[exception()])
    return agreed


def now():
    jobs.run_due()
    return Condition.objects.get()


def repair(parties):
    with parties.later():
        proposal = joint.record_repair(
            parties.supplier, node="gpu-01", at=parties.time, stages=["load"], what="New card"
        )
        joint.answer(parties.customer, [proposal.id], AGREE)


def both_sign(parties, amendment):
    jobs.run_due()
    for actor in (parties.customer, parties.supplier):
        conditions.sign_amendment(actor, amendment, AGREE, password=PASSWORD)


def text_of(proposal):
    proposal.refresh_from_db()
    return " ".join(
        p.extract_text() for p in PdfReader(blobs.path_of(proposal.report.sha256)).pages
    )


@pytest.mark.parametrize(
    "closure",
    [
        "It works again.",
        {"stage": "load", "metric": "work.rate"},
        {"stage": "x", "metric": "a", "above": "1"},
    ],
)
def test_a_closure_condition_must_be_a_rule(agreed, closure):
    agreed.run(rates(110, 20))

    with pytest.raises(Refused, match=r"has no requirement|cannot be judged"):
        agreed.propose_decision("accepted_with_comments", conditions=[exception(closure)])


def test_a_passed_retest_and_both_signatures_issue_an_addendum(excepted, tmp_path):
    report = now().decision.proposal.report.sha256
    with pytest.raises(Refused, match="only on a retest that has passed"):
        conditions.propose_closure(excepted.supplier, now())
    repair(excepted)
    excepted.run(rates(110, 115))

    closure = conditions.propose_closure(excepted.supplier, now())
    both_sign(excepted, closure)

    assert now().closed_at
    words = text_of(closure.proposal)
    assert all(one in words for one in ("Condition 1.1 is closed", "20 GB/s", "New card"))
    assert now().decision.proposal.report.sha256 == report
    result = evidence.verify(excepted.archive(tmp_path / "archive.zip"))
    assert (result.problems, result.verdict) == ([], "fail")
    assert any("retest of condition 1 follows" in words for words in result.proved)
    assert browser_of(excepted.customer).get(excepted.url("addendum", 1, 1)).status_code == 200


def test_a_good_retest_does_not_outweigh_a_bad_one(excepted):
    for second in (30, 115):
        excepted.run(rates(110, second))

    assert now().retest.verdict == "fail"


def test_a_retest_that_an_agent_made_cannot_be_left_out(excepted):
    first = opening(1, None)
    second = opening(2, first)

    def hand_in(text, rate):
        excepted.run(rates(110, rate) | {"agent/opening.json": text.replace('"n1"', '"gpu-01"')})

    hand_in(second, 115)
    assert now().retest.requirements[0].reasons == ("missing_run",)

    hand_in(first, 30)
    assert now().retest.verdict == "fail"


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({"metric": "gpu.temprature", "at_most": "80 °C"}, "Did you mean “GPU temperature”"),
        ({"metric": "gpu.temperature", "at_most": "80"}, "cannot pass"),
        ({"metric": "rack.noise", "at_most": "80 dB"}, "nor the plan has a metric"),
    ],
)
def test_a_closure_condition_must_be_able_to_pass(agreed, rule, words):
    agreed.run(rates(110, 20))
    condition = exception({"stage": "load", **rule})

    with pytest.raises(Refused, match=words):
        agreed.propose_decision("accepted_with_comments", conditions=[condition])


def test_only_runs_after_the_decision_are_a_retest(agreed):
    agreed.run(rates(110, 120))
    rule = {"stage": "load", "metric": "work.rate", "each": "gpu", "at_least": "105 GB/s"}
    comment = Stipulation("Once more, warm.", "customer", in_days(3), rule)
    agreed.decide("accepted_with_comments", conditions=[comment])
    assert now().retest.verdict == "insufficient"

    agreed.run(rates(104, 120))

    assert (now().retest.verdict, agreed.result.verdict) == ("fail", "pass")


def test_new_evidence_voids_a_proposed_closure(excepted):
    excepted.run(rates(110, 115))
    closure = conditions.propose_closure(excepted.supplier, now())

    excepted.run(rates(110, 10))

    with pytest.raises(Refused, match="no longer be signed"):
        both_sign(excepted, closure)


def test_a_deadline_moves_only_when_both_have_signed(excepted):
    move = conditions.propose_deadline(excepted.supplier, now(), in_days(30), "The part is late")
    answer = {"proposal": move.proposal.digest, "password": PASSWORD}
    browser_of(excepted.supplier).post(now().url, answer)
    assert now().deadline == in_days(14)

    browser_of(excepted.customer).post(now().url, answer)

    assert now().deadline == in_days(30)


def test_a_later_decision_ends_a_condition_only_by_naming_it(excepted):
    excepted.decide("rejected")
    assert now().closed_at is None

    excepted.decide("rejected", ends=["1.1"])

    assert now().ended_by.number == 3


def test_three_servers_are_accepted_while_the_fourth_awaits_a_part(parties, tmp_path):
    parties.agree(PLAN.replace("[gpu-01]", "'gpu-[01-04]'"))
    for number in (1, 2, 3, 4):
        parties.run(rates(110, 20 if number == 4 else 120), node=f"gpu-0{number}")
    fourth = {"gpu-04": Outcome.ACCEPTED_WITH_COMMENTS}
    with pytest.raises(Refused, match="must also cover gpu-04"):
        parties.decide(nodes=fourth, conditions=[exception(nodes=["gpu-01"])])

    parties.decide(nodes=fourth, conditions=[exception(nodes=["gpu-04"])])
    parties.run(rates(110, 120), node="gpu-01")
    assert now().retest.verdict == "insufficient"
    parties.run(rates(110, 120), node="gpu-04")

    assert now().retest.verdict == "pass"
    assert evidence.verify(parties.archive(tmp_path / "archive.zip")).intact


def first_page(parties):
    return browser_of(parties.customer).get(parties.url("trial")).text


@pytest.mark.parametrize("is_repaired", [True, False])
def test_a_closed_condition_shows_on_the_first_page_and_closes_its_finding(excepted, is_repaired):
    if is_repaired:
        repair(excepted)
    excepted.run(rates(110, 115))
    closure = conditions.propose_closure(excepted.supplier, now())
    assert "Open: condition 1.1" in first_page(excepted)

    both_sign(excepted, closure)
    jobs.run_due()

    page = first_page(excepted)
    assert all(one in page for one in ("Every condition is closed", "Download the addendum"))
    assert "failed" not in page.lower()
    assert "Finding 1, closed" in text_of(closure.proposal)
    assert not excepted.trial.findings.filter(resolved_at=None)


def test_an_exception_that_closes_on_a_looser_rule_is_not_shown_as_met(agreed):
    agreed.run(rates(110, 20))
    looser = {"stage": "load", "metric": "work.rate", "each": "gpu", "at_least": "10 GB/s"}
    agreed.decide("accepted_with_comments", conditions=[replace(exception(), closure=looser)])
    agreed.run(rates(110, 21))

    both_sign(agreed, conditions.propose_closure(agreed.supplier, now()))
    jobs.run_due()

    page = first_page(agreed)
    assert "Every condition is closed" in page
    assert not any(one in page for one in ("Met by", "verdict pass"))


def test_a_failure_after_the_closure_is_not_covered_by_it(excepted):
    excepted.run(rates(110, 115))
    both_sign(excepted, conditions.propose_closure(excepted.supplier, now()))

    excepted.run(rates(110, 20))
    jobs.run_due()

    page = first_page(excepted)
    assert "1 of 1 requirement failed" in page
    assert not any(one in page for one in ("Met by its retest", "verdict pass"))
    assert excepted.trial.findings.filter(resolved_at=None).get().number == 2


def test_an_overdue_condition_leads_the_first_page(excepted):
    with clock.set_to(clock.now() + timedelta(days=16)):
        page = first_page(excepted)

    assert all(one in page for one in ("Overdue: condition 1.1", "Overdue since", "verdict fail"))
