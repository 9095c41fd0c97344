"""A plan's rules in the committee's words."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from evidence.metrics import METRICS, Kind, metric_named
from evidence.plan import burn_in, cells
from evidence.plan.analyses import YIELDS, Analysis
from evidence.plan.criteria import Criteria
from evidence.plan.demands import SPREADS, demanded, describe_spread, warned_of
from evidence.plan.label_words import chosen_by, label_name, listing
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan, Stage

SOURCES = {
    "specification": "Specification",
    "reference_server": "Reference server",
    "signed_baseline": "Signed baseline",
}
STATISTICS = {
    "every": "every reading",
    "min": "the lowest reading",
    "max": "the highest reading",
    "mean": "the average",
    "median": "the median",
    "last": "the last reading",
    "sum": "the sum",
    "count": "the count",
    "increase": "the increase",
    "share": "the share",
}
ANALYSES = {
    "throughput": "Throughput in windows",
    "correctness": "Loss against a reference",
    "recovery": "Recovery from an interruption",
    "inference": "Inference under growing load",
    "first_result": "Time to the first result",
    "sustained": "Sustained load",
    "mfu": "Model FLOPs utilisation",
    "scaling": "Scaling",
    "cost": "Cost per result",
    "interference": "Evaluation interference",
}
_SUBJECTS = {
    "node": "on each node",
    "gpu": "on each card",
    "gpu_pair": "for each pair of cards",
    "node_pair": "for each pair of nodes",
    "run": "in each run",
}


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
    "window": "burn-in window",
    "takes": "rough length of a run",
    "warm_up": "warm-up",
    "cool_down": "pause before each run",
    "frozen": "frozen setting",
    "substitutions": "permitted alternatives for",
    "ok_exit_codes": "exit codes that mean success",
    "per": "one run covers one",
    "gpus_per_node": "GPUs in each node",
    "whole_cluster": "waits for all its nodes",
    "whole_logs": "logs count whole",
    "tested": "required configuration",
    "inspect_from": "readable from",
    "keys": "signing keys",
    "acceptance_words": "words of acceptance",
    "slots": "slot",
    "cables": "cable list",
    "peak_per_gpu": "peak of one card",
    "peak_source": "where the peak comes from",
    "flops_per_token": "operations for each token",
    "per_gpu_hour": "price of a GPU-hour",
    "other_per_hour": "other costs of an hour",
    "egress_per_gb": "price of a GB sent out",
    "egress_gb_per_hour": "GB sent out in an hour",
    "base": "stage to compare with",
    "clean": "stage without evaluation",
}
_ACRONYMS = frozenset(
    {"bios", "bmc", "cpu", "dcgm", "ecc", "gpu", "hpl", "mpi", "nccl", "nic", "rdma", "rvs", "xgmi"}
)
_DERIVED = {metric: title for own in YIELDS.values() for metric, title in own.items()}
CHOOSING = ("metric", "where", "except", "each", "by", "statistic", "matching")


def key_name(key: str) -> str:
    return _KEY_NAMES.get(key, key.replace("_", " "))


def value_name(key: str, value: str) -> str:
    if key in ("statistic", "across"):
        return _statistic(value)
    if key == "each":
        return _SUBJECTS.get(value, value).rpartition(" each ")[2]
    if key == "metric":
        return metric_title(value) if is_known_metric(value) else title_and_id(value)
    if key == "same":
        return SPREADS.get(value, value)
    return SOURCES.get(value, value) if key == "source" else value


def stage_title(stage: str) -> str:
    """`kernel_log` reads "Kernel log", and `nccl-pairs` "NCCL pairs"."""
    words = re.sub(r"(?i)(?<!burn)(?<!warm)(?<!all)(?<=[a-z])-(?=[a-z])|_", " ", stage).split()
    spelt = (word.upper() if word in _ACRONYMS else word for word in words)
    return capital(" ".join(spelt)) or stage


def describe_stages(stages: str | Sequence[str]) -> str:
    """As in "every stage", or "stages Load and Hot"."""
    names = [stages] if isinstance(stages, str) else stages
    if "all" in names:
        return "every stage"
    if not names:
        return ""
    noun = "stage" if len(names) == 1 else "stages"
    return f"{noun} {listing([stage_title(name) for name in names], 'and')}"


def metric_title(metric: str) -> str:
    """A plan's own has only its id to go by: `rack.noise_level` reads "Rack noise level"."""
    if metric in METRICS:
        return METRICS[metric].title
    return _DERIVED.get(metric) or stage_title(re.sub(r"\.(?!\d)", " ", metric))


def title_and_id(metric: str) -> str:
    """For whoever must type the id, or tell it from another that reads the same."""
    return f"“{metric_title(metric)}” (“{metric}”)"


def is_known_metric(metric: str) -> bool:
    return metric in METRICS or metric in _DERIVED


