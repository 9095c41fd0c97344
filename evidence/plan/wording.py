"""A plan's rules in the committee's words."""

from evidence.hosts import name_some
from evidence.plan.analyses import YIELDS
from evidence.plan.requirement import Requirement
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
}
_SUBJECTS = {
    "node": "on each node",
    "gpu": "on each card",
    "gpu_pair": "for each pair of cards",
    "node_pair": "for each pair of nodes",
    "run": "in each run",
}
_REFERENCES = {"peers": "its peers", "baseline": "its baseline"}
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
    if requirement.where:
        labels = (f"{name} {name_some(values)}" for name, values in requirement.where.items())
        words.append(f"({'; '.join(labels)})")
    words.append(_SUBJECTS[requirement.subjects])
    if requirement.by:
        words.append(f"by {name_some(requirement.by)}")
    return _capital(" ".join(words))


def describe_criterion(requirement: Requirement) -> str:
    """What must hold: "At least 95 % of its peers"."""
    if requirement.informational:
        return "Reported only"
    bounds = [f"{key.replace('_', ' ')} {bound}" for key, bound in requirement.bounds.items()]
    if requirement.equals and not bounds:
        bounds = [f"equals “{requirement.equals}”"]
    clause = " and ".join(bounds)
    if clause and (reference := requirement.relative_to):
        clause += f" of {_REFERENCES.get(reference, f'its value in {reference}')}"
    if clause and requirement.across:
        clause = f"{_statistic(requirement.across)} over all: {clause}"
    return _capital("; ".join(filter(None, (clause, describe_spread(requirement)))))


def describe_spread(requirement: Requirement) -> str:
    spread = requirement.spread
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
