"""Recognises a file by its content and reads it."""

import re
from pathlib import Path

from evidence.errors import UnknownFormat
from evidence.formats import benchmarks, hardware
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.observations import Reading, Section

FORMATS: dict[str, Format] = {f.id: f for f in (*hardware.FORMATS, *benchmarks.FORMATS)}


def read_file(path: Path, *, format: str | None = None) -> Reading:
    raw = re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", path.read_bytes().decode(errors="replace"))
    lines = enumerate(raw.removesuffix("\n").split("\n"), start=1)
    pieces = [(n, piece) for n, line in lines for piece in line.rstrip("\r").split("\r")]
    text = Text(pieces, terminated=raw.endswith("\n"))
    head = text.whole()[:262144]
    reader = FORMATS[format] if format else max(FORMATS.values(), key=lambda f: f.recognise(head))
    if not format and reader.recognise(head) is Match.NO:
        raise UnknownFormat("No reader recognises this file.")
    found = Collector()
    reader.read(text, found)
    section = Section(reader.id, found.batches(), reader.watches, cut_off=found.is_cut_off)
    return Reading(reader.id, (section,), tuple(found.warnings))
