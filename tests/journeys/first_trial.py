"""docs/first-trial.md, word for word. RACKPROOF_COMMAND names the install that it is tried on."""

import re
import subprocess

from tests.journeys.inspection import drop, make_a_trial, sign_off
from tests.portal import RACKPROOF, ROOT, Portal

MANUAL = (ROOT / "docs/first-trial.md").read_text()
EXPORT, VERIFY = re.findall(r"```sh\n(.*?)```", MANUAL, re.S)
SENTENCE = re.search(r"^> (.*)", MANUAL, re.M)[1]


def test_the_manual_leads_to_a_verified_archive(chromium, tmp_path):
    def run(command):
        command = command.replace("rackproof", RACKPROOF, 1)
        subprocess.run(command, shell=True, cwd=tmp_path, check=True)

    run(EXPORT)
    with Portal(tmp_path / "portal", from_nothing=True) as portal:
        customer = drop(chromium, portal, tmp_path / "example/delivery.zip")
        customer.sees(SENTENCE)
        customer.download("Download the punch list", tmp_path / "punch-list.xlsx")
        supplier = make_a_trial(chromium, customer)
        report = sign_off(customer, supplier, tmp_path)
        assert customer.faults == supplier.faults == []

    assert "thresholds were agreed after these results were known" in report
    run(VERIFY)
