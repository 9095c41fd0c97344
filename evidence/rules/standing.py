"""Which runs count. Every run does, until one of a few agreed things takes it out."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC
from enum import StrEnum

from evidence.documents.model import nearest
from evidence.errors import InvalidDocument
from evidence.hosts import name_some
from evidence.plan.schema import Plan
from evidence.rules.figures import Figure
from evidence.rules.grid import Grid
from evidence.rules.summary import RunSummary
from evidence.rules.timing import elapsed
from evidence.rules.workload.analyses import with_analyses
from evidence.runs.record import (
    Approval,
    FaultConfirmed,
    Record,
    RehearsalAgreed,
    Repair,
    Void,
    Withheld,
)


class State(StrEnum):
    VALID = "valid"
    INCOMPLETE = "incomplete"
    DIFFERENT_CONFIGURATION = "different_configuration"
    REHEARSAL = "rehearsal"
    PROFILED = "profiled"
    BEFORE_AGREEMENT = "before_agreement"
    REPLACED = "replaced"
    VOIDED = "voided"
    SUPERSEDED = "superseded"


@dataclass
class Standing:
    summary: RunSummary
    state: State
    why: str = ""
    #: Its own state, before the record or another run took it out.
    merit: State = State.VALID
    #: Nodes for which it no longer counts: repaired since, or covered by a later baseline.
    repaired: frozenset[str] = frozenset()
    #: In a baseline that was signed for some nodes only, those.
    only: frozenset[str] = frozenset()
    #: Nodes that have changed since, with how. For them it can fail, but supplies nothing.
    lapsed: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def id(self) -> str:
        return self.summary.run.id

    @property
    def stage(self) -> str:
        return self.summary.run.stage

    @property
    def judged(self) -> bool:
        return self.state in (State.VALID, State.INCOMPLETE)

    @property
    def counts_against_its_stage(self) -> bool:
        return self.judged or self.state is State.DIFFERENT_CONFIGURATION

    @property
    def nodes(self) -> tuple[str, ...]:
        """The nodes for which it still counts."""
        return tuple(node for node in self.summary.nodes if node not in self.repaired)

    def figures(self, requirement: str) -> list[Figure]:
        measurement = self.summary.measurements.get(requirement)
        figures = measurement.figures if measurement else ()
        return [figure for figure in figures if self.stands_for(figure.nodes)]

    def stands_for(self, nodes: Sequence[str]) -> bool:
        return self.repaired.isdisjoint(nodes) and not (self.only and self.only.isdisjoint(nodes))

    def grid(self, requirement: str) -> Grid | None:
        measurement = self.summary.measurements.get(requirement)
        return measurement.grid if measurement else None


def standings(
    plan: Plan, summaries: Iterable[RunSummary], record: Record | None, voided: Collection[str]
) -> list[Standing]:
    """Each run's standing, in order of time. `voided` holds the runs whose void takes effect."""
    ordered = sorted(summaries, key=lambda run: (run.run.start.timestamp(), run.run.id))
    runs = [_own_standing(plan, summary, record) for summary in ordered]
    reasons = {entry.run: entry.why for entry in record.all(Void)} if record else {}
    for run in (run for run in runs if run.counts_against_its_stage and run.id in reasons):
        if run.id in voided:
            run.state, run.why = State.VOIDED, f"Voided by both parties: {reasons[run.id]}"
        else:
            cause = "it is complete" if run.state is State.VALID else "it broke a bound"
            run.notes.append(f"The record voids it, but {cause}, so it still counts.")
    repairs = record.all(Repair) if record else []
    _replace(plan, runs, record, repairs)
    for run in (run for run in runs if run.counts_against_its_stage):
        _supersede(plan, run, repairs)
    analyse(plan, runs, record)
    return runs


def analyse(plan: Plan, runs: Sequence[Standing], record: Record | None) -> None:
    """Works out the derived figures. A run that has lapsed keeps its own, and is no reference."""
    hidden = record.runs(Withheld) if record else ()
    # Without its withheld run, a stage's reference might be lower than the true one.
    doubted = {run.stage for run in runs if run.id in hidden and run.counts_against_its_stage}
    current = [run for run in runs if not run.lapsed]
    sound = (run for run in current if run.state is State.VALID and not run.repaired)
    valid = [run.summary for run in sound if run.stage not in doubted]
    for run in current if plan.analyses else ():
        run.summary = with_analyses(plan, run.summary, valid)


