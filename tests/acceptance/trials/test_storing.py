import errno
import io
import os
from pathlib import Path

import pytest

from acceptance.common import blobs

CONTENTS = [f"file {number}".encode() for number in range(70)]


@pytest.fixture
def folder(settings, tmp_path):
    own = settings.STORAGES["default"] | {"OPTIONS": {"location": tmp_path / "stored"}}
    settings.STORAGES = settings.STORAGES | {"default": own}
    return tmp_path / "stored"


def store_all():
    with blobs.Storing() as storing:
        return [storing.add(io.BytesIO(content), "a file") for content in CONTENTS]


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def test_each_of_many_files_is_synced_before_it_has_its_name(folder, monkeypatch):
    synced, replace = set(), Path.replace

    def checked(partial, target):
        assert partial.stat().st_ino in synced
        return replace(partial, target)

    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    monkeypatch.setattr(Path, "replace", checked)

    paths = [blobs.verified_path(blob.sha256) for blob in store_all()]

    assert [path.read_bytes() for path in paths] == CONTENTS
    assert files_in(folder) == set(paths)
    assert {path.parent.stat().st_ino for path in paths} <= synced


def test_a_sync_that_fails_is_raised_and_leaves_no_unsynced_file(folder, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "The disk is full")

    monkeypatch.setattr(os, "fsync", full)

    with pytest.raises(OSError, match="The disk is full"):
        store_all()

    assert files_in(folder) == set()
