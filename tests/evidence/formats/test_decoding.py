import pytest

from evidence.formats.decoding import decode, decode_chunks

TEXT = "Inlet: 21 °C – fine\nsecond line\n"


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_every_usual_encoding_gives_the_same_text(encoding):
    assert decode(TEXT.encode(encoding)) == TEXT


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_character_may_straddle_two_chunks(encoding):
    data = TEXT.encode(encoding)

    for cut in range(4, len(data)):
        assert "".join(decode_chunks([data[:cut], data[cut:]])) == TEXT


def test_a_stray_byte_spoils_only_its_line():
    assert decode("21 °C\n".encode() + b"caf\xe9\n") == "21 °C\ncafé\n"
