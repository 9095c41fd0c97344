"""What a file that could not be read may be hiding."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from evidence.errors import UnreadableOutput
from evidence.formats import FORMATS, containers, streams
from evidence.formats.source import Source

TABLE = "measurements"
#: A longer table is not searched, and so may hold anything.
_MOST_CHARACTERS = 64 * 2**20


@dataclass(frozen=True)
class Damage:
    """A recognised file, or a part of one, that could not be read."""

    file: str
    path: Path
    cause: str
    #: What it was recognised as. None if it may be anything.
    formats: frozenset[str] | None

    def may_hold(self, metrics: Iterable[str]) -> bool:
        if not self.formats or not self.formats <= FORMATS.keys():
            return True
        reported = {metric for name in self.formats for metric in FORMATS[name].metrics}
        return any(metric in reported or self._table_names(metric) for metric in metrics)

    def _table_names(self, metric: str) -> bool:
        if TABLE not in (self.formats or ()):
            return False
        return self._letters is None or _letters_of(metric) in self._letters

    @cached_property
    def _letters(self) -> str | None:
        """The file's letters and digits. None unless all of it is plain text."""
        pieces, size = [], 0
        try:
            with (
                streams.opened(self.path) as (file, allowance),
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
                    pieces.append(_letters_of(block.text))
        except (UnreadableOutput, OSError):
            return None
        return None if source.cut else "".join(pieces)


def _letters_of(text: str) -> str:
    """Tables spell `train.step_time` as `Train step time` too."""
    return re.sub(r"[\W_]+", "", text.lower())
