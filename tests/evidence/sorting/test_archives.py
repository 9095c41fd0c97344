"""Archives, whole, damaged and hostile."""

import gzip
import io
import random
import tarfile

import pytest

from evidence.errors import EvidenceError
from evidence.formats import limits
from evidence.inspection.sorting import sort_delivery
from evidence.workers import Workers
from tests.evidence.formats.saving import tarred, zipped
from tests.evidence.sorting.deliveries import Server, nodes_of, sort, written

LOGS = {f"gpu0{n}/dmesg.txt": Server(n).dmesg() for n in (1, 2, 3)}


def test_a_file_is_named_through_every_archive_around_it(tmp_path):
    def packed(n):
        return tarred({"logs.zip": zipped({"C:\\out\\dmesg.txt": Server(n).dmesg()})}, "w:gz")

    rack = zipped({f"n0{n}.tgz": packed(n) for n in (1, 2)} | {"__MACOSX/._n01.tgz": "x"})
    told = []
    delivery = sort(tmp_path, zipped({"rack3.zip": rack}), workers=Workers(progress=told.append))

    path = "rack3.zip/n0{}.tgz/logs.zip/out/dmesg.txt"
    assert nodes_of(delivery) == {path.format(n): f"n0{n}" for n in (1, 2)}
    assert delivery.raw_lines(path.format(2), 1) == [(1, Server(2).dmesg().split("\n")[0])]
    assert "Reading the files: 2 of 2" in map(str, told)


def test_a_tars_hard_link_is_its_file_and_no_other_link_is_followed(tmp_path):
    packed = io.BytesIO(tarred(LOGS))
    with tarfile.open(fileobj=packed, mode="a") as archive:
        for name, kind, target in (
            ("gpu04/dmesg.txt", tarfile.LNKTYPE, "gpu01/dmesg.txt"),
            ("gpu01/hard.txt", tarfile.LNKTYPE, "../secret.txt"),
            ("gpu01/soft.txt", tarfile.SYMTYPE, "../../secret.txt"),
        ):
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = kind, target
            archive.addfile(entry)
    delivery = sort(tmp_path, packed.getvalue())

    assert delivery.stored.keys() == {*LOGS, "gpu04/dmesg.txt"}
    assert sum("links are not followed" in file.remark for file in delivery.files) == 2


def test_a_folders_link_is_not_followed(tmp_path):
    folder = written(tmp_path / "delivery", LOGS)
    (folder / "gpu01/more.txt").symlink_to(written(tmp_path, {"secret": "x"}) / "secret")

    assert sort_delivery(folder, tmp_path / "work").stored.keys() == LOGS.keys()


def cut_tar():
    filling = random.Random(1).randbytes(50_000)
    return tarred({"dmesg.txt": Server(2).dmesg(), "more.bin": filling}, "w:gz")[:30_000]


@pytest.mark.parametrize("damaged", [cut_tar(), zipped({"dmesg.txt": Server(2).dmesg()})[:-30]])
def test_a_damaged_archive_stops_no_other_and_leaves_its_node_in_doubt(tmp_path, damaged):
    files = {f"gpu0{n}.pack": zipped({"dmesg.txt": Server(n).dmesg()}) for n in (1, 3)}
    delivery = sort(tmp_path, files | {"gpu02.pack": damaged})

    assert delivery.nodes == ("gpu01", "gpu02", "gpu03")
    assert {doubt.nodes for doubt in delivery.doubts} == {("gpu02",)}
    assert "cut off" in next(file.remark for file in delivery.files if file.path == "gpu02.pack")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (zipped(LOGS | {"../x.txt": "x"}), r"delivery\.bin/\.\./x\.txt: Its path leads out"),
        (zipped({"a.tar": tarred({"b/../../x": "x"})}), r"a\.tar/b/\.\./\.\./x: Its path leads"),
        (zipped(LOGS | {"zeros": bytes(2**22)}), r"delivery\.bin: .* bomb"),
        (tarred({str(n): bytes(2**18) for n in range(16)}, "w:gz"), r"delivery\.bin: .* bomb"),
        ({f"{n}.gz": gzip.compress(bytes([n]) * 2**19) for n in range(9)}, r"\d\.gz: .* bomb"),
    ],
    ids=range(5),
)
def test_a_bomb_or_a_path_that_leads_out_is_refused(tmp_path, monkeypatch, files, cause):
    monkeypatch.setattr(limits, "HARMLESS_BYTES", 2**20)

    with pytest.raises(EvidenceError, match=cause):
        sort(tmp_path, files)


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_a_delivery_has_limits_of_its_own(tmp_path, monkeypatch, pack):
    for name in ("MEMBERS", "DELIVERY_DEPTH"):
        monkeypatch.setattr(limits, name, 1)
    assert len(sort(tmp_path / "within", pack(LOGS)).runs) == 3

    monkeypatch.setattr(limits, "DELIVERY_MEMBERS", 2)
    with pytest.raises(EvidenceError, match="more than 2 members"):
        sort(tmp_path / "past", pack(LOGS))


def test_a_missing_delivery_is_named(tmp_path):
    with pytest.raises(EvidenceError, match=r"gone\.zip: no such file"):
        sort_delivery(tmp_path / "gone.zip", tmp_path / "work")
