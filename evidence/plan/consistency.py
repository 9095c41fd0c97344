"""Whether the parts of a plan fit each other."""

from collections import Counter
from typing import TYPE_CHECKING

from evidence.documents.model import Misplaced, nearest
from evidence.plan import burn_in
from evidence.plan.analyses import YIELDS
from evidence.plan.cables import CABLE_STATUS
from evidence.plan.requirement import Requirement

if TYPE_CHECKING:
    from evidence.plan.schema import Plan

_RESERVED_STAGE_NAMES = ("all", "peers", "baseline")
#: They need another stage. A table may report any other figure itself.
_ONLY_DERIVED = {*YIELDS["scaling"], *YIELDS["interference"]}


def check_references(plan: "Plan") -> None:
    _check_analyses(plan)
    for section in ("requirements", "artifacts", "patterns", "schedules"):
        for index, item in enumerate(getattr(plan, section)):
            for stage in set(plan.stages_of(item)) - plan.stages.keys():
                name = getattr(item, "id", None) or item.metric
                message = f"{name}: unknown stage `{stage}`.{nearest(stage, plan.stages)}"
                raise Misplaced(message, section, index, "stage")
    for section in ("requirements", "artifacts", "schedules"):
        seen: Counter[str] = Counter()
        for index, item in enumerate(getattr(plan, section)):
            seen[item.id.lower()] += 1
            if seen[item.id.lower()] > 1:
                raise Misplaced(f"the id `{item.id}` is used twice.", section, index, "id")
    for index, requirement in enumerate(plan.requirements):
        if fault := _fault_in(plan, requirement):
            raise Misplaced(f"{requirement.id}: {fault}", "requirements", index)
    if all(requirement.informational for requirement in plan.requirements):
        raise Misplaced(
            "the plan has no mandatory requirement, so nothing could fail.", "requirements"
        )
    for index, schedule in enumerate(plan.schedules):
        if fault := _fault_in_round(plan, plan.stages_of(schedule)):
            raise Misplaced(f"{schedule.id}: {fault}", "schedules", index)
    for name in plan.references.keys() & {*plan.stages, *_RESERVED_STAGE_NAMES}:
        raise Misplaced(f"`{name}` already means something else.", "references", name)


def _fault_in_round(plan: "Plan", stages: tuple[str, ...]) -> str | None:
    own = [item for stage in stages for item in plan.requirements_in(stage)]
    needed = {item.relative_to for item in own}
    needed |= {one.reference for one in plan.analyses if one.stage in stages}
    for name in (name for name in plan.stages if name in needed and name not in stages):
        return f"its results are held against stage `{name}`, so it must run that too."
    if all(item.informational for item in own):
        return "its stages have no mandatory requirement, so nothing could fail."
    return None


def _check_analyses(plan: "Plan") -> None:
    for index, one in enumerate(plan.analyses):
        table = plan.references.get(one.against or "", {})
        if not all(step.isascii() and step.isdecimal() for step in table):
            raise Misplaced(f"`{one.against}` must give a loss for each step.", "analyses", index)
        frozen = (
            plan.stages[one.stage].frozen.get("precision") if one.stage in plan.stages else None
        )
        if one.precision and frozen and one.precision.lower() != frozen.lower():
            words = f"its peak is for {one.precision}, but the stage runs in {frozen}."
            raise Misplaced(words, "analyses", index, "precision")
        named = (one.stage, None if table else one.reference)
        for stage in (s for s in named if s and s not in plan.stages):
            raise Misplaced(
                f"unknown stage `{stage}`.{nearest(stage, plan.stages)}", "analyses", index
            )
        if one.reference == one.stage:
            raise Misplaced(f"stage `{one.stage}` cannot be its own reference.", "analyses", index)
        if plan.analysis_of(next(iter(YIELDS[one.kind])), one.stage) is not one:
            raise Misplaced(
                f"stage `{one.stage}` has two analyses of {one.kind}.", "analyses", index
            )


def check_stages(plan: "Plan") -> None:
    system = plan.system
    for name, stage in plan.stages.items():
        nodes = plan.nodes_in(name)
        strangers = set(nodes.names) - set(system.nodes.names) if system.nodes.names else set()
        if name in _RESERVED_STAGE_NAMES:
            raise Misplaced(f"a stage cannot be called `{name}`.", "stages", name)
        if strangers or nodes.count > system.nodes.count:
            raise Misplaced(f"stage `{name}` has nodes that the system lacks.", "stages", name)
        ends = {*stage.pairs, *(dst for _, dst in stage.planned_pairs)}
        if ends - set(nodes.names) or not all(own.names for own in stage.pairs.values()):
            raise Misplaced("`pairs` must name nodes of the stage.", "stages", name, "pairs")
        if (stage.gpus_per_node or 0) > system.gpus_per_node:
            raise Misplaced(f"stage `{name}` has more GPUs than the system.", "stages", name)


def _fault_in_cabling(rule: Requirement) -> str | None:
    if {*rule.where, *rule.excepted} - {"link_layer", "device", "node"}:
        return f"{CABLE_STATUS} can be chosen only by `link_layer`, `device` and `node`."
    is_computed = rule.by or rule.limits or rule.compared_between or rule.across or rule.relative_to
    if is_computed or rule.each != "node" or rule.statistic != "every":
        return f"{CABLE_STATUS} is judged for every cable of each node. Ask only `equals: ok`."
    return None


def _fault_in(plan: "Plan", requirement: Requirement) -> str | None:
    reference, stages = requirement.relative_to, plan.stages_of(requirement)
    references = ("peers", "baseline", *plan.stages, *plan.references)
    if reference and reference not in references:
        return f"unknown stage `{reference}` in `relative_to`." + nearest(reference, references)
    if reference in stages:
        return f"stage `{reference}` cannot be its own reference."
    artifacts = [artifact.id for artifact in plan.artifacts]
    if (artifact := requirement.artifact) and artifact not in artifacts:
        return f"unknown artifact `{artifact}`.{nearest(artifact, artifacts)}"
    if not stages and not requirement.is_attested:
        return "every stage is profiled, so there is none to judge it in."
    if requirement.metric == CABLE_STATUS and (fault := _fault_in_cabling(requirement)):
        return fault
    if fault := burn_in.fault_in(plan, requirement):
        return fault
    # With no subjects at all, "every subject passes" would hold of nothing.
    fewest_gpus = {"gpu": 1, "gpu_pair": 2}.get(requirement.subjects, 0)
    is_chosen = requirement.where or requirement.excepted or requirement.by
    is_split = is_chosen or requirement.subjects not in ("node", "run")
    for stage in stages:
        if plan.analysis_of(requirement.metric, stage):
            if is_split or requirement.statistic in ("count", "increase", "share"):
                return (
                    f"{requirement.metric} is one figure for a run, so it cannot be split or "
                    "counted."
                )
        elif requirement.metric in _ONLY_DERIVED:
            return f"stage `{stage}` has no analysis that yields {requirement.metric}."
        if plan.gpus_in(stage) < fewest_gpus:
            return f"stage `{stage}` has too few GPUs for `each: {requirement.subjects}`."
        if requirement.across not in (None, "sum", "count") and not requirement.relative_to:
            names = plan.nodes_in(stage).names
            if len({plan.system.partition_of.get(node) for node in names}) > 1:
                return f"`across` would pool partitions. Narrow stage `{stage}` to one."
        if requirement.each == "node_pair" and plan.nodes_in(stage).count < 2:
            return f"stage `{stage}` has one node, so it has no node pairs."
    return None
