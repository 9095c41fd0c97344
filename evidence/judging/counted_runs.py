"""Which runs count. Every run does, until one of a few agreed things takes it out."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property

from evidence.documents.model import nearest
from evidence.doubts import Doubt, Reason
from evidence.errors import InvalidDocument
from evidence.hosts import expand_hosts, name_some
from evidence.judging.diagnosis.late_runs import can_hide_nothing
from evidence.judging.earlier_runs import EarlierRuns, nodes_reached
from evidence.judging.evaluation import Evaluation, State
from evidence.measuring.burn_in.uptime import broke_off
from evidence.measuring.cabling.status import Counted, StageCabling
from evidence.measuring.figures import NO_FIGURES, Figures, Flag
from evidence.measuring.measured import MeasuredRun
from evidence.measuring.workload.analyses import with_analyses
from evidence.plan.cables import CABLE_STATUS
from evidence.plan.schema import Plan
from evidence.runs.record import (
    Added,
    Approval,
    FaultConfirmed,
    Record,
    RehearsalAgreed,
    Repair,
    Void,
)
from evidence.units import elapsed

_JUDGED = (State.VALID, State.INCOMPLETE)
RepairsByNode = Mapping[str, Sequence[Repair]]


@dataclass
class CountedRun:
    measured: MeasuredRun
    state: State
    why: str = ""
    #: Its own state, before the record or another run took it out.
    own_state: State = State.VALID
    own_why: str = ""
    #: It began before the agreement, and both parties admitted it.
    admitted: bool = False
    #: Nodes for which it no longer counts: repaired since, or covered by a later baseline.
    repaired: frozenset[str] = frozenset()
    #: Nodes whose recorded repair came after it, also where that supersedes it as a whole.
    mended: frozenset[str] = frozenset()
    #: In a baseline that was signed for some nodes only, those.
    only: frozenset[str] = frozenset()
    #: Nodes that have changed since, with how. For them it can fail, but supplies nothing.
    lapsed: dict[str, str] = field(default_factory=dict)
    #: What other runs and the record show against it.
    doubts: list[Doubt] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: Its stage has a rerun left for each of its nodes.
    has_rerun_left: bool = False

    @cached_property
    def id(self) -> str:
        return self.measured.run.id

    @cached_property
    def stage(self) -> str:
        return self.measured.run.stage

    @property
    def judged(self) -> bool:
        return self.state in _JUDGED

    @property
    def counts_against_its_stage(self) -> bool:
        return self.judged or self.state is State.DIFFERENT_CONFIGURATION

    @property
    def nodes(self) -> tuple[str, ...]:
        """The nodes for which it still counts."""
        if not self.repaired:
            return self.measured.nodes
        return tuple(node for node in self.measured.nodes if node not in self.repaired)

    def stands_for(self, nodes: Sequence[str]) -> bool:
        return self.repaired.isdisjoint(nodes) and not (self.only and self.only.isdisjoint(nodes))

    @property
    def is_reference(self) -> bool:
        """Whether it is evidence of the delivered system as it now is, on all its nodes."""
        return self.state is State.VALID and not (self.repaired or self.lapsed or self.doubts)

    def doubts_on(self, requirement: str) -> list[Doubt]:
        """Those from other runs and the record that touch what this requirement rests on."""
        sources = self.measured.measurements[requirement].sources
        return [one for one in self.doubts if one.source is None or one.source in sources]

    def figures(self, requirement: str) -> Figures:
        """For the nodes that it still counts for."""
        if requirement not in self.measured.measurements:
            return NO_FIGURES
        figures = self.measured.measurements[requirement].figures
        if self.repaired or self.only:
            figures = figures.take(figures.subjects.test(lambda one: self.stands_for(one.nodes)))
        if not self.doubts:
            return figures
        if doubted := {node for doubt in self.doubts_on(requirement) for node in doubt.nodes}:
            touched = figures.subjects.test(lambda one: not doubted.isdisjoint(one.nodes))
            figures = figures.flagged(Flag.DOUBTED, touched)
        return figures


def as_evaluated(
    plan: Plan, measured: Iterable[MeasuredRun], evaluation: Evaluation
) -> list[CountedRun]:
    """The runs as an evaluation counted them. Nothing is decided again."""
    by_id = {one.run.id: one for one in measured}
    runs = [
        CountedRun(
            by_id[one.id],
            one.state,
            one.why,
            repaired=frozenset(one.repaired),
            lapsed=one.lapsed,
            doubts=list(one.doubts),
        )
        for one in evaluation.runs
        if one.id in by_id
    ]
    work_out_analyses(plan, runs, evaluation.undelivered)
    return runs


def counted_runs(
    plan: Plan, measured_runs: Iterable[MeasuredRun], record: Record | None, voided: Collection[str]
) -> list[CountedRun]:
    """How each run counts, in order of time. `voided` holds the runs whose void takes effect."""
    ordered = sorted(measured_runs, key=lambda run: (run.run.start.timestamp(), run.run.id))
    runs = [_on_its_own(plan, measured, record) for measured in ordered]
    earlier = earlier_runs(plan, runs, record)
    for run in runs if record and record.all(Added) else ():
        _mark_added_nodes(plan, run, record or Record(), earlier)
    admitted = earlier.admitted
    for run in (run for run in runs if run.id in admitted):
        run.state, run.why, run.admitted = run.own_state, run.own_why, True
    for run in (r for r in runs if r.counts_against_its_stage and r.measured.run.rehearsal):
        run.notes.append(
            "It was reported afterwards, so it is a rehearsal only if both parties agree."
        )
    for run in (r for r in runs if r.counts_against_its_stage and r.measured.run.diagnosis):
        run.notes.append(
            "It was reported afterwards, so it is diagnosis only if both parties agree."
        )
    reasons = {entry.run: entry.why for entry in record.all(Void)} if record else {}
    for run in (run for run in runs if run.counts_against_its_stage and run.id in reasons):
        if run.id in voided:
            run.state, run.why = State.VOIDED, f"Voided by agreement: {reasons[run.id]}"
        else:
            cause = "it is complete" if run.state is State.VALID else "it broke a bound"
            run.notes.append(f"The record voids it, but {cause}, so it still counts.")
    for run in (run for run in runs if run.state is State.BEFORE_AGREEMENT and run.id in voided):
        run.why = f"Voided by agreement: {reasons[run.id]}"
    repairs: dict[str, list[Repair]] = defaultdict(list)
    for repair in record.all(Repair) if record else ():
        for node in repaired_nodes(plan, repair):
            repairs[node].append(repair)
    _replace(plan, runs, record, repairs)
    for run in (run for run in runs if run.counts_against_its_stage):
        _supersede(plan, run, repairs)
    for run in (run for run in runs if run.state is State.INCOMPLETE):
        stage = plan.stages[run.stage]
        is_a_part = stage.window and broke_off(run.measured.run, stage)
        if is_a_part and _is_approved(plan, run.measured, record):
            run.notes.append(f"{run.why} In a burn-in it counts all the same, with its errors.")
            run.state, run.why = State.VALID, ""
    return runs


def earlier_runs(plan: Plan, runs: Sequence[CountedRun], record: Record | None) -> EarlierRuns:
    earlier = [r.measured for r in runs if r.admitted or r.state is State.BEFORE_AGREEMENT]
    return EarlierRuns(plan, record or Record(), (run.measured for run in runs), earlier)


def references_among(runs: Sequence[CountedRun]) -> list[MeasuredRun]:
    """Without a withheld run, a stage's reference might be lower than the true one."""
    withheld = {
        run.stage
        for run in runs
        if run.counts_against_its_stage
        if any(file.doubts for file in run.measured.files if file.disposition == "withheld")
    }
    return [run.measured for run in runs if run.is_reference and run.stage not in withheld]


