"""A burn-in is one test, so its load is weighed over the time in which the node was available."""

from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction

from evidence import spans
from evidence.judging.bounds import holds
from evidence.judging.burn_in.parts import Part
from evidence.judging.burn_in.windows import NodeWindow
from evidence.measuring.figures import Figures, Flag
from evidence.measuring.subjects import of_node
from evidence.measuring.validity import LOAD
from evidence.plan.requirement import Requirement
from evidence.spans import Span
from evidence.units import elapsed, unit_of


def is_weighed(rule: Requirement) -> bool:
    is_counted = rule.statistic in ("count", "increase", "share")
    is_split = rule.by or rule.subjects != "node" or "runs" in rule.compared_between
    return rule.metric == LOAD and not (is_counted or is_split)


def weighed_load(
    rule: Requirement, window: NodeWindow, *, is_unsure: bool
) -> Iterator[tuple[str, Figures | None]]:
    """The runs whose own figure gives way. One of them carries the window's in its place."""
    parts = [part for part in window.parts if part.uptime.loads and _is_in_earnest(part)]
    measured, idle = _times(window, parts)
    carriers = [part for part in parts if len(_own_figures(rule, part))]
    if not (measured and carriers):
        return
    cited = max(carriers, key=lambda p: (not window.is_a_false_start(p), idle[p.run.id]))
    share, at_best = (
        100 * (1 - Fraction(idle.total(), whole)) * unit_of("%").factor
        for whole in (measured, max(window.length, measured))
    )
    loaded, whole = (elapsed(round(one / 1000)) for one in (measured - idle.total(), measured))
    citation = _own_figures(rule, cited).citations[0]
    figure = Figures.of([of_node(window.node)], [citation], share, detail=f"{loaded} of {whole}")
    if is_unsure:
        is_compared = bool(rule.relative_to or rule.across or rule.compared_between)
        can_be_saved = not holds(rule, share) and holds(rule, at_best, ("at_least", "above"))
        figure = figure.flagged(Flag.DOUBTED).flagged(Flag.PROVISIONAL, is_compared or can_be_saved)
    for part in carriers:
        yield part.run.id, figure if part is cited else None


def _is_in_earnest(part: Part) -> bool:
    """Other runs are held against the plan one by one, for people to see."""
    return not (part.run.measured.run.rehearsal or part.run.measured.run.diagnosis)


def _own_figures(rule: Requirement, part: Part) -> Figures:
    figures = part.run.measured.measurements[rule.id].figures
    is_own = figures.subjects.test(of_node(part.uptime.node).__eq__)
    return figures.take(is_own & figures.has(Flag.JUDGED))


def _times(window: NodeWindow, parts: Sequence[Part]) -> tuple[int, Counter[str]]:
    """How much of the window was measured, and how much of that was idle in each run."""
    left: list[Span] = [(window.course.start, window.course.end)]
    measured, idle = 0, Counter[str]()
    for part in parts:
        pieces = [(part.start + one.start, part.start + one.end) for one in part.uptime.loads]
        for (start, end), load in zip(pieces, part.uptime.loads, strict=True):
            counted = spans.length(spans.within(left, start, end))
            measured += counted
            idle[part.run.id] += max(counted - counted * load.loaded // (end - start), 0)
        left = spans.without(left, spans.joined(pieces))
    return measured, idle
