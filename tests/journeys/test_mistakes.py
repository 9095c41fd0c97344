"""Reloads, double clicks and second thoughts, in a real browser."""

from datetime import UTC, datetime

from tests.acceptance.parties import PLAN, rates
from tests.journeys.person import open_trial, write_plan
from tests.portal import Portal

NOTED = PLAN.replace("source: spec", "source_note: Test supplier quote Q-1182, source: spec")


def secret_shown(person):
    return person.page.locator("code.secret").inner_text()


def test_nothing_is_lost_or_doubled_by_a_slip(tmp_path, chromium):
    with Portal(tmp_path / "portal") as portal:
        customer, supplier = open_trial(chromium, portal)
        trial = supplier.page.url
        customer.choose_in_menu("Test customer Ltd")
        customer.fill({"E-mail address": "colleague@example.org"})
        customer.page.get_by_role("button", name="Make the invitation link").dblclick()
        link = secret_shown(customer)
        customer.page.reload()
        assert secret_shown(customer) == link
        customer.press("Remove")
        customer.look("remove-member")
        customer.follow("Cancel")

        customer.page.goto(trial)
        write_plan(customer, NOTED)
        for person in (customer, supplier):
            person.page.goto(f"{trial}plan/1/sign/")
            person.sign()
        for name, values in (("failed.csv", (101, 2)), ("retest.csv", (101, 102))):
            (file := tmp_path / name).write_text(rates(*values)["rates.csv"])
            supplier.add_run("load", file)
        supplier.sees("work.rate")
        supplier.page.goto(f"{trial}repair/")
        late = datetime.now(UTC).isoformat(" ")
        supplier.fill({"What was done": "A new card", "When it was finished": late})
        supplier.page.get_by_label("load").check()
        supplier.press("See which runs it affects")
        supplier.sees("It broke no bound")
        supplier.look("repair")
        supplier.press("Propose for the supplier")
        customer.page.goto(f"{trial}runs/")
        customer.sees("These runs stop counting")
        customer.look("repair-asked")
        customer.page.get_by_text("Decline instead").click()
        customer.fill({"Reason": "The retest came after the repair"})
        customer.press("Decline what is ticked")
        supplier.follow("Trials")
        supplier.sees("The retest came after the repair")
        supplier.look("home-declined")

        (tender := tmp_path / "tender.txt").write_text("The tender.")
        customer.page.goto(f"{trial}plan/edit/")
        customer.page.get_by_label("The specification").set_input_files(tender)
        customer.press("Save as a new version")
        supplier.page.goto(f"{trial}plan/2/sign/")
        supplier.sees("The specification file tender.txt is added")
        supplier.look("specification")

        customer.page.goto(f"{trial}offers/new/")
        customer.fill({"Title": "Another offer"})
        customer.page.get_by_role("button", name="Start the trial").dblclick()
        customer.press("Save as a new version")
        customer.sees("must not learn of the others")
        customer.look("draft-names-a-rival")
        customer.follow("Trials")
        assert customer.page.locator(".trial-row").count() == 2

    assert customer.faults + supplier.faults == []
