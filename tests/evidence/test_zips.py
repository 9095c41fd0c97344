"""The archive's zip and its sealed list, as other programs and `verify` read them."""

import gzip
import hashlib
import json
import random
import shutil
import zipfile
from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from evidence.archive import layout, zip_writing, zipped
from evidence.archive.listing import Listing
from evidence.documents.model import parse_document
from evidence.errors import UnreadableArchive
from evidence.runs.description import RunDescription
from evidence.signoff.seal import SealKey, sealed_by

TIME = datetime(2026, 3, 2, 10, 20, 30, tzinfo=UTC)
LOG = b"All is well.\n" * 500


def written(folder, members, locate=None):
    path = folder / "archive.zip"
    path.write_bytes(b"".join(zip_writing.stream_zip(members.items(), TIME, locate, folder)))
    return path


@pytest.mark.parametrize("limits", [{}, {"_LARGE_BYTES": 3000}, {"_MANY_MEMBERS": 2}])
def test_a_zip_reads_back_whatever_its_size(tmp_path, monkeypatch, limits):
    for name, limit in (limits | {"_SMALL_BYTES": 1000, "_BLOCK": 700}).items():
        monkeypatch.setattr(zip_writing, name, limit)
    noise = gzip.compress(random.Random(1).randbytes(4000))
    contents = {"empty": b"", "Журнал 🙂.log": LOG, "a/noise.gz": noise, "a/short": b"x"}
    for number, content in enumerate(contents.values()):
        (tmp_path / str(number)).write_bytes(content)

    path = written(tmp_path, {name: tmp_path / str(at) for at, name in enumerate(contents)})

    with zipfile.ZipFile(path) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == contents
        assert archive.getinfo("empty").date_time == (2026, 3, 2, 10, 20, 30)


def test_equal_files_are_read_once_and_unpacked_once(tmp_path):
    (tmp_path / "log").write_bytes(LOG)
    asked, stored = [], SimpleNamespace(sha256="1")
    members = {"bagit.txt": b"", "a": stored, "other": LOG.upper(), "b": stored}

    path = written(tmp_path, members, lambda one: asked.append(one) or tmp_path / "log")

    assert asked == ["1"]
    with zipped.opened(path) as (files, faults):
        assert (files["a"], files["a"].read_bytes(), faults) == (files["b"], LOG, [])
        assert files["other"].read_bytes() == LOG.upper()


def test_a_damaged_copy_is_not_taken_for_its_twin(tmp_path):
    path = written(tmp_path, {"bagit.txt": b"", "a": LOG, "b": LOG})
    content = bytearray(path.read_bytes())
    with zipfile.ZipFile(path) as archive:
        content[archive.getinfo("b").header_offset + 40] ^= 1
    path.write_bytes(content)

    with zipped.opened(path) as (files, faults):
        assert faults == ["b is damaged in the zip."]
        assert files["a"].read_bytes() == LOG != files["b"].read_bytes()


def test_only_distinct_files_need_room(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=30_000))
    with zipped.opened(written(tmp_path, {"bagit.txt": b""} | dict.fromkeys("abcd", LOG))):
        pass

    path = written(tmp_path, {"bagit.txt": b""} | {name: LOG + name.encode() for name in "abcd"})
    with pytest.raises(UnreadableArchive, match="has no room"), zipped.opened(path):
        pass


@pytest.mark.parametrize("names", [["b", 'a "é"\t\\\x7f', "50%"], ["\U0001f642", "\uff21", "z"]])
def test_the_list_is_sealed_in_its_canonical_form(tmp_path, names):
    key, sha256 = SealKey.generate(), hashlib.sha256().hexdigest()
    contents = {"title": "Заказ 🙂", "trial": "1", "packed": "2026-03-02T10:00:00Z"}

    with closing(Listing(tmp_path)) as listing:
        assert [listing.add(layout.Listed(name, sha256, 0)) for name in names * 2].count(True) == 3
        sealed = json.loads(listing.seal(contents, key)["data/contents.json"].read_bytes())

    assert sealed_by(sealed) == key.fingerprint
    files = {name: {"sha256": sha256, "size": 0} for name in names}
    assert sealed["document"] == contents | {"files": files}


@pytest.mark.parametrize(
    "text", ["12.10", "a: b # c", "null", "~", " 'x' ", "[{*&!|>%@`", "<<", "é\u00a0", 'a\n"b"']
)
def test_a_plain_run_yaml_reads_back_as_the_same_run(text):
    fields = {"id": "007", "stage": "no", "nodes": ["1e3", "n2"], "started": "2026-03-02T10:00:00Z"}
    given = {"status": "running", "command": text, "context": {"key": text, text: "x"}}
    run = RunDescription.model_validate(fields | given | {"rehearsal": True, "exit_code": 0})

    content = layout.plain_yaml(run)

    assert (content is None) == (not text.isascii() or "\n" in text)
    assert content is None or parse_document(RunDescription, content.decode()) == run
