"""Where a long text's lines lie, so that showing some of them reads and checks only those."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from evidence.errors import UnreadableOutput
from evidence.formats import containers, limits, streams
from evidence.formats.raw import picked
from evidence.formats.source import Source
from evidence.formats.text import Block


class Altered(Exception):
    """The file is not the one that was indexed."""


class Piece(NamedTuple):
    """About a megabyte of whole lines."""

    first_line: int
    offset: int
    size: int
    sha256: bytes


class LineIndex(NamedTuple):
    encoding: str
    pieces: list[Piece]


def index_of(path: Path) -> LineIndex | None:
    """None for a file that can only be read from its start, such as a compressed one."""
    with streams.opened(path) as (file, allowance):
        with containers.unwrapped(file, allowance) as (content, kind):
            if kind or content is not file:
                return None
            source = Source(file)
            next(source.blocks(), None)
        if source.encoding not in ("utf_8", "cp1252"):
            return None
        file.seek(0)
        pieces: list[Piece] = []
        line, offset = 1, 0
        while data := file.read(limits.MIB):
            if not pieces and b"\n" not in data:
                return None  # its lines may end in carriage returns
            data += (rest := file.readline(limits.LINE_CHARACTERS))
            if len(rest) == limits.LINE_CHARACTERS:
                raise UnreadableOutput("A line of it is too long to show.")
            pieces.append(Piece(line, offset, len(data), hashlib.sha256(data).digest()))
            line, offset = line + data.count(b"\n"), offset + len(data)
    return LineIndex(source.encoding, pieces)


def indexed_lines(path: Path, index: LineIndex, *, first: int, count: int) -> list[tuple[int, str]]:
    """What `raw_lines` gives. Raises Altered if one of these lines' pieces has changed."""
    start = max(bisect_right(index.pieces, first, key=lambda piece: piece.first_line) - 1, 0)
    return picked(_blocks(path, index.encoding, index.pieces[start:]), range(first, first + count))


def _blocks(path: Path, encoding: str, pieces: list[Piece]) -> Iterator[Block]:
    with path.open("rb") as file:
        for piece in pieces:
            file.seek(piece.offset)
            if hashlib.sha256(data := file.read(piece.size)).digest() != piece.sha256:
                raise Altered
            text = data.decode(encoding, "replace").removeprefix("" if piece.offset else "\ufeff")
            whole, newline, unfinished = text.rpartition("\n")
            last = unfinished.strip("\0")
            if text := whole + newline + (last and f"{last}\n"):
                yield Block(text, range(piece.first_line, piece.first_line + text.count("\n")))
