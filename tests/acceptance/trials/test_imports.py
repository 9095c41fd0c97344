import io
import json
import tarfile
import threading
import uuid
import zlib
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection

from acceptance.audit.services import chain_of, first_break
from acceptance.backup.fsck import fsck
from acceptance.common import blobs, clock
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.jobs import waiting
from acceptance.trials.models import Import, RunFile
from acceptance.trials.services import joint
from acceptance.trials.storing import uploads
from acceptance.trials.storing.imports import checking, registering
from acceptance.trials.storing.imports.services import start_import, uploads_of
from evidence.formats import limits
from tests.acceptance.parties import PLAN, Parties, browser_of, organisation, rates, stored
from tests.acceptance.trials.test_embargoes import RESTRICTED, SECRET, readable, zipped
from tests.evidence.formats.saving import tarred

GOOD, BAD = rates(101, 102), rates(103, 60)


def folder(parties, name, files, **fields):
    described = json.dumps(parties.description(id=name, **fields).as_json())
    return {f"{name}/{path}": body for path, body in {"run.yaml": described, **files}.items()}


def send(parties, members, name="runs.zip"):
    sent = {"files": SimpleUploadedFile(name, members if name != "runs.zip" else zipped(members))}
    return browser_of(parties.supplier).post(parties.url("import-runs"), sent, follow=True)


def start(parties, members):
    return start_import(parties.supplier, stored({"runs.zip": zipped(members)}))


def later(minutes):
    with clock.set_to(clock.now() + timedelta(minutes=minutes)):
        jobs.run_due()


class Killed(BaseException):
    """Nothing catches it, so the job is left as a killed worker leaves it."""


@pytest.fixture
def half_imported(agreed, monkeypatch):
    """The passing run is on record, and the worker was killed before the failing one."""
    monkeypatch.setattr(registering, "BATCH_FILES", 1)
    start(agreed, folder(agreed, "a", GOOD) | folder(agreed, "b", BAD))
    add = uploads.add_new_runs

    def die_at_the_second(trial, *more):
        if trial.runs.exists():
            raise Killed
        return add(trial, *more)

    monkeypatch.setattr(uploads, "add_new_runs", die_at_the_second)
    with pytest.raises(Killed):
        jobs.run_due()
    monkeypatch.setattr(uploads, "add_new_runs", add)
    return agreed


def test_a_zip_of_run_folders_is_imported_once_however_often_it_is_sent(agreed):
    members = folder(agreed, "a", GOOD) | {"notes.txt": "Hello."}

    page = send(agreed, members)
    events = chain_of(agreed.id).length
    again = send(agreed, members).text

    assert "Imported: a." in page.text
    assert "folder: runs.zip/notes.txt" in page.text
    assert "Nothing changed." in again
    assert "Imported" not in again
    assert chain_of(agreed.id).length == events
    assert (agreed.trial.runs.count(), agreed.result.verdict) == (1, "pass")
    assert (first_break(agreed.id), fsck().problems) == (None, [])


def test_an_import_says_for_good_that_a_corrected_file_lies_beside_the_old_one(agreed):
    members = folder(agreed, "a", GOOD) | folder(agreed, "b", {})
    assert send(agreed, members).request["PATH_INFO"] == agreed.url("runs")

    address = send(agreed, members | {"a/rates.csv": BAD["rates.csv"]}).request["PATH_INFO"]

    browser = browser_of(agreed.supplier)
    assert address in browser.get(agreed.url("import-runs")).text
    page = browser.get(address).text
    assert "Imported: a." in page
    assert "an earlier file of the same name: a/rates (2).csv." in page
    assert "Already on record, and unchanged: b." in page


