"""A request that no worker answers in time parses nothing itself, and lets nothing slip through."""

import gzip
import uuid

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from acceptance.common import clock
from acceptance.jobs import services as jobs
from acceptance.jobs import waiting
from acceptance.jobs.waiting import wait_for
from acceptance.trials.storing.contents import contents_of, plain_contents_of
from tests.acceptance.parties import browser_of, rates, stored
from tests.acceptance.trials.test_embargoes import (
    RESTRICTED,
    SECRET,
    gzipped_as,
    readable,
    tarred,
    zipped,
)
from tests.evidence.bench import listing

OWED = "  - {id: own, stage: load, owner: supplier, format: nvidia-smi-list}\nrequirements:"


@pytest.fixture
def busy(parties, monkeypatch):
    monkeypatch.setattr(waiting, "wait_for", lambda *_: None)
    parties.agree(RESTRICTED.replace("requirements:", OWED))
    return parties


def test_an_archive_is_taken_only_once_a_worker_has_searched_it(busy):
    run = busy.run({"bmc.csv": SECRET})
    api, url, body = busy.api(), busy.url("api-file", "r1", "a.zip"), zipped({"x": SECRET})

    early = api.put(url, body)

    assert (early.status_code, early["Retry-After"], run.files.count()) == (503, "2", 1)
    jobs.run_due()
    assert api.put(url, body).status_code == 201
    assert readable(busy, run) == set()


def test_a_worker_says_whether_a_file_is_what_the_plan_asks_of_the_other_party(busy):
    run, api = busy.run({}, busy.customer), busy.api()
    sent = {"cards.txt": listing(0, 2), "more.csv": rates(1, 2)["rates.csv"]}

    def statuses():
        return [api.put(busy.url("api-file", "r1", one), sent[one]).status_code for one in sent]

    assert statuses() == [503, 503]
    jobs.run_due()
    assert statuses() == [201, 409]
    assert run.files.get().path == "cards.txt"


def test_the_api_says_when_its_warnings_are_not_whole_yet(busy):
    busy.run(rates(101, 102), stage="idle")
    api, url = busy.api(), busy.url("api-run", "r1")

    early = api.get(url).json()
    jobs.run_due()
    then = api.get(url).json()

    assert (early["examining"], early["warnings"], then["examining"]) == (True, [], False)
    assert "fit stage “Load” better" in then["warnings"][0]


def test_the_form_keeps_the_files_until_its_question_can_be_asked(busy):
    now, page = clock.iso(clock.now()), browser_of(busy.supplier)
    form = {"id": "r1", "stage": "idle", "nodes": "gpu-01", "status": "running", "started": now}
    upload = SimpleUploadedFile("rates.csv", rates(101, 102)["rates.csv"].encode())

    early = page.post(busy.url("new-run"), form | {"files": upload})
    jobs.run_due()
    then = page.post(busy.url("new-run"), form | {"kept": early.context["form"].kept})

    assert "has not yet checked" in early.text
    assert "fit stage “Load” better" in then.text
    assert not busy.trial.runs.exists()


def test_a_request_looks_only_into_what_it_sees_as_a_worker_would():
    plain = [b"", SECRET, gzip.compress(SECRET), gzip.compress(b""), gzipped_as("bmc.csv", SECRET)]
    packed = [zipped({"x": SECRET}), tarred({"x": SECRET}), b"7z\xbc\xaf\x27\x1c", plain[2][:-9]]
    packed += [gzip.compress(body) for body in (*packed, bytes(5 * 2**20))]

    for upload in stored(dict(enumerate(plain))):
        assert plain_contents_of(upload.blob) == contents_of(upload.blob)
    for upload in stored(dict(enumerate(packed))):
        assert plain_contents_of(upload.blob) == []


def test_a_request_waits_for_its_job_but_not_for_ever(at_once):
    subject = uuid.uuid4()
    jobs.enqueue("examine_files", subject, not_before=clock.now())

    def is_owed_after(seconds):
        wait_for("examine_files", [subject], seconds)
        return jobs.is_owed("examine_files", subject)

    assert is_owed_after(0.05)
    worked = at_once(lambda: is_owed_after(60), lambda: jobs.run("examine_files", subject))
    assert worked == [False, True]
