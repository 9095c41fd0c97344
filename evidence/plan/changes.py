"""Which stages a new version of a plan leaves as they were."""

from collections.abc import Iterator, Mapping
from typing import Any

from evidence.plan.cables import CABLE_STATUS
from evidence.plan.schema import Plan
from evidence.plan.tranches import is_whole_cluster

# Words for people. Changing them changes no verdict.
WORDING = {
    "title",
    "method",
    "source_note",
    "notes",
    "artifact",
    "owner",
    "purpose",
    "cool_down",
    "takes",
    "setup",
    "start",
    "sampling",
    "layer",
}


def unchanged_stages(old: Plan, new: Plan) -> list[str]:
    """The stages whose runs would be judged as before on the nodes that they had."""
    return [name for name in new.stages if name in old.stages and _is_kept(old, new, name)]


def added_nodes(old: Plan, new: Plan, stage: str) -> list[str]:
    had = set(old.nodes_in(stage).names)
    return [node for node in new.nodes_in(stage).names if node not in had]


def _is_kept(old: Plan, new: Plan, stage: str) -> bool:
    before, after = old.nodes_in(stage), new.nodes_in(stage)
    if bool(before.names) != bool(after.names) or not set(before.names) <= set(after.names):
        return False
    has_grown = after.count > before.count
    if after.count < before.count or (has_grown and is_whole_cluster(new, stage)):
        return False
    added = set(new.system.nodes.names) - set(old.system.nodes.names)
    added |= set(added_nodes(old, new, stage))
    cables_before, cables_after = _cables(old, stage, added), _cables(new, stage, added)
    # More nodes may bring more switches, and cables between those.
    are_cables_kept = cables_before == cables_after or (
        bool(added and cables_before) and cables_before <= cables_after
    )
    pairs_before, pairs_after = (set(one.stages[stage].planned_pairs) for one in (old, new))
    # A ring is opened to take new nodes in.
    is_in_doubt = {node for pair in pairs_after if not added.isdisjoint(pair) for node in pair}
    are_pairs_kept = bool(pairs_before) == bool(pairs_after) and all(
        is_in_doubt.issuperset(pair) for pair in pairs_before ^ pairs_after
    )
    is_same = _rules(old, stage, added) == _rules(new, stage, added)
    return is_same and are_cables_kept and are_pairs_kept


def _rules(plan: Plan, stage: str, added: set[str]) -> Any:
    """But for what concerns only the `added` nodes."""
    requirements = {
        item.id: item.model_dump(exclude=WORDING | {"stage"})
        for item in plan.requirements
        if stage in (*plan.stages_of(item), item.relative_to) and not item.informational
    }
    compared_apart = {"nodes", "gpus_per_node", "pairs", "whole_cluster"}
    settings = plan.stages[stage].model_dump(exclude=WORDING | compared_apart)
    return (
        settings,
        requirements,
        plan.gpus_in(stage),
        plan.patterns_in(stage),
        [slot for slot in plan.system.slots if slot.node not in added],
        {node: name for node, name in plan.system.partition_of.items() if node not in added},
        plan.system.tested,
        [plan.references.get(one.against or "") for one in plan.analyses if one.stage == stage],
        [plan.references.get(item.relative_to or "") for item in plan.requirements_in(stage)],
        [one for one in plan.analyses if stage in (one.stage, one.reference)],
    )


def _cables(plan: Plan, stage: str, added: set[str]) -> set[object]:
    """What the list asks of this stage, in whichever order and spelling."""
    if all(item.metric != CABLE_STATUS for item in plan.requirements_in(stage)):
        return set()
    return {
        (frozenset((end.key, end.name.casefold()) for end in cable.ends), cable.rate_gb_per_s)
        for cable in plan.system.cable_list
        if not any(end.name in added for end in cable.ends)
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
