"""A plan's rules in the committee's words."""

from collections.abc import Iterator, Mapping, Sequence

from evidence.hosts import name_some
from evidence.plan.analyses import YIELDS
from evidence.plan.criteria import Criteria
from evidence.plan.requirement import VALUE, Requirement
from evidence.plan.schema import Plan, Stage

SOURCES = {
    "specification": "Specification",
    "reference_server": "Reference server",
    "signed_baseline": "Signed baseline",
}
_STATISTICS = {
    "every": "every reading",
    "min": "the lowest reading",
    "max": "the highest reading",
    "mean": "the mean",
    "median": "the median",
    "last": "the last reading",
    "sum": "the sum",
    "count": "the count",
    "increase": "the increase",
    "share": "the share",
}
_SUBJECTS = {
    "node": "on each node",
    "gpu": "on each card",
    "gpu_pair": "for each pair of cards",
    "node_pair": "for each pair of nodes",
    "run": "in each run",
}
_REFERENCES = {"peers": "its peers", "baseline": "its baseline"}
_SAME = {"gpus": "the same on all cards of a node", "nodes": "the same on all nodes"}
_SPREADS = {"gpus": "cards", "runs": "runs", "nodes": "nodes"}


def describe_quantity(requirement: Requirement) -> str:
    """What is measured: "The median of burn.rate on each card"."""
    if requirement.is_attested:
        return "An answer with evidence, which both parties sign"
    if name := next(
        (own[requirement.metric] for own in YIELDS.values() if requirement.metric in own), None
    ):
        return f"{name} ({requirement.metric}) {_SUBJECTS[requirement.subjects]}"
    words = [f"{_statistic(requirement.statistic)} of {requirement.metric}"]
    if requirement.matching:
        words = [
            f"the share of {requirement.metric} readings that are {_any_of(requirement.matching)}"
        ]
    if choice := describe_choice(requirement):
        words.append(f"({choice})")
    words.append(_SUBJECTS[requirement.subjects])
    if requirement.by:
        words.append(f"by {name_some(requirement.by)}")
    return _capital(" ".join(words))


def describe_choice(requirement: Requirement) -> str:
    """Which readings: "link_layer InfiniBand; except device mlx5_2 with port 1"."""
    chosen = list(_labels(requirement.where, is_each_needed=requirement.statistic != "count"))
    if requirement.excepted:
        chosen.append(
            f"except {' with '.join(_labels(requirement.excepted, is_each_needed=False))}"
        )
    return "; ".join(chosen)


def _labels(labels: Mapping[str, Sequence[str]], *, is_each_needed: bool) -> Iterator[str]:
    for name, values in labels.items():
        yield f"{name} {name_some(values) if is_each_needed and name != VALUE else _any_of(values)}"


def describe_criterion(requirement: Requirement) -> str:
    """What must hold: "At least 95 % of its peers"."""
    if requirement.informational:
        return "Reported only"
    words = _demand(requirement, requirement)
    if requirement.warn:
        lead = "a warning unless" if words else "only a warning unless"
        words = "; ".join(filter(None, (words, f"{lead} {_demand(requirement, requirement.warn)}")))
    return _capital(words)


def _demand(requirement: Requirement, criteria: Criteria) -> str:
    bounds = [f"{key.replace('_', ' ')} {bound}" for key, bound in criteria.bounds.items()]
    if criteria.equals and not bounds:
        bounds = [f"equals “{criteria.equals}”"]
    if criteria is requirement.warn:
        bounds = [bound.replace("equals", "equal to", 1) for bound in bounds]
    if criteria.version_at_least:
        bounds.append(f"version {criteria.version_at_least} or newer")
    if criteria.version_below:
        bounds.append(f"older than version {criteria.version_below}")
    if criteria.one_of:
        bounds.append(
            ("one of " if len(criteria.one_of) > 1 else "") + _any_of(criteria.one_of, "“{}”")
        )
    if criteria.none_of:
        bounds.append(f"not {_any_of(criteria.none_of, '“{}”')}")
    if criteria.same:
        bounds.append(_SAME[criteria.same])
    clause = " and ".join(bounds)
    if clause and (reference := requirement.relative_to):
        clause += f" of {_REFERENCES.get(reference, f'its value in {reference}')}"
    if clause and requirement.across:
        clause = f"{_statistic(requirement.across)} over all: {clause}"
    between = " and " if criteria is requirement.warn else "; "
    return between.join(filter(None, (clause, describe_spread(criteria))))


def _any_of(values: Sequence[str], form: str = "{}") -> str:
    """All are named, since the parties sign for each."""
    *others, last = map(form.format, values)
    return f"{', '.join(others)} or {last}" if others else last


def describe_spread(criteria: Criteria) -> str:
    spread = criteria.spread
    return f"{_SPREADS[spread.between]} within {spread.at_most} of each other" if spread else ""


def describe_duration(stage: Stage) -> str:
    """How long and how often: "3 runs of at least 35 min, including 5 min of warm-up"."""
    text = "1 run" if stage.repeats == 1 else f"{stage.repeats} runs"
    text += {"gpu": " per card", "node_pair": " per node pair", None: ""}[stage.per]
    if stage.duration:
        text += f" of at least {stage.duration}"
    if stage.warm_up:
        text += f", including {stage.warm_up} of warm-up"
    return text


def describe_configuration(plan: Plan, stage: str) -> str:
    """The machine and the frozen settings under which a stage is measured."""
    nodes, gpus = plan.nodes_in(stage).count, plan.gpus_in(stage)
    size = f"{nodes} node{'s' * (nodes != 1)} × {gpus} GPU{'s' * (gpus != 1)}"
    settings = plan.stages[stage]
    frozen = (f"{key} {' or '.join(settings.allowed(key))}" for key in settings.frozen)
    return "; ".join((size, *frozen))


def _statistic(name: str) -> str:
    return _STATISTICS.get(name, f"percentile {name[1:]}")


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
