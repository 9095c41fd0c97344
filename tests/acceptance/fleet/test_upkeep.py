"""What a trial says once its nodes have been worked on."""

import json
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from acceptance.audit.models import Event
from acceptance.common import clock
from acceptance.fleet.services import baselines, maintenance
from tests.acceptance.fleet.watched import NODES, SCHEDULED, Watched
from tests.acceptance.parties import AGREE, PASSWORD, browser_of
from tests.evidence.bench import table

#: The daily round covers fewer stages than the one after a change.
WITH_INVENTORY = SCHEDULED.replace("stages: {", "stages: {inventory: {}, ")


def enter(watched, at=None, nodes=("n2",)):
    done = {"kind": "parts", "what": "New riser", "at": at or watched.time, "nodes": nodes}
    return watched.act(maintenance.enter, watched.supplier, **done)


def test_a_retest_after_maintenance_has_its_own_round_and_answers_the_failure(watched):
    watched.measure({3: 80})
    assert "In round 1 of daily" in watched.page("findings")
    assert "1 open finding" in watched.page("findings")
    mended = watched.time
    watched.time += timedelta(hours=2)
    enter(watched, at=mended)

    began = mended + timedelta(minutes=5)
    watched.measure(started=clock.iso(began), ended=clock.iso(began + timedelta(minutes=10)))

    assert (watched.verdicts(), watched.verdicts("changed")) == (["fail"], ["pass"])
    assert "It still performs as agreed" in watched.page("trial")
    assert all(one in watched.page("findings") for one in ("No open finding", "Made good since"))


def test_an_earlier_pass_does_not_answer_a_later_failure_of_another_schedule(watched):
    enter(watched)
    watched.next_day()
    watched.measure()

    watched.measure({3: 80})

    assert "round 1 of changed failed" in watched.page("trial")


def test_a_failure_stands_until_a_new_baseline_covers_each_of_its_nodes(db):
    watched = Watched(WITH_INVENTORY)
    watched.measure()
    enter(watched, nodes=NODES)
    run = watched.measure({0: 80, 2: 80})

    for node in ("n1", "n2"):
        assert "round 1 of changed failed" in watched.page("trial")
        terms = {"round_id": run.trial_id, "nodes": [node], "why": "Lower power limit."}
        proposed = watched.act(baselines.propose, watched.customer, **terms)
        for signer in (watched.customer, watched.supplier):
            watched.act(baselines.sign, signer, proposed, AGREE, password=PASSWORD)

    assert "It still performs as agreed" in watched.page("trial")
    watched.next_day()
    watched.measure({0: 80, 2: 80})
    assert "It still performs as agreed" in watched.page("trial")
    metrics = watched.api().get(watched.url("api-metrics")).text
    assert 'verdict="fail"} 1.0' not in metrics


def test_a_passing_round_answers_a_failure_in_one_with_more_stages(db):
    watched = Watched(WITH_INVENTORY)
    enter(watched)
    watched.measure({0: 80}, schedule="changed")

    watched.next_day()
    watched.measure()

    assert "It still performs as agreed" in watched.page("trial")


def test_a_round_that_is_not_judged_yet_is_no_pass(watched):
    watched.measure()

    watched.run({"late.txt": "More."}, nodes=NODES)

    assert "No verdict yet on the latest evidence" in watched.page("trial")
    assert "Passed" not in watched.page("rounds")
    assert 'verdict="pass"} 1.0' not in watched.api().get(watched.url("api-metrics")).text


def test_the_inventory_stage_alone_shows_a_new_driver_and_keeps_models_apart(db):
    watched = Watched(WITH_INVENTORY.replace("stage: load, every", "stage: all, every"))
    models = table("gpu.model", ["A100", "H100", "H100", "H100"], node=NODES, gpu=0)
    for version in ("v550.1", "v560.2"):
        drivers = table("driver.version", [version] * 4, node=NODES)
        watched.run({"models.csv": models, "driver.csv": drivers}, stage="inventory", nodes=NODES)
        watched.measure({0: 95, 1: 95}, noise=0.01)
        watched.next_day()

    assert str(watched.trial.maintenance.get()) == "Driver changed from v550.1 to v560.2"
    assert all(one in watched.page("fleet") for one in ("A100", "H100", "No device stands out"))


def test_too_few_results_do_not_say_that_nothing_moved(watched):
    watched.measure()
    enter(watched)
    watched.measure({2: 80, 3: 80})

    shown = watched.page("maintenance")

    assert "It cannot be told yet" in shown
    assert "No measure moved" not in shown


def test_an_import_leads_to_the_round_that_took_its_run(watched):
    described = json.dumps(watched.description(id="late", nodes=NODES).as_json())
    upload = {"files": SimpleUploadedFile("run.yaml", described.encode())}

    with watched.later():
        page = browser_of(watched.supplier).post(watched.url("import-runs"), upload, follow=True)

    assert [run.name for run, *_ in page.context["rows"]] == ["late"]


def test_an_entry_is_corrected_and_withdrawn_on_the_record(watched):
    event, person = enter(watched), browser_of(watched.customer)
    address = watched.url("correct-maintenance", event.id)
    shown = person.get(address).context["form"].initial

    person.post(address, shown | {"nodes": "n3", "why": "Wrong node."})

    corrected = watched.trial.maintenance.get()
    assert (corrected.nodes, corrected.at) == (["n3"], event.at)
    assert "Parts on n2" in Event.objects.get(action="maintenance.corrected").detail.data["before"]

    person.post(watched.url("withdraw-maintenance", event.id), {"why": "Never done."})

    assert not watched.trial.maintenance.exists()
    assert "Never done." in watched.page("trail")


@pytest.mark.parametrize("page", ["correct-maintenance", "withdraw-maintenance"])
def test_a_detected_change_cannot_be_altered(watched, page):
    watched.driver = "560.2"
    watched.measure()
    event = watched.trial.maintenance.get()
    form = {"kind": "parts", "what": "Nothing", "at": "2026-01-01", "nodes": "n1", "why": "No."}

    answer = browser_of(watched.supplier).post(watched.url(page, event.id), form)

    assert "cannot be altered" in answer.text
    assert str(watched.trial.maintenance.get()) == event.what
