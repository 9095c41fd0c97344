"""What must hold of a requirement's values. Its `warn` takes the same keys."""

import re
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from evidence.documents.model import AnySpelling, Document, Name, OneOrMore
from evidence.metrics.spellings import plain_number, plain_word
from evidence.metrics.values import Number, Value, is_listed
from evidence.metrics.versions import compare_versions, is_release_of, is_version
from evidence.plan.fields import Amount, Percentage
from evidence.units import Quantity

Names = Annotated[OneOrMore[Name], Field(min_length=1)]
_FLOORS, _CEILINGS = ("at_least", "above"), ("at_most", "below")


def _version(text: str) -> str:
    if not is_version(text):
        raise ValueError(f"`{text}` is not a version such as 535.104.05.")
    return text


def one_value(text: str) -> str:
    """A list or a wildcard that is typed as one entry would match nothing."""
    pieces = re.split(r"\s*[,;]\s+|;|\s+(?:or |and )?|(?<=[0-9]),(?![0-9]{3}\b)", text)
    if len(pieces) > 1 and all(map(is_version, pieces)) and not plain_number(text):
        raise ValueError(f"`{text}` is several values. List each by itself.")
    if "*" in text:
        raise ValueError(f"`{text}` has a wildcard, which matches nothing. List each value.")
    return text


DottedVersion = Annotated[Name, AfterValidator(_version)]
Values = Annotated[OneOrMore[Annotated[Name, AfterValidator(one_value)]], Field(min_length=1)]


class NoBlanks(Document):
    @classmethod
    def _blank(cls, key: str) -> None:
        raise ValueError(f"`{key}` has no value. Fill it in or remove it.")


class Spread(NoBlanks):
    between: Annotated[Literal["gpus", "runs", "nodes"], AnySpelling]
    at_most: Percentage


class Criteria(NoBlanks):
    at_least: Amount | None = None
    at_most: Amount | None = None
    above: Amount | None = None
    below: Amount | None = None
    equals: Name | None = None
    one_of: Values = ()
    none_of: Values = ()
    version_at_least: DottedVersion | None = None
    version_below: DottedVersion | None = None
    same: Annotated[Literal["gpus", "nodes"], AnySpelling] | None = None
    spread: Spread | None = None

    @cached_property
    def bounds(self) -> dict[str, Quantity]:
        """The numeric bounds by key, `equals` among them if it is a number."""
        given = {
            "at_least": self.at_least,
            "above": self.above,
            "at_most": self.at_most,
            "below": self.below,
            "equals": plain_number(self.equals or ""),
        }
        return {key: bound for key, bound in given.items() if bound is not None}

    @property
    def bounds_versions(self) -> bool:
        return bool(self.version_at_least or self.version_below)

    @property
    def names_values(self) -> bool:
        """It has a list or a version, which `admits` decides."""
        return bool(self.one_of or self.none_of or self.bounds_versions)

    @property
    def judges_values(self) -> bool:
        """It has more than a spread."""
        return bool(self.bounds or self.equals or self.names_values or self.same)

    def admits(self, value: Value) -> bool | None:
        """By its lists, its versions and, for a text, `equals`. None if that cannot be told."""
        answers = set(self._answers(value))
        if False in answers:
            return False
        return None if None in answers else True

    def _answers(self, value: Value) -> Iterator[bool | None]:
        # A tool's warning is neither a pass nor a failure.
        is_a_warning = plain_word(value) == "warn"
        if self.equals and isinstance(value, str):
            wanted = plain_word(self.equals)
            yield plain_word(value) == wanted or (is_a_warning and wanted == "pass")
        if self.one_of:
            yield (is_a_warning and is_listed("pass", self.one_of)) or is_listed(value, self.one_of)
        if self.none_of:
            is_a_release = any(is_release_of(_as_version(value), one) for one in self.none_of)
            is_banned = is_a_release or is_listed(value, self.none_of)
            yield None if is_banned is None else not is_banned
        for bound, is_a_floor in ((self.version_at_least, True), (self.version_below, False)):
            if bound:
                order = compare_versions(_as_version(value), bound)
                yield None if order is None else (order >= 0) == is_a_floor

    def contradictions(self) -> Iterator[str]:
        """Why nothing could meet it."""
        lows, highs = self._amounts(_FLOORS), self._amounts(_CEILINGS)
        if lows and highs and max(lows) > min(highs):
            yield "its lower bound is above its upper bound, so nothing can pass."
        oldest, too_new = self.version_at_least, self.version_below
        if oldest and too_new and compare_versions(oldest, too_new) != -1:
            yield "`version_at_least` is not older than `version_below`, so nothing can pass."
        for entry in (entry for entry in self.one_of if is_listed(entry, self.none_of)):
            yield f"`{entry}` is in both `one_of` and `none_of`."

    def looser_than(self, other: "Criteria") -> Iterator[str]:
        """Its keys that let through what the same kind of bound in `other` does not."""
        for key, bound in self.bounds.items():
            lows, highs = other._amounts(_FLOORS), other._amounts(_CEILINGS)
            if key not in _CEILINGS and any(bound.amount < low for low in lows):
                yield key
            if key not in _FLOORS and any(bound.amount > high for high in highs):
                yield key
        for key, looser in (("version_at_least", -1), ("version_below", 1)):
            own, theirs = getattr(self, key), getattr(other, key)
            if own and theirs and compare_versions(own, theirs) == looser:
                yield key
        allowed = other.one_of or ((other.equals,) if other.equals else ())
        for key, entries in (("one_of", self.one_of), ("equals", filter(None, [self.equals]))):
            if allowed and not all(is_listed(entry, allowed) for entry in entries):
                yield key
        own, theirs = self.spread, other.spread
        is_alike = own and theirs and own.between == theirs.between
        if own and theirs and is_alike and own.at_most.amount > theirs.at_most.amount:
            yield "spread"

    def _amounts(self, keys: tuple[str, ...]) -> list[Fraction]:
        return [bound.amount for key, bound in self.bounds.items() if key in keys]


def _as_version(value: Value) -> str:
    """A decimal number is none, since it no longer shows whether it was 12.1 or 12.10."""
    if not isinstance(value, Number):
        return value
    return str(value.amount) if value.amount.denominator == 1 and not value.dimension else ""
