"""All that there is to show of one node."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evidence.judging.evaluation import Evaluation, Row, Verdict
from evidence.measuring.validity import Derived
from evidence.plan.schema import Plan
from evidence.units import show_value
from evidence.views.explanations import Observation
from evidence.views.pictures import comparisons, hardware, links
from evidence.views.pictures.drawing import Section
from evidence.views.study import Study
from evidence.views.summary import RunSummary

VALIDITY = {
    "validity.concurrent_load": "All cards loaded together",
    "validity.start_temperature": "Temperature at the start",
    "validity.temperature_rise": "Rise to the plateau",
    "validity.plateau": "Plateau",
    "validity.pcie_width": "PCIe lanes under load",
    "validity.pcie_generation": "PCIe generation under load",
    "validity.memory_tested": "Share of memory used",
}


@dataclass(frozen=True)
class NodeReview:
    node: str
    verdict: Verdict | None
    planned: list[hardware.Compared]
    slots: list[hardware.SlotRow]
    snapshots: list[hardware.Snapshot]
    observations: list[tuple[str, Observation]]
    sections: list[Section]


def of_node(
    plan: Plan, result: Evaluation, node: str, runs: Sequence[tuple[RunSummary, Study]]
) -> NodeReview:
    """`runs` are the node's, in order of time."""
    counted_ids = {run.id for run in result.runs if run.counted}
    counted = [(summary, study) for summary, study in runs if study.run in counted_ids]
    studies = [study for _, study in counted]
    facts = hardware.latest(hardware.snapshots(studies, node))
    seen = [summary.cards[node] for summary, _ in counted if node in summary.cards]
    # The last of the fullest lists, and of those one that has bus addresses.
    cards = max(reversed(seen), key=lambda own: (len(own), all(c.bus_id for c in own)), default=())
    sections = [links.section(plan, studies, node), comparisons.section(plan, studies, node)]
    return NodeReview(
        node,
        result.nodes.get(node),
        list(hardware.planned_against_found(plan, result, node, facts, cards)),
        list(hardware.slot_map(plan, node, facts, cards)),
        hardware.snapshots([study for _, study in runs], node),
        [(s.run.id, one) for s, _ in counted for one in s.observations if one.node == node],
        [section for section in sections if section.pictures],
    )


def validity_rows(figures: Sequence[Derived], node: str) -> Iterator[tuple[str, str, str]]:
    """Each figure's name, metric and range over the cards, where it could be worked out."""
    for metric, name in VALIDITY.items():
        own = [one for one in figures if (one.metric, one.node) == (metric, node)]
        if values := [round(one.value, 1) for one in own if one.value is not None]:
            low, high = (int(v) if v == int(v) else v for v in (min(values), max(values)))
            words = show_value(high, own[0].unit)
            words = words if low == high else f"{low} to {words}"
            yield (
                name,
                metric,
                words + f", on {len(values)} of {len(own)} cards" * (len(values) < len(own)),
            )


def likely_causes(failed: Row, run: RunSummary) -> list[Observation]:
    """What was seen on the failing card in that run. Ordinary capping explains little by itself."""
    cards = {failed.gpu, failed.src, failed.dst} - {None, *failed.nodes}
    own = [
        o
        for o in run.observations
        if o.node in failed.nodes and (not cards or cards & set(o.cards))
    ]
    return [one for one in own if one.kind != "power_cap"] or own
