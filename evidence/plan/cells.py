"""A plan's values as one line of text each, for forms and spreadsheets."""

import re
from collections.abc import Mapping
from typing import Any

#: Keys whose value is a list, and those that hold `name = value` pairs.
LISTS = frozenset({"stage", "by", "ok_exit_codes", "customer", "supplier"})
PAIRS = frozenset(
    {"where", "setup", "frozen", "substitutions", "room", "partitions", "racks", "tested", "pairs"}
)
_LISTED_PAIRS = ("where", "substitutions")
BOUNDS = ("at_least", "at_most", "above", "below", "equals")


def _split(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def to_text(key: str, value: Any, between: str = "\n") -> str:
    if value is None or value is False:
        return ""
    if key == "spread" and isinstance(value, Mapping):
        return f"{value.get('at_most') or ''} between {value.get('between')}"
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
        lines = text.splitlines() if "\n" in text else re.split(r";(?=[^;=]+=)", text)
        pairs = (_pair(line) for line in lines if line.strip())
        return {name: _split(value) if key in _LISTED_PAIRS else value for name, value in pairs}
    return text


def _pair(text: str) -> tuple[str, str]:
    name, sign, value = (part.strip() for part in text.partition("="))
    if not (name and sign):
        raise ValueError(f"Write `{text.strip()[:60]}` as name = value.")
    return name, value
