"""Reduces one subject's series in one run to the values that are judged."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np

from evidence.plan.requirement import Requirement
from evidence.rules import percentiles
from evidence.rules.figures import Point, Reason, Source
from evidence.rules.metrics import RATIOS
from evidence.rules.series import Readings, Series, as_text
from evidence.rules.statistics import exact_sum, ranked, ranks
from evidence.rules.timing import Window
from evidence.units import Unit, exact, unit_of

#: Labels that count through a series, though they do not place it in time.
_SEQUENCE_LABELS = ("epoch", "iter", "iteration", "round", "window")


@dataclass
class Reduction:
    points: list[Point] = field(default_factory=list)
    typical: Fraction | None = None
    typical_source: Source | None = None
    unit: str | None = None
    #: Fixed by the first number that is taken; later ones must agree.
    dimension: str | None = None
    warned: bool = False
    lacks: dict[Reason, tuple[str, Source | None]] = field(default_factory=dict)

    def lack(self, reason: Reason, what: str, source: Source | None = None) -> None:
        self.lacks.setdefault(reason, (what, source))

    def multiply(self, factor: int) -> None:
        self.points = [
            replace(one, amount=one.amount and one.amount * factor) for one in self.points
        ]
        self.typical = self.typical and self.typical * factor

    def settle(self, amount: Fraction, source: Source) -> None:
        self.points.append(Point(source, amount))
        self.typical, self.typical_source = amount, source


def measured_unit(requirement: Requirement, spelling: str | None) -> Unit:
    if spelling is None and requirement.metric in RATIOS and wanted_dimension(requirement):
        return Unit("percent", Fraction(100))
    return unit_of(spelling)


def reduce_values(series: Sequence[Series], window: Window, result: Reduction) -> None:
    """Every statistic but `count` and `increase`."""
    requirement, first = window.requirement, series[0].readings.source(0)
    if (reported := percentiles.as_reported(requirement, series)) is not None:
        if not reported:
            what = f"the tool reports no {requirement.statistic}, and none follows from its others"
            result.lack(Reason.NO_DATA, what, first)
        series, requirement = reported, requirement.model_copy(update={"statistic": "every"})
    measured = measured_series(series, window, result)
    for what in percentiles.shortfalls(requirement, measured):
        result.lack(Reason.TOO_FEW_SAMPLES, what, first)
    last = requirement.statistic == "last"
    parts = _last_readings(measured, window) if last else [one.readings for one in measured]
    _apply_statistic(parts, requirement, result)


def by_identity(series: Iterable[Series]) -> Iterable[list[Series]]:
    same: dict[tuple[Any, ...], list[Series]] = defaultdict(list)
    for one in series:
        same[one.identity].append(one)
    return same.values()


def told_once(series: Iterable[Series]) -> list[Series]:
    """Each part's readings from one output and one moment. A known reading is preferred."""
    kept = []
    for same in by_identity(series):
        one = max(same, key=lambda one: bool(one.readings.known.any()))
        readings, first = one.readings, int(one.readings.known.argmax())
        outputs = [output for output, _ in readings.origins]
        rows = np.array([output is outputs[readings.origin_of[first]] for output in outputs])
        rows = rows[readings.origin_of]
        if not np.isnan(readings.seconds[first]):
            rows &= readings.seconds == readings.seconds[first]
        kept.append(one.keep(rows))
    return kept


def _strands(series: Iterable[Series], requirement: Requirement) -> Iterable[list[Series]]:
    """Series that may take turns to follow one thing, as a job's epochs do."""
    strands: dict[Any, list[Series]] = defaultdict(list)
    for one in series:
        node, card, _ = one.identity
        names = (*requirement.where, "src", "dst")
        strands[node, card, *(one.labels.get(name) for name in names)].append(one)
    return strands.values()


def measured_series(series: Sequence[Series], window: Window, result: Reduction) -> list[Series]:
    """The known readings after warm-up. Notes holes and readings that went missing."""
    measured: list[Series] = []
    for strand in _strands(series, window.requirement):
        taken = len(measured)
        warm_up = dict(zip(map(id, strand), window.warm_up_rows(strand), strict=True))
        for same in by_identity(strand):
            allowed, first = window.max_gap(same), same[0].readings.source(0)
            if not any(one.readings.known.any() for one in same):
                result.lack(Reason.UNAVAILABLE, "the tool reports it as unavailable", first)
            elif allowed is not None and (hole := window.hole(same, allowed)):
                result.lack(Reason.GAP, hole, first)
            for one in same:
                known, skipped = one.readings.known, warm_up[id(one)]
                if not (one.timed and allowed is not None):
                    note_lost_reading(one.readings, result, skipped)
                if known[skipped:].any():
                    measured.append(one.keep(skipped + np.flatnonzero(known[skipped:])))
        if len(measured) == taken and not result.lacks:
            first = strand[0].readings.source(0)
            result.lack(Reason.TOO_FEW_SAMPLES, "no reading is left after warm-up", first)
    return measured


def note_lost_reading(readings: Readings, result: Reduction, skipped: int = 0) -> None:
    """Leading nulls are a tool warming up. A later one hides what happened."""
    known = readings.known
    lost = np.flatnonzero((~known & np.logical_or.accumulate(known))[skipped:])
    if len(lost):
        source = readings.source(skipped + int(lost[0]))
        result.lack(Reason.UNAVAILABLE, "a later reading is unavailable", source)


