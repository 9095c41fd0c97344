"""Nested keys and values, whether they were written as indented text, XML or JSON."""

from functools import lru_cache
from typing import NamedTuple

from evidence.formats.reader import snake_case


class Field(NamedTuple):
    printed: str
    line: int


#: One device's fields by full path, such as `fb_memory_usage/total`: short names repeat.
Fields = dict[str, Field]

MAX_DEPTH = 12
_MAX_KEY_LENGTH = 100


class Outline:
    """Follows the indentation of a text, line by line."""

    def __init__(self) -> None:
        self._open: list[tuple[int, str]] = []

    def path(self, line: str, key: str) -> str:
        """The path of this line's key, under the less indented keys before it."""
        indent = len(line) - len(line.lstrip())
        if "\t" in line:
            indent = len(line[:indent].expandtabs())
        opened = self._open
        while opened and (opened[-1][0] >= indent or len(opened) >= MAX_DEPTH):
            opened.pop()
        path = child_path(opened[-1][1] if opened else "", key[:_MAX_KEY_LENGTH])
        opened.append((indent, path))
        return path


@lru_cache(maxsize=2048)
def child_path(parent: str, key: str) -> str:
    name = snake_case(key[:_MAX_KEY_LENGTH])
    return f"{parent}/{name}" if parent else name
