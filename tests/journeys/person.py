"""A person at a browser of their own. With SCREENSHOTS=DIR, `look` keeps what they see."""

import os
from datetime import UTC, datetime
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from evidence.plan.wording import stage_title

PASSWORD = "a long test password"
SCREENSHOTS = os.environ.get("SCREENSHOTS")
WIDTHS = {"phone": 390, "wide": 1280}
# Only to stop a hang on a busy machine.
PATIENCE_MS = 90_000
expect.set_options(timeout=PATIENCE_MS)


class Person:
    def __init__(self, browser, party):
        self.party, self.page, self.faults = party, browser.new_context().new_page(), []
        self.page.set_default_timeout(PATIENCE_MS)
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("response", self._check)
        self.page.on("console", self._check_policy)

    def _check_policy(self, message):
        if "Content Security Policy" in message.text:
            self.faults.append(f"{self.page.url}: {message.text[:200]}")

    def _check(self, response):
        if response.status >= 400:
            self.faults.append(f"{response.status} {response.url}")

    def fill(self, answers):
        for label, answer in answers.items():
            self.page.get_by_label(label, exact=True).fill(answer)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.click()

    def choose_in_menu(self, name):
        self.page.locator("[popovertarget=menu]").click()
        self.page.locator("#menu").get_by_text(name, exact=True).click()

    def sees(self, text):
        expect(self.page.locator("main")).to_contain_text(text)

    def look(self, name):
        """Every page must fit a phone without scrolling sideways, and pass axe-core."""
        self.page.wait_for_load_state()
        for size, width in WIDTHS.items():
            self.page.set_viewport_size({"width": width, "height": 800})
            if SCREENSHOTS:
                self._keep(f"{name}-{size}")
            assert self.page.evaluate("document.documentElement.scrollWidth") <= width, name
        self._run_axe(name)
        if SCREENSHOTS:
            self.page.emulate_media(color_scheme="dark")
            self._keep(f"{name}-dark")
            self._run_axe(f"{name}, dark")
            # Printed by a reader of the dark theme, whose paper must still be light.
            self.page.pdf(path=Path(SCREENSHOTS, f"{name}-printed.pdf"), format="A4")
            self.page.emulate_media(color_scheme="light")

    def _keep(self, name):
        self.page.screenshot(path=Path(SCREENSHOTS, f"{name}.png"), full_page=True)

    def _run_axe(self, name):
        for one in Axe().run(self.page).response["violations"]:
            self.faults.append(f"{name}: {one['id']} at {one['nodes'][0]['html'][:150]}")

    def download(self, name, target):
        with self.page.expect_download() as download:
            self.follow(name)
        download.value.save_as(target)
        return target

    def drag_in(self, *files):
        transfer = self.page.evaluate_handle(
            """files => {
                const transfer = new DataTransfer();
                for (const [name, bytes] of files)
                    transfer.items.add(new File([new Uint8Array(bytes)], name));
                return transfer;
            }""",
            [[file.name, list(file.read_bytes())] for file in files],
        )
        self.page.dispatch_event("[data-dropzone]", "drop", {"dataTransfer": transfer})
        self.sees(files[-1].name)

    def create_account(self, **more):
        name = f"Test {self.party}"
        self.fill({"Your organisation's name": f"{name} Ltd", "Your full name": name, **more})
        self.fill({"Password": PASSWORD})

    def sign(self):
        self.fill({"Your password": PASSWORD})
        self.press(f"Sign for the {self.party}")
        self.sees("on record")

    def add_run(self, stage, *files):
        self.follow("Evidence")
        self.follow("Add a run")
        self.page.get_by_label("Stage").select_option(stage)
        now = datetime.now(UTC).isoformat(" ")
        self.fill({"Started": now, "Ended": now})
        self.drag_in(*files)
        self.look("add-run")
        self.press("Add the run")
        self.sees(f": {stage_title(stage)} on gpu-01")


def open_trial(browser, portal):
    """From an empty portal to a trial that both parties have joined."""
    customer, supplier = Person(browser, "customer"), Person(browser, "supplier")
    customer.page.goto(portal.set_up_link)
    customer.look("set-up")
    customer.create_account(**{"E-mail address": "customer@example.org"})
    customer.press("Create the administrator")
    customer.look("home-empty")
    customer.follow("Start a trial")
    customer.fill({"Title": "Delivery of gpu-01"})
    customer.look("new-trial")
    customer.press("Start the trial")
    customer.fill({"E-mail address of their contact": "supplier@example.org"})
    customer.press("Invite the supplier")
    customer.look("access")
    supplier.page.goto(customer.page.locator("code.secret").inner_text())
    supplier.look("join")
    supplier.create_account()
    supplier.press("Join as the supplier")
    supplier.sees("the parties have not agreed a plan")
    return customer, supplier


def write_plan(person, plan):
    person.follow("Plan")
    person.follow("Write the plan")
    person.follow("write it as YAML")
    person.look("edit-plan")
    person.fill({"Plan": plan})
    person.press("Save as a new version")
