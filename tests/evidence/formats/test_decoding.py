import pytest

from evidence.formats import limits
from evidence.formats.decoding import decode
from tests.evidence.formats.saving import BOOT, XID, read, values

TABLE = "metric,value,unit\napp.wait,21,µs\napp.inlet,22,°C\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("text", [TABLE, "21 °C\n", "\x1b[1mMüller – fine\x1b[0m", ""])
def test_every_usual_encoding_gives_the_same_text(text, encoding):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_tables_from_powershell_and_excel_keep_their_units(encoding):
    reading = read(TABLE.replace("\n", "\r\n").encode(encoding))

    assert [row["unit"] for row in reading.observations()] == ["us", "degC"]
    assert reading.warnings == ()


@pytest.mark.parametrize("padding", ["", " "])
def test_a_character_may_straddle_two_chunks(padding):
    title = f"{padding}{'é' * (limits.MIB // 2)}\n"

    assert values(read(TABLE + "#" + title + "app.wait,23,µs\n"), "app.wait") == [21, 23]


def test_a_stray_byte_hides_no_event():
    assert values(read(BOOT.encode() + b"caf\xe9 \x81\n" + XID.encode())) == [48]
