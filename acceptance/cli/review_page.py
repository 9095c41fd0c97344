"""`rackproof check --html`: the verdict and its pictures as one page that needs nothing else."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from acceptance.common.standalone import render_alone
from acceptance.trials.matrix import matrix, problems_first
from evidence.checking import measure_all, read_baseline
from evidence.fleet.history import histories
from evidence.fleet.sheets import sheets_of
from evidence.fleet.survey import survey
from evidence.judging.counted_runs import CountedRun, as_evaluated
from evidence.judging.evaluation import Evaluation
from evidence.plan.schema import Plan
from evidence.plan.tranches import FEWEST_PEERS
from evidence.runs.folder import read_runs
from evidence.runs.record import Record
from evidence.views.explanations import describe
from evidence.views.pictures import fleet, review, telemetry, workload
from evidence.views.study import Study
from evidence.views.summary import studies_in_memory, summarise
from evidence.workers import Step, Workers

#: The worst nodes are shown in detail, each with its latest runs.
MOST_NODES, MOST_RUNS, MOST_MEASURES = 8, 40, 12


def write_page(
    target: Path,
    plan: Plan,
    runs: Path,
    result: Evaluation,
    baseline: Sequence[Path] | None,
    workers: Workers,
) -> None:
    folder = read_runs(runs)
    summarised = measure_all(plan, folder.runs, folder.record, workers, summarise)
    summaries = {summary.run.id: summary for summary in summarised}
    workers.progress(Step("Drawing the page"))
    by_id = {run.description.id: run for run in folder.runs}
    nodes = sorted(result.nodes, key=lambda node: result.nodes[node].rank)
    read: dict[str, dict[str, Study]] = {}
    shown = []
    for node in nodes[:MOST_NODES]:
        names = [run.id for run in result.runs if node in run.nodes][-MOST_RUNS:]
        for name in set(names) - read.keys():
            read[name] = studies_in_memory(plan, by_id[name], folder.record)
        own = [(summaries[name], read[name][node]) for name in names]
        drawn = [run for _, study in own if (run := _run(study, node))["section"].pictures]
        shown.append((review.of_node(plan, result, node, own), drawn))
    counted = as_evaluated(plan, summaries.values(), result)
    context = {
        "plan": plan,
        "result": result,
        "rows": problems_first(matrix(plan, result)),
        "shown": shown,
        "fleet": _fleet(plan, counted, result, baseline),
        "workload": plan.has_workload and workload.review(plan, counted, folder.record or Record()),
        "others": nodes[MOST_NODES:],
    }
    target.write_text(render_alone("hardware/review.html", context), "utf-8")


def _fleet(
    plan: Plan, runs: list[CountedRun], result: Evaluation, baseline: Sequence[Path] | None
) -> list[dict[str, Any]]:
    if len(result.nodes) < FEWEST_PEERS:
        return []
    sheets = sheets_of(plan, runs, result)
    accepted = sheets_of(plan, read_baseline(plan, baseline, summarise))
    surveys = [survey(plan, history) for history in histories(plan, sheets, accepted)]
    worst = sorted(surveys, key=lambda one: -one.outlier_count)[:MOST_MEASURES]
    return [fleet.shown(one) for one in worst]


def _run(study: Study, node: str) -> dict[str, Any]:
    return {
        "section": telemetry.section(study, node),
        "outliers": study.outliers,
        "events": [(event, describe(event)) for event in study.events],
        "validity": list(review.validity_rows(study.validity, node)),
    }
