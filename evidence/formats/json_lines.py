"""JSON as tools leave it, with the raw line of every value.

Other output may come before, between and after the documents, numbers may be NaN or infinite,
and a document that stops early yields the values that were complete.
"""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from evidence.errors import UnreadableOutput
from evidence.formats.reader import Collector
from evidence.formats.text import Text

MAX_DEPTH = 64
#: In one document that spans lines or is damaged, where each value's line is kept in memory.
MAX_VALUES = 5_000_000

# Narrow enough to pass over log lines such as "[INFO] …", "[0] …" and "{placeholder}".
_OPENING = re.compile(r'\s*+(?:\{\s*+(?:["}]|$)|\[\s*+(?:[{"]|\[\s*+[\[{]|$))')
_TOKEN = re.compile(
    r"""\s*+(?:
        (?P<mark>[{}\[\],:])
      | (?P<string>"(?:[^"\\]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+")
      | (?P<number>-?[0-9]++(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?|-?(?i:nan|inf(?:inity)?))
      | (?P<word>true|false|null)
      | (?P<end>$)
    )""",
    re.VERBOSE | re.ASCII,
)
_WORDS = {"true": True, "false": False, "null": None}
_DECODER = json.JSONDecoder(strict=False)


@dataclass(slots=True)
class _Layout:
    """Where the members of an object or array are: a line each, or a layout of their own."""

    line: int
    members: dict[str | int, "int | _Layout"] = field(default_factory=dict)
    complete: bool = False


class Node:
    """A value and its place. Asking for what is not there gives an absent node, never an error."""

    __slots__ = ("_place", "present", "value")

    def __init__(self, value: Any, place: int | _Layout, *, present: bool = True) -> None:
        #: Plain Python data, as `json.loads` gives it; None if absent.
        self.value = value
        self.present = present
        self._place = place

    @property
    def line(self) -> int:
        """The raw line on which the value starts; its parent's, if it is absent."""
        return self._place if isinstance(self._place, int) else self._place.line

    @property
    def complete(self) -> bool:
        """False for an object or array that the output stops inside: members may be missing."""
        return isinstance(self._place, int) or self._place.complete

    @property
    def number(self) -> float | None:
        """The value if it is a finite JSON number."""
        return finite_number(self.value)

    @property
    def text(self) -> str | None:
        """The value if it is a string."""
        return encodable(self.value) if isinstance(self.value, str) else None

    def __getitem__(self, key: str | int) -> "Node":
        if isinstance(key, str):
            present = isinstance(self.value, dict) and key in self.value
        else:
            present = isinstance(self.value, list) and 0 <= key < len(self.value)
        if not present:
            return Node(None, self.line, present=False)
        place = self._place if isinstance(self._place, int) else self._place.members[key]
        return Node(self.value[key], place)

    def __contains__(self, key: str) -> bool:
        return isinstance(self.value, dict) and key in self.value

    def __iter__(self) -> Iterator["Node"]:
        """The elements of an array; nothing for any other value."""
        if isinstance(self.value, list):
            yield from (self[index] for index in range(len(self.value)))

    def items(self) -> Iterator[tuple[str, "Node"]]:
        """The members of an object; nothing for any other value."""
        if isinstance(self.value, dict):
            yield from ((encodable(key), self[key]) for key in self.value)

    def within(self, key: str) -> "Node":
        """This member, or the node itself where a version does not have that level."""
        member = self[key]
        return member if member.present else self

    def first(self, *keys: str) -> "Node":
        """The first of these members that is present, for keys that versions have renamed."""
        return self[next((key for key in keys if key in self), keys[0])]


def finite_number(value: Any) -> float | None:
    """A JSON number as a float; None for NaN, infinity and every other kind of value."""
    if type(value) is int:
        return float(value) if value.bit_length() < 1024 else None
    return value if type(value) is float and math.isfinite(value) else None


