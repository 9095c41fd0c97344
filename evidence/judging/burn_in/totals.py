"""A burn-in is one test, so its errors add up over its runs and the time between them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from evidence.columns import Coded, combined
from evidence.judging.burn_in.parts import Part
from evidence.judging.burn_in.windows import NodeWindow
from evidence.judging.evaluation import State
from evidence.measuring.burn_in.uptime import broke_off
from evidence.measuring.counting import in_words
from evidence.measuring.figures import Count, Figures, Flag, Tally
from evidence.plan.requirement import Requirement
from evidence.units import exact

#: `dmesg -T` works its times out afresh, so two logs may round one event differently.
_DRIFTS = (0, -1, 1)


def totals_of(rule: Requirement, window: NodeWindow) -> Iterator[tuple[str, Figures]]:
    """By run, the figures that it raises above its own: the window's total up to then."""
    adder = _Counters() if rule.statistic == "increase" else _Events(window)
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
                adder.know(tally, part)
            elif total := adder.add(tally, part, follows=follows, overlaps=overlaps):
                yield part.run.id, _as_figure(tally, *total)
        if counts:
            previous = part


def with_totals(figures: Figures, totals: list[Figures]) -> Figures:
    """Each in place of the run's own, unless that is higher."""
    for total in totals:
        figure = total.subjects[0], total.splits[0]
        is_own = combined(figures.subjects, figures.splits).test(figure.__eq__)
        judged = figures.floats()[is_own & figures.has(Flag.JUDGED)]
        if not (judged >= total.floats()[0]).any():
            figures = Figures.join([figures.take(~is_own), total])
    return figures


def _as_figure(tally: Tally, amount: Fraction, detail: str, line: int) -> Figures:
    figure = Figures.of([tally.subject], [tally.citation], amount, line, detail)
    return replace(figure, splits=Coded.constant(tally.split, 1))


class _Counters:
    def __init__(self) -> None:
        self._last: dict[str, float] = {}
        self._risen: dict[str, Fraction] = {}

    def know(self, tally: Tally, part: Part) -> None:
        self._last |= {count.key: count.last for count in tally.counts}

    def add(
        self, tally: Tally, part: Part, *, follows: bool, overlaps: bool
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

    def __init__(self, window: NodeWindow) -> None:
        self._window = window
        self._known: dict[tuple[object, ...], float] = {}
        #: The key of each timed event, by its kind and its time.
        self._keys: dict[tuple[str, int], str] = {}
        self._totals: dict[tuple[object, ...], Fraction] = {}
        self._words: dict[tuple[object, ...], Counter[str]] = {}

    def know(self, tally: Tally, part: Part) -> None:
        """Of a run that does not count. It must not take the window's events with it."""
        is_apart = part.end <= self._window.course.start or part.run.state is State.REPLACED
        apart = (one for one in tally.counts if one.at is None or (one.rise and is_apart))
        self._news(tally._replace(counts=tuple(apart)))

    def _news(self, tally: Tally) -> list[tuple[Count, Fraction]]:
        """Each event, with how often it is told for the first time."""
        found = []
        for count, name in zip(tally.counts, self._names(tally.counts), strict=True):
            # An event with a stamp is the same one under whichever name a run has for its card.
            key = (name, tally.split, tally.subject.key if not count.words else None)
            known = self._known.get(key, 0)
            self._known[key] = max(known, count.last)
            found.append((count, exact(self._known[key]) - exact(known)))
        return found

    def _names(self, counts: Sequence[Count]) -> list[str]:
        """The key under which each was first told. One log's events are all different."""
        taken = {count.key for count in counts}
        names = []
        for count in counts:
            name = count.key
            if count.at is not None:
                near = (self._keys.get((count.kind, count.at + drift)) for drift in _DRIFTS)
                free = (one for one in near if one == count.key or one not in taken)
                name = next(filter(None, free), count.key)
                taken.add(name)
                self._keys.setdefault((count.kind, count.at), name)
            names.append(name)
        return names

    def _is_the_windows(self, count: Count, part: Part, *, follows: bool) -> bool:
        if count.rise:
            return True
        if count.at is None:
            return follows
        # The first snapshot is older than the window, whatever the node's clock says.
        is_older = count.first > 0 and part is self._window.parts[0]
        return count.at * 1000 >= self._window.course.start and not is_older

    def add(
        self, tally: Tally, part: Part, *, follows: bool, overlaps: bool
    ) -> tuple[Fraction, str, int] | None:
        figure, line = (tally.subject.key, tally.split), None
        words = self._words.setdefault(figure, Counter())
        for count, new in self._news(tally):
            if new and self._is_the_windows(count, part, follows=follows):
                self._totals[figure] = self._totals.get(figure, Fraction()) + new
                line = line or count.line
                if count.words:
                    words[count.words] += int(new)
        if line is None:
            return None
        detail = ": ".join(filter(None, ("since the window opened", in_words(words))))
        return self._totals[figure], detail, line
