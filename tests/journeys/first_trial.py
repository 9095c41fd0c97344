"""docs/first-trial.md, word for word. RACKPROOF_COMMAND names the install that it is tried on."""

import re
import subprocess

from tests.journeys.person import open_trial, write_plan
from tests.portal import RACKPROOF, ROOT, Portal

MANUAL = (ROOT / "docs/first-trial.md").read_text()
BLOCKS = dict(re.findall(r"```(\w+)\n(.*?)```", MANUAL, re.S))


def test_the_manual_leads_to_a_verified_archive(chromium, tmp_path):
    (results := tmp_path / "bandwidth.csv").write_text(BLOCKS["csv"])
    with Portal(tmp_path) as portal:
        customer, supplier = open_trial(chromium, portal)
        write_plan(customer, BLOCKS["yaml"])
        for person in (customer, supplier):
            person.follow("Plan")
            person.follow("Review and sign")
            person.sign()
        supplier.add_run("load", results)
        customer.follow("Verdict")
        customer.sees("Ready to sign")
        customer.look("first-verdict")
        customer.follow("Decision")
        customer.follow("Propose the decision")
        customer.press("Propose and review")
        for person in (customer, supplier):
            person.follow("Decision")
            person.sign()
        supplier.download("Download the signed report", tmp_path / "report.pdf")
        supplier.look("first-decision")
        supplier.download("Download the archive", tmp_path / "archive.zip")
        assert customer.faults == supplier.faults == []

    command = BLOCKS["sh"].replace("rackproof", RACKPROOF, 1)
    assert subprocess.run(command, shell=True, cwd=tmp_path).returncode == 0
