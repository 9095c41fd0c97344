"""The verdict of a trial. The command line and the portal both end here."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from functools import partial

from evidence.doubts import Doubt, Reason
from evidence.hosts import name_some
from evidence.judging import cross_checks, listing
from evidence.judging.burn_in.outages import unmatched_outages
from evidence.judging.burn_in.showing import cluster_failures, result_of
from evidence.judging.changes import apply_changes
from evidence.judging.counted_runs import CountedRun, counted_runs, earlier_runs, work_out_analyses
from evidence.judging.coverage import delivered_nodes
from evidence.judging.diagnosis.faults import with_searches
from evidence.judging.diagnosis.repairs import doubts_on_culprits
from evidence.judging.diagnosis.searches import Searches
from evidence.judging.earlier_runs import nodes_reached, with_all_admitted
from evidence.judging.evaluation import (
    Evaluation,
    Preview,
    RunIfAdmitted,
    RunResult,
    State,
    Verdict,
    VerdictIfAdmitted,
    summary_of,
    worst,
)
from evidence.judging.files import FileListing
from evidence.judging.repairs import faults_after_repairs
from evidence.judging.requirement import JudgeOne, Trial, judge_requirement
from evidence.judging.reuse import EarlierResults
from evidence.judging.scope import Scope
from evidence.judging.tranches import delivered_count, judge_tranches, node_verdicts, nodes_after
from evidence.judging.uncounted import Uncounted
from evidence.measuring.measured import MeasuredRun
from evidence.metrics.spellings import same_setting
from evidence.plan.advice import advice
from evidence.plan.schema import Plan, Stage
from evidence.plan.wording import stage_title
from evidence.runs.record import OneRound, Outage, Record, Void


def judge(
    plan: Plan,
    measured: Sequence[MeasuredRun],
    record: Record | None,
    baseline: Sequence[CountedRun] = (),
    *,
    gaps: dict[str, list[Doubt]] | None = None,
    in_full: bool = False,
    without_passing: Container[str] = (),
    earlier: EarlierResults | None = None,
) -> Evaluation:
    """The same plan, runs, record and baseline always give the same evaluation.

    With `gaps`, these are only some of a trial's runs, and it says by stage what the whole lacks.
    A large order's is abridged, unless it is wanted `in_full`. The requirements whose ids are in
    `without_passing` list no value that passes. Neither changes a verdict.
    """
    is_abridged = not in_full and len(measured) > listing.MOST_RUNS_IN_FULL
    afresh = partial(judge_requirement, without_passing=without_passing)
    judge_one = earlier.judge if earlier else afresh
    trial, verdicts, uncounted = _verdicts(
        plan, measured, record, baseline, judge_one, gaps, is_abridged=is_abridged
    )
    files = FileListing(is_abridged=is_abridged)
    runs, faults = trial.runs, with_searches(trial, uncounted.faults, verdicts.searches)
    standings, prospect = _if_admitted(trial, measured, verdicts, judge_one)
    shown = {
        "runs": tuple(
            _run_result(plan, run, files, uncounted.previews[run.id], standings.get(run.id))
            for run in runs
        ),
        "burn_ins": tuple(result_of(one, verdicts.requirements) for one in trial.burn_ins.values()),
        "cluster_failures": tuple(cluster_failures(trial.burn_ins.values(), verdicts.requirements)),
        "configuration": _shared_configuration(runs),
        "warnings": (*_warnings(plan, runs, record), *advice(plan, verdicts.metrics_read(plan))),
        "hindsight": _hindsight(runs),
        "admissible_runs": sum(one.could_count for one in standings.values()),
        "if_admitted": prospect,
        "uncounted_faults": tuple(faults),
        "uncounted_summary": summary_of(faults),
    }
    return verdicts.model_copy(update=shown)


def _verdicts(
    plan: Plan,
    measured: Sequence[MeasuredRun],
    record: Record | None,
    baseline: Sequence[CountedRun],
    judge_one: JudgeOne,
    gaps: dict[str, list[Doubt]] | None = None,
    *,
    is_abridged: bool,
) -> tuple[Trial, Evaluation, Uncounted]:
    runs = counted_runs(
        plan, measured, record, _effective_voids(plan, measured, record, baseline, judge_one)
    )
    decided = record or Record()
    changes = apply_changes(plan, runs, decided)
    cross_checks.doubt_shared_results(plan, runs, baseline)
    doubts = _doubts_on_stages(plan, runs, decided) if gaps is None else gaps
    absent = nodes_after(plan, delivered_count(plan, record, runs))
    work_out_analyses(plan, runs, absent)
    trial = Trial(plan, runs, decided, baseline, doubts, Scope(absent), absent, is_abridged)
    trial = _with_doubts(trial, faults_after_repairs(trial))
    results = tuple(judge_one(trial, rule) for rule in plan.requirements)
    uncounted = Uncounted(trial)
    # A search goes by the bounds that its runs broke, which no doubt changes.
    searches = Searches(trial, results, uncounted.previews).all()
    if held_up := doubts_on_culprits(searches):
        trial = _with_doubts(trial, held_up)
        results = tuple(
            judge_one(trial, rule) if held_up.keys() & plan.stages_of(rule) else result
            for rule, result in zip(plan.requirements, results, strict=True)
        )
    nodes = dict.fromkeys([*delivered_nodes(plan, runs), *(n for r in results for n in r.nodes)])
    by_node = node_verdicts(list(nodes), results, absent)
    # However well its first tranches did, an order is not proved until all of it is there.
    incomplete = [Verdict.INSUFFICIENT] if absent else []
    evaluation = Evaluation(
        verdict=worst([*(result.verdict for result in results), *incomplete]),
        nodes=by_node,
        tranches=tuple(judge_tranches(trial, by_node, judge_one)),
        requirements=results,
        changes=tuple(changes),
        runs=(),
        warnings=(),
        searches=tuple(searches),
        is_abridged=is_abridged,
    )
    return trial, evaluation, uncounted


def _with_doubts(trial: Trial, more: dict[str, list[Doubt]]) -> Trial:
    added = {stage: [*trial.doubts.get(stage, ()), *own] for stage, own in more.items()}
    return replace(trial, doubts=trial.doubts | added) if added else trial


def _if_admitted(
    trial: Trial, measured: Sequence[MeasuredRun], verdicts: Evaluation, judge_one: JudgeOne
) -> tuple[dict[str, RunIfAdmitted], VerdictIfAdmitted | None]:
    """What the parties see before they admit the earlier runs."""
    plan = trial.plan
    earlier = {
        run.id
        for run in trial.runs
        if run.state is State.BEFORE_AGREEMENT and run.stage in plan.stages
    }
    if not earlier:
        return {}, None
    record, prospect = with_all_admitted(plan, trial.record), None
    lacking = verdicts.having(Verdict.FAIL, Verdict.INSUFFICIENT)
    if any(Reason.BEFORE_AGREEMENT in one.reasons for one in lacking):
        as_if, then, _ = _verdicts(
            plan, measured, record, trial.baseline, judge_one, is_abridged=True
        )
        runs, prospect = as_if.runs, VerdictIfAdmitted(verdict=then.verdict, sentence=then.sentence)
    else:
        voided = _effective_voids(plan, measured, record, trial.baseline, judge_one)
        runs = counted_runs(plan, measured, record, voided)
    standings = {
        run.id: RunIfAdmitted(
            state=run.state,
            why=run.why,
            notes=tuple(run.notes),
            nodes=nodes_reached(plan, run.measured),
            could_count=_could_count(plan, run),
        )
        for run in runs
        if run.id in earlier
    }
    return standings, prospect


def _could_count(plan: Plan, run: CountedRun) -> bool:
    """Of a run as it would stand once admitted."""
    is_too_small = len(run.measured.nodes) < plan.nodes_in(run.stage).count
    rules = [rule for rule in plan.requirements_in(run.stage) if not rule.informational]
    needs_all = bool(rules) and all(rule.each == "run" for rule in rules)
    return run.judged and not (is_too_small and needs_all)


def _hindsight(runs: Sequence[CountedRun]) -> str:
    if not (admitted := [run for run in runs if run.admitted]):
        return ""
    stages = list(dict.fromkeys(f"“{stage_title(run.stage)}”" for run in admitted))
    words = (
        f"The thresholds were agreed after these results were known: "
        f"{_runs(len(admitted), 'earlier run')} admitted, of stage{'s' * (len(stages) > 1)} "
        f"{name_some(stages)}."
    )
    if left_out := sum(run.state is State.BEFORE_AGREEMENT for run in runs):
        words += f" {_runs(left_out, 'other earlier run')} left out."
    return words


def _runs(count: int, noun: str) -> str:
    return f"1 {noun} was" if count == 1 else f"{count:,} {noun}s were"


def _doubts_on_stages(
    plan: Plan, runs: Sequence[CountedRun], record: Record
) -> dict[str, list[Doubt]]:
    unmatched = cross_checks.unmatched_entries(plan, runs, record)
    earlier = earlier_runs(plan, runs, record)
    outages = unmatched_outages(plan, runs, record)
    # A round's agents have their other runs in other rounds.
    numbered = () if record.all(OneRound) or cross_checks.is_numbered_whole(runs) else runs
    return {
        stage: [
            *unmatched,
            *(outages if plan.stages[stage].window else ()),
            *earlier.doubts(stage),
            *cross_checks.missing_runs(
                plan, cross_checks.starts_of(numbered), record, stage, earlier=earlier
            ),
        ]
        for stage in plan.stages
    }


def _effective_voids(
    plan: Plan,
    measured: Sequence[MeasuredRun],
    record: Record | None,
    baseline: Sequence[CountedRun],
    judge_one: JudgeOne,
) -> set[str]:
    """The voided runs that were botched and broke no bound."""
    if record is None or not (wanted := record.runs(Void)):
        return set()
    runs = counted_runs(plan, measured, record, voided=())
    botched = [run for run in runs if run.id in wanted and run.own_state is not State.VALID]
    for run in botched:
        # Judged as if nothing had replaced it: a run that needed a rerun has spent one.
        if run.state is State.REPLACED:
            run.state = run.own_state
    work_out_analyses(plan, runs)
    trial = Trial(plan, runs, record, baseline, is_abridged=True)
    stages = {run.stage for run in botched if run.judged}
    affected = (rule for rule in plan.requirements if stages & set(plan.stages_of(rule)))
    results = (judge_one(trial, rule) for rule in affected)
    broke_a_bound = {run for result in results for row in result.failed for run in row.runs}
    return {run.id for run in botched} - broke_a_bound


def _warnings(plan: Plan, runs: Sequence[CountedRun], record: Record | None) -> Iterator[str]:
    if record is None:
        yield "There is no record.yaml, so the runs are taken at their word."
    if record and record.all(Outage) and not plan.burn_ins:
        yield "The record has an outage, but no stage has a `window` to leave it out of."
    yield from _unlike_peers(plan, runs)
    unplanned = sorted({run.stage for run in runs} - plan.stages.keys())
    if unplanned and any(run.admitted for run in runs):
        yield (
            f"The plan has no stage {name_some(unplanned)}, so those earlier runs cannot be "
            "admitted, and nothing looked for faults in them."
        )
    planned = {stage: set(delivered_nodes(plan, runs, stage)) for stage in plan.stages}
    for run in (run for run in runs if run.judged):
        if strangers := [node for node in run.nodes if node not in planned[run.stage]]:
            yield (
                f"Run {run.id}: the plan does not list {name_some(strangers)} for stage "
                f"{run.stage}. Its results there can fail a requirement but not pass one."
            )


def _shared_configuration(runs: Sequence[CountedRun]) -> dict[str, str]:
    latest: dict[str, dict[str, str]] = {}
    for run in (run for run in runs if run.judged):
        for node, traits in run.measured.configuration.items():
            for name, text in traits.items():
                latest.setdefault(name, {})[node] = text
    distinct = {name: set(by_node.values()) for name, by_node in latest.items()}
    return {name: texts.pop() for name, texts in distinct.items() if len(texts) == 1}


def _unlike_peers(plan: Plan, runs: Sequence[CountedRun]) -> Iterator[str]:
    if all(item.relative_to != "peers" for item in plan.requirements):
        return
    models: dict[str, set[str]] = {}
    for fact in (fact for run in runs if run.judged for fact in run.measured.facts):
        if fact.metric == "gpu.model":
            models.setdefault(plan.system.partition_of.get(fact.node, ""), set()).add(fact.text)
    for names in (names for names in models.values() if len(names) > 1):
        yield (
            f"{name_some(sorted(names))} are compared as peers. If they are unlike hardware, "
            "give each its own entry in the plan's `partitions`."
        )


def _run_result(
    plan: Plan,
    run: CountedRun,
    files: FileListing,
    preview: Sequence[Preview],
    if_admitted: RunIfAdmitted | None,
) -> RunResult:
    lapses = (
        f"{how} since, on {node}, so it passes nothing there." for node, how in run.lapsed.items()
    )
    stage = plan.stages.get(run.stage) or Stage()
    listed, unlisted = files.of(run)
    return RunResult(
        id=run.id,
        stage=run.stage,
        nodes=run.measured.nodes,
        counted=run.judged,
        state=run.state,
        why=run.why,
        notes=(*run.notes, *(lapses if run.judged else ())),
        files=listed,
        unlisted_files=unlisted,
        cards={
            node: tuple(card.uuid for card in cards if card.uuid)
            for node, cards in run.measured.cards.items()
        },
        preview=tuple(preview),
        substitutions={
            key: used
            for key, others in stage.substitutions.items()
            if (used := run.measured.run.used(key)) and any(same_setting(used, o) for o in others)
        },
        repaired=tuple(sorted(run.repaired)),
        lapsed=run.lapsed,
        doubts=tuple(run.doubts),
        has_rerun_left=run.has_rerun_left,
        admitted=run.admitted,
        broke_off=run.state is State.VALID and run.own_state is State.INCOMPLETE,
        if_admitted=if_admitted,
    )
