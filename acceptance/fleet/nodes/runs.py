"""The runs that a node's page reads."""

from acceptance.trials.models import Evaluation
from acceptance.trials.reading.studies import MOST_RUNS, studies_of
from acceptance.trials.verdicts.evaluation import summaries_of
from evidence.faults.charts import needs_a_study
from evidence.judging import evaluation as results
from evidence.views.study import Study
from evidence.views.summary import RunSummary

#: A run of more nodes is slow to read, and nearly all of it is about the others.
_MOST_NODES = 16


def runs_for(
    evaluation: Evaluation, own: results.Evaluation, node: str
) -> list[tuple[RunSummary, Study]]:
    """`own` is the node's share. A whole cluster's run is read only as far as it is needed."""
    rules = {rule.id: rule for rule in evaluation.plan_version.plan.requirements}
    faults = [
        (rules[one.id], row.run)
        for one in own.requirements
        for row in (*one.failed, *one.warned)
        if row.node in one.nodes and row.run
    ]
    small = [run for run in own.runs if len(run.nodes) <= _MOST_NODES][-MOST_RUNS:]
    studied = {run.id for run in small} | {run for rule, run in faults if needs_a_study(rule)}
    summarised = studied | {run for _, run in faults}
    if not any(run.counted and any(run.cards.values()) for run in small):
        # Then only a cluster's run can say which cards it has.
        summarised.update([run.id for run in own.runs if any(run.cards.values())][-3:])
    studies = studies_of(evaluation, studied, node)
    summaries = summaries_of(evaluation, summarised)
    return [
        (summary, studies.get(run.id) or _of_the_inventory(summary))
        for run in own.runs
        if (summary := summaries.get(run.id))
    ]


def _of_the_inventory(summary: RunSummary) -> Study:
    return Study(
        run=summary.run.id,
        stage=summary.run.stage,
        length=summary.run.seconds or 0,
        inventory=tuple(fact for fact in summary.facts if fact.metric != "kernel.xid"),
    )
