"""The figures of a stage with a `window`, and what a plan may ask of them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from evidence.metrics import METRICS
from evidence.units import unit_of

if TYPE_CHECKING:
    from evidence.plan.requirement import Requirement
    from evidence.plan.schema import Plan, Stage

AVAILABILITY = "burn_in.availability"
INTERRUPTIONS = "burn_in.interruptions"
LONGEST_STRETCH = "burn_in.longest_stretch"
MTBF = "burn_in.cluster_mtbf"
#: Each figure of the cluster as a whole, with the figure of a node that it is like.
OF_THE_CLUSTER = {
    "burn_in.cluster_availability": AVAILABILITY,
    "burn_in.cluster_interruptions": INTERRUPTIONS,
    "burn_in.cluster_longest_stretch": LONGEST_STRETCH,
    MTBF: MTBF,
}
FIGURES = {AVAILABILITY, INTERRUPTIONS, LONGEST_STRETCH, *OF_THE_CLUSTER}
_LONGEST_WINDOW_DAYS = 366


def is_of_the_cluster(rule: "Requirement") -> bool:
    return rule.metric in OF_THE_CLUSTER or (rule.metric in FIGURES and rule.each == "run")


def faults_in_stage(stage: "Stage") -> Iterator[tuple[str, str]]:
    """Each key that does not go with its window, and why."""
    if stage.window is None:
        return
    if not 1 <= stage.window.amount <= _LONGEST_WINDOW_DAYS * 86400:
        yield "window", f"a `window` lasts from 1 s to {_LONGEST_WINDOW_DAYS} days."
    if stage.repeats > 1:
        yield "repeats", "a stage with a `window` is one test of any number of runs, not repeated."
    if stage.per:
        yield "per", "a stage with a `window` takes all cards of a node at once, so no `per`."
    if stage.cool_down:
        yield "cool_down", "in a stage with a `window`, each pause would be an interruption."


def fault_in(plan: "Plan", rule: "Requirement") -> str | None:
    if rule.metric not in FIGURES:
        return None
    for stage in plan.stages_of(rule):
        if plan.stages[stage].window is None:
            return f"{rule.metric} needs a stage with a `window`, and `{stage}` has none."
        if not plan.gpus_in(stage):
            return f"a node is available by its cards' readings, and stage `{stage}` has no GPUs."
    labels = {*rule.where, *rule.excepted}
    is_split = rule.by or rule.each not in ("node", "run") or "gpus" in rule.compared_between
    is_counted = rule.statistic in ("count", "increase", "share")
    if is_of_the_cluster(rule):
        if is_split or is_counted or labels or rule.across or rule.compared_between:
            return f"{rule.metric} is one figure for all nodes, so it cannot be split or counted."
    elif is_split or is_counted or labels - {"node"}:
        return f"{rule.metric} is one figure for a node, so it cannot be split or counted."
    if rule.relative_to == "baseline" or "runs" in rule.compared_between:
        return f"{rule.metric} is of a whole window, so it is not held against other runs."
    return _fault_in_bounds(plan, rule)


def _fault_in_bounds(plan: "Plan", rule: "Requirement") -> str | None:
    figure = OF_THE_CLUSTER.get(rule.metric, rule.metric)
    if rule.wanted_dimension not in (None, unit_of(METRICS[rule.metric].unit).dimension):
        example = {AVAILABILITY: "`99 %`", INTERRUPTIONS: "`1`, with no unit"}.get(figure, "`24 h`")
        return f"write the bound of {rule.metric} like {example}."
    lower, upper = ["at_least", "above"], ["at_most", "below"]
    right, wrong = (upper, lower) if figure == INTERRUPTIONS else (lower, upper)
    for level in rule.levels:
        if level.bounds and set(level.bounds) <= set(wrong):
            return f"this bound would pass the worst {rule.metric}. Write `{right[0]}`."
    if rule.relative_to or rule.across in ("sum", "count"):
        return None
    tops = [(100 * unit_of("%").factor, "100 %")] if figure == AVAILABILITY else []
    for stage in plan.stages_of(rule) if figure in (LONGEST_STRETCH, MTBF) else ():
        if window := plan.stages[stage].window:
            tops.append((window.amount, f"the window of {window}"))
    for key, bound in (pair for level in rule.levels for pair in level.bounds.items()):
        beyond = f"no window can meet `{key}: {bound}`, since {rule.metric} never"
        if (bound.amount < 0 and key in ("at_most", "equals")) or (
            bound.amount <= 0 and key == "below"
        ):
            return f"{beyond} falls below 0."
        for top, words in tops if key in ("at_least", "above", "equals") else ():
            if bound.amount > top or (key == "above" and bound.amount == top):
                return f"{beyond} exceeds {words}."
    return None


def bounds_the_time(plan: "Plan", stage: str) -> bool:
    """Whether a node that hardly ran in its window would fail."""
    return any(
        OF_THE_CLUSTER.get(rule.metric, rule.metric) in (AVAILABILITY, LONGEST_STRETCH)
        and (rule.at_least or rule.above or rule.equals)
        and not (rule.where or rule.excepted or rule.relative_to or rule.across)
        for rule in plan.requirements_in(stage)
    )