def encodable(text: str) -> str:
    """The text without lone surrogates, which JSON can spell but no file or database can hold."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def documents(text: Text, found: Collector) -> Iterator[Node]:
    """Each object or array that starts a line or follows another, one at a time.

    One that is cut off or damaged is reported to `found` and yielded with its complete values.
    """
    parser: _Parser | None = None
    in_debris = False
    for number, line in text.lines():
        position: int | None = 0
        if parser is not None and parser.is_interrupted_by(line):
            yield parser.give_up(found)
            parser = None
        while position is not None:
            if parser is None:
                # The indented remains of a damaged document are not documents.
                if not _OPENING.match(line, position) or (in_debris and line[:1].isspace()):
                    break
                in_debris = False
                if whole := _on_one_line(line, position, number):
                    yield Node(whole[0], number)
                    position = whole[1]
                    continue
                parser = _Parser()
            position = parser.feed(line, position, number)
            if parser.damaged:
                yield parser.give_up(found)
                parser, in_debris = None, True
            elif position is not None:
                yield parser.root()
                parser = None
    if parser is not None:
        yield parser.give_up(found)


def _on_one_line(line: str, position: int, number: int) -> tuple[Any, int] | None:
    """The quick way, for JSON Lines. Only the start of a line is tried: failing costs a scan."""
    if position:
        return None
    try:
        value, end = _DECODER.raw_decode(line, len(line) - len(line.lstrip()))
    except RecursionError:
        raise _too_deep(number) from None
    except ValueError:
        return None
    if line.count("{") + line.count("[") > MAX_DEPTH:
        level = [value]
        for _ in range(MAX_DEPTH):
            members = (m for c in level for m in (c.values() if isinstance(c, dict) else c))
            level = [member for member in members if type(member) in (dict, list)]
        if level:
            raise _too_deep(number)
    return value, end


def _too_deep(line: int) -> UnreadableOutput:
    return UnreadableOutput(f"Line {line}: the JSON is nested more than {MAX_DEPTH} levels deep.")


class _Parser:
    """Builds one document from its lines, noting where each value is."""

    def __init__(self) -> None:
        self.damaged = False
        self._open: list[tuple[Any, _Layout]] = []
        self._root: tuple[Any, int | _Layout] = (None, 0)
        self._expects = "value"
        self._key = ""
        # A number is held back until a comma or bracket shows that it has all its digits.
        self._held: tuple[int | float, int] | None = None
        self._values = 0
        self._last_line = 0

    def root(self) -> Node:
        return Node(*self._root)

    def is_interrupted_by(self, line: str) -> bool:
        """Whether the line starts another document where this one cannot take an object."""
        return line.startswith("{") and self._expects != "value"

    def give_up(self, found: Collector) -> Node:
        if len(found.warnings) < 20:
            found.cut_off(f"The JSON breaks off at line {self._last_line}; the rest is missing.")
        else:
            found.cut_off("The JSON breaks off in further places.")
        return self.root()

    def feed(self, line: str, position: int, number: int) -> int | None:
        """Take a line from `position` on. Returns where the document ends, if it does."""
        self._last_line = number
        while token := _TOKEN.match(line, position):
            kind = str(token.lastgroup)
            if kind == "end":
                return None
            if not self._take(kind, token[kind], number):
                break
            position = token.end()
            if not self._open:
                return position
        self.damaged = True
        return None

    def _take(self, kind: str, token: str, line: int) -> bool:
        """Apply one token; False if it cannot stand here."""
        if token in ("}", "]"):
            return self._close(dict if token == "}" else list)
        if self._expects == "comma" and token == ",":
            self._release()
            self._expects = "key" if isinstance(self._open[-1][0], dict) else "value"
        elif self._expects == "key" and kind == "string":
            self._key, self._expects = _string(token), "colon"
        elif self._expects == "colon" and token == ":":
            self._expects = "value"
        elif self._expects != "value" or token in (",", ":"):
            return False
        elif kind == "mark":
            self._begin({} if token == "{" else [], line)
        else:
            self._expects = "comma"
            if kind == "number":
                is_integer = len(token) < 300 and token.lstrip("-").isdigit()
                self._held = (int(token) if is_integer else float(token), line)
            else:
                self._attach(_string(token) if kind == "string" else _WORDS[token], line)
        return True

    def _begin(self, container: Any, line: int) -> None:
        if len(self._open) == MAX_DEPTH:
            raise _too_deep(line)
        layout = _Layout(line)
        if self._open:
            self._attach(container, layout)
        else:
            self._root = (container, layout)
        self._open.append((container, layout))
        self._expects = "key" if isinstance(container, dict) else "value"

    def _close(self, kind: type) -> bool:
        container, layout = self._open[-1]
        after_comma = "key" if kind is dict else "value"
        if not isinstance(container, kind) or self._expects not in ("comma", after_comma):
            return False
        self._release()
        self._open.pop()
        layout.complete, self._expects = True, "comma"
        return True

    def _release(self) -> None:
        if self._held is not None:
            self._attach(*self._held)
            self._held = None

    def _attach(self, value: Any, place: int | _Layout) -> None:
        self._values += 1
        if self._values > MAX_VALUES:
            raise UnreadableOutput(
                f"Line {self._last_line}: the JSON document has more than {MAX_VALUES:,} values."
            )
        container, layout = self._open[-1]
        if isinstance(container, dict):
            container[self._key], layout.members[self._key] = value, place
        else:
            layout.members[len(container)] = place
            container.append(value)


def _string(token: str) -> str:
    return str(_DECODER.decode(token)) if "\\" in token else token[1:-1]
