"""The verdict of a trial. The command line and the portal both end here."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from evidence.hosts import name_some
from evidence.plan.advice import advice
from evidence.plan.schema import Plan, Stage
from evidence.rules.baseline import Layer, accepted
from evidence.rules.bounds import Entry, judge_entry, worst_of
from evidence.rules.changes import apply_changes
from evidence.rules.coverage import delivered_nodes
from evidence.rules.requirement import RequirementJudge, Trial
from evidence.rules.results import Evaluation, FileResult, Preview, RunResult, worst
from evidence.rules.standing import Standing, State, analyse, standings
from evidence.rules.summarise import summarise
from evidence.rules.summary import RunSummary
from evidence.runs.folder import Run, read_runs
from evidence.runs.record import OneRound, Record, RunEntry, Void
from evidence.runs.recording import breaks_in


def check(plan: Plan, runs: Path, *, baseline: Path | Sequence[Path] | None = None) -> Evaluation:
    """Judges a folder of runs. Raises InvalidDocument for an unusable run or record.

    Of several baseline folders, a later one takes the place of earlier ones for its nodes.
    """
    folder = read_runs(runs)
    summaries = [summarise(plan, run, folder.record) for run in folder.runs]
    evaluation = judge(plan, summaries, folder.record, read_baseline(plan, baseline))
    if not folder.strays:
        return evaluation
    strays = f"These files lie in no run's folder and are not judged: {name_some(folder.strays)}."
    return evaluation.model_copy(update={"warnings": (*evaluation.warnings, strays)})


def read_baseline(plan: Plan, folders: Path | Sequence[Path] | None) -> list[Standing]:
    found = map(read_runs, [folders] if isinstance(folders, Path) else folders or ())
    return accepted(plan, (layer_of(plan, one.runs, one.record) for one in found))


def layer_of(plan: Plan, runs: Iterable[Run], record: Record | None) -> Layer:
    known = (run for run in runs if run.description.stage in plan.stages)
    return [summarise(plan, run, record) for run in known], record


def judge(
    plan: Plan,
    summaries: Sequence[RunSummary],
    record: Record | None,
    baseline: Sequence[Standing] = (),
) -> Evaluation:
    """The same plan, runs, record and baseline always give the same evaluation."""
    runs = standings(plan, summaries, record, _effective_voids(plan, summaries, record, baseline))
    changes = apply_changes(plan, runs, record or Record())
    if changes:
        analyse(plan, runs, record)
    trial = Trial(plan, runs, record or Record(), baseline)
    results = tuple(RequirementJudge(trial, item).result() for item in plan.requirements)
    nodes = dict.fromkeys([*delivered_nodes(plan, runs), *(n for r in results for n in r.nodes)])
    return Evaluation(
        verdict=worst(result.verdict for result in results),
        nodes={node: worst(r.nodes[node] for r in results if node in r.nodes) for node in nodes},
        requirements=results,
        runs=tuple(_run_result(plan, run) for run in runs),
        changes=tuple(changes),
        configuration=_shared_configuration(runs),
        warnings=(*_warnings(plan, runs, record), *advice(plan)),
    )


def standings_in(
    plan: Plan, summaries: Iterable[RunSummary], record: Record | None, result: Evaluation
) -> list[Standing]:
    """The runs as they stood in an evaluation."""
    voided = [run.id for run in result.runs if run.state is State.VOIDED]
    return standings(plan, summaries, record, voided)


def _effective_voids(
    plan: Plan, summaries: Sequence[RunSummary], record: Record | None, baseline: Sequence[Standing]
) -> set[str]:
    """The voided runs that were botched and broke no bound."""
    if record is None or not (wanted := record.runs(Void)):
        return set()
    runs = standings(plan, summaries, record, voided=())
    botched = [run for run in runs if run.id in wanted and run.merit is not State.VALID]
    for run in botched:
        # Judged as if nothing had replaced it: a run that needed a rerun has spent one.
        if run.state is State.REPLACED:
            run.state = run.merit
    trial = Trial(plan, runs, record, baseline)
    stages = {run.stage for run in botched if run.judged}
    affected = (item for item in plan.requirements if stages & set(plan.stages_of(item)))
    results = (RequirementJudge(trial, item).result() for item in affected)
    broke_a_bound = {run for result in results for row in result.failed for run in row.runs}
    return {run.id for run in botched} - broke_a_bound


def _warnings(plan: Plan, runs: Sequence[Standing], record: Record | None) -> Iterator[str]:
    if record is None:
        yield "There is no record.yaml, so the runs are taken at their word."
    elif unknown := sorted(record.runs(RunEntry) - {run.id for run in runs}):
        yield f"The record speaks of runs that are not here: {name_some(unknown)}."
    if not (record and record.all(OneRound)):
        yield from breaks_in([link for run in runs for link in run.summary.links])
    yield from _unlike_peers(plan, runs)
    planned = {stage: set(delivered_nodes(plan, runs, stage)) for stage in plan.stages}
    for run in (run for run in runs if run.judged):
        if strangers := [node for node in run.nodes if node not in planned[run.stage]]:
            yield (
                f"Run {run.id}: the plan does not list {name_some(strangers)} for stage "
                f"{run.stage}. Its results there can fail a requirement but not pass one."
            )
        for file in run.summary.files:
            for cause in filter(None, (file.error, *file.damaged)):
                yield f"Run {run.id}: {file.path} could not be read: {cause}"


def _shared_configuration(runs: Sequence[Standing]) -> dict[str, str]:
    latest: dict[str, dict[str, str]] = {}
    for run in (run for run in runs if run.judged):
        for node, own in run.summary.configuration.items():
            for name, text in own.items():
                latest.setdefault(name, {})[node] = text
    distinct = {name: set(by_node.values()) for name, by_node in latest.items()}
    return {name: texts.pop() for name, texts in distinct.items() if len(texts) == 1}


def _unlike_peers(plan: Plan, runs: Sequence[Standing]) -> Iterator[str]:
    models: dict[str, set[str]] = {}
    for fact in (fact for run in runs if run.judged for fact in run.summary.facts):
        if fact.metric == "gpu.model":
            models.setdefault(plan.system.partition_of.get(fact.node, ""), set()).add(fact.text)
    if any(item.relative_to == "peers" for item in plan.requirements):
        for own in (own for own in models.values() if len(own) > 1):
            yield (
                f"{name_some(sorted(own))} are compared as peers. If they are unlike hardware, "
                "give each its own entry in the plan's `partitions`."
            )


def _run_result(plan: Plan, run: Standing) -> RunResult:
    return RunResult(
        id=run.id,
        stage=run.stage,
        nodes=run.summary.nodes,
        counted=run.judged,
        state=run.state,
        why=run.why,
        notes=(
            *run.notes,
            *(
                f"{how} since, on {node}, so it passes nothing there."
                for node, how in run.lapsed.items()
                if run.judged
            ),
        ),
        files=tuple(
            FileResult(
                path=f.path,
                formats=f.formats,
                metrics=dict(f.metrics),
                warnings=f.warnings,
                error=f.error,
                members=f.members,
            )
            for f in run.summary.files
        ),
        cards={
            node: tuple(card.uuid for card in cards if card.uuid)
            for node, cards in run.summary.cards.items()
        },
        preview=() if run.judged else tuple(_preview(plan, run)),
        substitutions={
            key: used
            for key, others in plan.stages.get(run.stage, Stage()).substitutions.items()
            if (used := run.summary.run.used(key)) and used in others
        },
    )


def _preview(plan: Plan, run: Standing) -> Iterator[Preview]:
    for requirement in plan.requirements_in(run.stage):
        grid = run.grid(requirement.id)
        figures = (*run.figures(requirement.id), *(grid.extremes() if grid else ()))
        entries = (Entry(run, figure) for figure in figures)
        if judged := [one for entry in entries if (one := judge_entry(requirement, entry))]:
            yield Preview(requirement=requirement.id, row=worst_of(judged).row)