def metric_meaning(metric: str) -> str:
    """Without what only tells an engineer which labels it has."""
    meaning = re.sub(r", by `.*|; [^;]*`.*", "", metric_named(metric).meaning)
    meaning = meaning.replace("`", "").replace("_", " ")
    meaning = re.sub(r"\b(src|dst)\b(?! port)", lambda end: f"the {label_name(end[0])}", meaning)
    meaning = capital(re.sub(r"\b(src|dst) port", "a port", meaning))
    return "" if meaning.lower() == metric_title(metric).lower() else meaning


def describe_typed(item: Mapping[str, Any]) -> str:
    """As much as a draft's unfinished requirement says of its metric and its limits."""
    limits = {key: item[key] for key in (*Criteria.fields_by_key(), "warn") if key in item}
    frame = {"id": "-", "stage": "-", "metric": "-"}
    try:
        words = []
        if "metric" in item:
            choice = {key: item[key] for key in CHOOSING if key in item}
            reported = Requirement.model_validate(frame | choice | {"informational": True})
            stages = describe_stages(item.get("stage") or ())
            words.append(describe_quantity(reported) + (f", in {stages}" if stages else ""))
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
    if burn_in.is_of_the_cluster(requirement):
        return f"{title}, with all nodes taken as one"
    if requirement.metric in _DERIVED or requirement.metric in burn_in.FIGURES:
        return f"{title} {_SUBJECTS[requirement.subjects]}"
    name = f"“{title}”" if requirement.metric in METRICS else title_and_id(requirement.metric)
    words = [_reduced(requirement, name)]
    if choice := describe_choice(requirement):
        words.append(f"({choice})")
    words.append(_SUBJECTS[requirement.subjects])
    text = " ".join(words)
    if requirement.by:
        text += f", for each {listing([label_name(label) for label in requirement.by], 'and')}"
    return capital(text)


def _reduced(requirement: Requirement, name: str) -> str:
    kind = metric_named(requirement.metric).kind
    if requirement.matching:
        return f"the share of {name} readings that are {listing(requirement.matching)}"
    if requirement.statistic == "count":
        return f"the number of {name} {'reports' if kind is Kind.EVENT else 'readings'}"
    if requirement.statistic == "increase":
        return f"the rise in {name} during a run"
    is_a_state = kind in (Kind.FACT, Kind.STATUS) and requirement.metric in METRICS
    if requirement.statistic == "every" and is_a_state:
        return name
    return f"{_statistic(requirement.statistic)} of {name}"


def describe_choice(requirement: Requirement) -> str:
    """Which readings: "InfiniBand ports; except device mlx5_2 with port 1"."""
    conjunction = "or" if requirement.statistic == "count" else "and"
    chosen = list(chosen_by(requirement.metric, requirement.where, conjunction))
    if requirement.excepted:
        left_out = chosen_by(requirement.metric, requirement.excepted, "or")
        chosen.append(f"except {' with '.join(left_out)}")
    return "; ".join(chosen)


def describe_criterion(requirement: Requirement) -> str:
    """What must hold: "At least 350 GB/s; a warning if below 380 GB/s"."""
    if requirement.informational:
        return "Reported only"
    clauses = [" and ".join(demanded(requirement)), describe_spread(requirement)]
    if requirement.warn:
        lead = "a warning if" if any(clauses) else "only a warning, if"
        clauses.append(f"{lead} {' or '.join(warned_of(requirement, requirement.warn))}")
    text = "; ".join(filter(None, clauses))
    if requirement.across and any(level.bounds for level in requirement.levels):
        text = f"{_statistic(requirement.across)} over all: {text}"
    return capital(text)


def describe_duration(stage: Stage) -> str:
    """How long and how often: "3 runs of at least 35 min, including 5 min of warm-up"."""
    text = "1 run" if stage.repeats == 1 else f"{stage.repeats} runs"
    if stage.window:
        text = f"A burn-in of {stage.window}, in any number of runs"
    text += {"gpu": " per card", "node_pair": " per node pair", None: ""}[stage.per]
    if stage.duration:
        text += f" of at least {stage.duration}"
    if stage.warm_up:
        text += f", including {stage.warm_up} of warm-up{' in each' if stage.window else ''}"
    return text


def describe_configuration(plan: Plan, stage: str) -> str:
    """The machine and the frozen settings under which a stage is measured."""
    nodes, gpus = plan.nodes_in(stage).count, plan.gpus_in(stage)
    size = f"{nodes} node{'s' * (nodes != 1)} × {gpus} GPU{'s' * (gpus != 1)}"
    settings = plan.stages[stage]
    frozen = (f"{label_name(key)} {' or '.join(settings.allowed(key))}" for key in settings.frozen)
    return "; ".join((size, *frozen))


def describe_analysis(analysis: Analysis) -> str:
    """As in "Scaling, in stage Cluster: stage to compare with single"."""
    settings = "; ".join(
        f"{key_name(key)} {cells.to_text(key, value)}"
        for key, value in analysis.as_json().items()
        if key not in ("kind", "stage")
    )
    lead = f"{ANALYSES[analysis.kind]}, in {describe_stages(analysis.stage)}"
    return f"{lead}: {settings}" if settings else lead


def _statistic(name: str) -> str:
    return STATISTICS.get(name, f"percentile {name[1:]}")


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]
