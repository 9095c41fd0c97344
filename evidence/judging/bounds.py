"""Holds figures against a requirement's bounds. Floats screen; near a bound, fractions decide."""

import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from evidence.columns import Floats, Mask
from evidence.doubts import Source
from evidence.judging.evaluation import Row, Shown
from evidence.measuring.figures import Figures, Flag, as_float
from evidence.metrics.spellings import plain_word
from evidence.observations import plain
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


def holds(rule: Requirement, amount: Fraction, keys: Iterable[str] = _HOLDS) -> bool:
    return all(_HOLDS[key](amount, one.amount) for key, one in rule.bounds.items() if key in keys)


def margins_of(rule: Requirement, floats: Any, keys: Iterable[str] = _HOLDS) -> Any:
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


@dataclass(frozen=True)
class Judged:
    row: Row
    #: How far inside its bounds the value is. The least is the worst.
    margin: float = 0


def worst_of(judged: Iterable[Judged]) -> Judged:
    return min(judged, key=lambda one: (one.row.within is not False, one.margin))


@dataclass(frozen=True, eq=False)
class Comparison:
    """Some figures of one stage, as a requirement's bounds see them."""

    rule: Requirement
    stage: str
    figures: Figures
    #: Each run's folder, by its id.
    folders: Mapping[str, str]
    references: References | None = None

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
        has_reference = self.references is not None or not rule.relative_to
        numbers = ~np.isnan(self.floats) & bool(rule.bounds and not rule.across and has_reference)
        return self.figures.has(Flag.JUDGED) & (numbers | (is_text & bool(rule.equals)))

    @cached_property
    def margins(self) -> Floats:
        """Below 0 exactly where a row breaks a bound."""
        figures, wanted = self.figures, plain_word(self.rule.equals)

        def of_text(text: str | None) -> float:
            # A warning is neither a pass nor a failure.
            is_a_warning = (plain_word(text), wanted) == ("warn", "pass")
            return 1 if plain_word(text) == wanted else 0 if is_a_warning else -1

        margins: Floats = margins_of(self.rule, self.floats)
        size = np.abs(self.floats)
        if not np.isnan(figures.partners).all():
            with np.errstate(all="ignore"):  # the two halves of a median may nearly cancel
                size *= np.fmax(
                    np.abs(figures.numbers) / np.abs(figures.numbers + figures.partners), 1
                )
        is_clear = (np.abs(margins) > _CLOSE * size + 1e-300) & np.isfinite(margins)
        is_text = figures.texts.test(lambda text: text is not None)
        close = np.flatnonzero(self.is_bounded & ~is_clear & ~is_text)
        margins[close] = np.where(self._hold_exactly(close), 0, -1e-300)
        if is_text.any():
            margins[is_text] = figures.texts.floats(of_text)[is_text]
        return np.nan_to_num(margins, copy=False)

    def _hold_exactly(self, rows: Any) -> Mask:
        """Rows with equal inputs, such as a fleet's error counts of 0, are decided once."""
        figures, alike = self.figures, np.zeros(len(rows), np.intp)
        inputs = [figures.numbers, figures.partners, figures.amounts.codes, figures.citations.codes]
        for column in (*inputs, *([self.references.numbers] if self.references else [])):
            codes, distinct = pd.factorize(column[rows], use_na_sentinel=False)
            alike = pd.factorize(alike * len(distinct) + codes)[0]
        firsts = rows[np.unique(alike, return_index=True)[1]]
        return np.array([holds(self.rule, self.amount(row)) for row in firsts], bool)[alike]

    def unit(self, row: Any) -> str | None:
        """The bound's unit, else the one that was reported."""
        rule = self.rule
        if self.references and self.references.numbers[row] >= 0:
            return "%"
        absolute = not rule.relative_to and rule.across != "count"
        units = (bound.unit for bound in rule.bounds.values() if absolute and bound.unit)
        return next(units, self.figures.citations[row].unit)

    def as_reported(self, row: Any, amount: Fraction) -> str:
        unit = self.figures.citations[row].unit
        return show_value(in_unit(amount, unit), unit)

    def judged(self, row: Any) -> Judged:
        figures, margin = self.figures, float(self.margins[row])
        within = margin >= 0 if self.is_bounded[row] else None
        if (text := figures.texts[row]) is not None:
            return Judged(self.row(row, value=text, within=within), margin)
        unit, detail = self.unit(row), figures.details[row]
        if (reference := self.reference(row)) is not None:
            value, against = (self.as_reported(row, a) for a in (figures.amount(row), reference))
            detail = "; ".join(filter(None, (f"{value} against a reference of {against}", detail)))
        shown = in_unit(self.amount(row), unit)
        return Judged(self.row(row, value=shown, unit=unit, detail=detail, within=within), margin)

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
        return Row(**(known | fields))
