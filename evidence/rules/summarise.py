"""Reduces one run's raw files to everything that a verdict needs of them."""

from collections.abc import Iterator, Sequence

from evidence.observations import plain
from evidence.plan.schema import Plan
from evidence.rules import circumstances
from evidence.rules.cards import Identities
from evidence.rules.measure import Measurer
from evidence.rules.outputs import Output, read_outputs
from evidence.rules.subjects import Subjects
from evidence.rules.summary import RunSummary
from evidence.rules.timing import Window
from evidence.runs import recording
from evidence.runs.description import RunDescription
from evidence.runs.folder import Run
from evidence.runs.record import Record


def summarise(plan: Plan, run: Run, record: Record | None) -> RunSummary:
    """Depends on the plan, the run, and the record's withheld files and format corrections."""
    description, stage = run.description, run.description.stage
    known_stage = stage in plan.stages
    files = read_outputs(run, record or Record(), plan.patterns_in(stage) if known_stage else ())
    nodes = _nodes(plan, description)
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
    return RunSummary(
        run=description,
        folder=run.folder,
        nodes=nodes,
        files=tuple(files.summaries),
        cards={node: tuple(cards) for node in nodes if (cards := ids.visible(node))},
        rank_counts=tuple(sorted(set(_rank_counts(files.outputs)))),
        measurements=measurements,
        facts=tuple(circumstances.facts(description, files.outputs, ids)),
        traces=tuple(circumstances.traces(description, files.outputs, ids)),
        links=tuple(recording.links_of(run)),
    )


def _nodes(plan: Plan, run: RunDescription) -> tuple[str, ...]:
    """As the plan spells them. A pair's run may name its far end only in `labels`."""
    own = [plan.host_names.find(host) or host for host in run.hosts]
    ends = [plan.host_names.find(run.labels.get(end, "")) for end in ("src", "dst")]
    is_pair = run.stage in plan.stages and plan.stages[run.stage].per == "node_pair"
    if is_pair and len(own) == 1 and own[0] in ends:
        own += filter(None, ends)
    return tuple(dict.fromkeys(own))


def _rank_counts(outputs: Sequence[Output]) -> Iterator[int]:
    """How many ranks worked together. Ranks that ran as separate groups did not."""
    for output in (output for output in outputs if output.snapshot is None):
        for batch in (batch for batch in output.section.batches if batch.metric.endswith(".ranks")):
            for count, groups in zip(map(plain, batch.values), batch.label("groups"), strict=True):
                if isinstance(count, int):
                    yield count // max(int(groups), 1) if str(groups).isdecimal() else count
