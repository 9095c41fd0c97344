"""The parts in which an order is delivered, and what cannot be judged on a part alone."""

from collections import Counter
from collections.abc import Collection
from typing import TYPE_CHECKING

from evidence.documents.model import Document, Misplaced, Name
from evidence.hosts import name_some
from evidence.plan.burn_in import is_of_the_cluster
from evidence.plan.cables import CABLE_STATUS
from evidence.plan.certificate import Milestone
from evidence.plan.fields import NodeSet
from evidence.plan.requirement import Requirement

if TYPE_CHECKING:
    from evidence.plan.schema import Plan

#: Fewer have no median to be held against, and no majority.
FEWEST_PEERS = 3


class Tranche(Document):
    name: Name
    nodes: NodeSet
    payment_milestone: Milestone = ""


def check_tranches(plan: "Plan") -> None:
    """Each node of the system is in exactly one."""
    if not plan.tranches:
        return
    system = plan.system.nodes.names
    if not system:
        raise Misplaced("to deliver in tranches, name the system's nodes.", "tranches")
    if plan.schedules:
        raise Misplaced("a plan with schedules takes no decision, so no tranches.", "tranches")
    known, names = set(system), set()
    placed: dict[str, str] = {}
    for index, tranche in enumerate(plan.tranches):
        place, nodes = ("tranches", index, "nodes"), tranche.nodes.names
        if tranche.name.casefold() in names:
            raise Misplaced(f"two tranches are called “{tranche.name}”.", "tranches", index, "name")
        if not nodes:
            raise Misplaced(f"name the nodes of “{tranche.name}”, as in gpu-[01-08].", *place)
        if strangers := [node for node in nodes if node not in known]:
            words = f"“{tranche.name}” has {name_some(strangers)}, which the system does not have."
            raise Misplaced(words, *place)
        if twice := [node for node in nodes if node in placed]:
            words = f"“{placed[twice[0]]}” and “{tranche.name}” both have {name_some(twice)}."
            raise Misplaced(f"{words} A node is delivered in one tranche.", *place)
        names.add(tranche.name.casefold())
        placed |= dict.fromkeys(nodes, tranche.name)
    if left_out := [node for node in system if node not in placed]:
        words = f"no tranche has {name_some(left_out)}. Put every node of the system in one."
        raise Misplaced(words, "tranches")


def milestone_of(plan: "Plan", number: int) -> str:
    """A tranche's payment. The whole order's must not fall due with a part of it."""
    of_order = plan.certificate.payment_milestone if number == len(plan.tranches) else ""
    return plan.tranches[number - 1].payment_milestone or of_order


def is_whole_cluster(plan: "Plan", stage: str) -> bool:
    """Whether a run of it says something only if all its nodes take part."""
    rules = (rule for rule in plan.requirements_in(stage) if not rule.informational)
    return plan.stages[stage].whole_cluster or any(rule.each == "run" for rule in rules)


def must_wait(plan: "Plan", rule: Requirement, stage: str, absent: Collection[str]) -> bool:
    """Whether the rule cannot be asked in this stage while these nodes are not there."""
    if not absent:
        return False
    nodes = plan.nodes_in(stage).names
    present = {node for node in nodes if node not in absent}
    if not present:
        return True  # also where the stage only counts its nodes, which may then be any
    analysis = plan.analysis_of(rule.metric, stage)
    for other in (rule.relative_to, analysis.reference if analysis else None):
        is_whole = other and other in plan.stages and is_whole_cluster(plan, other)
        if other and is_whole and _lacks_nodes(plan, other, absent):
            return True
    if len(present) == len(nodes):
        return False
    if is_whole_cluster(plan, stage) or rule.each == "run" or rule.across:
        return True
    if is_of_the_cluster(rule):
        return True
    chosen = (name for label in ("node", "src", "dst") for name in rule.where.get(label, ()))
    if any(plan.host_names.spelt(name) in absent for name in chosen):
        return True
    if rule.each == "node_pair" and (pairs := plan.stages[stage].planned_pairs):
        testable = {node for pair in pairs if present.issuperset(pair) for node in pair}
        if not testable or present.intersection(node for pair in pairs for node in pair) - testable:
            return True
    partition_of, fewest = plan.system.partition_of, _fewest_nodes(plan, rule, stage)
    here, in_all = (Counter(map(partition_of.get, some)) for some in (present, nodes))
    return any(count < min(fewest, in_all[name]) for name, count in here.items())


def _lacks_nodes(plan: "Plan", stage: str, absent: Collection[str]) -> bool:
    names = plan.nodes_in(stage).names
    return not names or any(node in absent for node in names)


def _fewest_nodes(plan: "Plan", rule: Requirement, stage: str) -> int:
    """How many like nodes it takes to judge the rule at all."""
    has_enough_cards = rule.subjects in ("gpu", "gpu_pair") and plan.gpus_in(stage) >= FEWEST_PEERS
    if rule.relative_to == "peers" and not has_enough_cards:
        return FEWEST_PEERS
    if rule.metric == CABLE_STATUS and not plan.system.cables:
        return FEWEST_PEERS
    return 2 if rule.each == "node_pair" or compares_nodes(rule) else 1


def compares_nodes(rule: Requirement) -> bool:
    return any(
        level.same == "nodes" or (level.spread and level.spread.between == "nodes")
        for level in rule.levels
    )
