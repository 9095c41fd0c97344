"""A file's own lines, for showing people where an observation came from."""

import io
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from evidence.errors import UnreadableOutput
from evidence.formats import containers, limits, streams
from evidence.formats.cleaning import without_escapes
from evidence.formats.limits import Allowance
from evidence.formats.source import Source
from evidence.formats.spool import Spool
from evidence.formats.tables import xlsx
from evidence.formats.text import Block

LONGEST_LINE = 20_000


def raw_lines(
    path: Path, *, first: int, count: int, member: str | None = None
) -> list[tuple[int, str]]:
    """The lines numbered `first` and on, at most `count`, numbered as observations are.

    They are decoded and keep their prefixes. Escape codes are removed, and a redraw longer than
    LONGEST_LINE ends in an ellipsis. `member` is an output's. A sheet's rows come as CSV.
    Raises UnreadableOutput if the file, or the member, has no lines to show.
    """
    with streams.opened(Path(path)) as (file, allowance):
        return _lines(file, allowance, range(first, first + count), member or "", depth=0)


def _lines(
    file: io.BufferedReader, allowance: Allowance, wanted: range, member: str, depth: int
) -> list[tuple[int, str]]:
    with containers.unwrapped(file, allowance) as (content, kind):
        if kind is None and not member:
            return picked(Source(content).blocks(), wanted)
        if kind == "xlsx":
            with closing(Spool()) as spool:
                for title, sheet in xlsx.sheets(content, allowance, spool):
                    if not member or title == member:
                        return picked(sheet.blocks(), wanted)
        elif kind and depth < limits.ARCHIVE_DEPTH:
            if not member:
                raise UnreadableOutput("It is an archive. Name one of its members.")
            for name, inner in containers.members_of(content, kind, allowance, lambda *_: None):
                if member == name or member.startswith(f"{name}/"):
                    return _lines(inner, allowance, wanted, member[len(name) + 1 :], depth + 1)
    raise UnreadableOutput(f"It holds no member {member!r}.")


def picked(blocks: Iterable[Block], wanted: range) -> list[tuple[int, str]]:
    lines: list[tuple[int, str]] = []
    for block in blocks:
        if block.numbers[-1] >= wanted.start:
            lines += ((number, _shown(line)) for number, line in block.lines() if number in wanted)
        if block.numbers[-1] >= wanted.stop - 1:
            break
    return lines


def _shown(line: str) -> str:
    line = without_escapes(line).replace("\0", "").rstrip("\r")
    return "\r".join(
        redraw if len(redraw) <= LONGEST_LINE else f"{redraw[:LONGEST_LINE]}…"
        for redraw in line.split("\r")
    )
