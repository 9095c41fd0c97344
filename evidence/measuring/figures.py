"""The values that are judged, in columns."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import IntFlag
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evidence.cards import Card
from evidence.columns import Array, Coded, Floats, Groups, Mask, Table, repeated
from evidence.doubts import Doubt, Source
from evidence.metrics.values import Number, Value
from evidence.observations import plain
from evidence.units import exact, show_value, unit_of


class Subject(NamedTuple):
    """A node, a card, a pair or a whole run. Keys of cards are UUIDs where those are known."""

    name: str
    #: The nodes that answer for it.
    nodes: tuple[str, ...]
    node: str | None = None
    gpu: str | None = None
    src: str | None = None
    dst: str | None = None
    cards: tuple[Card, ...] = ()
    #: False if it stands for none of the plan's subjects. Then it can fail, but supplies nothing.
    tied: bool = True

    @property
    def key(self) -> tuple[str | None, ...]:
        return self.node, self.gpu, self.src, self.dst

    def named(self, split: "Split") -> str:
        return ", ".join(filter(None, (self.name, split_words(split))))


#: The labels and values that split a subject further, from a requirement's `by`.
Split = tuple[tuple[str, str], ...]


def split_words(split: Split) -> str:
    return ", ".join(f"{label} {text}" for label, text in split if text)


def part_words(part: Split) -> str:
    return split_words(tuple(("card" if name == "gpu" else name, text) for name, text in part))


class Citation(NamedTuple):
    run: str
    file: str
    member: str | None
    unit: str | None


class Flag(IntFlag):
    #: It is held against the bounds.
    JUDGED = 1
    #: It stands for its figure among peers and in spreads.
    TYPICAL = 2
    #: A doubt lies on it, so it is no reference for others.
    DOUBTED = 4
    WARNED = 8
    #: It is of a burn-in's part so far, and may yet change. It is shown, and held against nothing.
    PROVISIONAL = 16


BOTH_ROLES = int(Flag.JUDGED | Flag.TYPICAL)


@dataclass(frozen=True, eq=False)
class Figures(Table):
    """A figure is one subject's result at one split in one run, and takes a row or a few.

    Under `every`, those are its lowest value, its highest and its median, or its distinct texts.
    A row with no role only shows that the subject was there.
    """

    subjects: Coded[Subject]
    splits: Coded[Split]
    #: As printed, in the citation's unit. NaN for a text.
    numbers: Array
    #: The other of the two numbers whose mean is a median. Otherwise NaN.
    partners: Array
    #: In base units, where a sum or a formula gave an amount that no float holds exactly.
    amounts: Coded[Fraction | None]
    texts: Coded[str | None]
    citations: Coded[Citation]
    lines: Array
    seconds: Array
    flags: Array
    #: How it came about: a formula, or the events that were counted.
    details: Coded[str]
    #: The labels of the port, module or test whose reading it is.
    parts: Coded[Split]
    #: The UUIDs of the cards that those events happened on.
    event_cards: Coded[tuple[str, ...]]

    @staticmethod
    def of(
        subjects: list[Subject],
        citations: list[Citation],
        amount: Fraction,
        line: int | None = None,
        detail: str = "",
    ) -> "Figures":
        """The same amount for each of these."""
        count, factor = len(subjects), unit_of(citations[0].unit if citations else None).factor
        return Figures(
            Coded.of(subjects),
            Coded.constant((), count),
            repeated(as_float(amount / factor), count),
            repeated(np.nan, count),
            Coded.constant(amount, count),
            Coded.constant(None, count),
            Coded.of(citations),
            repeated(line or 0, count, np.int32),
            repeated(np.nan, count),
            repeated(BOTH_ROLES, count, np.uint8),
            Coded.constant(detail, count),
            Coded.constant((), count),
            Coded.constant((), count),
        )

    def has(self, flag: Flag) -> Mask:
        found: Mask = self.flags & int(flag) != 0
        return found

    def flagged(self, flag: Flag, rows: Mask | bool = True) -> "Figures":
        if not np.any(rows):
            return self
        return replace(self, flags=np.where(rows, self.flags | np.uint8(flag), self.flags))

    def with_role(self, role: int) -> "Figures":
        return replace(self, flags=self.flags & np.uint8(255 - BOTH_ROLES) | np.uint8(role))

    @property
    def tied(self) -> Mask:
        return self.subjects.test(lambda subject: subject.tied)

    def floats(self) -> Floats:
        """In base units. They put values in order; `amount` decides."""
        numbers: Floats = self.numbers
        if not (alone := np.isnan(self.partners)).all():
            numbers = np.where(alone, numbers, numbers / 2 + self.partners / 2)
        with np.errstate(over="ignore"):
            return numbers * self.citations.floats(lambda one: unit_of(one.unit).factor)

    def amount(self, row: Any) -> Fraction:
        """In base units, as exact decimal arithmetic gives it."""
        if (known := self.amounts[row]) is not None:
            return known
        number, partner = exact(self.numbers[row]), self.partners[row]
        if not np.isnan(partner):
            number = (number + exact(partner)) / 2
        return number * unit_of(self.citations[row].unit).factor

    def values(self) -> Coded[Value | None]:
        """As lists and `same` compare them. None where there is no reading."""

        def value(row: int) -> Value | None:
            if np.isnan(self.numbers[row]):
                return self.texts[row]
            return Number(self.amount(row), unit_of(self.citations[row].unit).dimension)

        units = self.citations.map(lambda cited: cited.unit)
        numbers = (_coded(self.numbers), _coded(self.partners))
        alike = Groups.by(*numbers, self.amounts, self.texts, units)
        return Coded(alike.ids, tuple(alike.firsts.tolist())).map(value)

    def shown(self, row: Any) -> str:
        """As it was reported."""
        if (text := self.texts[row]) is not None:
            return text[:100]
        unit = self.citations[row].unit
        return show_value(plain(as_float(self.amount(row) / unit_of(unit).factor)), unit)

    def source(self, row: Any) -> Source:
        cited, seconds = self.citations[row], float(self.seconds[row])
        place = None if np.isnan(seconds) else round(seconds, 3)
        return Source(cited.file, int(self.lines[row]) or None, cited.member, place)

    def name(self, row: Any) -> str:
        return self.subjects[row].named(self.splits[row])


def _coded(numbers: Floats) -> Coded[float]:
    codes, distinct = pd.factorize(numbers, use_na_sentinel=False)
    return Coded(codes, tuple(distinct.tolist()))


def gathered(parts: Iterable[Figures]) -> Figures:
    """Joined. The two largest columns grow in place, so that a fleet's are never held twice."""
    numbers, lines, rest = bytearray(), bytearray(), [NO_FIGURES]
    for part in parts:
        numbers += np.asarray(part.numbers, np.float64).tobytes()
        lines += np.asarray(part.lines, np.int32).tobytes()
        nothing = repeated(0, len(part), np.uint8)
        rest.append(replace(part, numbers=nothing, lines=nothing))
    return replace(
        Figures.join(rest), numbers=np.frombuffer(numbers), lines=np.frombuffer(lines, np.int32)
    )


