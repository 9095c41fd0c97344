"""Holds figures against a requirement's bounds."""

import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from evidence.observations import plain
from evidence.plan.requirement import Requirement
from evidence.rules.figures import Figure, Point, Source
from evidence.rules.results import Row, Shown, show_value
from evidence.rules.series import as_text
from evidence.rules.standing import Standing, State
from evidence.rules.statistics import of_amounts
from evidence.units import unit_of

_HOLDS = {
    "at_least": operator.ge,
    "above": operator.gt,
    "at_most": operator.le,
    "below": operator.lt,
    "equals": operator.eq,
}
LOWER_BOUNDS = ("at_least", "above", "equals")
UPPER_BOUNDS = ("at_most", "below", "equals")


@dataclass(frozen=True)
class Entry:
    """A figure with the run that it came from, and what it is a percentage of, if anything."""

    run: Standing
    figure: Figure
    reference: Fraction | None = None

    @property
    def is_reliable(self) -> bool:
        return self.run.state is State.VALID and self.figure.tied and self.figure.sound

    def judged(self, amount: Fraction) -> Fraction:
        return amount if self.reference is None else 100 * amount / self.reference

    def amounts(self) -> list[Fraction]:
        return [self.judged(p.amount) for p in self.figure.points if p.amount is not None]


@dataclass(frozen=True)
class Judged:
    row: Row
    #: How far inside its bounds the value is, in base units. The least is the worst.
    margin: Fraction = Fraction()


def locate(run: Standing, source: Source | None) -> dict[str, Any]:
    """The fields that point at a raw line."""
    if source is None:
        return {"run": run.id}
    artifact = "/".join(filter(None, (run.summary.folder, source.file)))
    return {"run": run.id, "artifact": artifact, **vars(source)}


def in_unit(amount: Fraction, unit: str | None) -> Shown:
    try:
        return plain(float(amount / unit_of(unit).factor))
    except OverflowError:
        return None


def row_of(entry: Entry, source: Source, **fields: Any) -> Row:
    figure = entry.figure
    known = {
        **locate(entry.run, source),
        **vars(figure.subject),
        "stage": entry.run.stage,
        "subject": figure.name,
        "labels": dict(figure.split),
        "nodes": figure.nodes,
        "detail": figure.detail,
        "runs": (entry.run.id,),
    }
    return Row(**(known | fields))


def check(
    requirement: Requirement, amount: Fraction, keys: Iterable[str] = _HOLDS
) -> tuple[bool, Fraction]:
    """Whether an amount keeps these bounds, and its margin to the nearest."""
    bounds = {key: b.amount for key, b in requirement.bounds.items() if key in keys}
    margins = [amount - bound for key, bound in bounds.items() if key in LOWER_BOUNDS]
    margins += [bound - amount for key, bound in bounds.items() if key in UPPER_BOUNDS]
    within = all(_HOLDS[key](amount, bound) for key, bound in bounds.items())
    return within, min(margins, default=Fraction())


def shown_unit(requirement: Requirement, entry: Entry) -> str | None:
    """The bound's unit, else the one that was reported."""
    if entry.reference is not None:
        return "%"
    absolute = not requirement.relative_to and requirement.across != "count"
    units = (bound.unit for bound in requirement.bounds.values() if absolute and bound.unit)
    return next(units, entry.figure.unit)


def judge_entry(requirement: Requirement, entry: Entry) -> Judged | None:
    """One row for a subject in a run: its worst value. None if it has no value."""
    candidates = [_judge_point(requirement, entry, point) for point in entry.figure.points]
    figure = entry.figure
    if candidates and not requirement.bounds and figure.typical is not None:
        source = figure.typical_source or figure.points[0].source
        return _judge_point(requirement, entry, Point(source, figure.typical))
    return worst_of(candidates) if candidates else None


def worst_of(judged: Sequence[Judged]) -> Judged:
    return min(judged, key=lambda one: (one.row.within is not False, one.margin))


def _judge_point(requirement: Requirement, entry: Entry, point: Point) -> Judged:
    if point.amount is None:
        text, wanted = as_text(point.text), as_text(requirement.equals)
        # A warning is neither a pass nor a failure.
        warned = (text, wanted) == ("warn", "pass")
        matches = (text == wanted or warned) if requirement.equals else None
        return Judged(
            row_of(entry, point.source, value=point.text, within=matches), -Fraction(warned)
        )
    amount, unit, detail = (
        entry.judged(point.amount),
        shown_unit(requirement, entry),
        entry.figure.detail,
    )
    within, margin = check(requirement, amount)
    if entry.reference is not None:
        own, other = (
            show_value(in_unit(value, entry.figure.unit), entry.figure.unit)
            for value in (point.amount, entry.reference)
        )
        detail = "; ".join(filter(None, (f"{own} against a reference of {other}", detail)))
    unreferenced = requirement.relative_to and entry.reference is None
    bounded = requirement.bounds and not requirement.across and not unreferenced
    value = in_unit(amount, unit)
    row = row_of(
        entry,
        point.source,
        value=value,
        unit=unit,
        detail=detail,
        within=within if bounded else None,
    )
    return Judged(row, margin)


def judge_across(
    requirement: Requirement, entries: Sequence[Entry], unknown: int, nodes: tuple[str, ...]
) -> Iterator[Judged]:
    """The fleet's statistic over each subject's worst figure, for entries of one split.

    While `unknown` subjects have no figure, it fails only if no value of theirs could save it.
    """
    assert requirement.across
    by_subject: dict[Any, list[tuple[Fraction, Entry]]] = {}
    for entry in entries:
        by_subject.setdefault(entry.figure.subject, []).extend((a, entry) for a in entry.amounts())
    sides = []
    for keys, pick, best_case in ((LOWER_BOUNDS, min, math.inf), (UPPER_BOUNDS, max, -math.inf)):
        if requirement.bounds and not requirement.bounds.keys() & keys:
            continue
        picked = [pick(found, key=lambda pair: pair[0]) for found in by_subject.values()]
        amounts: list[Fraction | float] = [amount for amount, _ in picked]
        amount = Fraction(of_amounts(requirement.across, amounts))
        within, margin = check(requirement, amount, keys)
        if unknown and not within:
            adds_up = requirement.across in ("sum", "mean") and best_case < 0
            hoped = of_amounts(
                requirement.across, amounts + [Fraction() if adds_up else best_case] * unknown
            )
            saved = not math.isfinite(hoped) or check(requirement, Fraction(hoped), keys)[0]
            within = saved or (requirement.across == "count" and best_case > 0)
        _, nearest = min(picked, key=lambda pair: abs(pair[0] - amount))
        unit = None if requirement.across == "count" else shown_unit(requirement, nearest)
        row = row_of(
            nearest,
            nearest.figure.points[0].source,
            node=None,
            gpu=None,
            src=None,
            dst=None,
            subject=f"{requirement.across} of {len(picked)} subjects",
            kind="across",
            value=in_unit(amount, unit),
            unit=unit,
            nodes=nodes,
            within=None if not requirement.bounds or (unknown and within) else within,
            runs=tuple(dict.fromkeys(entry.run.id for _, entry in picked)),
        )
        sides.append(Judged(row, margin))
    yield worst_of(sides)
