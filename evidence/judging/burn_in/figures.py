"""The `burn_in.` figures, as a requirement sees them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from evidence.doubts import Doubt, Reason, Source
from evidence.judging.bounds import LOWER_BOUNDS, UPPER_BOUNDS, holds
from evidence.judging.burn_in.course import Course
from evidence.judging.burn_in.parts import Part
from evidence.measuring.figures import NO_FIGURES, Citation, Figures, Flag, Subject
from evidence.metrics import METRICS
from evidence.plan import burn_in
from evidence.plan.requirement import Requirement
from evidence.units import elapsed, unit_of


@dataclass(frozen=True)
class Standing:
    """A node's or the cluster's window, and how sure that is."""

    subject: Subject
    course: Course
    #: None if nothing can be ruled out.
    at_best: Course | None
    #: The run that its figure points to.
    cited: Part
    #: These keep it from passing. They are stated elsewhere.
    is_doubted: bool
    #: These matter only if the figure falls short.
    lacks: Sequence[Doubt] = field(default=())


def figure_of(rule: Requirement, standing: Standing) -> tuple[Figures, list[Doubt]]:
    """One that may yet change fails only if nothing still to come could save it."""
    course, nodes, metric = standing.course, standing.subject.nodes, METRICS[rule.metric]
    if not course.length:
        return NO_FIGURES, []
    amount, lacks = _amount(rule, course), list(standing.lacks)
    if rule.metric == burn_in.MTBF and not course.interruptions and course.has_passed:
        what = f"with no failure in {_lasting(course.available)}, no longer mean time can be shown"
        lacks.append(Doubt(Reason.TOO_FEW_SAMPLES, what, nodes, remedy="Agree a longer window"))
    is_absolute = not (rule.relative_to or rule.across or rule.compared_between)
    if is_absolute and all(holds(level, amount) for level in rule.levels):
        lacks = []
    is_unsure = standing.is_doubted or bool(lacks) or not course.has_passed
    if is_unsure and is_absolute and _is_out_of_reach(rule, standing):
        is_unsure, lacks = False, []
    source = next(iter(standing.cited.uptime.sources), Source(""))
    cited = Citation(standing.cited.run.id, source.file, source.member, metric.unit)
    figures = Figures.of([standing.subject], [cited], amount, detail=_in_words(rule, course))
    return figures.flagged(Flag.PROVISIONAL | Flag.DOUBTED, is_unsure), lacks


def _amount(rule: Requirement, course: Course) -> Fraction:
    """In base units."""
    is_a_share = METRICS[rule.metric].unit == "%"
    return course.figure(rule.metric) * (unit_of("%").factor if is_a_share else 1)


def _is_out_of_reach(rule: Requirement, standing: Standing) -> bool:
    best = standing.at_best
    if best is None or (rule.metric == burn_in.MTBF and not best.interruptions):
        return False
    side = LOWER_BOUNDS if METRICS[rule.metric].better == "higher" else UPPER_BOUNDS
    keys = [key for key in side if key != "equals"]
    for amount in (_amount(rule, standing.course), _amount(rule, best)):
        exactly = rule.bounds.get("equals")
        is_short = exactly and (
            amount < exactly.amount if side is LOWER_BOUNDS else amount > exactly.amount
        )
        if holds(rule, amount, keys) and not is_short:
            return False
    return True


def _in_words(rule: Requirement, course: Course) -> str:
    words = f"available for {_lasting(course.available)} of {_lasting(course.length)}"
    if not course.has_passed:
        words += " so far"
    if burn_in.OF_THE_CLUSTER.get(rule.metric, rule.metric) != burn_in.INTERRUPTIONS:
        count = course.interruptions
        words += f", with {count or 'no'} interruption{'s' if count > 1 else ''}"
    if left_out := course.reached - course.start - course.length:
        words += f"; {_lasting(left_out)} of agreed outage left out"
    return words


def _lasting(milliseconds: int) -> str:
    return elapsed(round(milliseconds / 1000))