def as_float(amount: Fraction) -> float:
    return float(max(min(amount, Fraction(10**308)), Fraction(-(10**308))))


NO_FIGURES = Figures.of([], [], Fraction())


class Count(NamedTuple):
    """One counter, or one event, in one run of a burn-in."""

    #: Equal in every run that tells of it.
    key: str
    #: As the run began and ended. For an event, how often `before/` and any of its files have it.
    first: float
    last: float
    rise: float
    #: An event in words, and its time in seconds since 1970 if it has one.
    words: str = ""
    at: int | None = None
    line: int = 0
    #: An event's key without its time.
    kind: str = ""


class Tally(NamedTuple):
    """What one figure is made of, so that it can be added up over a burn-in's runs."""

    subject: Subject
    split: Split
    citation: Citation
    counts: tuple[Count, ...]


@dataclass(frozen=True)
class Measurement:
    """One requirement in one run."""

    figures: Figures
    doubts: tuple[Doubt, ...]
    #: Warnings on the files that it rests on, and readings that were ignored.
    notes: tuple[str, ...] = ()
    #: The outputs that it rests on.
    sources: tuple[Source, ...] = ()
    #: Only in a burn-in, as are the nodes whose `before/` would have shown earlier events.
    tallies: tuple[Tally, ...] = ()
    logged_before: tuple[str, ...] = ()
    #: What the tool reported, where it failed before it gave any figure.
    crashes: tuple[Doubt, ...] = ()