def _apply_statistic(parts: list[Readings], requirement: Requirement, result: Reduction) -> None:
    parts = [numbers_of(part, requirement, result) for part in parts]
    parts = [part for part in parts if len(part)]
    if not parts:
        return
    readings = Readings.join(parts)
    factors = np.array([float(measured_unit(requirement, u).factor) for _, u in readings.origins])
    order = np.argsort(readings.values * factors[readings.origin_of], kind="stable")

    def nth(place: int) -> Fraction:
        row = order[place]
        return exact(readings.values[row]) * measured_unit(requirement, readings.unit(row)).factor

    def source(place: int) -> Source:
        return readings.source(order[place])

    statistic, count = requirement.statistic, len(readings)
    if statistic in ("every", "last"):
        for place in dict.fromkeys((0, count - 1)):
            result.settle(nth(place), source(place))
        result.typical = ranked("median", count, nth)
        result.typical_source = source(ranks("median", count)[0])
    elif statistic in ("sum", "mean"):
        total = sum(
            exact_sum(readings.values[readings.origin_of == origin])
            * measured_unit(requirement, unit).factor
            for origin, (_, unit) in enumerate(readings.origins)
        )
        result.settle(Fraction(total, count if statistic == "mean" else 1), readings.source(0))
    else:
        result.settle(ranked(statistic, count, nth), source(ranks(statistic, count)[0]))


def _last_readings(series: Sequence[Series], window: Window) -> list[Readings]:
    """Each strand's final reading. Where series end together, or in no known order, each one's."""
    lasts: list[Readings] = []
    for strand in _strands(series, window.requirement):
        placed, summaries = [], defaultdict(list)
        for one in strand:
            end = one.readings[-1:]
            if np.isnan(end.seconds[0]):
                labels = {pair for pair in one.labels.items() if pair[0] not in _SEQUENCE_LABELS}
                summaries[end.outputs[0], frozenset(labels)].append(end)
            else:
                placed.append(end)
        latest = max((end.seconds[0] for end in placed), default=0)
        lasts += (end for end in placed if end.seconds[0] == latest)
        for ends in summaries.values():
            final_line = max(end.lines[0] for end in ends)
            lasts += (end for end in ends if end.lines[0] == final_line)
    return lasts


def numbers_of(readings: Readings, requirement: Requirement, result: Reduction) -> Readings:
    """The readings that are numbers in a fitting unit. Texts go straight into the result."""
    wants_text = requirement.equals is not None and not requirement.bounds
    if readings.values.dtype == object or wants_text:
        readings = _without_texts(readings, requirement, result)
    wanted = wanted_dimension(requirement) if result.dimension is None else result.dimension
    for origin in np.unique(readings.origin_of).tolist():
        output, spelling = readings.origins[origin]
        dimension = measured_unit(requirement, spelling).dimension
        if wanted is None or dimension == wanted:
            result.unit = result.unit or spelling or ("%" if dimension == "percent" else None)
            result.dimension = wanted = dimension
            continue
        rows = readings.origin_of == origin
        against = next(iter(_absolute_bounds(requirement)), result.unit) or "a plain number"
        what = f"it is in {spelling}" if spelling else "it has no unit"
        line = int(readings.lines[rows][0])
        result.lack(Reason.UNIT_MISMATCH, f"{what}, unlike {against}", output.source(line))
        readings = readings[~rows]
    return readings


def _absolute_bounds(requirement: Requirement) -> list[str]:
    fixed = wanted_dimension(requirement) is not None
    return [f"the bound of {bound}" for bound in requirement.bounds.values() if fixed]


def wanted_dimension(requirement: Requirement) -> str | None:
    """The dimension that the bounds demand; None if any will do."""
    bounds = list(requirement.bounds.values())
    if requirement.relative_to or requirement.across == "count" or not bounds:
        return None
    # Zero is zero in any unit.
    return bounds[0].dimension if any(bound.unit or bound.amount for bound in bounds) else None


def _without_texts(readings: Readings, requirement: Requirement, result: Reduction) -> Readings:
    compares_text = requirement.statistic in ("every", "last") and not (
        requirement.bounds.keys() - {"equals"}
        or requirement.spread
        or requirement.across
        or requirement.relative_to
    )
    numbers = np.full(len(readings), np.nan)
    seen = {as_text(point.text) for point in result.points}
    for row, value in enumerate(readings.values.tolist()):
        truth_as_number = isinstance(value, bool) and (requirement.bounds or not compares_text)
        number = type(value) in (int, float) and (requirement.bounds or not requirement.equals)
        if truth_as_number or number:
            numbers[row] = value
        else:
            if as_text(requirement.equals) in ("true", "false") and value in (0, 1):
                value = bool(value)
            text = as_text(value)
            if text == "skip":
                result.lack(Reason.NOT_TESTED, "the test was skipped", readings.source(row))
            elif not compares_text:
                what = f"“{str(value)[:60]}” is not a number"
                result.lack(Reason.UNIT_MISMATCH, what, readings.source(row))
            elif text not in seen:
                seen.add(text)
                result.warned |= text == "warn"
                shown = value if isinstance(value, str) else text
                result.points.append(Point(readings.source(row), text=shown))
    numeric = replace(readings, values=numbers)
    return numeric[numeric.known]
