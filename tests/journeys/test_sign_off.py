import subprocess
import zipfile
from datetime import UTC, datetime, timedelta

from tests.journeys.person import PASSWORD, open_trial, write_plan
from tests.portal import RACKPROOF, Portal

PLAN = """\
title: One small server
system: {nodes: [gpu-01], gpus_per_node: 2}
signing: {keys: required}
stages: {load: {purpose: Heat both cards.}}
requirements:
  - {id: C-1, title: Rate of each card, stage: load, metric: burn.rate, each: gpu,
     at_least: 100 Gflop/s, source: specification}
"""


def add_passkey(person):
    session = person.page.context.new_cdp_session(person.page)
    session.send("WebAuthn.enable")
    options = {"protocol": "ctap2", "transport": "internal", "hasUserVerification": True}
    session.send(
        "WebAuthn.addVirtualAuthenticator", {"options": options | {"isUserVerified": True}}
    )
    trial = person.page.url
    person.choose_in_menu("Signing keys")
    person.fill({"What you call it": "Laptop", "Your password": PASSWORD})
    person.press("Add a passkey")
    person.sees("The key is added")
    person.look("keys")
    person.page.goto(trial)


def sign(person):
    person.press(f"Sign for the {person.party}")
    person.look("sign-with-passkey")
    person.press("Use my passkey")
    person.sees("signed with a passkey")


def test_a_failure_is_excepted_retested_and_closed_with_passkeys(chromium, tmp_path):
    rates = tmp_path / "rates.csv"
    with Portal(tmp_path / "portal", host_name="localhost") as portal:
        customer, supplier = both = open_trial(chromium, portal)
        for person in both:
            add_passkey(person)
        write_plan(customer, PLAN)
        for person in both:
            person.follow("Plan")
            person.follow("Review and sign")
            sign(person)
        rates.write_text("gpu,burn.rate (Gflop/s),burn.temperature (degC)\n0,110,70\n1,20,91\n")
        supplier.add_run("load", rates)

        for person, answer in ((customer, "Agree for the customer"), (supplier, "Dissent")):
            person.follow("Sign-off")
            person.follow("Findings")
            person.follow("1. Rate of each card")
            person.fill({"Your position": f"As the {person.party} sees it."})
            person.press(answer)
        supplier.sees("The supplier dissents")
        supplier.look("finding-positions")

        customer.follow("Verdict")
        customer.follow("Propose the decision")
        customer.page.get_by_label("Accepted with comments", exact=True).check()
        customer.page.get_by_text("Exceptions and comments, for").click()
        exception = customer.page.get_by_role("group", name="Exception for C-1")
        exception.get_by_label("Why it is accepted").fill("Card 1 will be replaced.")
        exception.get_by_label("Deadline").fill(f"{datetime.now(UTC) + timedelta(days=9):%Y-%m-%d}")
        customer.look("propose-exception")
        customer.press("Propose and review")
        for person in both:
            person.follow("Sign-off")
            sign(person)

        rates.write_text("gpu,burn.rate (Gflop/s)\n0,110\n1,112\n")
        supplier.add_run("load", rates)
        supplier.follow("Trials")
        supplier.follow("See the condition")
        supplier.press("Propose to close it")
        supplier.look("condition")
        sign(supplier)
        customer.follow("Trials")
        customer.look("home-waiting")
        customer.follow("Review it")
        sign(customer)
        customer.download("Download the addendum", tmp_path / "addendum.pdf")
        receipt = customer.download("Your receipt", tmp_path / "receipt.json")
        customer.follow("Sign-off")
        customer.look("decision-closed")
        archive = customer.download("Download the archive", tmp_path / "archive.zip")
        assert customer.faults == supplier.faults == []

    said = subprocess.check_output([RACKPROOF, "verify", archive, "--receipt", receipt], text=True)
    assert said.count("signed with the key SHA256:") == 2
    assert "The retest of condition 1 follows from the raw files" in said
    zipfile.ZipFile(archive).extractall(tmp_path / "bag")
    customer.page.goto(next(tmp_path.glob("bag/*/data/index.html")).as_uri())
    customer.look("archive-index")
    assert "Accepted with comments" in customer.page.inner_text("body")
    link = customer.page.get_by_role("link", name="r1/rates.csv, line").get_attribute("href")
    assert "1,20,91" in next(tmp_path.glob(f"bag/*/data/{link}")).read_text()
