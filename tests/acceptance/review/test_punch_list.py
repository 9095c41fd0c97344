"""Conditions that are chosen in a form, and those that close by confirmation."""

import pytest

import evidence
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.review.models import Condition, Decision
from acceptance.review.services import conditions
from tests.acceptance.parties import AGREE, PASSWORD, browser_of, rates
from tests.acceptance.review.test_conditions import both_sign, exception, in_days, now, text_of


def propose(parties, **answers):
    jobs.run_due()
    page, url = browser_of(parties.customer), parties.url("propose-decision")
    filled = {one.name: one.value() for one in page.get(url).context["form"] if one.value()}
    return page.post(url, filled | {"outcome": "accepted_with_comments"} | answers)


def comment(suffix, **answers):
    answers = {"text": "To be done.", "deadline": in_days(9), **answers}
    return {f"{name}_{suffix}": answer for name, answer in answers.items()}


RULE = {"way": "rule", "stage": "load", "each": "gpu", "statistic": "max", "comparison": "at most"}


def test_each_way_of_closing_is_chosen_in_the_form(agreed):
    agreed.run(rates(110, 120))

    sent = propose(
        agreed,
        **comment(""),
        **comment("n2", way="repeat", closure="C-1", nodes="gpu-01"),
        **comment("n4", **RULE, metric="gpu temperature", limit="80 °C"),
    )

    assert sent.status_code == 302, sent.context["form"].errors
    confirmed, repeated, own = Decision.objects.get().proposal.content["conditions"]
    assert confirmed["plan"] is None
    assert repeated["plan"]["requirements"][0]["id"] == "C-1"
    rule = own["plan"]["requirements"][0]
    assert (rule["metric"], rule["statistic"], rule["at_most"]) == (
        "gpu.temperature",
        "max",
        "80 °C",
    )


def test_each_mistake_is_shown_at_its_field(agreed):
    agreed.run(rates(110, 20))

    sent = propose(
        agreed,
        **comment(b"C-1".hex(), way="confirm"),
        **comment("", **RULE, metric="Warmth", limit="80 °C"),
        **comment("n2", **RULE, metric="GPU temperature", limit="80"),
        **comment("n3", deadline=in_days(-2)),
        **comment("n4", way="repeat", closure="C-1", nodes="gpu-09"),
        **comment("n5", way="repeat"),
    )

    assert set(sent.context["form"].errors) == {
        *(f"way_{b'C-1'.hex()}", "metric_", "limit_n2", "deadline_n3", "nodes_n4", "closure_n5")
    }
    assert 'value="Warmth"' in sent.text


def test_missing_rail_kits_are_closed_by_both_confirming(agreed, tmp_path):
    agreed.run(rates(110, 120))
    rails = conditions.Stipulation("Two rail kits are missing.", "supplier", in_days(9), None)
    agreed.decide("accepted_with_comments", conditions=[rails])
    supplier = browser_of(agreed.supplier)
    assert "Confirm it" in supplier.get(now().url).text

    supplier.post(agreed.url("propose-confirmation", 1, 1), {"note": "They came on Monday."})
    closure = now().amendments.get()
    conditions.sign_amendment(agreed.supplier, closure, AGREE, password=PASSWORD)
    agreed.run(rates(111, 121))
    assert now().closed_at is None
    answer = {"proposal": closure.proposal.digest, "password": PASSWORD}
    browser_of(agreed.customer).post(now().url, answer)

    assert now().is_met
    assert "They came on Monday." in text_of(closure.proposal)
    result = evidence.verify(agreed.archive(tmp_path / "archive.zip"))
    assert result.problems == []
    assert any("addendum.pdf bears the seal" in words for words in result.proved)
    assert agreed.api().get(agreed.url("api-conditions")).json()["results"][0]["retest"] is None


def test_an_exception_is_never_closed_by_confirming_it(agreed, tmp_path, monkeypatch):
    agreed.run(rates(110, 20))
    with pytest.raises(Refused, match="Only a retest can show that C-1 is met"):
        agreed.propose_decision("accepted_with_comments", conditions=[exception(None)])
    agreed.decide("accepted_with_comments", conditions=[exception()])
    with pytest.raises(Refused, match="only on a retest"):
        conditions.propose_confirmation(agreed.supplier, now(), "Trust us.")

    monkeypatch.setattr(Condition, "needs_retest", False)  # a portal that skips the check
    both_sign(agreed, conditions.propose_confirmation(agreed.supplier, now(), "Trust us."))

    (problem,) = evidence.verify(agreed.archive(tmp_path / "archive.zip")).problems
    assert "needs a retest" in problem.message