def test_a_refusal_names_every_cause_where_its_sender_finds_it_and_registers_nothing(agreed):
    agreed.run(GOOD, id="taken")
    agreed.run({}, agreed.customer, id="theirs")
    theirs = json.dumps(agreed.trial.runs.get(name="theirs").fields)
    members = folder(agreed, "a", GOOD) | {"b/run.yaml": "id: b"} | folder(agreed, "taken", {})
    members |= folder(agreed, "c", {}, stage="laod") | folder(agreed, "d", {"x": "", "X/y": ""})
    members |= {"e/run.yaml": members["a/run.yaml"].replace("gpu-01", "gpu-02")}
    refused = start(agreed, members | {"f/run.yaml": theirs, "f/more.csv": GOOD["rates.csv"]})
    jobs.run_due()
    supplier, customer = browser_of(agreed.supplier), browser_of(agreed.customer)

    page = supplier.get(refused.url)

    for cause in (
        *("runs.zip/b/run.yaml: stage: is required", "no stage “laod”", "a file and a folder"),
        *("taken is already on record", "a is already in this import", "does not ask you"),
    ):
        assert cause in page.text
    assert (agreed.trial.runs.count(), agreed.trial.is_evaluating) == (2, False)
    assert [one.path for one in page.context["form"].uploads] == ["runs.zip"]
    assert refused.url in supplier.get(agreed.url("trial")).text
    assert "is not imported" not in customer.get(agreed.url("trial")).text
    assert customer.get(refused.url).status_code == 404
    supplier.post(refused.url)
    assert refused.url not in supplier.get(agreed.url("trial")).text


