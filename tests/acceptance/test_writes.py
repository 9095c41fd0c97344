"""What `--every-write` takes for a success, and that it fails a run that lacks one."""

import os
import subprocess
import sys
from pathlib import Path

from django.test import Client

from tests import writes
from tests.acceptance.parties import browser_of, rates


def test_only_a_submission_that_is_taken_counts_as_a_write(agreed):
    agreed.run(rates(101, 102))
    page, url = browser_of(agreed.supplier), agreed.url("propose-about-run", "r1", "fault")

    page.get(url)
    page.post(url, {"why": ""})
    page.post(agreed.url("answer"))
    page.post(agreed.url("refile-run", "r1"), {"stage": "load", "nodes": "gpu-01", "why": "Same"})
    Client().post(url, {"why": "Outage"})
    browser_of(agreed.colleague(agreed.supplier, "viewer")).post(url, {"why": "Outage"})
    assert not writes.succeeded

    page.post(url, {"why": "Outage"})
    assert writes.succeeded == {
        "/trials/<uuid:trial_id>/runs/<str:name>/propose/<slug:kind>/",
        "acceptance.trials.forms.WhyForm",
    }


def test_a_parallel_run_fails_and_names_the_routes_and_forms_that_never_succeeded():
    test = f"{__file__}::test_only_a_submission_that_is_taken_counts_as_a_write"
    command = [sys.executable, "-m", "pytest", "-q", "--numprocesses=1", "--every-write", test]
    # It must not open this run's database.
    own = ("DATABASE_URL", "REDIS_URL", "PYTEST_", "RACKPROOF_")
    environment = {key: value for key, value in os.environ.items() if not key.startswith(own)}

    ran = subprocess.run(
        command, cwd=Path(__file__).parents[2], env=environment, capture_output=True, text=True
    )

    assert (ran.returncode, "1 passed" in ran.stdout) == (1, True), ran.stdout + ran.stderr
    assert "/trials/<trial>/new-run/" in ran.stdout
    assert "acceptance.trials.forms.RefileForm" in ran.stdout
    assert not any(one in ran.stdout for one in ("/propose/<kind>/", "WhyForm", "._AboutNodes"))
