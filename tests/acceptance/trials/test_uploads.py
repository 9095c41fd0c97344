import hashlib
import io
import json
import re
import zipfile
from datetime import timedelta
from functools import partial

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from acceptance.audit.services import chain_of
from acceptance.backup.fsck import fsck
from acceptance.common import blobs, clock
from acceptance.common.errors import Refused
from acceptance.common.tags import in_unit
from acceptance.jobs import services as jobs
from acceptance.trials.models import Manifest, RunFile
from acceptance.trials.storing import files
from acceptance.trials.verdicts.snapshot import Snapshot
from tests.acceptance.parties import PLAN, Parties, browser_of, rates, stored

GOOD = rates(101, 102)["rates.csv"]


def file(name, body):
    return SimpleUploadedFile(name, body.encode() if isinstance(body, str) else body)


def form_for(description, **more):
    times = {"started": clock.iso(description.start), "ended": clock.iso(description.end)}
    return {"id": "r1", "stage": "load", "nodes": "gpu-01", "status": "completed"} | times | more


def test_every_rest_call_may_be_repeated(agreed):
    api, start = agreed.api(), clock.iso(clock.now() - timedelta(seconds=30))
    run = {"id": "r1", "stage": "load", "node": "gpu-01", "started": start, "status": "running"}
    ending = {"ended": clock.iso(clock.now()), "exit_code": 0}

    def send():
        return [
            api.post(agreed.url("api-runs"), run, "application/json").status_code,
            api.put(agreed.url("api-file", "r1", "rates.csv"), GOOD).status_code,
            api.post(agreed.url("api-files", "r1"), {"files": file("a.txt", "a")}).status_code,
            api.post(agreed.url("api-close-run", "r1"), ending, "application/json").status_code,
        ]

    assert send() == [201, 201, 201, 200]
    events = chain_of(agreed.id).length
    assert send() == [200, 200, 200, 200]
    assert chain_of(agreed.id).length == events
    jobs.run_due()
    assert api.get(agreed.url("api-verdict")).json()["verdict"] == "pass"
    listed = api.get(agreed.url("api-run", "r1")).json()
    assert listed["files"][1]["sha256"] == hashlib.sha256(GOOD.encode()).hexdigest()
    assert not listed["description"]["reported_afterwards"]
    assert api.get(agreed.url("api-file", "r1", "rates.csv")).getvalue() == GOOD.encode()


def test_nothing_is_overwritten(agreed):
    run = agreed.run(rates(101, 99))

    refused = agreed.api().put(agreed.url("api-file", "r1", "Rates.csv"), GOOD)
    browser_of(agreed.supplier).post(agreed.url("run", "r1"), {"files": file("rates.csv", GOOD)})

    assert (refused.status_code, "Nothing is overwritten" in refused.text) == (409, True)
    assert {file.path for file in run.files.all()} == {"rates.csv", "rates (2).csv"}
    assert agreed.result.verdict == "fail"


@pytest.mark.parametrize("ending", [{}, {"status": "running", "ended": None}])
def test_a_run_that_grows_lists_no_file_twice_and_each_manifest_stays_provable(agreed, ending):
    run = agreed.run({}, **ending)
    judged = []
    for name in ("z.txt", "b.txt", "m.txt"):
        files.add_files(agreed.supplier, run, stored({name: name}))
        jobs.run_due()
        judged += Snapshot.of(agreed.trial.evaluation).manifests.values()

    documents = [Manifest.objects.get(digest=one).document for one in judged]

    assert [hashlib.sha256(text.encode()).hexdigest() for text in documents] == judged
    assert list(json.loads(documents[1])["files"]) == ["b.txt", "z.txt"]
    assert not Manifest.objects.filter(stored__contains="z.txt").exists()
    run.files.filter(path="b.txt").update(sha256="0" * 64)
    with pytest.raises(Refused, match="differ from manifest"):
        _ = Manifest.objects.get(digest=judged[1]).document
    assert sum(problem.startswith("The manifest") for problem in fsck().problems) == 2


def test_the_same_file_sent_at_once_is_kept_once(at_once):
    parties = Parties()
    parties.agree()
    run = parties.run({})

    answers = at_once(*[partial(files.add_files, parties.supplier, run, stored(rates(1)))] * 5)

    assert sorted(is_new for [(_, is_new)] in answers) == [False] * 4 + [True]


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"stage": "laod"}, 409, "`load`"),
        ({"started": "soon"}, 400, "started"),
        ({"colour": "red"}, 400, "colour"),
        ({"id": "../r1"}, 409, "slash"),
        ({"ended": "2100-01-01T00:00:00Z"}, 409, "lies in the future"),
    ],
)
def test_a_bad_run_is_refused_with_its_cause(agreed, change, status, cause):
    run = agreed.description().as_json() | change

    response = agreed.api().post(agreed.url("api-runs"), run, "application/json")

    assert (response.status_code, cause in response.json()["detail"]) == (status, True)
    assert not agreed.trial.runs.exists()


