import gzip

import pytest

from evidence.formats import limits, raw_lines
from evidence.formats.line_index import index_of, indexed_lines

LOG = "".join(f"step {n}: 4{n % 7} °C\r\x1b[1mdone\x1b[0m\n" for n in range(300))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
@pytest.mark.parametrize("ending", ["", "cut sho", "\0\0"])
def test_lines_found_by_the_index_are_those_read_from_the_start(
    tmp_path, monkeypatch, encoding, ending
):
    monkeypatch.setattr(limits, "MIB", 500)
    (path := tmp_path / "log").write_bytes((LOG + ending).encode(encoding))

    index = index_of(path)

    assert len(index.pieces) > 10
    for first in (1, *(piece.first_line for piece in index.pieces[1:3]), 150, 290, 400):
        wanted = {"first": first, "count": 40}
        assert indexed_lines(path, index, **wanted) == raw_lines(path, **wanted)


@pytest.mark.parametrize(
    "content", [gzip.compress(LOG.encode()), LOG.encode("utf-16"), LOG.replace("\n", "\r").encode()]
)
def test_a_file_that_must_be_read_from_its_start_has_no_index(tmp_path, content):
    (path := tmp_path / "log").write_bytes(content)

    assert index_of(path) is None