def test_a_zip_that_was_cut_off_is_refused_as_that(agreed):
    whole = zipped(folder(agreed, "a", GOOD))
    refused = start_import(agreed.supplier, stored({"cut.zip": whole[: len(whole) // 2]}))
    jobs.run_due()

    page = browser_of(agreed.supplier).get(refused.url).text

    assert "cut.zip: It is a zip or xlsx file that is damaged or cut off" in page
    assert not agreed.trial.runs.exists()


@pytest.mark.parametrize(
    ("path", "words"),
    [("b/rates.csv", "looks like evidence"), ("b/run.yaml.txt", "rename it to run.yaml")],
)
def test_evidence_that_no_run_describes_refuses_the_import(agreed, path, words):
    start(agreed, folder(agreed, "a", GOOD) | {path: BAD["rates.csv"]})
    jobs.run_due()

    refused, supplier = Import.objects.get(), browser_of(agreed.supplier)
    assert not agreed.trial.runs.exists()
    assert refused.url in supplier.get(agreed.url("trial")).text
    assert all(one in supplier.get(refused.url).text for one in (f"runs.zip/{path}", words))


def test_an_import_has_a_deliverys_limits_and_keeps_a_tars_hard_links(agreed, monkeypatch):
    monkeypatch.setattr(limits, "MEMBERS", 1)
    monkeypatch.setattr(limits, "FILE_BYTES", 4096)
    packed = io.BytesIO(tarred(folder(agreed, "r", GOOD)))
    with tarfile.open(fileobj=packed, mode="a") as archive:
        link = tarfile.TarInfo("r/after/rates.csv")
        link.type, link.linkname = tarfile.LNKTYPE, "r/rates.csv"
        archive.addfile(link)
        link.name, link.type = "r/latest.csv", tarfile.SYMTYPE
        archive.addfile(link)

    page = send(agreed, packed.getvalue(), "results.tar")

    assert "only links: results.tar/r/latest.csv" in page.text
    assert {one.path for one in RunFile.objects.all()} == {"rates.csv", "after/rates.csv"}


def test_equal_members_are_unpacked_once_and_equal_checksums_fool_nothing(agreed, monkeypatch):
    one, other, unpacked, add = b"plumless", b"buckeroo", [], blobs.Storing.add
    assert zlib.crc32(one) == zlib.crc32(other)

    def noted(storing, content, name):
        unpacked.append(name)
        return add(storing, content, name)

    monkeypatch.setattr(blobs.Storing, "add", noted)
    files = {"one": one, "other": other, "again": one}

    send(agreed, folder(agreed, "r", {"._clutter": one, **files}))

    assert unpacked == ["r/run.yaml", "r/one", "r/other"]
    kept = {row.path: blobs.verified_path(row.sha256).read_bytes() for row in RunFile.objects.all()}
    assert kept == files


def test_half_a_delivery_is_neither_judged_nor_signed_and_another_worker_goes_on(half_imported):
    parties, page = half_imported, browser_of(half_imported.customer)
    jobs.run_due()
    [first] = parties.trial.runs.all()

    assert (parties.trial.evaluation.verdict, parties.trial.is_evaluating) == ("insufficient", True)
    assert "Registering the runs: 50 %" in page.get(parties.url("trial")).text
    assert "being imported" in page.get(parties.url("export")).text
    for act in (
        lambda: parties.propose_decision("rejected"),
        lambda: parties.propose(f"{PLAN}description: Another."),
        lambda: joint.confirm_fault(parties.supplier, first, "Outage"),
    ):
        with pytest.raises(Refused, match="being imported"):
            act()
    supplier, url = browser_of(parties.supplier), Import.objects.get().url
    assert "Importing runs.zip" in supplier.get(url).text
    assert "no run can be taken out" in supplier.post(url).text

    later(2)

    assert (parties.trial.runs.count(), parties.trial.is_evaluating) == (2, False)
    assert not parties.trial.evaluations.filter(verdict="pass").exists()
    assert parties.trial.evaluation.verdict == "fail"


def test_a_run_whose_id_is_taken_meanwhile_still_counts(half_imported):
    half_imported.run(rates(104, 105), id="b")

    later(2)

    assert half_imported.trial.runs.count() == 3
    assert half_imported.trial.evaluation.verdict == "fail"
    assert "Its id was taken meanwhile" in Import.objects.get().remarks[0]


def test_sending_it_again_mends_an_import_that_lost_a_stored_file(half_imported):
    stuck = Import.objects.get()
    blobs.path_of(stuck.listing).unlink()
    later(2)
    page = browser_of(half_imported.supplier).get(half_imported.url("runs"))
    assert "Upload it again" in page.text

    start_import(half_imported.supplier, uploads_of(stuck))
    later(20)

    trial = half_imported.trial
    assert (trial.runs.count(), trial.is_evaluating, trial.evaluation.verdict) == (2, False, "fail")


def test_an_upload_that_keeps_killing_its_worker_lets_the_trial_go_on(agreed, monkeypatch):
    def die(*_):
        raise MemoryError

    monkeypatch.setattr(checking, "read_folders", die)
    start(agreed, folder(agreed, "a", GOOD))
    agreed.run(BAD)

    for attempt in range(checking.MOST_ATTEMPTS + 1):
        assert agreed.trial.is_evaluating
        later(20 * attempt)

    assert "ran out of memory while unpacking" in Import.objects.get().remarks[0]
    assert (agreed.trial.is_evaluating, agreed.trial.evaluation.verdict) == (False, "fail")


def test_a_run_that_is_added_in_parts_shares_no_copy_ahead_of_its_original(parties, monkeypatch):
    monkeypatch.setattr(registering, "BATCH_FILES", 1)
    parties.agree(RESTRICTED)

    send(parties, folder(parties, "r", {"a.txt": SECRET, "bmc.csv": SECRET, **GOOD}))

    run = parties.trial.runs.get()
    assert (run.files.count(), readable(parties, run)) == (3, {"rates.csv"})
    assert fsck().problems == []


def test_more_runs_take_hardly_more_queries(agreed, django_assert_max_num_queries):
    members = {}
    for number in range(40):
        members |= folder(agreed, f"r{number}", {"a.txt": str(number)})
    started = start(agreed, members)

    with django_assert_max_num_queries(80):
        jobs.run("import_runs", started.id)

    assert agreed.trial.runs.count() == 40


def test_another_organisation_writes_while_files_are_stored_and_between_batches(
    transactional_db, monkeypatch
):
    """On SQLite each of these writes would wait in vain, were the import to hold the one lock."""
    parties, written = Parties(), []
    parties.agree()
    monkeypatch.setattr(registering, "BATCH_FILES", 2)
    started = start(
        parties, folder(parties, "a", GOOD) | folder(parties, "b", {"x": "1", "y": "2"})
    )

    def write():
        organisation(uuid.uuid4().hex)
        written.append(parties.trial.runs.count())
        connection.close()

    def after_a_write(function):
        def call(*arguments):
            (other := threading.Thread(target=write)).start()
            other.join()
            return function(*arguments)

        return call

    monkeypatch.setattr(blobs.Storing, "add", after_a_write(blobs.Storing.add))
    monkeypatch.setattr(registering, "in_turn", after_a_write(registering.in_turn))

    jobs.run("import_runs", started.id)

    assert written == [0] * 6 + [1]


def test_a_large_import_shows_its_progress_and_then_leads_on(agreed, monkeypatch):
    monkeypatch.setattr(waiting, "wait_for", lambda *_: None)

    page = send(agreed, folder(agreed, "a", GOOD))
    jobs.run_due()
    url = page.request["PATH_INFO"]
    polled = browser_of(agreed.supplier).get(url, headers={"HX-Request": "true"})

    assert "Waiting for its turn" in page.text
    assert polled["HX-Redirect"] == url
    assert browser_of(agreed.supplier).get(url)["Location"] == agreed.url("runs")
