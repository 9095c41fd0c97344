"""One round of a schedule: the part of the plan that it covers, and what that costs."""

from typing import Any

from evidence.plan.schedule import Schedule
from evidence.plan.schema import Plan


def plan_of_round(plan: Plan, schedule: Schedule) -> Plan:
    stages, document = plan.stages_of(schedule), plan.as_json()

    def narrowed(section: str) -> list[dict[str, Any]]:
        pairs = zip(getattr(plan, section), document.get(section, ()), strict=True)
        kept = (own | {"stage": [s for s in plan.stages_of(i) if s in stages]} for i, own in pairs)
        return [own for own in kept if own["stage"]]

    parts = {section: narrowed(section) for section in ("requirements", "artifacts", "patterns")}
    owed = {artifact["id"] for artifact in parts["artifacts"]}
    for requirement in (one for one in parts["requirements"] if one.get("artifact") not in owed):
        requirement.pop("artifact", None)
    for artifact in parts["artifacts"]:
        artifact.pop("due", None)
    parts["analyses"] = [one.as_json() for one in plan.analyses if one.stage in stages]
    document = {key: own for key, own in document.items() if key not in ("schedules", "order")}
    settings = {name: document["stages"][name] for name in plan.stages if name in stages}
    return Plan.model_validate(document | parts | {"stages": settings})


def runs_of_a_node(plan: Plan, name: str) -> float:
    """In how many of the stage's runs a node takes part, on average."""
    stage, nodes = plan.stages[name], plan.nodes_in(name).count
    if stage.per == "node_pair":
        return stage.repeats * 2 * plan.pair_count(name) / nodes
    return stage.repeats * (plan.gpus_in(name) if stage.per == "gpu" else 1)


def node_hours(plan: Plan, schedule: Schedule) -> tuple[float, list[str]]:
    """The least that a round takes, and its stages that state no duration and so add nothing."""
    stages = {name: plan.stages[name] for name in plan.stages_of(schedule)}
    seconds = sum(
        float(stage.least_length.amount) * runs_of_a_node(plan, name) * plan.nodes_in(name).count
        for name, stage in stages.items()
        if stage.least_length
    )
    return seconds / 3600, [name for name, stage in stages.items() if not stage.least_length]
