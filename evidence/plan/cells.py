"""A plan's values as one line of text each, for forms and spreadsheets."""

import re
from collections.abc import Mapping
from typing import Any

#: Keys whose value is a list, and those that hold `name = value` pairs.
LISTS = frozenset({"stage", "by", "ok_exit_codes", "customer", "supplier"})
_LISTED_VALUES = ("one_of", "none_of", "matching")
_LISTED_PAIRS = ("where", "except", "substitutions")
PAIRS = frozenset(
    {*_LISTED_PAIRS, "setup", "notes", "frozen", "room", "partitions", "racks", "tested", "pairs"}
)
BOUNDS = ("at_least", "at_most", "above", "below", "equals")
_MORE, _LESS = r"(?:more|greater|higher)", r"(?:less|fewer|lower)"
_OR_EQUAL = r"(?: than)? or equal(?: to)?"
_AT_LEAST = (
    rf">\s?=|=>|[≥⩾≧]|at least|min(?:imum(?: of)?|\.)?:?|not? (?:{_LESS} than|below|under)"
    rf"|{_MORE}{_OR_EQUAL}"
)
_AT_MOST = (
    rf"<\s?=|=<|[≤⩽≦]|at most|max(?:imum(?: of)?|\.)?:?|not? (?:{_MORE} than|above|over)|up to"
    rf"|not (?:to )?exceed(?:ing)?|{_LESS}{_OR_EQUAL}"
)
_BELOW = rf"<(?!=)|below|under|{_LESS} than"
#: How each clause of a criterion may open, in the order in which they are tried.
_SIGNS = {
    "at_least": _AT_LEAST,
    "at_most": _AT_MOST,
    "above": rf">|above|over|{_MORE} than",
    "below": _BELOW,
    "equals": r"==?|equal to|equals?|exactly",
    "one_of": r"(?:one|any) of\b:?",
    "none_of": r"none of\b:?|!=|≠",
    "version_at_least": rf"version\s*(?:{_AT_LEAST})",
    "version_below": rf"version\s*(?:{_BELOW})",
    "same": r"(?:the )?same\b(?: (?:on|for|across))?(?: all)?",
    "spread": r"spread\b",
}
_COMMA_OR_OR = r",|(?<!\S)or(?!\S)"
_QUOTED = r'"(?:[^"]|"")*"'


def _pieces(text: str, separator: str) -> list[str]:
    """Split where `separator` stands outside double quotes."""
    pieces, start = [], 0
    for found in re.finditer(f"{_QUOTED}|({separator})", text):
        if found[1]:
            pieces.append(text[start : found.start()])
            start = found.end()
    return [piece.strip() for piece in (*pieces, text[start:]) if piece.strip()]


def _quoted(item: object) -> str:
    text = str(item)
    is_plain = not re.search(r'[,;"]|(?<!\S)(and|or)(?!\S)', text)
    return text if is_plain else '"{}"'.format(text.replace('"', '""'))


def _unquoted(text: str) -> str:
    return text[1:-1].replace('""', '"') if re.fullmatch(_QUOTED, text) else text


def _split(text: str, separator: str = ",") -> list[str]:
    return [_unquoted(item) for item in _pieces(text, separator)]


def _joined(value: Any) -> str:
    return ", ".join(map(_quoted, value if isinstance(value, list) else [value]))


def clauses(text: str) -> list[str]:
    return _pieces(text, r"[;\n]|(?<!\S)and(?!\S)")


def criterion(clause: str) -> tuple[str, str]:
    """`≥ 350 GB/s` as its key and its cell. Raises ValueError if it has no sign."""
    for key, sign in _SIGNS.items():
        if found := re.fullmatch(rf"(?is)(?:{sign})(?!(?<=[a-z])[a-z])\s*(\S.*)", clause):
            if key == "same":
                return key, re.sub(r"(?i)^cards.*", "gpus", found[1])
            return key, _unquoted(found[1]) if key == "equals" else found[1]
    raise ValueError(f"does “{clause[:60]}” mean at least or at most? Put ≥, ≤ or = before it.")


def _criteria_from(text: str) -> dict[str, Any]:
    found = [criterion(clause) for clause in clauses(text)]
    if len(dict(found)) < len(found):
        raise ValueError("The same kind of bound is given twice. Keep one.")
    return {key: from_text(key, cell) for key, cell in found}


def _criteria_text(criteria: Mapping[str, Any]) -> str:
    return "; ".join(
        f"{key.replace('_', ' ')} {_quoted(value) if key == 'equals' else to_text(key, value)}"
        for key, value in criteria.items()
    )


def to_text(key: str, value: Any, between: str = "\n") -> str:
    if value is None or value is False:
        return ""
    if key == "spread" and isinstance(value, Mapping):
        return f"{value.get('at_most') or ''} between {value.get('between')}"
    if key == "warn" and isinstance(value, Mapping):
        return _criteria_text(value)
    if key in _LISTED_VALUES:
        return _joined(value)
    if key in _LISTED_PAIRS and isinstance(value, Mapping):
        return between.join(
            f"{name} = {_joined([] if own is None else own)}" for name, own in value.items()
        )
    if key == "nodes" and isinstance(value, Mapping):
        return str(value.get("count") or "")
    if key == "slots" and isinstance(value, list):
        return between.join(
            " ".join(f"{name}={text}" for name, text in slot.items()) for slot in value
        )
    if isinstance(value, Mapping):
        return between.join(f"{name} = {to_text('', text)}" for name, text in value.items())
    return (
        ", ".join(map(str, value))
        if isinstance(value, list)
        else "yes"
        if value is True
        else str(value)
    )


def from_text(key: str, text: str) -> Any:
    """Raises ValueError with the form that was expected."""
    if key in LISTS:
        return _split(text)
    if key in _LISTED_VALUES:
        return _split(text, _COMMA_OR_OR)
    if key == "warn":
        return _criteria_from(text)
    if key == "nodes" and text.isdecimal():
        return {"count": text}
    if key == "spread":
        if not (found := re.fullmatch(r"(.*?)\s*between\s+(\w+)", text, re.IGNORECASE)):
            raise ValueError("Write it as `3 % between gpus`, or between runs or nodes.")
        return {"between": found[2], "at_most": found[1]}
    if key == "slots":
        return [
            dict(_pair(word) for word in line.split()) for line in text.splitlines() if line.strip()
        ]
    if key in PAIRS:
        lines = text.splitlines() if "\n" in text else _pieces(text, r";(?=[^;=]+=)")
        pairs = (_pair(line) for line in lines if line.strip())
        is_listed = key in _LISTED_PAIRS
        return {name: _split(value, _COMMA_OR_OR) if is_listed else value for name, value in pairs}
    return text


def _pair(text: str) -> tuple[str, str]:
    name, sign, value = (part.strip() for part in text.partition("="))
    if not (name and sign):
        raise ValueError(f"Write `{text.strip()[:60]}` as name = value.")
    return name, value
