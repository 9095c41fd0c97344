from acceptance.demo.server import Server
from tests.journeys.person import open_trial
from tests.portal import Portal


def tab_to(person, words):
    """By keyboard alone."""
    for _ in range(200):
        person.page.keyboard.press("Tab")
        focused = person.page.evaluate(
            "() => (document.activeElement.labels?.[0] ?? document.activeElement).innerText"
        )
        if focused.strip() == words:
            return
    raise AssertionError(f"Tab never reaches {words}.")


def test_from_a_starter_to_an_agreed_matrix_without_yaml(chromium, tmp_path):
    (tmp_path / "burn.log").write_text(Server("reference").burn_log())
    with Portal(tmp_path / "portal") as portal:
        customer, supplier = open_trial(chromium, portal)
        customer.follow("Plan")
        customer.follow("Write the plan")
        customer.look("starters")
        customer.press("cluster")
        customer.sees("4 parts to finish")
        customer.look("draft")

        customer.follow("Try it on sample files")
        customer.page.get_by_label("Stage").select_option("load")
        customer.page.get_by_label("Sample files").set_input_files(tmp_path / "burn.log")
        customer.page.get_by_label("Propose the blank thresholds").fill("3")
        customer.press("Try it")
        customer.sees("Proposed thresholds for C-2")
        customer.look("dry-run")
        customer.follow("Back to the draft")

        customer.fill({"F-1 At least": "fast", "C-3 At least": "95"})
        customer.page.keyboard.press("Enter")
        customer.sees("F-1, At least: It is not a number.")
        customer.look("draft-with-a-mistake")
        customer.fill({"F-1 At least": "370"})
        customer.press("F-1 All-reduce over the whole cluster")
        customer.sees("in each run: at least 370 GB/s.")
        customer.fill({"At least": "380 GB/s"})
        customer.sees("(size 8 GiB) in each run: at least 380 GB/s.")
        customer.look("edit-requirement")
        customer.press("Keep in the draft")
        customer.sees("1 part to finish")
        tab_to(customer, "Must be")
        customer.page.keyboard.type("NVIDIA H100 80GB HBM3")
        customer.sees("1 row not saved")
        customer.follow("Choose who signs")
        customer.follow("Cancel")
        customer.sees("ready to be signed")
        customer.fill({"C-3 At least": "96,5"})
        assert "96.5 %" in customer.download("CSV", tmp_path / "matrix.csv").read_text()
        customer.press("Save as a new version")

        for person in (customer, supplier):
            person.follow("Plan")
            person.follow("Review and sign")
            person.sign()
        supplier.sees("Plan version 1 is agreed")
        supplier.sees("burn.log")
        assert customer.faults == supplier.faults == []


def test_an_empty_trial_is_ready_to_sign_after_two_forms(chromium, tmp_path):
    with Portal(tmp_path / "portal") as portal:
        customer, _ = open_trial(chromium, portal)
        customer.follow("Plan")
        customer.follow("Write the plan")

        customer.page.get_by_label("Hardware").select_option(label="NVIDIA HGX H100")
        customer.fill({"Servers": "gpu-[01-16]"})
        customer.press("Make the plan")
        customer.sees("3 h 30 min")
        customer.look("draft-from-a-profile")
        customer.press("Save as a new version")

        customer.look("plan-from-a-profile")
        customer.follow("Review and sign")
        customer.sign()
        assert customer.faults == []
