"""Which metrics a table that could not be read may be hiding."""

import re
from pathlib import Path

from evidence.errors import UnreadableOutput
from evidence.formats import containers, limits, streams
from evidence.formats.cleaning import without_escapes
from evidence.formats.source import Source
from evidence.formats.tables.cells import narrow
from evidence.formats.tables.grid import DELIMITERS

#: A longer table is not searched, and so may hold anything.
_MOST_CHARACTERS = 64 * limits.MIB
# Brackets end a name too, which parts it from its unit and labels.
_CELL = re.compile(rf'[^{DELIMITERS}\r\n"(){{}}\[\]:=]+')


def names_in(path: Path) -> frozenset[str] | None:
    """The `letters_of` each cell and key that could name a metric. None if it may hold anything."""
    cells: set[str] = set()
    size = 0
    try:
        with (
            streams.opened(Path(path)) as (file, allowance),
            containers.unwrapped(file, allowance) as (content, kind),
        ):
            if kind is not None:
                return None
            source = Source(content)
            for block in source.blocks():
                size += len(block.text)
                # JSON can spell any letter as an escape.
                if size > _MOST_CHARACTERS or "\\u" in block.text:
                    return None
                cells.update(_CELL.findall(narrow(without_escapes(block.text))))
    except (UnreadableOutput, OSError):
        return None
    if source.cut:
        return None
    # A prefix, such as a time, may stand in a row's first cell.
    names = {letters_of(name) for cell in cells for name in (cell, *cell.split())}
    return frozenset(name for name in names if name and not name.isdigit())


def letters_of(name: str) -> str:
    """Lower-case letters and digits: tables spell `train.step_time` as `Train step time` too."""
    return re.sub(r"[\W_]+", "", name.lower())
