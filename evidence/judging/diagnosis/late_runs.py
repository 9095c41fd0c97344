"""A diagnosis that the portal learnt of only afterwards, as all are that were made with no link."""

from evidence.judging.bounds import Comparison
from evidence.measuring.measured import MeasuredRun
from evidence.plan.schema import Plan


def can_hide_nothing(plan: Plan, measured: MeasuredRun) -> bool:
    """Then it needs no agreement. Any other counts against its stage until it has one.

    The agents declared it before the start, it is too small to have been a try at the
    stage, and no node broke a bound of its own in it.
    """
    stage = measured.run.stage
    rules = plan.requirements_in(stage)
    nodes, links = measured.nodes, measured.links
    if plan.stages[stage].window or not links or not all(link.is_diagnosis for link in links):
        return False
    if any(plan.host_names.spelt(link.node) not in nodes for link in links):
        return False
    if len(nodes) >= plan.nodes_in(stage).count or not any(rule.each == "run" for rule in rules):
        return False
    if any(ranks > len(nodes) * plan.gpus_in(stage) for ranks in measured.rank_counts):
        return False
    if any(file.disposition in ("withheld", "unreadable") for file in measured.files):
        return False
    for rule in (one for one in rules if one.each != "run" and not one.informational):
        held = Comparison(rule, rule, stage, measured.measurements[rule.id].figures, {})
        if (held.is_bounded & (held.margins < 0)).any():
            return False
    return True
