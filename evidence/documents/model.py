"""The base of every schema, and its errors in words."""

import difflib
import json
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
    ValidationError,
    model_validator,
)
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from evidence.documents.tree import MAX_BYTES, Place, Tree, load_tree, schema_key
from evidence.errors import EvidenceError, InvalidDocument
from evidence.formats.decoding import decode

Item = TypeVar("Item")
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
OneOrMore = Annotated[
    tuple[Item, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]
#: Lets a keyword be typed as `Reference server` or `reference-server`.
AnySpelling = BeforeValidator(lambda given: schema_key(given) if isinstance(given, str) else given)


class Misplaced(ValueError):
    """A fault that a model finds below itself, with the way to it."""

    def __init__(self, message: str, *place: str | int) -> None:
        super().__init__(message)
        self.place = place


class Problems(ValueError):
    """Several faults of one model, so that people learn of them all at once."""


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence that suggests the closest known word, or nothing."""
    close = difflib.get_close_matches(word, sorted(known), n=1, cutoff=cutoff)
    return f" Did you mean `{close[0]}`?" if close else ""


class Document(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", serialize_by_alias=True)

    @classmethod
    @cache
    def fields_by_key(cls) -> dict[str, FieldInfo]:
        """As documents spell them. A key such as `except` cannot be an attribute's name."""
        return {field.alias or name: field for name, field in cls.model_fields.items()}

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known: dict[str, Any] = {}
        fields = cls.fields_by_key()
        for typed, value in given.items():
            key = schema_key(typed)
            if key not in fields:
                raise Misplaced(f"unknown key `{typed}`.{nearest(key, fields)}", typed)
            if key in known:
                raise Misplaced(f"the key `{key}` is given twice. Keep one.", typed)
            if value is None and fields[key].default != "":
                # A bound left blank must not silently drop out of a plan.
                cls._blank(typed)
                continue
            known[key] = "" if value is None else value
        return known

    @classmethod
    def _blank(cls, key: str) -> None:
        """Called for a key with no value, which otherwise counts as left out."""

    def as_json(self) -> dict[str, Any]:
        """What was written, typed, with no defaults filled in."""
        return self.model_dump(mode="json", exclude_unset=True)


Schema = TypeVar("Schema", bound=Document)


def parse_document(schema: type[Schema], text: str, *, is_ours: bool = False) -> Schema:
    """Raises InvalidDocument with the line, the place and the cause of each fault."""
    tree = load_tree(text, is_ours=is_ours)
    try:
        return schema.model_validate(tree.root)
    except ValidationError as error:
        problems = dict.fromkeys(
            one for detail in error.errors() for one in _problems(detail, tree)
        )
        raise InvalidDocument(*list(problems)[:20]) from None


def document_from(
    schema: type[Schema], fields: Mapping[str, Any], *, is_ours: bool = False
) -> Schema:
    """As `parse_document`, for fields that came from a form or an API call."""
    try:
        return parse_document(schema, json.dumps(fields, ensure_ascii=False), is_ours=is_ours)
    except InvalidDocument as error:
        raise InvalidDocument(*(text.removeprefix("line 1: ") for text in error.problems)) from None


def read_document(schema: type[Schema], path: Path) -> Schema:
    try:
        with path.open("rb") as file:
            return parse_document(schema, decode(file.read(2 * MAX_BYTES + 4)))
    except OSError as error:
        raise InvalidDocument(f"{path}: {error.strerror}.") from None
    except EvidenceError as error:
        raise InvalidDocument(*(f"{path}: {line}" for line in str(error).splitlines())) from None


_PLAIN_MESSAGES = {
    "missing": "is required.",
    "int_parsing": "expected a whole number.",
    "int_type": "expected a whole number.",
    "bool_parsing": "expected true or false.",
    "string_type": "expected one piece of text.",
    "string_too_short": "must not be empty.",
    "too_short": "must not be empty.",
    "tuple_type": "expected a list.",
    "dict_type": "expected `key: value` pairs.",
    "model_type": "expected `key: value` pairs.",
}


def _problems(detail: ErrorDetails, tree: Tree) -> Iterator[str]:
    place: Place = detail["loc"]
    cause = detail.get("ctx", {}).get("error")
    if isinstance(cause, Problems):
        messages = list(cause.args)
    elif isinstance(cause, ValueError):
        messages = [str(cause)]
    elif detail["type"] == "literal_error":
        messages = [f"`{detail['input']}` is not one of {detail['ctx']['expected']}."]
    else:
        messages = [_PLAIN_MESSAGES.get(detail["type"], detail["msg"].replace("Input ", "") + ".")]
    line = tree.line((*place, *getattr(cause, "place", ())))
    for message in messages:
        parts = (f"line {line}" if line else "", _describe(place, tree.root), message)
        yield ": ".join(filter(None, parts))


def _describe(place: Place, node: Any) -> str:
    """`requirements › T-1 › above`: list items go by their id where they have one."""
    words = []
    for step in place:
        if isinstance(step, int) and isinstance(node, list):
            node = node[step]
            name = node.get("id") if isinstance(node, dict) else None
            words.append(name if isinstance(name, str) else f"item {step + 1}")
        elif isinstance(step, str):
            node = node.get(step) if isinstance(node, dict) else None
            words.append(step)
    return " › ".join(words)


def _first_version(version: int) -> int:
    if version != 1:
        raise ValueError(f"this Rackproof reads version 1, not {version}. Upgrade Rackproof.")
    return version


Version = Annotated[int, AfterValidator(_first_version)]
