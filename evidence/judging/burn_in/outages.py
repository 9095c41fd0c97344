"""The outages that both parties agreed to leave out."""

from collections.abc import Sequence

from evidence import spans
from evidence.doubts import Doubt, Reason
from evidence.hosts import name_some
from evidence.judging.burn_in.parts import Part, moment, parts_by_node
from evidence.judging.counted_runs import CountedRun
from evidence.judging.coverage import delivered_nodes
from evidence.measuring.burn_in.uptime import LONGEST_HOLE_MS
from evidence.plan.schema import Plan
from evidence.runs.record import Outage, Record
from evidence.spans import Span


def span_of(outage: Outage) -> Span:
    return moment(outage.start), moment(outage.end)


def nodes_of(plan: Plan, outage: Outage, otherwise: Sequence[str]) -> list[str]:
    return [plan.host_names.spelt(name) for name in outage.nodes] or list(otherwise)


def outages_by_node(plan: Plan, record: Record, nodes: Sequence[str]) -> dict[str, list[Span]]:
    """Those that overlap are one."""
    found: dict[str, list[Span]] = {}
    for outage in record.all(Outage):
        span = span_of(outage)
        for node in nodes_of(plan, outage, nodes):
            found.setdefault(node, []).append(span)
    return {node: spans.joined(own) for node, own in found.items()}


def unmatched_outages(plan: Plan, runs: Sequence[CountedRun], record: Record) -> list[Doubt]:
    """A portal makes these checks before it takes a signature, which cannot be withdrawn."""
    if not (outages := [one for one in record.all(Outage) if not one.proposal]):
        return []
    known, doubts = delivered_nodes(plan, runs), []
    stages = {
        name: parts_by_node([run for run in runs if run.stage == name]) for name in plan.burn_ins
    }
    for outage in outages:
        nodes, when = nodes_of(plan, outage, known), outage.start.isoformat()
        if unknown := sorted(set(nodes) - set(known)):
            what = f"the record has an outage of {name_some(unknown)}, which the plan does not know"
            doubts.append(Doubt(Reason.UNMATCHED_RECORD, what, known))
        elif not any(
            _was_down(parts[node], span_of(outage), plan, name)
            for name, parts in stages.items()
            for node in nodes
            if node in parts
        ):
            what = f"the record has an outage from {when}, when none of its nodes was interrupted"
            doubts.append(Doubt(Reason.UNMATCHED_RECORD, what, tuple(nodes)))
    return doubts


def unmatched_length(plan: Plan, stage: str, parts: dict[str, list[Part]], record: Record) -> int:
    """Of the outages that name a stranger, or meet no interruption in this stage."""
    total = 0
    for outage in (one for one in record.all(Outage) if not one.proposal):
        nodes, span = nodes_of(plan, outage, list(parts)), span_of(outage)
        planned = plan.system.nodes.names or parts
        is_met = any(_was_down(parts[node], span, plan, stage) for node in nodes if node in parts)
        if not is_met or set(nodes).difference(planned):
            total += span[1] - span[0]
    return total


def _was_down(parts: Sequence[Part], span: Span, plan: Plan, stage: str) -> bool:
    """Also in a window that a repair has ended since, or that is still open."""
    window = plan.stages[stage].window
    assert window
    start = parts[0].start
    last = max(start + round(window.amount * 1000), *(part.end for part in parts))
    up = spans.joined([(start, start), *(s for p in parts for s in p.stretches)], LONGEST_HOLE_MS)
    return bool(spans.within(spans.between(up, start, last), *span))
