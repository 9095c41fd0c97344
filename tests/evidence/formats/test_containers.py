import gzip
import io
import stat
import tarfile
import zipfile

import pytest

from evidence.errors import UnknownFormat, UnreadableOutput
from evidence.formats import limits, raw_lines
from evidence.formats.containers import is_container, members
from tests.evidence.formats.saving import (
    CARDS,
    TABLE,
    prefixed,
    read,
    saved,
    tarred,
    values,
    workbook,
    zipped,
)

PACKERS = [zipped, tarred, lambda files: tarred(files, "w:gz")]


def listing(content):
    with saved(content) as path:
        return {name: file.read() for name, file in members(path)}


@pytest.mark.parametrize("pack", PACKERS)
def test_members_have_clean_relative_paths(pack):
    files = {"./r1/a": "1", "/r1//b": "2", "C:\\r1\\c": "3", "__MACOSX/r1/._a": "", ".DS_Store": ""}

    assert listing(pack(files)) == {"r1/a": b"1", "r1/b": b"2", "r1/c": b"3"}


@pytest.mark.parametrize("pack", PACKERS)
@pytest.mark.parametrize(
    ("names", "cause"),
    [(["../a"], "leads out"), (["r1\\..\\..\\a"], "leads out"), (["a", "./a"], "two files")],
)
def test_a_bad_path_is_refused(pack, names, cause):
    with pytest.raises(UnreadableOutput, match=cause):
        listing(pack(dict.fromkeys(names, "text")))


def test_links_are_never_followed():
    as_tar, as_zip = io.BytesIO(), io.BytesIO()
    with tarfile.open(fileobj=as_tar, mode="w") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, "../elsewhere"
        archive.addfile(link)
    with zipfile.ZipFile(as_zip, "w") as archive:
        link = zipfile.ZipInfo("link")
        link.external_attr = stat.S_IFLNK << 16
        archive.writestr(link, "../elsewhere")

    assert listing(as_tar.getvalue()) == listing(as_zip.getvalue()) == {}


def test_a_container_is_told_by_its_content():
    containers = [pack({"a": TABLE}) for pack in PACKERS]
    others = [TABLE, b"", gzip.compress(TABLE.encode()), workbook(one=[["metric", "value"]])]

    for content in containers + others:
        with saved(content) as path:
            assert is_container(path) == (content in containers)


@pytest.mark.parametrize("pack", PACKERS)
def test_a_results_folder_is_read_whole(pack):
    files = {
        "r1/run.yaml": '{"metric": "a", "value": 1}',
        "r1/broken.csv": "metric,value\na,1,2\n",
        "r1/notes.txt": "All went well.\n",
        "r1/results.csv.gz": gzip.compress(TABLE.encode()),
        "r1/more.zip": zipped({"cards.txt": CARDS}),
    }

    reading = read(pack(files))

    assert [output.member for output in reading.outputs] == [
        "r1/results.csv.gz",
        "r1/more.zip/cards.txt",
    ]
    assert [part.split(":")[0] for part in reading.damaged] == ["r1/broken.csv"]
    assert [warning.split(":")[0] for warning in reading.warnings] == [
        "r1/broken.csv",
        "r1/notes.txt",
    ]


def test_an_archive_of_unknown_files_is_unknown():
    with pytest.raises(UnknownFormat):
        read(zipped({"notes.txt": "All went well.\n"}))


def test_a_tar_with_a_huge_header_is_refused():
    with pytest.raises(UnreadableOutput, match="header larger than 64 KiB"):
        read(tarred({"a" * 70_000: TABLE}))


@pytest.mark.parametrize("length", [1024, 1100, 1600])
def test_a_cut_tar_yields_its_whole_members_and_is_damaged(length):
    reading = read(tarred({"a.csv": TABLE, "b.csv": TABLE * 20})[:length])

    assert values(reading)[:2] == [612.5, 598.25]
    assert reading.damaged


def test_a_cut_zip_is_damaged_not_unknown():
    with pytest.raises(UnreadableOutput, match="damaged or cut off") as refusal:
        read(zipped({"a.csv": TABLE})[:-30])

    assert not isinstance(refusal.value, UnknownFormat)


def test_archives_are_read_two_deep():
    deep = zipped({"b.zip": zipped({"c.zip": zipped({"d.csv": TABLE})})})

    with pytest.raises(UnreadableOutput, match="only 2 deep"):
        read(deep)


@pytest.mark.parametrize(
    "pack", [gzip.compress, lambda data: zipped({"a": data}), lambda d: tarred({"a": d}, "w:gz")]
)
def test_a_compression_bomb_is_refused(monkeypatch, pack):
    monkeypatch.setattr(limits, "HARMLESS_BYTES", limits.MIB)

    with pytest.raises(UnreadableOutput, match="compression bomb"):
        read(pack(b"a" * 4 * limits.MIB))


@pytest.mark.parametrize("pack", PACKERS)
def test_too_many_members_are_refused(monkeypatch, pack):
    monkeypatch.setattr(limits, "MEMBERS", 2)

    with pytest.raises(UnreadableOutput, match="more than 2 members"):
        read(pack(dict.fromkeys("abc", TABLE)))


def test_raw_lines_keep_their_prefixes_and_observations_numbers():
    text = "\n" + prefixed("gpu-01: ", TABLE).replace("\n", "\r\n")
    packed = zipped({"r1/t.gz": gzip.compress(text.encode("utf-16"))})
    last = list(read(packed).observations())[-1]

    with saved(packed) as path:
        lines = raw_lines(path, first=last["line"], count=5, member=last["member"])
        with pytest.raises(UnreadableOutput, match="no member"):
            raw_lines(path, first=1, count=1, member="r1/other")

    assert lines == [(4, "gpu-01: gpu.power,598.25,W,1")]


def test_raw_lines_of_a_sheet_are_its_rows():
    content = workbook(one=[["Title"]], two=[[], ["metric", "value"], ["app.rate", 5]])

    with saved(content) as path:
        assert raw_lines(path, first=3, count=1, member="two") == [(3, "app.rate,5")]
