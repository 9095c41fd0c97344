"""Adds this version's sample: python -m tests.frozen.freeze. Its keys guard nothing."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from acceptance.cli import portal
from tests.frozen.samples import HERE, names, openapi
from tests.portal import RACKPROOF, ROOT


def freeze(data):
    from django.conf import settings
    from django.db import connection
    from django.test.utils import setup_test_environment

    import evidence
    from acceptance.backup.backup import back_up
    from acceptance.signing.models import Receipt
    from tests.acceptance.everything import Everything

    setup_test_environment()
    (target := HERE / settings.VERSION).mkdir()
    world = Everything()
    subprocess.run([RACKPROOF, "demo", "--export", export := data.parent / "export"], check=True)
    (export / "report.pdf").unlink()
    world.archive(target / "archive.zip")
    receipt = Receipt.objects.filter(statement__proposal=world.decision.proposal)[0]
    (target / "receipt.json").write_text(receipt.sealed)
    back_up(target / "backup.zip")
    judged = evidence.check(evidence.read_plan(export / "plan.yaml"), export / "runs")
    verdicts = {one.id: one.verdict for one in judged.requirements}
    for name, value in {"openapi": openapi(), "names": names(), "verdicts": verdicts}.items():
        (target / f"{name}.json").write_text(json.dumps(value, indent=1) + "\n")
    connection.close()
    for queue in data.glob("queue*"):
        shutil.rmtree(queue)
    for folder in (data, export):
        shutil.make_archive(target / folder.name, "zip", folder)


if __name__ == "__main__":
    sys.path.append(str(ROOT / "agents"))
    for variable in ("DATABASE_URL", "REDIS_URL"):
        os.environ.pop(variable, None)
    with tempfile.TemporaryDirectory() as scratch:
        portal.prepare(Path(scratch, "data"))
        freeze(Path(scratch, "data"))
