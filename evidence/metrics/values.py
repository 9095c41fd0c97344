"""When two values are one, and whether a value is on a list."""

import re
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from evidence.metrics.spellings import label_key, plain_number, plain_word
from evidence.metrics.versions import is_version

_TRUTHS = {"true": 1, "false": 0}


class Number(NamedTuple):
    #: In the dimension's base unit.
    amount: Fraction
    dimension: str


Value = Number | str


@lru_cache(maxsize=2**15)
def value_key(value: Value) -> object:
    """Equal for the spellings of one value. `535.104.05` is `535.104.5`; `12.10` is not `12.1`."""
    if isinstance(value, Number):
        return value
    word = plain_word(value)
    if re.fullmatch(r"[0-9]+\.[0-9]+0|[0-9]+(\.[0-9a-z]+){2,}", word):
        return tuple(part.lstrip("0") for part in word.split("."))
    return _as_number(value) or label_key(word)


@lru_cache(maxsize=2**12)
def _as_number(text: str) -> Number | None:
    if (word := plain_word(text)) in _TRUTHS:
        return Number(Fraction(_TRUTHS[word]), "")
    quantity = plain_number(text)
    return Number(quantity.amount, quantity.dimension) if quantity else None


def is_listed(value: Value, entries: Sequence[str]) -> bool | None:
    """None if the two cannot be compared: another unit, or a word against a list of numbers."""
    if isinstance(value, str):
        if any(value_key(value) == value_key(entry) for entry in entries):
            return True
        is_a_word = _as_number(value) is None and not is_version(value)
        return None if is_a_word and all(map(plain_number, entries)) else False
    numbers = [_as_number(entry) for entry in entries]
    # Zero is zero in any unit.
    zero = Number(Fraction(), "")
    if value in numbers or (zero in numbers and not value.amount):
        return True
    dimensions = {number.dimension if number else "" for number in numbers if number != zero}
    return False if not dimensions or value.dimension in dimensions else None
