import bz2
import gzip
import io
import json
import lzma
import tarfile
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from acceptance.common.errors import Refused
from acceptance.trials.services.comments import comment
from acceptance.trials.storing import files
from tests.acceptance.parties import PLAN, browser_of, rates, stored
from tests.evidence.bench import listing

SECRET, LATER = b"sensor,value\ninlet,private 21\n", b"sensor,value\ninlet,private 22\n"
RESTRICTED = PLAN.replace("stages:\n", "stages:\n  idle: {}\n").replace(
    "requirements:",
    "  - {id: bmc, stage: load, owner: supplier, files: bmc.csv, restricted: true}\nrequirements:",
)


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, body in members.items():
            archive.writestr(name, body)
    return content.getvalue()


def tarred(members):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        for name, body in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(body)
            archive.addfile(entry, io.BytesIO(body))
    return content.getvalue()


def gzipped_as(name, body):
    content = io.BytesIO()
    with gzip.GzipFile(name, "wb", fileobj=content) as file:
        file.write(body)
    return content.getvalue()


@pytest.fixture
def run(parties):
    parties.agree(RESTRICTED)
    return parties.run({**rates(101, 102), "bmc.csv": SECRET})


def readable(parties, run):
    """What the customer can download."""
    page = browser_of(parties.customer)
    paths = run.files.values_list("path", flat=True)
    return {p for p in paths if page.get(parties.url("download", run.name, p)).status_code == 200}


def test_a_restriction_follows_the_file(parties, run):
    disguises = {
        "bmc.csv": LATER,
        "renamed.txt": SECRET,
        "BMC (1).csv": b"3",
        "logs/bmc copy.csv": b"4",
        "bmc.csv.1.gz": gzip.compress(b"5"),
        "a.gz": gzip.compress(SECRET),
        "b.gz": gzipped_as("bmc.csv", b"6"),
        "c.bz2": bz2.compress(SECRET),
        "d.xz": lzma.compress(LATER),
        "e.zip": zipped({"logs/bmc.csv": b"7"}),
        "f.tar.xz": lzma.compress(tarred({"in.zip": zipped({"x.gz": gzip.compress(SECRET)})})),
        "cut.zip": zipped({"x": SECRET})[:-30],
        "g.7z": b"7z\xbc\xaf\x27\x1c cannot be looked into",
    }
    harmless = {"h.zip": zipped({"x": b"8"}), "cut.gz": gzip.compress(b"9" * 99)[:-9], "i": b""}
    sent = [SimpleUploadedFile("x", body) for body in (disguises | harmless).values()]
    form = {"files": sent, "paths": json.dumps([*disguises, *harmless])}

    assert browser_of(parties.supplier).post(parties.url("run", "r1"), form).status_code == 302

    assert run.files.filter(path="bmc (2).csv").exists()
    assert readable(parties, run) == {"rates.csv", *harmless}
    page = browser_of(parties.customer).get(parties.url("file", "r1", "bmc (2).csv"))
    assert "private" not in page.text


def test_it_follows_out_of_an_archive_and_into_another_stage(parties, run):
    files.add_files(parties.supplier, run, stored({"a.zip": zipped({"bmc.csv": LATER, "n": b"1"})}))

    other = parties.run({"unpacked.csv": LATER, "n": b"1"}, stage="idle")

    assert readable(parties, other) == {"n"}


def test_a_copy_that_comes_first_is_withheld_but_a_shared_result_cannot_be_taken_back(parties, run):
    failing = rates(1, 2)["rates.csv"]
    second = parties.run({"a.txt": LATER, "bmc.csv": LATER, "rates.csv": failing})

    files.add_files(parties.supplier, second, stored({"again/bmc.csv": failing}))

    assert readable(parties, second) == {"rates.csv"}
    assert parties.result.verdict == "fail"


def test_a_withheld_file_is_not_shared_as_an_attachment_until_it_is_released(parties, run):
    attached = {"notes.gz": stored({"": gzip.compress(SECRET)})[0].blob}

    with pytest.raises(Refused, match="withholds"):
        comment(parties.supplier, "plan", "See this.", attachments=attached)
    files.release_file(parties.supplier, run.files.get(path="bmc.csv"))
    comment(parties.supplier, "plan", "See this.", attachments=attached)

    assert parties.trial.comments.count() == 1


def test_a_party_adds_to_the_others_run_only_what_it_owes_in_that_stage(parties):
    owed = "  - {id: own, stage: load, owner: supplier, format: nvidia-smi-list}\nrequirements:"
    parties.agree(RESTRICTED.replace("requirements:", owed))
    load, idle = (parties.run({}, parties.customer, stage=name) for name in ("load", "idle"))
    good = rates(101, 102)["rates.csv"]

    files.add_files(parties.supplier, load, stored({"rates.csv": good, "l.txt": listing(0, 2)}))

    for run, name in ((load, "more.csv"), (idle, "rates.csv")):
        with pytest.raises(Refused, match="does not ask you"):
            files.add_files(parties.supplier, run, stored({name: good}))
    assert (load.files.count(), idle.files.count()) == (2, 0)


@pytest.mark.parametrize("odd", ["\u202f", "\u00a0", "\u3000", " \u200e"])
def test_any_kind_of_space_may_stand_in_a_files_name(agreed, odd):
    agreed.run({})
    api, url = agreed.api(), agreed.url("api-file", "r1", f"Screenshot 9.41{odd}AM.png")

    assert api.put(url, b"picture").json()["path"] == "Screenshot 9.41 AM.png"
    assert api.get(url).getvalue() == b"picture"
