"""Signs in to the portal that a sample holds, reads all of it, and goes on working in it."""

import tempfile
from pathlib import Path

from acceptance.cli import portal

PAGES = ("", "plan/", "runs/", "findings/", "decisions/", "nodes/", "audit/", "fleet/", "rounds/")


def visit():
    from django.test import Client

    import evidence
    from acceptance.backup.fsck import fsck
    from acceptance.jobs import services as jobs
    from acceptance.trials.models import Trial

    jobs.run_due(leaving=["deliver_notice"])
    client, secure = Client(headers={"Host": "localhost"}), {"secure": True, "follow": True}
    account = {"login": "buyer@example.org", "password": "a long test password"}
    client.post("/accounts/login/", account, **secure)
    assert Trial.objects.count() == 6
    for trial in Trial.objects.all():
        for page in PAGES:
            answer = client.get(f"/trials/{trial.id}/{page}", **secure)
            assert "Sign out" in answer.text, page
            assert answer.status_code == 200, (trial, page)
    accepted = Trial.objects.get(title="Delivery 1")
    client.post(f"/trials/{accepted.id}/plan/", {"text": "Years later."}, **secure)
    assert accepted.comments.count() == 2
    with tempfile.TemporaryDirectory() as scratch:
        archive = client.get(f"/trials/{accepted.id}/decisions/1/archive.zip", **secure)
        Path(scratch, "archive.zip").write_bytes(archive.getvalue())
        assert evidence.verify(Path(scratch, "archive.zip")).intact
    assert fsck().problems == []


if __name__ == "__main__":
    portal.prepare(None)
    visit()