def work_out_analyses(plan: Plan, runs: Sequence[CountedRun], absent: Collection[str] = ()) -> None:
    """Nothing is held against the `absent` nodes, which are not delivered yet."""
    absent = frozenset(absent)
    if plan.analyses:
        _work_out_workloads(plan, runs, absent)
    for stage in plan.stages:
        _work_out_cabling(plan, stage, [run for run in runs if run.stage == stage], absent)


def _work_out_workloads(plan: Plan, runs: Sequence[CountedRun], absent: frozenset[str]) -> None:
    stages = {one.reference for one in plan.analyses}
    candidates = [run for run in runs if run.stage in stages]
    references = references_among([run for run in candidates if absent.isdisjoint(run.nodes)])
    with_the_absent = references_among(candidates)
    # A run that has lapsed is held against those that lapsed with it, so its failure stands.
    lapsed: dict[frozenset[tuple[str, str]], list[MeasuredRun]] = defaultdict(list)
    for run in (run for run in runs if run.lapsed and run.state is State.VALID):
        lapsed[frozenset(run.lapsed.items())].append(run.measured)
    for run in runs:
        usual = references if absent.isdisjoint(run.nodes) else with_the_absent
        with_it = lapsed.get(frozenset(run.lapsed.items()))
        run.measured = with_analyses(plan, run.measured, with_it or usual)


