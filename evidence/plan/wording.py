"""A plan's rules in the committee's words."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from evidence.hosts import name_some
from evidence.metrics import metric_named
from evidence.plan import cells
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


#: Keys whose own spelling says too little.
_KEY_NAMES = {
    "id": "ID",
    "where": "only readings with",
    "except": "leaving out readings with",
    "each": "must hold for each",
    "by": "split by",
    "matching": "share of readings that are",
    "across": "statistic over all",
    "same": "the same on all",
    "version_at_least": "oldest version",
    "version_below": "older than version",
    "warn": "warn unless",
    "relative_to": "as a percentage of",
    "max_gap": "longest hole in the readings",
    "informational": "only reported",
    "source_note": "clause or reference",
    "setup": "set-up",
    "notes": "note",
    "substitute": "substitute tool",
    "duration": "shortest valid run",
    "takes": "rough length of a run",
    "warm_up": "warm-up",
    "cool_down": "pause before each run",
    "frozen": "frozen setting",
    "substitutions": "permitted alternatives for",
    "ok_exit_codes": "exit codes that mean success",
    "per": "one run covers one",
    "gpus_per_node": "GPUs in each node",
    "whole_logs": "logs count whole",
    "tested": "required configuration",
    "inspect_from": "readable from",
    "keys": "signing keys",
    "slots": "slot",
    "cables": "cable list",
}
_ACRONYMS = frozenset(
    {"bios", "bmc", "cpu", "dcgm", "ecc", "gpu", "hpl", "mpi", "nccl", "nic", "rdma", "rvs", "xgmi"}
)
_CHOOSING = ("metric", "where", "except", "each", "by", "statistic", "matching")


def key_name(key: str) -> str:
    return _KEY_NAMES.get(key, key.replace("_", " "))


def value_name(key: str, value: str) -> str:
    if key in ("statistic", "across"):
        return _statistic(value)
    if key == "each":
        return _SUBJECTS[value].split(" each ")[1]
    if key == "metric":
        return metric_title(value)
    return SOURCES[value] if key == "source" else value


def stage_title(stage: str) -> str:
    """`kernel_log` reads "Kernel log", and `nccl-pairs` "NCCL pairs"."""
    words = re.sub(r"(?i)(?<!burn)(?<!warm)(?<!all)(?<=[a-z])-(?=[a-z])|_", " ", stage).split()
    spelt = (word.upper() if word in _ACRONYMS else word for word in words)
    return capital(" ".join(spelt)) or stage


def metric_title(metric: str) -> str:
    """A plan's own metric has no name but its id."""
    derived = (own[metric] for own in YIELDS.values() if metric in own)
    return next(derived, metric_named(metric).title)


def describe_typed(item: Mapping[str, Any]) -> str:
    """As much as a draft's unfinished requirement says of its metric and its limits."""
    limits = {key: item[key] for key in (*Criteria.fields_by_key(), "warn") if key in item}
    frame = {"id": "-", "stage": "-", "metric": "-"}
    try:
        words = []
        if "metric" in item:
            choice = {key: item[key] for key in _CHOOSING if key in item}
            reported = Requirement.model_validate(frame | choice | {"informational": True})
            stages = cells.to_text("stage", item.get("stage"))
            words.append(describe_quantity(reported) + (f", in stage {stages}" if stages else ""))
        if limits:
            others = {"source": "specification"} | {
                key: item[key] for key in ("relative_to",) if key in item
            }
            text = describe_criterion(Requirement.model_validate(frame | limits | others))
            words.append(text[0].lower() + text[1:])
        elif item.get("informational"):
            words.append("reported only")
    except ValidationError:
        words = [f"{key_name(key)} {cells.to_text(key, value)}" for key, value in limits.items()]
        words[:0] = [metric_title(item["metric"])] if "metric" in item else []
    return capital(": ".join(words))


def describe_quantity(requirement: Requirement) -> str:
    """What is measured: "The median of “Compute rate” on each card"."""
    if requirement.is_attested:
        return "An answer with evidence, which both parties sign"
    title = metric_title(requirement.metric)
    if any(requirement.metric in own for own in YIELDS.values()):
        return f"{title} {_SUBJECTS[requirement.subjects]}"
    name = title if title == requirement.metric else f"“{title}”"
    words = [f"{_statistic(requirement.statistic)} of {name}"]
    if requirement.matching:
        words = [f"the share of {name} readings that are {_any_of(requirement.matching)}"]
    if choice := describe_choice(requirement):
        words.append(f"({choice})")
    words.append(_SUBJECTS[requirement.subjects])
    if requirement.by:
        words.append(f"by {name_some(requirement.by)}")
    return capital(" ".join(words))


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
    return capital(words)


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


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]
