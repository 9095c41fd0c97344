"""`rackproof backup`, `restore`, `fsck` and `account`, on the samples' portals."""

import json
import sys
from zipfile import ZipFile

import pytest

from tests.frozen.samples import rows_of
from tests.portal import RACKPROOF


def rewritten(source, target, change):
    with ZipFile(source) as old, ZipFile(target, "w") as new:
        for name in old.namelist():
            if (content := change(name, old.read(name))) is not None:
                new.writestr(name, content)
    return target


def lost_rows(old, new):
    """By table, the keys that an upgrade dropped. It may drop what can be made again."""
    kept = {name: {row[0] for row in rows} for name, rows in new.items()}
    lost = {name: {row[0] for row in rows} - kept.get(name, set()) for name, rows in old.items()}
    return {name: keys for name, keys in lost.items() if keys and ".cached" not in name}


def test_a_restored_portal_equals_the_one_that_was_backed_up(run, sample, data, tmp_path):
    first, second, restored = tmp_path / "first.zip", tmp_path / "second.zip", tmp_path / "restored"

    assert run(RACKPROOF, "backup", first, "--data", data).returncode == 0
    assert "Intact" in run(RACKPROOF, "restore", first, "--data", restored).stdout
    assert run(RACKPROOF, "backup", second, "--data", restored).returncode == 0

    assert rows_of(first) == rows_of(second)
    (old_rows, old_files), (rows, files) = rows_of(sample / "backup.zip"), rows_of(first)
    assert (lost_rows(old_rows, rows), files) == ({}, old_files)
    assert first.stat().st_mode & 0o077 == 0
    assert "exists" in run(RACKPROOF, "backup", first, "--data", data).stderr
    assert "in use" in run(RACKPROOF, "restore", first, "--data", data).stderr
    visited = run(sys.executable, "-m", "tests.frozen.visit", RACKPROOF_DATA=str(restored))
    assert visited.returncode == 0, visited.stderr


def test_a_damaged_backup_is_refused_and_a_sound_one_can_follow(run, sample, tmp_path):
    def later(content):
        contents = json.loads(content)
        return json.dumps(contents | {"migrations": [*contents["migrations"], ["trials", "9999"]]})

    changes = {
        "is altered": lambda name, content: content + b" " * name.startswith("files/"),
        "rows of audit.event": lambda name, content: b"" if "audit.event." in name else content,
        "a later Rackproof": lambda name, own: later(own) if name == "backup.json" else own,
    }
    (cut := tmp_path / "cut.zip").write_bytes((sample / "backup.zip").read_bytes()[:-100])
    damaged = {
        words: rewritten(sample / "backup.zip", tmp_path / f"{number}.zip", change)
        for number, (words, change) in enumerate(changes.items())
    }

    for words, file in (damaged | {"not a whole Rackproof backup": cut}).items():
        done = run(RACKPROOF, "restore", file, "--data", tmp_path / "data")
        assert (done.returncode, words in done.stderr) == (2, True), done.stderr
    done = run(RACKPROOF, "restore", sample / "backup.zip", "--data", tmp_path / "data")
    assert (done.returncode, "Intact" in done.stdout) == (0, True)


def test_a_lost_file_fails_both_fsck_and_backup(run, data, tmp_path):
    (lost := next(data.glob("files/??/*"))).unlink()

    checked = run(RACKPROOF, "fsck", "--data", data)
    saved = run(RACKPROOF, "backup", tmp_path / "all.zip", "--data", data)

    assert (checked.returncode, f"{lost.name} is missing" in checked.stdout) == (1, True)
    assert (saved.returncode, f"{lost.name} is missing" in saved.stderr) == (1, True)
    assert (tmp_path / "all.zip").exists()


@pytest.mark.parametrize("words", [["fsck"], ["backup", "all.zip"]])
def test_a_mistyped_folder_is_no_empty_portal(run, words, tmp_path):
    done = run(RACKPROOF, *words, "--data", tmp_path / "mistyped")

    assert (done.returncode, "no portal" in done.stderr) == (2, True)
    assert not (tmp_path / "mistyped").exists()


def test_the_operator_can_disable_an_account_and_make_a_link(run, data):
    def account(email, action):
        return run(RACKPROOF, "account", email, action, "--data", data)

    assert "/password/reset/key/" in account("Buyer@example.org", "password-link").stdout
    assert "is disabled" in account("buyer@example.org", "disable").stdout
    assert "no account" in account("nobody@example.org", "disable").stderr