def _work_out_cabling(
    plan: Plan, stage: str, runs: Sequence[CountedRun], absent: Collection[str]
) -> None:
    rules = [rule for rule in plan.requirements_in(stage) if rule.metric == CABLE_STATUS]
    if not (rules and runs):
        return
    valid = (run for run in runs if run.state is State.VALID)
    counted = [Counted(r.measured, tuple(n for n in r.nodes if n not in absent)) for r in valid]
    cabling = StageCabling(plan, stage, counted)
    for run in runs:
        derived = {rule.id: cabling.measurement(rule, run.measured) for rule in rules}
        run.measured = replace(run.measured, measurements={**run.measured.measurements, **derived})


def _on_its_own(plan: Plan, measured: MeasuredRun, record: Record | None) -> CountedRun:
    given = measured.run
    is_marked = given.rehearsal or given.diagnosis or given.profiled
    is_agreed = is_marked and record and given.id in record.runs(RehearsalAgreed)
    undeclared = _undeclared(measured) if is_marked and not is_agreed else []
    if undeclared:
        as_declared = given.model_copy(update=dict.fromkeys(undeclared, False))
        measured = replace(measured, run=as_declared)
    run = measured.run
    known = run.stage in plan.stages
    own_state, why = (
        _own_state(plan, measured, record) if known else (State.DIFFERENT_CONFIGURATION, "")
    )
    counted = CountedRun(measured, own_state, why, own_state, why)
    counted.notes += (
        f"It is marked `{key}`, but its agents did not declare that, so it counts like any other."
        for key in undeclared
    )
    if record:
        _note_refilings(plan, counted, record)
    counts_from = record and record.counts_from(run.stage)
    disputed = record and run.reported_afterwards and not is_agreed
    if run.rehearsal and not disputed:
        counted.state, counted.why = State.REHEARSAL, "A rehearsal."
    elif run.diagnosis and (not disputed or not known or can_hide_nothing(plan, measured)):
        counted.state, counted.why = State.DIAGNOSIS, "Made to find a culprit. It passes nothing."
    elif known and (plan.stages[run.stage].profiled or (run.profiled and not disputed)):
        counted.state, counted.why = State.PROFILED, "Profiled, and kept for diagnosis."
    elif counts_from and run.start < counts_from:
        when = f"{counts_from.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
        counted.state, counted.why = (
            State.BEFORE_AGREEMENT,
            f"It began before the plan was agreed ({when}).",
        )
    elif record and _added_since(plan, measured, record).issuperset(measured.nodes):
        counted.state = State.BEFORE_AGREEMENT
        counted.why = f"It began before the plan that added {name_some(measured.nodes)} was agreed."
    elif not known:
        # Passing over it would let a misspelt stage hide a failure.
        raise InvalidDocument(
            f"{measured.folder or '.'}/run.yaml: the plan has no stage `{run.stage}`."
            + nearest(run.stage, plan.stages)
        )
    return counted


