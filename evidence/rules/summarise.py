"""Reduces one run's raw files to everything that a verdict needs of them."""

from collections.abc import Iterator, Sequence

from evidence.analysis import curves
from evidence.observations import plain
from evidence.plan.schema import Plan, Stage
from evidence.rules import circumstances, derived
from evidence.rules.cards import Identities
from evidence.rules.configuration import configuration_of
from evidence.rules.measure import Measurer
from evidence.rules.outputs import Output, RunFiles, read_outputs
from evidence.rules.subjects import Subjects
from evidence.rules.summary import RunSummary
from evidence.rules.timelines import RunSeries, Timelines
from evidence.rules.timing import Window
from evidence.rules.workload.gathering import inputs_of
from evidence.rules.workload.inputs import Inputs
from evidence.runs import recording
from evidence.runs.description import RunDescription
from evidence.runs.folder import Run
from evidence.runs.record import Record

_STRETCHES = 120


def read_run(plan: Plan, run: Run, record: Record | None) -> tuple[RunFiles, RunSeries]:
    description, stage = run.description, run.description.stage
    known_stage = stage in plan.stages
    files = read_outputs(run, record or Record(), plan.patterns_in(stage) if known_stage else ())
    files.outputs[:] = map(derived.without_claims, files.outputs)
    gpus = plan.gpus_in(stage) if known_stage else plan.system.gpus_per_node
    ids = Identities(description, _nodes(plan, description), files.outputs, gpus)
    return files, RunSeries(description, files.outputs, ids)


def summarise(plan: Plan, run: Run, record: Record | None) -> RunSummary:
    """Depends on the plan, the run, and the record's withheld files and format corrections."""
    description, name = run.description, run.description.stage
    files, series = read_run(plan, run, record)
    nodes, ids, stage = _nodes(plan, description), series.ids, plan.stages.get(name)
    cards = {node: tuple(own) for node in nodes if (own := ids.visible(node))}
    facts = tuple(circumstances.facts(series, (*circumstances.FACTS, *circumstances.VERSIONS)))
    facts += tuple(circumstances.new_xids(series))
    timelines = Timelines(series, stage or Stage())
    gpus = 1 if stage and stage.per == "gpu" else plan.gpus_in(name) if stage else 0
    figures = (
        *derived.telemetry_figures(timelines, gpus),
        *derived.slot_figures(plan, cards, facts),
    )
    sources = {node: source.file for node, source in timelines.sources.items()}
    first_file = next((output.file for output in files.outputs), "")
    files.outputs.extend(derived.as_outputs(figures, sources, first_file))
    measurements = {
        requirement.id: Measurer(
            Subjects(plan, requirement, name, nodes, ids),
            Window(requirement, stage, description),
            files,
        ).measure()
        for requirement in plan.requirements
        if stage and name in (*plan.stages_of(requirement), requirement.relative_to)
    }
    readers = [curves.Reader(timeline) for timeline in timelines.by_node.values() if timeline.cards]
    return RunSummary(
        run=description,
        folder=run.folder,
        nodes=nodes,
        files=tuple(files.summaries),
        cards=cards,
        rank_counts=tuple(sorted(set(_rank_counts(files.outputs)))),
        measurements=measurements,
        facts=facts,
        traces=tuple(timelines.traces(_STRETCHES, circumstances.TRACED)),
        workload=inputs_of(plan, files, series, timelines, nodes) if stage else Inputs(),
        configuration=configuration_of(series),
        validity=figures,
        conditions=tuple(circumstances.conditions(series, stage or Stage())),
        observations=tuple(one for reader in readers for one in reader.observations()),
        outliers=tuple(one for reader in readers for one in reader.outliers()),
        links=tuple(recording.links_of(run)),
    )


def _nodes(plan: Plan, run: RunDescription) -> tuple[str, ...]:
    """As the plan spells them. A pair's run may name its far end only in `labels`."""
    own = [plan.host_names.spelt(host) for host in run.hosts]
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
