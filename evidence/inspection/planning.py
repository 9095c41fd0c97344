"""Writes an inspection's plan: which checks apply to which nodes, in which stages.

The runs are measured once, against a draft that has every check whose metric they report. The plan
then keeps each check for the nodes that had a figure for it, and for those that should have had.
"""

import json
import string
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from evidence.documents.model import document_from
from evidence.inspection.checks import Check
from evidence.inspection.hardware import Hardware
from evidence.inspection.stages import INVENTORY, NODE_PAIRS, STAGES
from evidence.inspection.survey import JOINT
from evidence.measuring.figures import Flag, Measurement, Subject
from evidence.measuring.measured import MeasuredRun
from evidence.metrics import family
from evidence.plan.schema import Plan
from evidence.plan.tranches import FEWEST_PEERS
from evidence.runs.description import RunDescription
from evidence.units import parse_quantity

Document = dict[str, Any]

_DESCRIPTION = (
    "Written by an inspection, from the files that were delivered. It asks only for what those "
    "show, and its limits are defaults. Check both against the order."
)
#: A plan needs one requirement, even if its files show nothing that is checked.
_ANY_ERROR = {
    "id": "E-0",
    "title": "No tool reports an error",
    "stage": "all",
    "metric": "tool.error",
    "statistic": "count",
    "at_most": "0",
    "source": "specification",
}


@dataclass(frozen=True, eq=False)
class Candidate:
    """A check for one kind of hardware, as the draft has it."""

    check: Check
    hardware: Hardware
    requirement: Document


@dataclass(frozen=True, eq=False)
class Chosen:
    """A requirement of the plan, and where it comes from."""

    check: Check
    draft_id: str
    nodes: frozenset[str]
    requirement: Document


def stages_of(runs: Iterable[RunDescription]) -> Document:
    pairs: dict[str, dict[str, None]] = defaultdict(dict)
    used = set()
    for run in runs:
        used.add(run.stage)
        if run.stage == NODE_PAIRS:
            pairs[run.labels["src"]][run.labels["dst"]] = None
    stages = {name: keys for name, keys in STAGES.items() if name in (used or {INVENTORY})}
    if pairs:
        tested = {src: list(own) for src, own in pairs.items()}
        stages[NODE_PAIRS] = {"per": "node_pair", "pairs": tested}
    return stages


def cards_per_node(groups: Sequence[Hardware], requirements: Iterable[Document]) -> int:
    """Those of the smallest build. A larger one's own count is among its requirements."""
    needed = ({"gpu": 1, "gpu_pair": 2}.get(one.get("each", ""), 0) for one in requirements)
    return max([min((group.cards for group in groups if group.cards), default=0), *needed])


def plan_of(
    groups: Sequence[Hardware], cards: int, stages: Document, requirements: Iterable[Document]
) -> Plan:
    nodes = sorted(node for group in groups for node in group.surveys)
    system: Document = {
        "nodes": nodes or {"count": "1"},
        "gpus_per_node": str(cards),
        "description": "; ".join(group.name for group in groups),
    }
    if len(groups) > 1:
        system["partitions"] = {group.name: list(group.surveys) for group in groups}
    document = {
        "title": f"Acceptance of {len(nodes):,} {'server' if len(nodes) == 1 else 'servers'}",
        "description": _DESCRIPTION,
        "system": system,
        "stages": stages,
        "requirements": list(requirements) or [_ANY_ERROR],
    }
    return document_from(Plan, document, is_ours=True)


def candidates(checks: Mapping[Hardware, Sequence[Check]]) -> list[Candidate]:
    """Those that are the same for several kinds of hardware share their id."""
    ids: dict[str, str] = {}
    found = []
    for hardware, own in checks.items():
        reported: dict[tuple[str, str], set[str]] = defaultdict(set)
        for survey in hardware.surveys.values():
            for stage, metrics in survey.reported.items():
                for metric, formats in metrics.items():
                    reported[stage, metric] |= formats
        for check in own:
            stages = list(_stages_for(check.requirement, reported))
            if not stages or (hardware.cards == 1 and check.requirement.get("each") == "gpu_pair"):
                continue
            requirement = check.requirement | {"stage": stages}
            if "same" in requirement and (format := hardware.format_for(requirement["metric"])):
                requirement["where"] = {**requirement.get("where", {}), "format": format}
            requirement["id"] = ids.setdefault(json.dumps(requirement), str(len(ids)))
            found.append(Candidate(check, hardware, requirement))
    return found


def _stages_for(requirement: Document, reported: dict[tuple[str, str], set[str]]) -> Iterator[str]:
    metric, named = requirement["metric"], requirement.get("stage", list(STAGES))
    format, used = requirement.get("where", {}).get("format"), {stage for stage, _ in reported}
    for stage in [named] if isinstance(named, str) else named:
        formats = reported.get((stage, metric), set())
        is_derived = family(metric) == "validity" and stage in used
        if is_derived or (format in formats if format else formats):
            yield stage


