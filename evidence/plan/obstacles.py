"""Rules that no tool's output can pass. A table may still report any metric, in any unit."""

from collections.abc import Container, Iterator
from difflib import get_close_matches
from fractions import Fraction

from evidence.metrics import METRICS, Kind
from evidence.metrics.values import Number, is_listed
from evidence.plan.analyses import YIELDS
from evidence.plan.choices import impossible_choices
from evidence.plan.requirement import VALUE, Requirement
from evidence.plan.schema import Plan
from evidence.plan.wording import metric_title, title_and_id
from evidence.units import unit_of

#: Tools print these without their unit.
_ALSO_PLAIN = ("ratio", "IOPS")


def obstacles(plan: Plan) -> list[str]:
    return [*misspelt_metrics(plan), *unfit_bounds(plan)]


def known_metrics(plan: Plan) -> set[str]:
    """Those that a reader, an analysis, a pattern or a person supplies."""
    return (
        {"attested", *METRICS}
        | {metric for one in plan.analyses for metric in YIELDS[one.kind]}
        | {pattern.metric for pattern in plan.patterns}
    )


def misspelt_metrics(plan: Plan, read: Container[str] = ()) -> Iterator[str]:
    """A metric of which values were `read` is the plan's own, however like another it looks."""
    known = known_metrics(plan)
    for rule in plan.requirements:
        if rule.metric in known or rule.metric in read:
            continue
        for meant in get_close_matches(rule.metric, sorted(known), n=1, cutoff=0.82):
            yield f"{rule.id}: no tool reports “{rule.metric}”. Did you mean {title_and_id(meant)}?"


def unfit_bounds(plan: Plan) -> Iterator[str]:
    patterns = {pattern.metric for pattern in plan.patterns}
    for rule in plan.requirements:
        if rule.metric not in patterns and (why := misfit(rule)):
            yield f"{rule.id} cannot pass: {why}"
        elif _lacks_a_named_log(plan, rule):
            yield (
                f"{rule.id} cannot pass: to show that nothing happened, its line pattern must "
                "name the files that would have shown it."
            )


def misfit(rule: Requirement) -> str | None:
    """Why no tool's reading of its metric could pass it."""
    if rule.metric in METRICS and (why := next(impossible_choices(rule), None) or _misfit(rule)):
        return f"“{metric_title(rule.metric)}” {why.replace('degC', '°C')}."
    return None


def _lacks_a_named_log(plan: Plan, rule: Requirement) -> bool:
    own = [pattern for pattern in plan.patterns if pattern.metric == rule.metric]
    wants_none = rule.statistic == "count" and not (rule.needs_some or rule.informational)
    if not (own and wants_none) or rule.metric in METRICS:
        return False
    return all(pattern.event and not pattern.files for pattern in own)


def _misfit(rule: Requirement) -> str | None:
    metric, wanted = METRICS[rule.metric], rule.wanted_dimension
    lists = [rule.where.get(VALUE, ()), rule.excepted.get(VALUE, ()), rule.matching]
    is_counted = rule.statistic in ("count", "share")
    for level in () if is_counted else rule.levels:
        lists += [level.one_of, level.none_of]
        if level.equals and not level.bounds and metric.unit and metric.kind is Kind.GAUGE:
            return f"is a number, and never equals the text “{level.equals}”"
        if level.bounds_versions and metric.unit:
            return f"is measured in a unit such as {metric.unit}, and is no version"
    if metric.unit and metric.unit not in _ALSO_PLAIN:
        reading = Number(Fraction(1), unit_of(metric.unit).dimension)
        for entries in (one for one in lists if one and is_listed(reading, one) is None):
            return f"is measured in a unit such as {metric.unit}, and its list has {entries[0]}"
    if wanted is None or is_counted:
        return None
    bound = rule.limits[0]
    if metric.unit:
        fits = wanted == unit_of(metric.unit).dimension
        if not fits and (wanted or metric.unit not in _ALSO_PLAIN):
            unit = "%" if metric.unit == "ratio" else metric.unit
            return f"is measured in a unit such as {unit}, and its limit is {bound}"
    elif wanted and metric.kind in (Kind.COUNTER, Kind.EVENT):
        return f"is a plain number, and its limit is {bound}"
    elif not wanted and metric.name.endswith(".throughput"):
        return f"needs a limit with a unit, such as {bound} tokens/s"
    return None
