"""From a dropped zip to a signed report, with no YAML typed."""

from pypdf import PdfReader

from tests.journeys.person import Person


def drop(browser, portal, delivery):
    customer = Person(browser, "customer")
    customer.page.goto(portal.set_up_link)
    customer.create_account(**{"E-mail address": "customer@example.org"})
    customer.press("Create the administrator")
    customer.sees("Inspect a delivery")
    customer.page.wait_for_load_state()
    customer.drag_in(delivery)
    customer.press("Inspect")
    return customer


def make_a_trial(browser, customer):
    """Returns the supplier, who has joined."""
    customer.follow("Make this a trial")
    customer.sees("The other party will see these files")
    customer.fill({"Title": "The first delivery"})
    customer.press("Make the trial")
    customer.follow("Invite")
    customer.fill({"E-mail address of their contact": "supplier@example.org"})
    customer.press("Invite the supplier")
    supplier = Person(browser, "supplier")
    supplier.page.goto(customer.page.locator("code.secret").inner_text())
    supplier.create_account()
    supplier.press("Join as the supplier")
    return supplier


def sign_off(customer, supplier, folder):
    """Each takes the step that the trial's first page offers. Returns the report's first page."""

    def take(person, step):
        person.follow("Verdict")
        person.follow(step)

    for person in (customer, supplier):
        take(person, "Review the plan")
        person.follow("Review and sign")
        person.sign()
    take(customer, "Admit earlier runs")
    customer.press("Propose for the customer")
    take(supplier, "Review them")
    supplier.press("Agree for the supplier")
    take(customer, "Propose the decision")
    customer.sees("agreed after these results were known")
    customer.page.get_by_label("Repeat after repair", exact=True).first.check()
    customer.press("Propose and review")
    customer.sign()
    take(supplier, "Review the decision")
    supplier.sign()
    report = supplier.download("Download the signed report", folder / "report.pdf")
    supplier.download("Download the archive", folder / "archive.zip")
    return " ".join(PdfReader(report).pages[0].extract_text().split())
