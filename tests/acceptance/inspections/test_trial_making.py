from datetime import UTC, datetime

import pytest

from acceptance.accounts.actors import as_member
from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.inspections import services
from acceptance.inspections.models import Inspection
from acceptance.inspections.trial_making import make_trial
from acceptance.jobs import services as jobs
from acceptance.trials.models import Run, Side, Trial
from tests.acceptance.inspections.delivery import NODES, XID, inspected, kernel_log
from tests.acceptance.parties import browser_of

FORM = {"title": "Three servers", "side": "customer", "seen": 1}


def test_it_becomes_one_trial_with_a_draft_plan_and_runs_at_their_dates(parties):
    buyer = as_member(parties.customer.organisation.memberships.get())
    inspection = inspected(buyer, {"dmesg.txt": kernel_log(9)})
    page, url = browser_of(buyer), f"{inspection.url}trial/"
    asked = page.get(url).text
    assert "The other party will see these files" in asked
    assert "1 file is placed on no" in asked

    for _ in range(2):
        page.post(url, FORM | {"partner": parties.supplier.organisation.id})
    assert "The trial is being made" in page.get(inspection.url).text
    jobs.run_due()
    make_trial(inspection.id)

    trial = Trial.objects.get(title="Three servers")
    assert page.post(url, FORM)["Location"] == f"/trials/{trial.id}/"
    version = trial.plan_versions.get()
    assert trial.plan is None
    assert version.proposal.is_open
    assert {node for run in trial.runs.all() for node in run.description.hosts} == {*NODES}
    assert {f"{run.started_at:%Y-%m-%d}" for run in trial.runs.all()} == {"2026-03-02"}
    supplier = browser_of(parties.supplier)
    assert "placed on no server: dmesg.txt" in supplier.get(f"/trials/{trial.id}/plan/").text
    assert supplier.get(inspection.url).status_code == 404
    with pytest.raises(Refused, match="has become a trial"):
        services.correct(buyer, inspection.id, "dmesg.txt", "gpu-01")

    services.delete(buyer, inspection.id)
    assert page.get(f"/trials/{trial.id}/runs/").status_code == 200


def test_two_people_at_once_make_one_trial(at_once, buyer):
    inspection = inspected(buyer)

    def ask_and_make():
        services.ask_for_trial(buyer, inspection.id, seen=1, title="Twice", side=Side.CUSTOMER)
        make_trial(inspection.id)

    assert at_once(ask_and_make, ask_and_make) == [None, None]
    assert Trial.objects.count() == 1


def test_nobody_passes_on_an_answer_that_they_have_not_seen(buyer, page):
    inspection = inspected(buyer)
    services.correct(buyer, inspection.id, "gpu-02/dmesg.txt", None)
    jobs.run_due()

    assert "has changed meanwhile" in page.post(f"{inspection.url}trial/", FORM).text
    assert not Inspection.objects.get().is_fixed


def test_a_fault_that_is_placed_on_no_node_cannot_slip_out_of_a_trial(buyer, page):
    inspection = inspected(buyer, {"dmesg.txt": kernel_log(9, XID)})
    assert "Server unknown" in page.get(inspection.url).text

    assert "a trial would not see it" in page.post(f"{inspection.url}trial/", FORM).text
    assert not Inspection.objects.get().is_fixed

    services.correct(buyer, inspection.id, "dmesg.txt", None)
    jobs.run_due()
    page.post(f"{inspection.url}trial/", FORM | {"seen": 2})
    jobs.run_due()
    assert "1 file shows a fault" in Inspection.objects.get().sentence
    signed = Trial.objects.get().plan_versions.get().plan.description
    assert f"{buyer.organisation} left out, as no server's, a fault in dmesg.txt" in signed
    assert "Xid 48" in signed


def test_a_run_that_is_refused_leaves_no_part_of_a_trial(buyer, page):
    inspection = inspected(buyer)
    page.post(f"{inspection.url}trial/", FORM)

    with clock.set_to(datetime(2026, 1, 1, tzinfo=UTC)):
        make_trial(inspection.id)

    shown = page.get(inspection.url).text
    assert "No trial was made" in shown
    assert "lies in the future" in shown
    assert "Make this a trial" in shown
    assert not Trial.objects.exists()
    assert not Run.objects.exists()
