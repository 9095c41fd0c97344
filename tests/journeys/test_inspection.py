import random

from tests.acceptance.inspections.delivery import XID, files, kernel_log, zipped
from tests.journeys.inspection import drop, make_a_trial, sign_off
from tests.portal import Portal


def send_a_large_zip_over_a_bad_line(person, path):
    """It has two pieces. The second is lost, and then the page is loaded again."""
    path.write_bytes(zipped(files() | {"photo.bin": random.Random(1).randbytes(9 * 2**20)}))
    requests = []

    def lose_the_third(route):
        requests.append(route)
        route.abort() if len(requests) >= 3 else route.continue_()

    person.follow("Trials")
    person.follow("Inspect a delivery")
    person.page.route("**/transfers/", lose_the_third)
    for words in ("The portal does not answer", "Make this a trial"):
        person.page.wait_for_load_state()
        person.page.get_by_label("Files").set_input_files(path)
        person.press("Inspect")
        person.sees(words)
        person.page.reload()
        person.page.unroute("**/transfers/")


def test_a_dropped_zip_leads_to_a_signed_report_with_admitted_evidence(chromium, tmp_path):
    sent = files() | {"gpu-02/dmesg.txt": kernel_log(2), "dmesg.txt": kernel_log(9, XID)}
    (delivery := tmp_path / "delivery.zip").write_bytes(zipped(sent))
    with Portal(tmp_path / "portal") as portal:
        customer = drop(chromium, portal, delivery)
        customer.sees("1 file shows a fault, but not which server has it")
        customer.follow("dmesg.txt, line 32")
        assert "Xid" in customer.page.locator(".raw > .marked").inner_text()
        customer.look("inspected-file")
        customer.page.get_by_label("It belongs to").select_option("gpu-03")
        customer.press("Save and inspect again")
        customer.sees("1 of 3 servers is faulty")
        customer.look("inspection")
        supplier = make_a_trial(chromium, customer)
        report = sign_off(customer, supplier, tmp_path)
        send_a_large_zip_over_a_bad_line(customer, tmp_path / "large.zip")
        assert customer.faults == supplier.faults == []

    assert "thresholds were agreed after these results were known" in report
