"""What the decision's form keeps, and whom an exception's retest covers. Simulated figures."""

from datetime import timedelta

import pytest

from acceptance.common import clock
from acceptance.jobs import services as jobs
from acceptance.review.models import Outcome
from acceptance.review.services import decisions
from acceptance.review.services.conditions import Stipulation, as_terms_without
from evidence.plan import parse_plan
from tests.acceptance.parties import browser_of
from tests.acceptance.review.test_serials import filled
from tests.acceptance.review.test_tranches import PLAN, load, together


def condition(text, closure, nodes=(), requirement=None):
    deadline = clock.now().date() + timedelta(days=9)
    return Stipulation(text, "supplier", deadline, closure, nodes, requirement)


def test_a_lapsed_proposal_fills_the_form_and_its_retest_has_only_accepted_servers(parties):
    parties.agree(PLAN.format(nodes="n[1-3]"))
    for node, value in (("n1", 120), ("n2", 90), ("n3", 90)):
        load(parties, node, value)
    together(parties, "n[1-3]")
    jobs.run_due()
    rule = {"stage": "load", "metric": "gpu.temperature", "each": "node", "statistic": "max"}
    conditions = [
        condition("A little slow", "C-1", ["n2", "n3"], "C-1"),
        condition("Two rail kits are missing", None),
        condition("Stays cool", rule | {"at_most": "80 °C"}, ["n1"]),
        condition("Once more", "W-1"),
    ]
    terms = decisions.Terms(
        Outcome.ACCEPTED_WITH_COMMENTS, {"n2": Outcome.REJECTED}, conditions, "Door 4"
    )
    first = decisions.propose_decision(parties.customer, parties.trial.evaluation_id, terms)
    assert "on n3, run again" in first.exceptions["C-1"]["retest"]
    load(parties, "n1")
    jobs.run_due()

    client, url = browser_of(parties.customer), parties.url("propose-decision")
    shown = client.get(url)
    assert "This form starts from its outcome" in shown.text
    assert client.post(url, filled(shown)).status_code == 302

    second = parties.trial.decisions.get(number=2)
    for key in ("outcome", "nodes", "conditions", "remarks"):
        assert second.proposal.content[key] == first.proposal.content[key]


@pytest.mark.parametrize(("name", "covered"), [("C-1", "n1 and n3,"), ("W-1", "every node")])
def test_a_retest_keeps_a_rejected_server_only_if_its_rule_needs_it(name, covered):
    plan = parse_plan(PLAN.format(nodes="n[1-3]"))

    terms = as_terms_without({"n2"}, condition("Why", name, (), name), plan, ())

    assert covered in terms["retest"]