def _own_standing(plan: Plan, summary: RunSummary, record: Record | None) -> Standing:
    run = summary.run
    known = run.stage in plan.stages
    merit, why = _merit(plan, summary, record) if known else (State.DIFFERENT_CONFIGURATION, "")
    standing = Standing(summary, merit, why, merit)
    counts_from = record and record.counts_from(run.stage)
    disputed = record and run.reported_afterwards and run.id not in record.runs(RehearsalAgreed)
    if run.rehearsal and not disputed:
        standing.state, standing.why = State.REHEARSAL, "A rehearsal."
    elif known and (plan.stages[run.stage].profiled or (run.profiled and not disputed)):
        standing.state, standing.why = State.PROFILED, "Profiled, and kept for diagnosis."
    elif counts_from and run.start < counts_from:
        when = f"{counts_from.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
        standing.state, standing.why = (
            State.BEFORE_AGREEMENT,
            f"It began before the plan was agreed ({when}).",
        )
    elif not known:
        # Passing over it would let a misspelt stage hide a failure.
        raise InvalidDocument(
            f"{summary.folder or '.'}/run.yaml: the plan has no stage `{run.stage}`."
            + nearest(run.stage, plan.stages)
        )
    elif run.rehearsal:
        standing.notes.append(
            "It was reported afterwards, so it is a rehearsal only if both parties agree."
        )
    return standing


def _merit(plan: Plan, summary: RunSummary, record: Record | None) -> tuple[State, str]:
    run, stage = summary.run, plan.stages[summary.run.stage]
    if run.profiled:
        return State.DIFFERENT_CONFIGURATION, "It was profiled, and reported only afterwards."
    for key in stage.frozen:
        if run.used(key) not in stage.allowed(key):
            found = f"is {run.used(key)}" if run.used(key) else "is not given"
            return (
                State.DIFFERENT_CONFIGURATION,
                f"Its {key} {found}; the plan froze {stage.frozen[key]}.",
            )
    if any(r.each == "run" and not r.informational for r in plan.requirements_in(run.stage)):
        ranks = plan.nodes_in(run.stage).count * plan.gpus_in(run.stage)
        if ranks and (other := set(summary.rank_counts) - {ranks}):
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
    approvals = (record or Record()).all(Approval)
    if stage.disruptive and not any(e.stage == run.stage and e.at <= run.start for e in approvals):
        return State.INCOMPLETE, "It is disruptive, and began before the operator had approved it."
    return State.VALID, ""


def _replace(
    plan: Plan, runs: Sequence[Standing], record: Record | None, repairs: Sequence[Repair]
) -> None:
    by_id = {run.id: run for run in runs}
    eligible = {
        run.id
        for run in runs
        if run.state not in (State.REHEARSAL, State.PROFILED, State.BEFORE_AGREEMENT)
    }
    spent: Counter[tuple[str, str]] = Counter()
    for rerun in (run for run in runs if run.summary.run.replaces and run.id in eligible):
        claim = rerun.summary.run
        target = by_id.get(claim.replaces or "")
        if target and not target.counts_against_its_stage:
            continue
        earlier_repairs = [repair for repair in repairs if repair.at <= claim.start]
        if target and _repaired_nodes(plan, target, earlier_repairs) == set(target.summary.nodes):
            continue
        places = [(claim.stage, node) for node in rerun.summary.nodes]
        obstacle = _obstacle(rerun, target, record)
        if not obstacle and any(
            spent[place] >= plan.stages[claim.stage].reruns for place in places
        ):
            obstacle = "the stage has no rerun left"
        if obstacle or target is None:
            rerun.notes.append(f"It does not replace {claim.replaces}: {obstacle}.")
        else:
            spent.update(places)
            target.state, target.why = State.REPLACED, f"Replaced by {rerun.id}: {claim.fault}"


def _obstacle(rerun: Standing, target: Standing | None, record: Record | None) -> str | None:
    if target is None:
        return "there is no such run"
    if target.stage != rerun.stage or set(target.summary.nodes) != set(rerun.summary.nodes):
        return "that run is of another stage or other nodes"
    if target.summary.run.start >= rerun.summary.run.start:
        return "it did not start after that run"
    if not rerun.summary.run.fault.strip():
        return "it names no fault"
    if record and target.id not in record.runs(FaultConfirmed):
        return "both parties have not confirmed the fault"
    return None


def _repaired_nodes(plan: Plan, run: Standing, repairs: Sequence[Repair]) -> set[str]:
    return {
        node
        for repair in repairs
        if repair.at > run.summary.run.start and {"all", run.stage} & set(repair.stages)
        if (node := plan.host_names.spelt(repair.node)) in run.summary.nodes
    }


def _supersede(plan: Plan, run: Standing, repairs: Sequence[Repair]) -> None:
    repaired = _repaired_nodes(plan, run, repairs)
    if not repaired:
        return
    mandatory = [r for r in plan.requirements_in(run.stage) if not r.informational]
    pair = plan.stages[run.stage].per == "node_pair" and len(run.summary.nodes) == 2
    indivisible = pair or all(requirement.each == "run" for requirement in mandatory)
    why = f"Superseded by the repair of {name_some(sorted(repaired))}"
    if repaired == set(run.summary.nodes) or indivisible or not run.judged:
        run.state, run.why = State.SUPERSEDED, f"{why}."
    else:
        run.repaired = frozenset(repaired)
        run.notes.append(f"{why}; it still counts for the other nodes.")