def _undeclared(measured: MeasuredRun) -> list[str]:
    """The keys with which `run.yaml` would take it out, against the word of its agents' files."""
    run, links = measured.run, measured.links
    if not links:
        return []
    declared = {
        "rehearsal": all(link.is_rehearsal for link in links),
        "diagnosis": all(link.is_diagnosis for link in links),
        # Only the node that starts the command can see a profiler in it.
        "profiled": any(link.is_profiled for link in links),
    }
    return [key for key, is_declared in declared.items() if getattr(run, key) and not is_declared]


def _added_since(plan: Plan, run: MeasuredRun, record: Record) -> set[str]:
    return set(map(plan.host_names.spelt, record.added_since(run.run.stage, run.run.start)))


def _mark_added_nodes(plan: Plan, run: CountedRun, record: Record, earlier: EarlierRuns) -> None:
    """A run that took in nodes before they were added still counts for the others."""
    if added := _added_since(plan, run.measured, record):
        for node in nodes_reached(plan, run.measured):
            if node in added and not earlier.covers(run.stage, node):
                run.lapsed[node] = "The node was added to the plan"


def _note_refilings(plan: Plan, run: CountedRun, record: Record) -> None:
    if not (refilings := record.refilings_of(run.id)):
        return
    signed, counts_from = refilings[-1].at, record.counts_from(run.stage)
    is_of_an_earlier_plan = signed and counts_from and signed <= counts_from
    if run.stage not in plan.stages and not is_of_an_earlier_plan:
        raise InvalidDocument(
            f"The record refiles run {run.id} under `{run.stage}`, but the plan has no such stage."
            + nearest(run.stage, plan.stages)
        )
    for entry in refilings:
        run.notes.append(f"Refiled by agreement under {entry.place}. {entry.why}".strip())
        if entry.failed:
            run.notes.append(f"Where it was filed before, it failed {name_some(entry.failed)}.")
    for link in run.measured.links:
        if (node := plan.host_names.find(link.node)) and node not in run.measured.nodes:
            what = f"the agent on {node} recorded it, but it is refiled for other nodes"
            remedy = "Refile it for the nodes that it ran on"
            run.doubts.append(Doubt(Reason.ANOTHER_NODE, what, run.measured.nodes, remedy=remedy))


def _own_state(plan: Plan, measured: MeasuredRun, record: Record | None) -> tuple[State, str]:
    run, stage = measured.run, plan.stages[measured.run.stage]
    if run.profiled:
        return State.DIFFERENT_CONFIGURATION, "It was profiled, and reported only afterwards."
    if measured.other_configuration:
        return State.DIFFERENT_CONFIGURATION, measured.other_configuration
    if measured.rank_counts and any(
        r.each == "run" and not r.informational and run.stage in plan.stages_of(r)
        for r in plan.requirements
    ):
        ranks = plan.nodes_in(run.stage).count * plan.gpus_in(run.stage)
        if ranks and (other := set(measured.rank_counts) - {ranks}):
            return (
                State.DIFFERENT_CONFIGURATION,
                f"It reports {min(other)} ranks working together; the stage has {ranks} GPUs.",
            )
    if run.status != "completed":
        words = {"running": "is still running", "failed": "failed", "aborted": "was aborted"}
        return State.INCOMPLETE, f"It {words[run.status]}."
    if run.exit_code is not None and run.exit_code not in stage.ok_exit_codes:
        return State.INCOMPLETE, f"It failed with exit code {run.exit_code}."
    if stage.duration and (run.seconds or 0) < float(stage.duration.amount):
        return (
            State.INCOMPLETE,
            f"It lasted {elapsed(run.seconds or 0)}; the stage needs {stage.duration}.",
        )
    if not _is_approved(plan, measured, record):
        return State.INCOMPLETE, "It is disruptive, and began before both parties had approved it."
    if run.diagnosis or any(link.is_diagnosis for link in measured.links):
        return State.INCOMPLETE, "It was made to find a culprit."
    return State.VALID, ""


