"""Holds figures against a requirement's bounds. Floats screen; near a bound, fractions decide."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from evidence.columns import Coded, Floats, Mask
from evidence.doubts import Source
from evidence.hosts import name_some
from evidence.judging.evaluation import Row, Shown
from evidence.measuring.figures import Figures, Flag, as_float, part_words
from evidence.metrics.spellings import plain_word
from evidence.observations import plain
from evidence.plan.criteria import Criteria
from evidence.plan.requirement import Requirement
from evidence.units import show_value, unit_of

_HOLDS = {
    "at_least": operator.ge,
    "above": operator.gt,
    "at_most": operator.le,
    "below": operator.lt,
    "equals": operator.eq,
}
LOWER_BOUNDS = ("at_least", "above", "equals")
UPPER_BOUNDS = ("at_most", "below", "equals")
#: Far wider than any error of the floats.
_CLOSE = 1e-9


def holds(rule: Criteria, amount: Fraction, keys: Iterable[str] = _HOLDS) -> bool:
    return all(_HOLDS[key](amount, one.amount) for key, one in rule.bounds.items() if key in keys)


def margins_of(rule: Criteria, floats: Any, keys: Iterable[str] = _HOLDS) -> Any:
    """How far inside the nearest bound each value lies. The least is the worst."""
    margins = np.full(np.shape(floats), np.inf if rule.bounds else 0)
    for key in rule.bounds.keys() & set(keys):
        above = floats - as_float(rule.bounds[key].amount)
        if key in LOWER_BOUNDS:
            margins = np.minimum(margins, above)
        if key in UPPER_BOUNDS:
            margins = np.minimum(margins, -above)
    return margins


def in_unit(amount: Fraction, unit: str | None) -> Shown:
    try:
        return plain(float(amount / unit_of(unit).factor))
    except OverflowError:
        return None


def locate(run: str, folder: str, source: Source | None) -> dict[str, Any]:
    """The fields that point at a raw line."""
    if source is None:
        return {"run": run}
    return {"run": run, "artifact": "/".join(filter(None, (folder, source.file))), **vars(source)}


@dataclass(frozen=True, eq=False)
class References:
    """What each row is a percentage of."""

    #: For each row, the number of its reference, or -1 if it has none.
    numbers: Any
    floats: Floats
    amount: Callable[[int], Fraction]


@dataclass(frozen=True, eq=False)
class Agreement:
    """What `same` finds."""

    #: The rows whose value is not the most common one.
    differs: Mask
    #: For each row, what it differs from.
    details: Coded[str]


@dataclass(frozen=True)
class Judged:
    row: Row
    #: How far inside its bounds the value is. The least is the worst.
    margin: float = 0


def worst_of(judged: Iterable[Judged]) -> Judged:
    return min(
        judged, key=lambda one: (one.row.within is not False, not one.row.warned, one.margin)
    )


@dataclass(frozen=True, eq=False)
class Comparison:
    """Some figures of one stage, as a requirement's bounds see them."""

    rule: Requirement
    #: The rule's own, or its `warn`.
    criteria: Criteria
    stage: str
    figures: Figures
    #: Each run's folder, by its id.
    folders: Mapping[str, str]
    references: References | None = None
    agreement: Agreement | None = None

    @cached_property
    def floats(self) -> Floats:
        """In base units, or in per cent of the reference. NaN for a text or with no reference."""
        if self.references is None:
            return self.figures.floats()
        references = np.append(self.references.floats, np.nan)[self.references.numbers]
        with np.errstate(all="ignore"):
            percentages: Floats = 100 * self.figures.floats() / references
        return percentages

    def reference(self, row: Any) -> Fraction | None:
        number = self.references.numbers[row] if self.references else -1
        return self.references.amount(int(number)) if self.references and number >= 0 else None

    def amount(self, row: Any) -> Fraction:
        amount, reference = self.figures.amount(row), self.reference(row)
        return amount if reference is None else 100 * amount / reference

    @cached_property
    def is_bounded(self) -> Mask:
        """The rows that have a bound to be held against."""
        rule, is_text = self.rule, self.figures.texts.test(lambda text: text is not None)
        criteria = self.criteria
        has_reference = self.references is not None or not rule.relative_to
        numbers = ~np.isnan(self.floats) & bool(
            criteria.bounds and not rule.across and has_reference
        )
        any_value = bool(criteria.names_values or self.agreement)
        is_judged = self.figures.has(Flag.JUDGED) & ~self.figures.has(Flag.PROVISIONAL)
        return is_judged & (numbers | (is_text & bool(criteria.equals)) | any_value)

    @cached_property
    def margins(self) -> Floats:
        """Below 0 exactly where a row breaks a bound."""
        figures, criteria, margins = self.figures, self.criteria, self._numeric_margins()
        if (is_text := figures.texts.test(lambda text: text is not None)).any():
            margins[is_text] = figures.texts.floats(self._margin_of_text)[is_text]
        if criteria.names_values:
            refused = figures.values().test(lambda one: one is None or not criteria.admits(one))
            margins[refused & (margins >= 0)] = -1
        if self.agreement:
            margins[self.agreement.differs & (margins >= 0)] = -1
        return np.nan_to_num(margins, copy=False)

    def _margin_of_text(self, text: str | None) -> float:
        if text is None or not self.criteria.admits(text):
            return -1
        return 0 if plain_word(text) == "warn" else 1

    def _numeric_margins(self) -> Floats:
        figures = self.figures
        margins: Floats = margins_of(self.criteria, self.floats)
        size = np.abs(self.floats)
        if not np.isnan(figures.partners).all():
            with np.errstate(all="ignore"):  # the two halves of a median may nearly cancel
                size *= np.fmax(
                    np.abs(figures.numbers) / np.abs(figures.numbers + figures.partners), 1
                )
        is_clear = (np.abs(margins) > _CLOSE * size + 1e-300) & np.isfinite(margins)
        is_text = figures.texts.test(lambda text: text is not None)
        close = np.flatnonzero(self.is_bounded & ~is_clear & ~is_text)
        if len(close):
            margins[close] = np.where(self._hold_exactly(close), 0, -1e-300)
        return margins

    def _hold_exactly(self, rows: Any) -> Mask:
        """Rows with equal inputs, such as a fleet's error counts of 0, are decided once."""
        figures, alike = self.figures, np.zeros(len(rows), np.intp)
        units = figures.citations.map(lambda cited: cited.unit)
        inputs = [figures.numbers, figures.partners, figures.amounts.codes, units.codes]
        for column in (*inputs, *([self.references.numbers] if self.references else [])):
            codes, distinct = pd.factorize(column[rows], use_na_sentinel=False)
            alike = pd.factorize(alike * len(distinct) + codes)[0]
        firsts = rows[np.unique(alike, return_index=True)[1]]
        return np.array([holds(self.criteria, self.amount(row)) for row in firsts], bool)[alike]

    def unit(self, row: Any) -> str | None:
        """The bound's unit, else the one that was reported."""
        rule = self.rule
        if self.references and self.references.numbers[row] >= 0:
            return "%"
        absolute = not rule.relative_to and rule.across != "count"
        units = (bound.unit for bound in rule.limits if absolute and bound.unit)
        return next(units, self.figures.citations[row].unit)

    def shown(self, row: Any) -> tuple[Shown, str | None]:
        """What is held against the bound, and its unit."""
        if (text := self.figures.texts[row]) is not None:
            return text, None
        unit = self.unit(row)
        return in_unit(self.amount(row), unit), unit

    def in_reported_unit(self, row: Any, amount: Fraction) -> tuple[Shown, str | None]:
        unit = self.figures.citations[row].unit
        return in_unit(amount, unit), unit

    def as_reported(self, row: Any, amount: Fraction) -> str:
        return show_value(*self.in_reported_unit(row, amount))

    def judged(self, row: Any, also_broken: Sequence[int] = ()) -> Judged:
        """`also_broken` are the same figure's other rows that break a bound."""
        figures, margin = self.figures, float(self.margins[row])
        within = margin >= 0 if self.is_bounded[row] else None
        details = [part_words(figures.parts[row]), figures.details[row]]
        if (reference := self.reference(row)) is not None:
            own, against = (self.as_reported(row, a) for a in (figures.amount(row), reference))
            details.insert(1, f"{own} against a reference of {against}")
        details.append(self._other_parts(row, also_broken))
        if self.agreement:
            details.append(self.agreement.details[row])
        value, unit = self.shown(row)
        judged = self.row(
            row,
            value=value,
            unit=unit,
            reference=None if reference is None else self.in_reported_unit(row, reference),
            labels=dict(figures.splits[row] + figures.parts[row]),
            detail="; ".join(filter(None, details)),
            within=within,
            warned=bool(within and figures.flags[row] & Flag.WARNED.value),
        )
        return Judged(judged, margin)

    def _other_parts(self, row: Any, others: Sequence[int]) -> str:
        figures = self.figures
        by_part = {figures.parts[other]: other for other in others}
        words = [
            f"{part_words(part)} ({figures.shown(other)})"
            for part, other in by_part.items()
            if part and part != figures.parts[row]
        ]
        return f"also {name_some(words)}" if words else ""

    def row(self, row: Any, **fields: Any) -> Row:
        figures = self.figures
        subject, split, run = figures.subjects[row], figures.splits[row], figures.citations[row].run
        known = {
            **locate(run, self.folders[run], figures.source(row)),
            "node": subject.node,
            "gpu": subject.gpu,
            "src": subject.src,
            "dst": subject.dst,
            "stage": self.stage,
            "subject": subject.named(split),
            "labels": dict(split),
            "nodes": subject.nodes,
            "detail": figures.details[row],
            "event_cards": figures.event_cards[row],
            "runs": (run,),
        }
        return _lean(Row(**(known | fields)))


def _lean(row: Row) -> Row:
    """Two thirds of a row is pydantic's set of its fields' names. Frozen rows can share that."""
    object.__setattr__(row, "__pydantic_fields_set__", _names(frozenset(row.model_fields_set)))
    return row


@cache
def _names(names: frozenset[str]) -> set[str]:
    return set(names)
