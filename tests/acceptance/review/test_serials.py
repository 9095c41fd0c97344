"""Repairs with their parts, and the packing list, through the pages. All data is synthetic."""

import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

import evidence
from acceptance.common import clock
from acceptance.jobs import services as jobs
from acceptance.review.reports import report_content
from acceptance.review.services import comparisons, packing_lists
from acceptance.trials.services import joint
from tests.acceptance.audit.test_cards import measured
from tests.acceptance.parties import AGREE, browser_of
from tests.acceptance.review.test_conditions import text_of
from tests.acceptance.review.test_tranches import certificate

GOOD, SLOW, NEW = 1001, 1002, 1003


@pytest.fixture
def failed(agreed):
    agreed.run(measured((110, 20), GOOD, SLOW))
    jobs.run_due()
    return agreed


def filled(response):
    return {one.name: one.value() for one in response.context["form"] if one.value()}


def record_repair(parties, **answers):
    page, url = browser_of(parties.supplier), parties.url("repair")
    with parties.later():
        form = filled(page.get(url, {"node": "gpu-01"}))
        form |= {"what": "New card", "stages": "load", "at": clock.iso(parties.time), **answers}
        shown = page.post(url, form).context["shown"]
        assert page.post(url, form | {"shown": shown}).status_code == 302
        joint.answer(parties.customer, [joint.proposals_of(parties.trial).last().id], AGREE)


def upload(parties, text, **answers):
    file = SimpleUploadedFile("shipped.csv", text.encode())
    page = browser_of(parties.supplier)
    return page.post(parties.url("packing-list"), {"file": file, **answers}, follow=True)


def test_the_form_offers_the_failed_card_and_then_the_swap(failed):
    page, url = browser_of(failed.supplier), failed.url("repair")
    offered = {"node": "gpu-01", "part_0": "Card 1", "serial_out_0": f"SN{SLOW}"}
    assert filled(page.get(url, {"node": "gpu-01"})) == offered

    failed.run(measured((110, 115), GOOD, NEW))
    jobs.run_due()

    again = page.post(url, {"node": "gpu-01", "what": "Kept", "again": "inventory"})
    assert filled(again) == offered | {"serial_in_0": f"SN{NEW}", "what": "Kept"}
    wrong = page.post(url, offered | {"serial_in_0": f"sn{SLOW}", "serial_out_1": "X1"})
    assert {"serial_in_0", "part_1"} <= wrong.context["form"].errors.keys()


def test_a_contradicted_repair_is_a_finding(failed):
    record_repair(failed, serial_in_0=f"SN{NEW}")
    failed.run(measured((110, 115), GOOD, SLOW))
    jobs.run_due()

    finding = failed.trial.findings.get(kind="repair", resolved_at=None)
    assert f"serial SN{SLOW} was taken out of gpu-01, but run r2 still shows it" in finding.summary
    for address in (failed.url("repairs"), failed.url("findings")):
        assert "still shows it" in browser_of(failed.customer).get(address).text

    record_repair(failed, part_0="Card 1", serial_out_0=f"SN{NEW}", serial_in_0=f"SN{SLOW}")
    jobs.run_due()

    assert failed.trial.findings.get(kind="repair").resolved_at


def test_parts_and_lists_are_signed_searched_printed_and_archived(failed, tmp_path):
    record_repair(failed, serial_in_0=f"SN{NEW}", rma="RMA-77120")
    failed.run(measured((110, 115), GOOD, NEW))
    upload(failed, "GPU serial\nSN9999\n")
    jobs.run_due()
    listed = f"GPU serial\nsn{GOOD}\nSN{SLOW}\nSN4040\n"
    counts = upload(failed, listed).context["comparison"].counts
    assert counts == {"not_found": 1, "replaced": 1, "matched": 1}
    customer = browser_of(failed.customer)
    assert "SN4040" in customer.get(failed.url("propose-decision")).text
    assert "SN4040" in customer.post(failed.url("packing-list-finding"), follow=True).text

    decision = failed.decide()

    assert "1 difference from the packing list" in customer.get(failed.url("decision", 1)).text
    archive = failed.archive(tmp_path / "archive.zip")
    assert evidence.verify(archive).problems == []
    assert all(one in text_of(decision.proposal) for one in ("RMA-77120", "SN4040", f"SN{SLOW}"))
    with zipfile.ZipFile(archive) as zipped:
        zipped.extractall(tmp_path / "bag")
    (data,) = (tmp_path / "bag").glob("*/data")
    assert f"serial_in: SN{NEW}" in (data / "runs/record.yaml").read_text()
    assert (data / "packing-lists/1-shipped.csv").read_text() == "GPU serial\nSN9999\n"
    (data / "packing-lists/2-shipped.csv").write_text(listed.replace("SN4040\n", ""))
    assert any("list that was signed" in p.message for p in evidence.verify(data.parent).problems)
    events = customer.get(failed.url("trail"), {"q": "rma-77120"}).context["events"]
    assert {"repair.proposed", "repair.signed"} <= {event.action for event in events}


def test_a_further_list_adds_to_the_first_and_voids_an_open_decision(failed):
    upload(failed, f"Serial\nSN{GOOD}\n")
    decision = failed.propose_decision("rejected")
    assert "No serial numbers were found" in upload(failed, "Nothing here").text

    for _ in range(2):
        page = upload(failed, f"Serial\nSN{SLOW}\n", is_addition="on")

    assert page.context["comparison"].counts == {"matched": 2}
    decision.proposal.refresh_from_db()
    assert decision.proposal.state == "lapsed"
    assert packing_lists.serials_shown(decision.evaluation, decision)["differences"]


def test_a_disk_is_found_by_its_serial(agreed):
    report = (
        '{"json_format_version": [1, 0], "smartctl": {"version": [7, 2], "exit_status": 0}, '
        '"device": {"name": "/dev/nvme0"}, "model_name": "Simulated", "serial_number": "S6XY0001", '
        '"smart_status": {"passed": true}}'
    )
    agreed.run({"disk.json": report})
    jobs.run_due()

    (line,) = upload(agreed, "SSD serial\ns6xy0001\n").context["comparison"].lines

    assert (line.standing, line.part) == ("matched", "Disk nvme0")


def test_the_report_names_a_swap_by_serials_and_the_certificate_counts_differences(failed):
    record_repair(failed, serial_in_0=f"SN{NEW}")
    failed.run(measured((110, 115), GOOD, NEW))
    upload(failed, f"node,gpu serial\ngpu-01,SN{GOOD}\ngpu-01,SN{NEW}\ngpu-01,SN9999\n")

    decision = failed.propose_decision()

    ((_, words),) = report_content.report(decision.evaluation, decision)["changes"]
    assert f"from serial SN{SLOW} to serial SN{NEW}" in words
    assert "1 difference between the order's packing list" in certificate(decision)[1]


@pytest.mark.parametrize("trial", ["parties", "failed"])
def test_a_long_list_is_compared_by_a_job_while_its_page_waits(request, trial, monkeypatch):
    parties = request.getfixturevalue(trial)
    monkeypatch.setattr(comparisons, "_FEW_BYTES", 0)

    waiting = upload(parties, f"Node,GPU serial\ngpu-01,SN{GOOD}\n")
    jobs.run_due()

    assert (waiting.status_code, "still being compared" in waiting.text) == (202, True)
    page = browser_of(parties.supplier).get(parties.url("packing-list")).text
    assert f"SN{GOOD}" in page
    assert "Serials were read from column “GPU serial”." in page
