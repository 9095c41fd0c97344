"""The pictures that a finding and the report carry."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from acceptance.review.models import Finding
from acceptance.trials.matrix import MatrixRow, problems_first
from acceptance.trials.models import Evaluation
from acceptance.trials.studies import node_review, studies_of
from evidence.views.pictures import links, telemetry
from evidence.views.pictures.comparisons import judged_values
from evidence.views.pictures.drawing import Section
from evidence.views.summary import RunSummary

_MOST_VALUE_CHARTS, _MOST_NODES = 8, 2
_LINK_FAMILIES = ("p2p.", "nvbandwidth.", "topology.", "nccl.", "nvlink.")


def of_finding(finding: Finding) -> Section | None:
    """Of its first failing value."""
    evaluation, row = finding.evaluation, finding.row
    if not (evaluation and row and row.result and row.result.failed):
        return None
    failed = row.result.failed[0]
    if not (failed.run and failed.nodes):
        return None
    study, node = studies_of(evaluation, [failed.run])[failed.run], failed.nodes[0]
    if row.requirement.metric.startswith(_LINK_FAMILIES):
        return links.section(evaluation.plan_version.plan, [study], node)
    return telemetry.section(study, node, only=(*telemetry.ESSENTIAL, "Workload rate"))


def of_report(
    evaluation: Evaluation, rows: Sequence[MatrixRow], summaries: Mapping[str, RunSummary]
) -> list[Section]:
    """Each requirement's values, then the worst nodes in detail."""
    judged = (row for row in problems_first(list(rows)) if not row.requirement.informational)
    values = [
        one for row in judged if row.result and (one := judged_values(row.requirement, row.result))
    ]
    sections, result = [Section("Judged values", values[:_MOST_VALUE_CHARTS])], evaluation.result
    nodes = sorted(result.nodes, key=lambda node: result.nodes[node].rank)
    for node in nodes[:_MOST_NODES]:
        drawn = [
            summaries[run.id]
            for run in result.runs
            if any(t.node == node for t in summaries[run.id].traces)
        ]
        # A run that was repaired since still shows what was wrong.
        telling = [
            run
            for run in drawn
            if any(o.node == node and o.kind != "power_cap" for o in run.observations)
        ]
        longest = sorted(drawn, key=lambda run: run.run.seconds or 0)[-1:]
        for study in studies_of(
            evaluation, {run.run.id for run in (*telling[:1], *longest)}
        ).values():
            only = (*telemetry.ESSENTIAL, "Power, averaged")
            sections.append(
                replace(telemetry.section(study, node, only=only, columns=200), lead="")
            )
        sections += [
            replace(one, pictures=one.pictures[:6])
            for one in node_review(evaluation, node).sections
        ]
    return [section for section in sections if section.pictures]
