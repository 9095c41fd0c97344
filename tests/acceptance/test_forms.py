"""Forms whose services other tests call directly, each sent as its page would send it."""

from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.urls import reverse

from acceptance.common import clock
from acceptance.editor import drafts
from acceptance.jobs import services as jobs
from acceptance.review.models import Amendment
from acceptance.review.services.conditions import Stipulation
from acceptance.trials.access import actor_in
from acceptance.trials.models import Side, Trial
from acceptance.trials.services import trials
from tests.acceptance.fleet.watched import Watched
from tests.acceptance.parties import PASSWORD, browser_of, organisation, rates


def submit(actor, url, **answers):
    """Sends what the page fills in by itself, with these answers, and follows it."""
    page = browser_of(actor)
    filled = {one.name: one.value() for one in page.get(url).context["form"] if one.value()}
    sent = page.post(url, filled | answers)
    assert sent.status_code == 302, sent.context["form"].errors
    return page.get(sent["Location"])


def test_a_trial_is_started_and_a_newcomer_joins_it(db):
    buyer = organisation("buyer")
    submit(buyer, reverse("new-trial"), title="Rack 7")
    trial = Trial.objects.get(title="Rack 7")
    secret = trials.invite_party(actor_in(trial, buyer.user), "new@example.org")
    account = {"organisation": "Newcomer", "name": "New lead", "password": PASSWORD}

    joined = Client().post(reverse("join-trial", args=[secret]), account, follow=True)

    assert "Rack 7" in joined.text
    sides = trial.parties.values_list("side", "organisation__name")
    assert dict(sides) == {"customer": "buyer", "supplier": "Newcomer"}


@pytest.mark.parametrize("is_new", [False, True])
def test_someone_with_an_account_joins_for_their_organisation_or_a_new_one(db, is_new):
    buyer, seller = organisation("buyer"), organisation("seller")
    trial, customer = trials.start_trial(buyer, "Rack 7", Side.CUSTOMER)
    secret = trials.invite_party(customer, seller.user.email)
    chosen = {"organisation": "Branch", "existing": ""} if is_new else {}
    url = reverse("join-trial", args=[secret])

    assert f'"{seller.organisation.id}" selected' in browser_of(seller).get(url).text
    both = {"organisation": "Branch", "existing": seller.organisation.id}
    assert "or clear this name" in browser_of(seller).post(url, both).text
    assert "Rack 7" in submit(seller, url, **chosen).text
    assert trial.parties.get(side="supplier").organisation.name == (
        "Branch" if is_new else "seller"
    )


def test_each_party_takes_its_position_on_a_finding(agreed):
    agreed.run(rates(101, 50))
    jobs.run_due()
    url = agreed.url("finding", 1)

    for actor, act, reason in (
        (agreed.customer, "agree", ""),
        (agreed.supplier, "dissent", "Hot."),
    ):
        page = browser_of(actor)
        wording = page.get(url).context["position"].initial["wording"]
        shown = page.post(url, {"act": act, "wording": wording, "reason": reason}, follow=True).text

    assert all(words in shown for words in ("The customer agrees", "The supplier dissents", "Hot."))


def test_a_reference_table_is_added_to_a_draft_and_removed(agreed):
    drafts.start(agreed.customer, None)
    url = agreed.url("import-reference")
    table = SimpleUploadedFile("baseline.json", b'{"work.rate": 100}')

    submit(agreed.customer, url, name="vendor", table=table)
    assert "work.rate" in str(agreed.trial.drafts.get().document["references"]["vendor"])

    submit(agreed.customer, url, name="vendor")
    assert not agreed.trial.drafts.get().document.get("references")


def test_a_running_run_is_closed_and_then_passes(agreed):
    agreed.run(rates(101, 102), status="running", ended=None)
    assert agreed.result.verdict == "insufficient"

    submit(agreed.supplier, agreed.url("close-run", "r1"), status="completed", exit_code=0)

    assert agreed.result.verdict == "pass"


def test_a_finding_is_raised_by_hand(agreed):
    answers = {"title": "Dented lid", "summary": "At the back.", "nodes": "gpu-01"}

    shown = submit(agreed.customer, agreed.url("raise-finding"), **answers)

    assert agreed.trial.findings.get().title == "Dented lid"
    assert "At the back." in shown.text


def test_a_decision_is_proposed_with_its_remarks(agreed):
    agreed.run(rates(101, 102))
    jobs.run_due()

    shown = submit(agreed.customer, agreed.url("propose-decision"), remarks="Well packed.")

    assert agreed.trial.decisions.get().proposal.content["outcome"] == "accepted"
    assert "Well packed." in shown.text


def test_a_later_check_starts_from_the_accepted_results(agreed):
    agreed.run(rates(101, 102))
    decision = agreed.decide()

    submit(agreed.customer, agreed.url("follow-up", 1), title="A year on")

    assert Trial.objects.get(title="A year on").baseline == decision.evaluation


def test_a_new_deadline_and_a_closure_are_proposed(agreed):
    agreed.run(rates(101, 102))
    soon, later = ((clock.now() + timedelta(days=days)).date() for days in (3, 30))
    comment = Stipulation("Once more, warm.", "supplier", soon, "C-1")
    agreed.decide("accepted_with_comments", conditions=[comment])

    submit(agreed.supplier, agreed.url("propose-deadline", 1, 1), deadline=later, why="Parts.")
    assert Amendment.objects.get().proposal.content["to"] == str(later)

    agreed.run(rates(103, 104))
    jobs.run_due()
    browser_of(agreed.supplier).post(agreed.url("propose-closure", 1, 1))
    assert Amendment.objects.exclude(evaluation=None).get().proposal.is_open


def test_a_new_baseline_is_proposed_for_a_mended_node(db):
    watched = Watched()
    watched.measure()
    watched.next_day()
    watched.cards[0] = 99
    run = watched.measure({0: 120})
    answers = {"round_id": run.trial_id, "nodes": "n1", "why": "New card."}

    submit(watched.customer, watched.url("propose-rebaseline"), **answers)

    proposed = watched.trial.rebaselines.get()
    assert (list(proposed.nodes), proposed.evaluation.trial_id) == (["n1"], run.trial_id)