def test_bytes_that_changed_on_the_way_and_paths_that_climb_are_refused(agreed):
    agreed.run({})
    api = agreed.api()

    changed = api.put(agreed.url("api-file", "r1", "a.csv") + f"?sha256={'0' * 64}", GOOD)
    climbing = api.put(agreed.url("api-file", "r1", "..\\..\\a.csv"), GOOD)

    assert (changed.status_code, climbing.status_code, RunFile.objects.count()) == (400, 400, 0)


def test_a_mistake_in_the_form_loses_no_file(agreed):
    supplier, answers = browser_of(agreed.supplier), form_for(agreed.description())
    mistaken = answers | {"started": "yesterday", "files": file("rates.csv", GOOD)}
    page = supplier.post(agreed.url("new-run"), mistaken)
    kept = re.search(r'name="kept" value="([^"]+)"', page.text)[1]

    supplier.post(agreed.url("new-run"), answers | {"kept": kept})

    assert agreed.result.verdict == "pass"


def test_unknown_empty_and_cut_files_are_kept_and_named(agreed):
    agreed.run({"photo.bin": b"\x89\0\1", "empty.txt": "", "rates.csv": GOOD + "work.rate,1,1"})
    verdict, customer = agreed.result, browser_of(agreed.customer)

    page = customer.get(agreed.url("run", "r1")).text

    assert RunFile.objects.count() == 3
    assert "Attachment" in page
    assert "is empty" in page
    assert verdict.verdict != "pass" or verdict.requirements[0].warnings
    assert "cut" in page


def test_a_withheld_file_is_neither_shown_nor_judged_until_its_time(parties):
    time = clock.now() + timedelta(days=3)
    parties.agree(PLAN.replace("rates.csv}", f"rates.csv, inspect_from: {clock.iso(time)}}}"))
    parties.run(rates(101, 77.125))
    customer = browser_of(parties.customer)

    assert "withheld" in parties.result.requirements[0].reasons
    assert customer.get(parties.url("download", "r1", "rates.csv")).status_code == 403
    assert (
        parties.api(parties.customer).get(parties.url("api-file", "r1", "rates.csv")).status_code
        == 403
    )
    assert "77.125" not in customer.get(parties.url("file", "r1", "rates.csv")).text
    exported = zipfile.ZipFile(io.BytesIO(parties.download("export")))
    assert not any(b"77.125" in exported.read(name) for name in exported.namelist())
    assert (
        browser_of(parties.supplier).get(parties.url("download", "r1", "rates.csv")).status_code
        == 200
    )

    with clock.set_to(time):
        assert parties.result.verdict == "fail"


def test_each_party_sees_what_it_still_owes(agreed):
    supplier = browser_of(agreed.supplier)
    assert "still owes “Rates”" in supplier.get(agreed.url("trial")).text

    agreed.run(rates(101, 102))
    jobs.run_due()

    assert "still owes" not in supplier.get(agreed.url("trial")).text


def test_an_altered_file_is_never_handed_out_as_evidence(agreed):
    run = agreed.run(rates(101, 66.5))
    blobs.path_of(run.files.get().sha256).write_text(GOOD)
    customer = browser_of(agreed.customer)

    for address in (agreed.url("download", "r1", "rates.csv"), agreed.url("export")):
        assert "missing or altered" in customer.get(address).text
    assert "missing or altered" in agreed.api().get(agreed.url("api-file", "r1", "rates.csv")).text


def test_the_api_describes_itself(agreed):
    schema = agreed.api().get("/api/v1/schema/", {"format": "json"}).json()

    assert "put" in schema["paths"]["/api/v1/trials/{trial_id}/runs/{run_id}/files/{path}"]


def test_a_run_added_by_hand_can_state_the_shape_that_a_study_rests_on(parties):
    study = "analyses: [{kind: interference, stage: load, clean: clean, steps_per_night: 100}]\n"
    parties.agree(PLAN.replace("stages:\n", "stages:\n  clean: {}\n") + study)
    page, form = browser_of(parties.supplier), form_for(parties.description())

    assert "model_size" in page.get(parties.url("new-run")).text
    unended = page.post(parties.url("new-run"), form | {"ended": ""}).context["form"]
    page.post(parties.url("new-run"), form | {"context": "Model size: 13e9"})

    assert unended.errors == {"ended": ["Say when it ended, or choose “Still running”."]}
    assert parties.trial.runs.get().description.context == {"model_size": "13e9"}


@pytest.mark.parametrize(
    ("value", "unit", "words"),
    [
        (95 / 60, "min", "1 min 35 s"),
        (2.0001, "min", "2 min 0.006 s"),
        (61 / 60, "h", "1 h 1 min"),
        (1.5, "min", "1.5 min"),
    ],
)
def test_a_time_is_shown_as_people_say_it(value, unit, words):
    assert in_unit(value, unit) == words