def _is_approved(plan: Plan, measured: MeasuredRun, record: Record | None) -> bool:
    run = measured.run
    if not plan.stages[run.stage].disruptive:
        return True
    approvals = record.all(Approval) if record else []
    return any(one.stage == run.stage and one.at <= run.start for one in approvals)


def _replace(
    plan: Plan, runs: Sequence[CountedRun], record: Record | None, repairs: RepairsByNode
) -> None:
    by_id = {run.id: run for run in runs}
    never_judged = (State.REHEARSAL, State.PROFILED, State.DIAGNOSIS, State.BEFORE_AGREEMENT)
    eligible = {run.id for run in runs if run.state not in never_judged}
    spent: Counter[tuple[str, str]] = Counter()

    def has_rerun_left(run: CountedRun) -> bool:
        allowed = plan.stages[run.stage].reruns
        return all(spent[run.stage, node] < allowed for node in run.measured.nodes)

    for rerun in (run for run in runs if run.measured.run.replaces and run.id in eligible):
        claim = rerun.measured.run
        target = by_id.get(claim.replaces or "")
        if target and not target.counts_against_its_stage:
            continue
        if target and _repaired_since(target, repairs, claim.start) == set(target.measured.nodes):
            continue
        obstacle = _obstacle(rerun, target, record)
        if not obstacle and not has_rerun_left(rerun):
            obstacle = "the stage has no rerun left"
        if obstacle or target is None:
            rerun.notes.append(f"It does not replace {claim.replaces}: {obstacle}.")
        else:
            spent.update((claim.stage, node) for node in rerun.measured.nodes)
            target.state, target.why = State.REPLACED, f"Replaced by {rerun.id}: {claim.fault}"
    for run in (run for run in runs if run.counts_against_its_stage):
        run.has_rerun_left = has_rerun_left(run)


def _obstacle(rerun: CountedRun, target: CountedRun | None, record: Record | None) -> str | None:
    if target is None:
        return "there is no such run"
    if target.stage != rerun.stage or set(target.measured.nodes) != set(rerun.measured.nodes):
        return "that run is of another stage or other nodes"
    if target.measured.run.start >= rerun.measured.run.start:
        return "it did not start after that run"
    if not rerun.measured.run.fault.strip():
        return "it names no fault"
    if record and target.id not in record.runs(FaultConfirmed):
        return "both parties have not confirmed the fault"
    return None


def repaired_nodes(plan: Plan, repair: Repair) -> list[str]:
    try:
        return [plan.host_names.spelt(name) for name in expand_hosts(repair.node)]
    except ValueError:
        return [repair.node]


def _repaired_since(
    run: CountedRun, repairs: RepairsByNode, until: datetime | None = None
) -> set[str]:
    return {
        node
        for node in run.measured.nodes
        for repair in repairs.get(node, ())
        if repair.at > run.measured.run.start and repair.covers(run.stage)
        if until is None or repair.at <= until
    }


def _supersede(plan: Plan, run: CountedRun, repairs: RepairsByNode) -> None:
    repaired = _repaired_since(run, repairs)
    if not repaired:
        return
    run.mended = frozenset(repaired)
    mandatory = [r for r in plan.requirements_in(run.stage) if not r.informational]
    pair = plan.stages[run.stage].per == "node_pair" and len(run.measured.nodes) == 2
    indivisible = pair or all(requirement.each == "run" for requirement in mandatory)
    why = f"Superseded by the repair of {name_some(sorted(repaired))}"
    if repaired == set(run.measured.nodes) or indivisible or not run.judged:
        run.state, run.why = State.SUPERSEDED, f"{why}."
    else:
        run.repaired = frozenset(repaired)
        run.notes.append(f"{why}; it still counts for the other nodes.")
