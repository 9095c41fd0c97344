"""Reduces one run's raw files to everything that a verdict needs of them."""

from evidence.observations import plain
from evidence.plan.schema import Plan
from evidence.rules.cards import Identities
from evidence.rules.measure import Measurer
from evidence.rules.outputs import read_outputs
from evidence.rules.subjects import Subjects
from evidence.rules.summary import RunSummary
from evidence.rules.timing import Window
from evidence.runs.folder import Run
from evidence.runs.record import Record


def summarise(plan: Plan, run: Run, record: Record | None) -> RunSummary:
    """Depends on the plan, the run, and the record's withheld files and format corrections."""
    description, stage = run.description, run.description.stage
    known_stage = stage in plan.stages
    files = read_outputs(run, record or Record(), plan.patterns_in(stage) if known_stage else ())
    nodes = tuple(dict.fromkeys(plan.host_names.find(host) or host for host in description.hosts))
    gpus = plan.gpus_in(stage) if known_stage else plan.system.gpus_per_node
    ids = Identities(description, nodes, files.outputs, gpus)
    measurements = {
        requirement.id: Measurer(
            Subjects(plan, requirement, stage, nodes, ids),
            Window(requirement, plan.stages[stage], description),
            files,
        ).measure()
        for requirement in plan.requirements
        if known_stage and stage in (*plan.stages_of(requirement), requirement.relative_to)
    }
    rank_counts = {
        count
        for output in files.outputs
        for batch in output.section.batches
        if batch.metric.endswith(".ranks") and output.snapshot is None
        for count in map(plain, batch.values)
        if isinstance(count, int)
    }
    return RunSummary(
        run=description,
        folder=run.folder,
        nodes=nodes,
        files=tuple(files.summaries),
        cards={node: tuple(cards) for node in nodes if (cards := ids.visible(node))},
        rank_counts=tuple(sorted(rank_counts)),
        measurements=measurements,
    )
