"""Which stages a new version of a plan leaves as they were."""

from collections.abc import Iterator, Mapping
from typing import Any

from evidence.plan.cables import CABLE_STATUS
from evidence.plan.schema import Plan

# Words for people. Changing them changes no verdict.
WORDING = {
    "title",
    "method",
    "source_note",
    "notes",
    "artifact",
    "purpose",
    "cool_down",
    "takes",
    "setup",
    "start",
    "sampling",
    "layer",
}


def unchanged_stages(old: Plan, new: Plan) -> list[str]:
    """The stages whose runs would be judged exactly as before."""
    return [
        name for name in new.stages if name in old.stages and _rules(old, name) == _rules(new, name)
    ]


def _rules(plan: Plan, stage: str) -> Any:
    requirements = {
        item.id: item.model_dump(exclude=WORDING | {"stage"})
        for item in plan.requirements
        if stage in (*plan.stages_of(item), item.relative_to) and not item.informational
    }
    nodes = plan.nodes_in(stage)
    settings = plan.stages[stage].model_dump(exclude=WORDING | {"nodes", "gpus_per_node"})
    return (
        settings,
        requirements,
        set(nodes.names),
        nodes.count,
        plan.gpus_in(stage),
        plan.patterns_in(stage),
        plan.system.slots,
        _cables(plan, stage),
        plan.system.partition_of,
        plan.system.tested,
        [plan.references.get(one.against or "") for one in plan.analyses if one.stage == stage],
        [plan.references.get(item.relative_to or "") for item in plan.requirements_in(stage)],
        [one for one in plan.analyses if stage in (one.stage, one.reference)],
    )


def _cables(plan: Plan, stage: str) -> set[object]:
    """What the list asks of this stage, in whichever order and spelling."""
    if all(item.metric != CABLE_STATUS for item in plan.requirements_in(stage)):
        return set()
    return {
        (frozenset((end.key, end.name.casefold()) for end in cable.ends), cable.rate_gb_per_s)
        for cable in plan.system.cable_list
    }


def changed_entries(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each key whose value differs, with `added`, `removed` or `replaced`."""
    for key in sorted(old.keys() | new.keys()):
        if key not in old:
            yield key, "added"
        elif key not in new:
            yield key, "removed"
        elif old[key] != new[key]:
            yield key, "replaced"
