import bz2
import gzip
import lzma

import pytest

from evidence.errors import UnknownFormat, UnreadableOutput
from evidence.formats import raw_lines
from evidence.formats.streams import zstd
from tests.evidence.formats.saving import TABLE, facts, read, saved, tarred, values, zipped

each_compression = pytest.mark.parametrize(
    "compress", [gzip.compress, bz2.compress, lzma.compress, zstd.compress]
)
ROWS = "".join(f"app.rate,{n * 7919 % 899_981}\n" for n in range(20_000)).encode()


@each_compression
def test_compression_changes_nothing(compress):
    packed = compress(TABLE.encode())

    for content in (packed, compress(tarred({"a": TABLE})), zipped({"a": packed})):
        assert facts(read(content)) == facts(read(TABLE))
    with saved(packed) as path:
        assert raw_lines(path, first=2, count=1) == [(2, "gpu.power,612.5,W,0")]


@each_compression
def test_every_stream_of_a_file_is_read(compress):
    assert values(read(compress(TABLE.encode()) + compress(b"gpu.power,9,W,2\n")))[-1] == 9


@each_compression
def test_a_damaged_second_stream_is_not_passed_over(compress):
    with pytest.raises(UnreadableOutput, match="damaged"):
        read(compress(TABLE.encode()) + b"??" + compress(ROWS)[2:])


@each_compression
def test_a_bomb_is_refused(compress):
    with pytest.raises(UnreadableOutput, match="compression bomb"):
        read(compress((b" " * 2**20 + b"\n") * 4) * 10)


@each_compression
def test_a_cut_file_that_no_reader_knows_is_no_attachment(compress):
    with pytest.raises(UnreadableOutput, match="cut off") as refusal:
        read(compress(ROWS)[:-2000])

    assert not isinstance(refusal.value, UnknownFormat)


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        (b"7z\xbc\xaf\x27\x1c", "7-Zip"),
        (b"Rar!\x1a\x07\x01\x00", "RAR"),
        (b"\x04\x22\x4d\x18", "lz4"),
        (b"Salted__", "encrypted"),
        (b"\x8c\x0d\x04\x09\x03\x02", "encrypted"),
        (b"-----BEGIN PGP MESSAGE-----\n", "encrypted"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "Save a table as xlsx or CSV"),
    ],
)
def test_what_cannot_be_opened_may_hold_anything(start, cause):
    content = start + bytes(range(256))

    with pytest.raises(UnreadableOutput, match=cause) as refusal:
        read(content)

    assert not isinstance(refusal.value, UnknownFormat)
    assert refusal.value.formats is None
    assert read(zipped({"good": TABLE, "sealed": content})).damaged_formats is None


def test_a_workbook_of_another_kind_is_no_attachment():
    with pytest.raises(UnreadableOutput, match="Save it as xlsx or CSV"):
        read(zipped({"[Content_Types].xml": "", "xl/workbook.bin": "x"}))


def test_a_text_that_starts_like_an_image_is_read():
    assert values(read(f"BMC readings\n{TABLE}")) == [612.5, 598.25]
