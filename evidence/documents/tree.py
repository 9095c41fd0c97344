"""YAML or JSON as a tree of text. The schema gives scalars their types, so 12.10 stays 12.10."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from evidence.errors import InvalidDocument

MAX_BYTES = 4 * 2**20
#: Counted with aliases expanded, which is what stops a "billion laughs" file.
MAX_VALUES = 200_000
MAX_DEPTH = 20

Place = tuple[str | int, ...]

# What word processors and chat tools put in place of a space or nothing.
_PASTED_SPACES = {0xA0: " ", 0x202F: " ", 0x2009: " ", 0x200B: None, 0xFEFF: None, 0x1A: None}
_CURLY_QUOTED = re.compile(r"[“„‘](.*)[”“’]")
_NULLS = {"", "~", "null", "Null", "NULL"}
_QUICK_LOADER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader


@dataclass(frozen=True)
class Tree:
    root: Any
    lines: dict[Place, int]

    def line(self, place: Place) -> int | None:
        """The line of a place, or of the nearest thing that contains it."""
        keys = tuple(schema_key(key) if isinstance(key, str) else key for key in place)
        prefixes = (keys[:length] for length in range(len(keys), 0, -1))
        return next((self.lines[prefix] for prefix in prefixes if prefix in self.lines), None)


def schema_key(typed: str) -> str:
    """`At least` and `at-least` both mean `at_least`."""
    return re.sub(r"[\s-]+", "_", typed.strip().lower())


def load_tree(text: str, *, is_ours: bool = False) -> Tree:
    """What we wrote goes to libyaml. That is far quicker, but deep nesting crashes it."""
    if len(text) > MAX_BYTES:
        raise InvalidDocument(f"It is larger than the limit of {MAX_BYTES // 2**20} MiB.")
    text = text.translate(_PASTED_SPACES)
    if fenced := re.fullmatch(r"(\s*)```\w{0,8}[ \r]*(\n.*\n)```", text.rstrip(), re.DOTALL):
        text = fenced[1] + fenced[2]
    if _is_json(text):
        # JSON is YAML, but for tabs between tokens, surrogate pairs and some control characters.
        text = re.sub("[\x7f-\x9f\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", text)
        text = re.sub(r"(?:\\\\|\\ud[89ab]..\\ud[c-f]..)", _unescape_pair, text, flags=re.I)
        text = text.replace("\t", " ")
    builder = _Builder()
    try:
        node = yaml.compose(text, Loader=_QUICK_LOADER if is_ours else yaml.BaseLoader)
        root = None if node is None else builder.build(node, ())
    except yaml.MarkedYAMLError as error:
        raise InvalidDocument(_syntax_message(error)) from None
    except (yaml.YAMLError, UnicodeEncodeError):
        raise InvalidDocument("It holds control characters, so it is not YAML or JSON.") from None
    except RecursionError:
        raise InvalidDocument(f"It is nested more than {MAX_DEPTH} levels deep.") from None
    if root is None:
        raise InvalidDocument("It is empty.")
    if not isinstance(root, dict):
        raise InvalidDocument("Expected lines of the form `key: value`.")
    return Tree(root, builder.lines)


def dump_tree(document: Mapping[str, Any]) -> str:
    """YAML that `load_tree` reads back unchanged."""
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        plain = data.isprintable() and not _CURLY_QUOTED.fullmatch(data)
        is_a_block = "\n" in data and data.replace("\n", "").isprintable()
        style = None if plain else "|" if is_a_block else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style=style)

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        is_flat = not any(isinstance(item, dict | list) for item in data)
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=is_flat)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(list, _Dumper.represent_list)


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False


def _unescape_pair(match: re.Match[str]) -> str:
    return match[0] if match[0] == "\\\\" else str(json.loads(f'"{match[0]}"'))


def _syntax_message(error: yaml.MarkedYAMLError) -> str:
    problem = error.problem or "cannot be read"
    if "'\\t'" in problem:
        problem = "a tab is used for indentation; use spaces"
    elif "mapping values are not allowed" in problem:
        problem = "unexpected colon; check the indentation, or put the text in quotes"
    mark = error.problem_mark
    return f"{f'line {mark.line + 1}: ' if mark else ''}not valid YAML: {problem}."


class _Builder:
    def __init__(self) -> None:
        self.lines: dict[Place, int] = {}
        self._values = 0

    def build(self, node: yaml.Node, place: Place) -> Any:
        self._values += 1
        if self._values > MAX_VALUES:
            raise InvalidDocument(f"With aliases expanded it holds over {MAX_VALUES:,} values.")
        if len(place) > MAX_DEPTH:
            raise InvalidDocument(f"It is nested more than {MAX_DEPTH} levels deep.")
        self.lines.setdefault(place, node.start_mark.line + 1)
        if isinstance(node, yaml.ScalarNode):
            return self._scalar(node)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*place, index)) for index, item in enumerate(node.value)]
        return self._mapping(node, place)

    def _scalar(self, node: yaml.ScalarNode) -> str | None:
        text: str = node.value
        if re.search("[\0\ud800-\udfff]", text):
            raise InvalidDocument(f"line {node.start_mark.line + 1}: an escape that is no letter.")
        if node.style:
            return text
        quoted = _CURLY_QUOTED.fullmatch(text)
        return quoted[1] if quoted else None if text in _NULLS else text

    def _mapping(self, node: yaml.Node, place: Place) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            line = key_node.start_mark.line + 1
            if not isinstance(key_node, yaml.ScalarNode):
                raise InvalidDocument(f"line {line}: a key must be plain text.")
            key = self._scalar(key_node) or key_node.value
            if key in own:
                raise InvalidDocument(f"line {line}: the key `{key}` is given twice. Keep one.")
            self.lines[(*place, schema_key(key))] = line
            value = self.build(value_node, (*place, schema_key(key)))
            if key == "<<" and isinstance(value, dict):
                merged |= value
            else:
                own[key] = value
        return merged | own
