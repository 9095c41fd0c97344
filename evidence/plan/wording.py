"""A plan's rules in the committee's words."""

import re
from collections.abc import Iterator

from evidence.documents.model import nearest
from evidence.formats import known_metrics
from evidence.hosts import name_some
from evidence.plan.analyses import YIELDS
from evidence.plan.requirement import Requirement
from evidence.plan.rounds import runs_of_a_node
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
_RATE = re.compile(
    r"^(?!p2p|nvbandwidth|rdma|stream|mpi).*(?<!error_)(rate|throughput|bandwidth|bw|iops)$"
)
_CORRECTNESS = re.compile(r"status|wrong|error|fail|loss|residual|correct(?!ed)|hash|nan_|accuracy")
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


def advice(plan: Plan) -> list[str]:
    """Things that are allowed but look like slips. A table may report any metric it likes."""
    known = (
        known_metrics().keys()
        | {metric for one in plan.analyses for metric in YIELDS[one.kind]}
        | {pattern.metric for pattern in plan.patterns}
    )
    return [*_overrun(plan)] + [
        f"{requirement.id}: no reader reports `{requirement.metric}`.{suggestion}"
        for requirement in plan.requirements
        if requirement.metric not in known
        and (suggestion := nearest(requirement.metric, known, cutoff=0.82))
    ]


def least_time(plan: Plan) -> float:
    """In seconds, with like nodes side by side and the stages one after another."""
    return sum(
        runs_of_a_node(plan, name)
        * sum(float(one.amount) for one in (stage.duration, stage.cool_down) if one)
        for name, stage in plan.stages.items()
    )


def _overrun(plan: Plan) -> Iterator[str]:
    if plan.time_box and (needed := least_time(plan)) > plan.time_box.amount:
        yield (
            f"The stages need at least {needed / 3600:.3g} h without any rerun, which does not fit "
            f"the time box of {plan.time_box}."
        )


def cautions(plan: Plan) -> Iterator[str]:
    """What a careful buyer would question before signing."""
    gates = [item for item in plan.requirements if not item.informational]
    for name, stage in plan.stages.items():
        own = [item for item in gates if name in plan.stages_of(item)]
        rates = [item for item in own if _RATE.search(item.metric) and item.metric[:4] != "gpu."]
        ids = name_some([item.id for item in rates])
        if rates and (tested := plan.nodes_in(name).count) < plan.system.nodes.count:
            yield (
                f"Stage {name} tests performance on only {tested} of {plan.system.nodes.count} "
                "nodes. A riser or a cable can make each node different."
            )
        if rates and not any(_CORRECTNESS.search(item.metric) for item in own):
            yield (
                f"Stage {name} gates a rate ({ids}) but nothing checks that its results are right."
            )
        if stage.profiled and own:
            gated = name_some([item.id for item in own])
            yield (
                f"Stage {name} is profiled, so its runs are never judged, and {gated} cannot pass."
            )
    for one in (one for one in plan.analyses if one.kind == "mfu"):
        if not (one.precision and one.peak_source) or "spars" in one.peak_source.lower().replace(
            "without spars", ""
        ):
            yield (
                f"The MFU of stage {one.stage} needs a dense peak, with its `precision` and "
                "`peak_source`. Data sheets often give the peak with sparsity, which is double."
            )
    scheduled = dict.fromkeys(name for one in plan.schedules for name in plan.stages_of(one))
    for name in scheduled:
        stage = plan.stages[name]
        pinned = {key.rpartition(".")[2] for key in stage.frozen}
        if stage.duration and "image" not in pinned and not {"sha256", "revision"} <= pinned:
            yield (
                f"Stage {name} recurs, but its benchmark is not pinned. Freeze PROGRAM.sha256 and "
                "PROGRAM.revision, so that a new build is not taken for drift."
            )
    if plan.system.slots and all(item.metric != "validity.slot_matches" for item in gates):
        yield "The slot map is shown but not judged. To judge it, require validity.slot_matches."


def _statistic(name: str) -> str:
    return _STATISTICS.get(name, f"percentile {name[1:]}")


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
