"""The pictures that a finding and the report carry."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from acceptance.review.models import Finding
from acceptance.trials.matrix import MatrixRow, problems_first
from acceptance.trials.models import Evaluation
from acceptance.trials.reading.studies import node_review, studies_of
from acceptance.trials.verdicts.evaluation import summaries_of
from acceptance.trials.verdicts.parts import burn_ins_of
from evidence.judging import evaluation as results
from evidence.judging.burn_in.causes import shows_a_fault
from evidence.judging.burn_in.results import BurnInResult
from evidence.plan.burn_in import FIGURES, is_of_the_cluster
from evidence.plan.retelling import with_names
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
    if not (failed.run and failed.nodes) or is_of_the_cluster(row.requirement):
        return None
    search = evaluation.brief.search_for(row.requirement.id)
    culprits = [one for one in failed.nodes if search and one in search.bad_nodes]
    node, run = (culprits or failed.nodes)[0], failed.run
    if row.requirement.metric in FIGURES:
        own = [one for one in burn_ins_of(evaluation) if one.stage == failed.stage]
        run = _interrupted_run(own, node) or run
    study = studies_of(evaluation, [run], node)[run]
    if row.requirement.metric.startswith(_LINK_FAMILIES):
        return links.section(evaluation.plan_version.plan, [study], node)
    return telemetry.section(study, node, only=(*telemetry.ESSENTIAL, "Workload rate"))


def of_report(evaluation: Evaluation, rows: Sequence[MatrixRow]) -> list[Section]:
    """Each requirement's values, then the worst nodes in detail."""
    judged = (row for row in problems_first(list(rows)) if not row.requirement.informational)
    values = [
        one for row in judged if row.result and (one := judged_values(row.requirement, row.result))
    ]
    sections, result = [Section("Judged values", values[:_MOST_VALUE_CHARTS])], evaluation.result
    set_aside = (r for r in result.runs if not r.counted and r.state is not results.State.DIAGNOSIS)
    telling = {node for run in set_aside for node in run.nodes}
    blame = _blame(result)
    nodes = sorted(result.nodes, key=lambda n: (result.nodes[n].rank, -blame[n], n not in telling))
    for node in nodes[:_MOST_NODES]:
        own = summaries_of(evaluation, {run.id for run in result.runs if node in run.nodes})
        chosen = _runs_to_draw(result, own, node)
        studies = studies_of(evaluation, chosen, node)
        only = (*telemetry.ESSENTIAL, "Power, averaged")
        for name, lead in chosen.items():
            section = telemetry.section(studies[name], node, only=only, columns=200)
            sections.append(replace(section, lead=lead))
        for section in node_review(evaluation, result, node).sections:
            # The chart of a joint run is the same for each of its nodes.
            if (cut := replace(section, pictures=section.pictures[:6])) not in sections:
                sections.append(cut)
    return [section for section in sections if section.pictures]


def _blame(result: results.Evaluation) -> Counter[str]:
    """How many failures point to each node. One that it only shares with others does not."""
    blame = Counter(node for search in result.searches for node in search.bad_nodes)
    blame.update(node for failure in result.cluster_failures for node in failure.interrupted)
    for one in result.requirements:
        blame.update({row.nodes[0] for row in one.failed if len(row.nodes) == 1})
    return blame


def _interrupted_run(burn_ins: Sequence[BurnInResult], node: str) -> str | None:
    """That of its worst interruption in a burn-in: one beside a fault, or else the longest."""
    windows = (window for one in burn_ins for window in one.nodes if window.node == node)
    downtimes = (one for window in windows for one in window.downtimes if not one.is_left_out)
    worst = max(downtimes, key=lambda one: (shows_a_fault(one), one.seconds), default=None)
    return worst.run if worst else None


def _runs_to_draw(
    result: results.Evaluation, summaries: Mapping[str, RunSummary], node: str
) -> dict[str, str]:
    """Each with a line on its standing. Those that the verdict rests on come first."""

    def is_telling(run: results.RunResult) -> bool:
        observed = summaries[run.id].observations
        return any(one.node == node and one.kind != "power_cap" for one in observed)

    def longest(runs: Sequence[results.RunResult]) -> list[results.RunResult]:
        """Of equally long ones, the latest."""
        return sorted(runs, key=lambda run: summaries[run.id].run.seconds or 0)[-1:]

    own_runs = (run for run in result.runs if run.id in summaries)
    drawn = [run for run in own_runs if node in summaries[run.id].charted_nodes]
    counted, others = ([run for run in drawn if run.counted is own] for own in (True, False))
    # A run that was repaired since still shows what was wrong, but only beside its retest.
    earlier = [run for run in others if is_telling(run)][:1] or longest([] if counted else others)
    retests = [run for run in counted if run.stage in {one.stage for one in earlier}]
    interrupted = _interrupted_run(result.burn_ins, node)
    main = [run for run in counted if run.id == interrupted] or longest(counted)
    chosen = (*[run for run in counted if is_telling(run)][:1], *retests[-1:], *main)
    leads = {run.id: " ".join(("This run counts.", *run.notes)) for run in chosen}
    leads |= {run.id: f"This run does not count. {run.why}" for run in earlier}
    return {run: with_names(words, None) for run, words in leads.items()}
