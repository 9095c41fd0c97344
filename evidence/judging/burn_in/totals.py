"""A burn-in is one test, so its errors add up over its runs and the time between them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from evidence.columns import Coded, combined
from evidence.judging.burn_in.windows import NodeWindow, Part
from evidence.measuring.burn_in.uptime import broke_off
from evidence.measuring.counting import in_words
from evidence.measuring.figures import Count, Figures, Tally
from evidence.plan.requirement import Requirement
from evidence.units import exact


def totals_of(rule: Requirement, window: NodeWindow) -> Iterator[tuple[str, Figures]]:
    """By run, the figures that it raises above its own: the window's total up to then."""
    adder = _Counters() if rule.statistic == "increase" else _Events()
    previous: Part | None = None
    for part in window.everything:
        counts = window.counts(part)
        # What happened since the previous run is the test's, unless that run ended the test.
        follows = previous is not None and (
            previous.end < window.course.end or broke_off(previous.run.measured.run, window.stage)
        )
        overlaps = previous is not None and part.start < previous.end
        tallies = part.run.measured.measurements[rule.id].tallies
        for tally in (one for one in tallies if one.subject.nodes[:1] == (window.node,)):
            if not counts:
                adder.know(tally)
            elif total := adder.add(tally, window, follows=follows, overlaps=overlaps):
                yield part.run.id, _as_figure(tally, *total)
        if counts:
            previous = part


def with_totals(figures: Figures, totals: list[Figures]) -> Figures:
    """Each in place of the run's own, unless that is higher."""
    for total in totals:
        figure = total.subjects[0], total.splits[0]
        is_own = combined(figures.subjects, figures.splits).test(figure.__eq__)
        if not (figures.floats()[is_own] >= total.floats()[0]).any():
            figures = Figures.join([figures.take(~is_own), total])
    return figures


def _as_figure(tally: Tally, amount: Fraction, detail: str, line: int) -> Figures:
    figure = Figures.of([tally.subject], [tally.citation], amount, line, detail)
    return replace(figure, splits=Coded.constant(tally.split, 1))


class _Counters:
    def __init__(self) -> None:
        self._last: dict[str, float] = {}
        self._risen: dict[str, Fraction] = {}

    def know(self, tally: Tally) -> None:
        self._last |= {count.key: count.last for count in tally.counts}

    def add(
        self, tally: Tally, window: NodeWindow, *, follows: bool, overlaps: bool
    ) -> tuple[Fraction, str, int] | None:
        totals = []
        for count in tally.counts:
            last = self._last.get(count.key) if follows else None
            has_moved = count.rise or last not in (None, count.first)
            if has_moved and (rise := _rise(count, last, overlaps=overlaps)):
                self._risen[count.key] = self._risen.get(count.key, Fraction()) + rise
                totals.append(self._risen[count.key])
            is_behind = overlaps and last is not None and last > count.last
            if not is_behind:
                self._last[count.key] = count.last
        return (max(totals), "since the window opened", 0) if totals else None


def _rise(count: Count, last: float | None, *, overlaps: bool) -> Fraction:
    if last is None:
        return exact(count.rise)
    if overlaps:
        return max(exact(count.last) - exact(last), Fraction())
    # One that fell was set back by a restart, and has counted from nothing since.
    before = exact(count.first) - exact(last) if count.first >= last else exact(count.first)
    return before + exact(count.rise)


class _Events:
    """Logs repeat what earlier ones told, and each event counts once."""

    def __init__(self) -> None:
        self._known: dict[tuple[object, ...], float] = {}
        self._totals: dict[tuple[object, ...], Fraction] = {}
        self._words: dict[tuple[object, ...], Counter[str]] = {}

    def know(self, tally: Tally) -> None:
        for count in tally.counts:
            self._news(tally, count)

    def _news(self, tally: Tally, count: Count) -> Fraction:
        # An event with a stamp is the same one under whichever name a run has for its card.
        key = (count.key, tally.split, tally.subject.key if not count.words else None)
        known = self._known.get(key, 0)
        self._known[key] = max(known, count.last)
        return exact(self._known[key]) - exact(known)

    def add(
        self, tally: Tally, window: NodeWindow, *, follows: bool, overlaps: bool
    ) -> tuple[Fraction, str, int] | None:
        figure, line = (tally.subject.key, tally.split), None
        words = self._words.setdefault(figure, Counter())
        for count in tally.counts:
            new = self._news(tally, count)
            is_since = follows and (count.at is None or count.at * 1000 >= window.course.start)
            if new and (count.rise or is_since):
                self._totals[figure] = self._totals.get(figure, Fraction()) + new
                line = line or count.line
                if count.words:
                    words[count.words] += int(new)
        if line is None:
            return None
        detail = ": ".join(filter(None, ("since the window opened", in_words(words))))
        return self._totals[figure], detail, line
