from tests.acceptance.inspections.delivery import XID, files, kernel_log, zipped
from tests.journeys.inspection import drop, make_a_trial, sign_off
from tests.portal import Portal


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
        assert customer.faults == supplier.faults == []

    assert "thresholds were agreed after these results were known" in report