def choose(
    found: Sequence[Candidate], measured: Sequence[MeasuredRun], everyone: set[str]
) -> list[Chosen]:
    shown = _subjects_shown(measured)
    nodes_of: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    origin: dict[str, Check] = {}
    for one in found:
        for stage in one.requirement["stage"]:
            subjects = shown[one.requirement["id"], stage]
            if applied := _applied(one, stage, subjects):
                text = json.dumps(applied[0])
                # Every node must have each `by` value, and other hardware has other values.
                apart = one.hardware.name if "by" in applied[0] and stage not in JOINT else ""
                # A joint result names no one node to choose it by.
                nodes_of[text, stage, apart] |= everyone if stage in JOINT else applied[1]
                origin.setdefault(text, one.check)
    stages_of: dict[tuple[str, frozenset[str]], list[str]] = defaultdict(list)
    for (text, stage, _), nodes in nodes_of.items():
        stages_of[text, frozenset(nodes)].append(stage)
    ids = _numbered([origin[text].requirement["id"] for text, _ in stages_of])
    chosen = []
    for id, ((text, own), stages) in zip(ids, stages_of.items(), strict=True):
        drafted = json.loads(text)
        requirement = drafted | {"id": id, "stage": stages}
        if own != everyone:
            requirement["where"] = {**drafted.get("where", {}), "node": sorted(own)}
        chosen.append(Chosen(origin[text], drafted["id"], own, requirement))
    return chosen


def _subjects_shown(measured: Sequence[MeasuredRun]) -> dict[tuple[str, str], set[Subject]]:
    shown: dict[tuple[str, str], set[Subject]] = defaultdict(set)
    for run in measured:
        for id, measurement in run.measurements.items():
            figures = measurement.figures
            judged = figures.has(Flag.JUDGED).nonzero()[0]
            shown[id, run.run.stage].update(figures.subjects.take(judged).used())
    return shown


def _applied(
    candidate: Candidate, stage: str, subjects: Iterable[Subject]
) -> tuple[Document, set[str]] | None:
    """The requirement for one stage and kind of hardware, and the nodes that it is asked of."""
    check, surveys = candidate.check, candidate.hardware.surveys
    requirement, nodes = candidate.requirement, set(check.nodes or surveys)
    if check.nodes is not None and not check.nodes:
        return None
    own = [subject for subject in subjects if not nodes.isdisjoint(subject.nodes)]
    if compares(requirement):
        own = [subject for subject in own if subject.tied]
    having = {node for subject in own for node in subject.nodes} & nodes
    if not having or (compares(requirement) and len(own) < 2):
        return None
    if "relative_to" in requirement and len(own) < FEWEST_PEERS:
        if len(having) < 2 or stage in JOINT:
            return None
        requirement = _as_a_spread(requirement)
    if not is_most(len(having), len(nodes)):
        return requirement, having
    if not check.is_optional:
        return requirement, nodes
    # Its tool need not print the figure, but must have been run.
    metric = requirement["metric"]
    tools = set().union(*(surveys[node].reported[stage].get(metric, ()) for node in having))
    return requirement, having | {
        n for n in nodes if not tools & surveys[n].formats_in(stage) and tools
    }


def compares(requirement: Document) -> bool:
    return bool(requirement.keys() & {"relative_to", "same", "spread"})


def is_most(having: int, nodes: int) -> bool:
    """Whether a node that lacks something can be told that its peers have it."""
    return 2 * having > nodes - 1


def _as_a_spread(requirement: Document) -> Document:
    """Two nodes have no median to go by, but the slower can still fall too far behind."""
    margin = 100 - parse_quantity(requirement["at_least"]).amount
    bounds = ("relative_to", "at_least", "at_most")
    kept = {key: value for key, value in requirement.items() if key not in bounds}
    return kept | {"spread": {"between": "nodes", "at_most": f"{margin} %"}}


def _numbered(ids: Sequence[str]) -> Iterator[str]:
    """`R-3`, or `R-3a` and `R-3b` where a check has several forms."""
    counts, seen = Counter(ids), Counter[str]()
    for id in ids:
        letter = string.ascii_lowercase[seen[id] : seen[id] + 1] or f".{seen[id] + 1}"
        seen[id] += 1
        yield id if counts[id] == 1 else f"{id}{letter}"


def for_the_plan(run: MeasuredRun, chosen: Sequence[Chosen]) -> MeasuredRun:
    """The run as measuring it against the plan would have left it."""
    measurements = {
        one.requirement["id"]: _of_nodes(run.measurements[one.draft_id], run.nodes, one.nodes)
        for one in chosen
        if run.run.stage in one.requirement["stage"]
    }
    return replace(run, measurements=measurements)


def _of_nodes(whole: Measurement, nodes: Sequence[str], kept: frozenset[str]) -> Measurement:
    if kept.issuperset(nodes):
        return whole
    is_kept = whole.figures.subjects.test(lambda subject: not kept.isdisjoint(subject.nodes))
    doubts = (replace(d, nodes=tuple(n for n in d.nodes if n in kept)) for d in whole.doubts)
    return replace(
        whole, figures=whole.figures.take(is_kept), doubts=tuple(d for d in doubts if d.nodes)
    )
