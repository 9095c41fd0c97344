import copy
import json
import shutil
import sys

import pytest

import evidence
from tests.frozen.growth import losses
from tests.frozen.samples import SAMPLES, names, openapi


def test_there_is_a_sample():
    assert SAMPLES


def test_the_database_opens_and_work_goes_on(run, data):
    done = run(sys.executable, "-m", "tests.frozen.visit", RACKPROOF_DATA=str(data))

    assert done.returncode == 0, done.stderr


def test_the_plan_and_the_runs_give_the_same_verdicts(sample, tmp_path):
    shutil.unpack_archive(sample / "export.zip", tmp_path)

    judged = evidence.check(evidence.read_plan(tmp_path / "plan.yaml"), tmp_path / "runs")

    verdicts = {one.id: one.verdict for one in judged.requirements}
    assert verdicts == json.loads((sample / "verdicts.json").read_text())
    assert evidence.verify(tmp_path / "archive.zip").intact


def test_the_archive_verifies(sample):
    found = evidence.verify(sample / "archive.zip", receipts=[sample / "receipt.json"])

    assert (found.intact, found.anchored, found.differs_by_version) == (True, True, False)


def test_no_command_option_or_library_name_has_gone(sample):
    assert set(json.loads((sample / "names.json").read_text())) <= set(names())


def test_the_api_only_grows(sample):
    assert list(losses(json.loads((sample / "openapi.json").read_text()), openapi())) == []


@pytest.mark.parametrize(
    ("change", "breaks"),
    [
        (lambda paths, schemas: paths.pop("/api/v1/enrol/"), True),
        (lambda paths, schemas: schemas["Run"]["properties"].popitem(), True),
        (lambda paths, schemas: schemas["Enrol"]["required"].append("site"), True),
        (lambda paths, schemas: schemas["Enrol"]["properties"]["node"].update(maxLength=9), True),
        (lambda paths, schemas: schemas["Enrol"]["properties"]["node"].update(type="array"), True),
        (
            lambda paths, schemas: schemas["Enrol"]["properties"]["node"].update(maxLength=999),
            False,
        ),
        (lambda paths, schemas: schemas["Enrol"]["properties"].update(site={}), False),
        (lambda paths, schemas: schemas["Run"]["required"].append("site"), False),
        (lambda paths, schemas: paths.update({"/api/v1/more/": {}}), False),
    ],
)
def test_a_break_is_told_from_growth(change, breaks):
    old = json.loads((SAMPLES[0] / "openapi.json").read_text())
    new = copy.deepcopy(old)

    change(new["paths"], new["components"]["schemas"])

    assert any(losses(old, new)) is breaks
