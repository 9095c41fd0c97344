from datetime import timedelta

import pytest

from acceptance.accounts.actors import as_member
from acceptance.accounts.models import Role
from acceptance.common import clock
from acceptance.jobs import services as jobs
from acceptance.trials.models import Side
from acceptance.trials.services import trials
from tests.acceptance.parties import PLAN, browser_of, rates


def listed(actor, **query):
    return [row[0].title for row in browser_of(actor).get("/", query).context["rows"]]


def waiting(actor, **query):
    rows = browser_of(actor).get("/", query).context["waiting"]
    return [step.button for one in rows for step in one.steps]


def start_another(actor, title):
    member = as_member(actor.user.memberships.get())
    return trials.start_trial(member, title, Side.CUSTOMER)


def test_trials_are_searched_and_filtered(parties):
    parties.agree(PLAN + "certificate: {order_number: PO-4411}")
    parties.run(rates(120, 80))
    jobs.run_due()
    with clock.set_to(clock.now() + timedelta(minutes=1)):
        start_another(parties.customer, "Überlingen hall")

    assert listed(parties.customer) == ["Überlingen hall", "Delivery 1"]
    assert listed(parties.customer, q=" HALL überl") == ["Überlingen hall"]
    assert (
        listed(parties.customer, q="seller")
        == listed(parties.supplier, q="po-44")
        == ["Delivery 1"]
    )
    parties.supplier.organisation.legal_name = "Taipei Servers Ltd"
    parties.supplier.organisation.save()
    assert listed(parties.customer, q="taipei") == ["Delivery 1"]
    assert listed(parties.customer, progress="plan") == ["Überlingen hall"]
    assert listed(parties.customer, progress="testing", verdict="fail") == ["Delivery 1"]
    assert listed(parties.customer, verdict="pass") == []
    assert listed(parties.supplier, q="hall") == []
    assert waiting(parties.customer, q="nothing") == waiting(parties.customer) != []


def test_archiving_is_one_organisations_own_and_can_be_undone(agreed):
    events = browser_of(agreed.customer).get(agreed.url("trail")).context["events"]
    assert waiting(agreed.supplier)

    browser_of(agreed.supplier).post(agreed.url("archive-trial"))

    assert listed(agreed.supplier) == waiting(agreed.supplier) == []
    assert "See 1 archived trial" in browser_of(agreed.supplier).get("/").text
    assert listed(agreed.supplier, show="archived") == listed(agreed.customer) == ["Delivery 1"]
    assert browser_of(agreed.customer).get(agreed.url("trail")).context["events"] == events

    browser_of(agreed.supplier).post(agreed.url("archive-trial"), {"restore": ""})

    assert listed(agreed.supplier) == ["Delivery 1"]


def test_archiving_hides_no_request_to_sign(agreed):
    agreed.run(rates(120, 120))
    trials.set_archived(agreed.supplier, is_archived=True)

    agreed.propose_decision()

    assert waiting(agreed.supplier) == ["Review the decision"]


@pytest.mark.parametrize(
    ("rate", "role", "steps"),
    [
        (120, Role.SIGNATORY, ["Propose the decision"]),
        (120, Role.ENGINEER, []),
        (80, Role.SIGNATORY, []),
    ],
)
def test_only_what_this_person_must_do_waits(agreed, rate, role, steps):
    agreed.run(rates(120, rate))
    jobs.run_due()
    agreed.customer.user.memberships.update(role=role)

    assert waiting(agreed.customer) == steps
