"""The small joint decisions, which an engineer of each party takes in one click."""

import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from acceptance.accounts.actors import Actor
from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.signing import services as signing
from acceptance.signing.models import Proposal, Statement
from acceptance.trials.earlier_runs import (
    Admission,
    Choice,
    earlier_runs_of,
    evaluation_of_earlier_runs,
)
from acceptance.trials.models import Evaluation, Run, RunFile, Trial
from acceptance.trials.refiling import check_movable, failures_of, state_of, what_is_lost
from acceptance.trials.services.signatures import ask_to_sign
from acceptance.trials.services.trials import evidence_changed, lock, require_no_import
from acceptance.trials.verdicts.parts import problems_of, run_results
from acceptance.trials.verdicts.snapshot import refilings, store_manifest
from evidence.admission.misfiling import unknown_nodes
from evidence.documents.model import document_from, nearest
from evidence.formats import FORMATS
from evidence.hosts import name_some
from evidence.judging.evaluation import Change, State
from evidence.plan.schema import Plan
from evidence.plan.wording import stage_title
from evidence.runs.record import ATTACHMENT, Record, Refiled, RepairedPart
from evidence.signoff.record import ENTRY_KINDS, Agreement, entries

ADMITTED = "admitted"
#: An earlier content may be agreed again, after another has replaced it.
_LATEST_COUNTS = ("format_corrected", "attestation", "placement", "refiled")


def proposals_of(trial: Trial) -> QuerySet[Proposal]:
    proposals = Proposal.objects.filter(scope=trial.id, kind__in=ENTRY_KINDS)
    return proposals.prefetch_related("statements").order_by("created_at")


def confirm_fault(actor: Actor, run: Run, why: str) -> Proposal:
    summary = f"Confirm that a fault spoiled run {run}: {why}"
    return propose(actor, "fault_confirmed", summary, run, why=why)


def void_run(actor: Actor, run: Run, why: str) -> Proposal:
    trial = Trial.objects.get(id=actor.scope)
    if trial.evaluation and not trial.is_evaluating:
        if state_of(trial.evaluation, run) is State.VALID and not _broke_off(trial.evaluation, run):
            raise Refused(
                f"Run {run} is complete, so it cannot be voided. Every complete run counts."
            )
        results = problems_of(trial.evaluation).requirements
        if any(run.name in row.runs for result in results for row in result.failed):
            raise Refused(
                f"Run {run} broke a bound, so it cannot be voided. Confirm a fault or "
                "record a repair."
            )
    summary = f"Void run {run}: {why}"
    if caution := culprits_beside(trial, run):
        summary = f"{summary.rstrip('.')}. {caution}"
    return propose(actor, "void", summary, run, why=why)


def culprits_beside(trial: Trial, run: Run) -> str:
    """What a void of this run would leave unsettled."""
    stage = refilings(trial).filed(run.description).stage
    searches = trial.evaluation.brief.searches if trial.evaluation else ()
    named = (one.name for own in searches if own.stage == stage for one in own.unrepaired)
    if not (names := name_some(list(dict.fromkeys(named)))):
        return ""
    return f"A search points to {names}. Voided or not, the stage cannot pass without that repair."


def _broke_off(evaluation: Evaluation, run: Run) -> bool:
    """Such a run is valid only in a burn-in, where a false start may still be voided."""
    return any(one.broke_off for one in run_results(evaluation, [run.name]).values())


def agree_rehearsal(actor: Actor, run: Run, why: str) -> Proposal:
    if not (run.description.rehearsal or run.description.diagnosis):
        raise Refused(f"Run {run} was not registered as a rehearsal.")
    what = "a rehearsal" if run.description.rehearsal else "diagnosis"
    return propose(actor, "rehearsal_agreed", f"Take run {run} as {what}: {why}", run, why=why)


@transaction.atomic
def refile_run(
    actor: Actor,
    run: Run,
    *,
    stage: str,
    nodes: Sequence[str],
    why: str,
    src: str = "",
    dst: str = "",
) -> Proposal:
    """The words that both parties sign name each failure that stops counting."""
    trial = lock(actor)
    run = trial.runs.get(id=run.id)
    check_movable(trial, run)
    assert trial.plan
    plan, now = trial.plan.plan, refilings(trial).filed(run.description)
    spelt = plan.host_names.spelt
    place: dict[str, Any] = {"stage": stage, "nodes": list(dict.fromkeys(map(spelt, nodes)))}
    if stage in plan.stages and plan.stages[stage].per == "node_pair":
        place |= {end: spelt(node) for end, node in (("src", src), ("dst", dst)) if node}
    entry = Refiled(kind="refiled", run=run.name, **place)
    _check_place(plan, entry)
    has_same_ends = all(spelt(now.labels.get(end, "")) == node for end, node in entry.ends.items())
    if has_same_ends and (stage, set(entry.nodes)) == (now.stage, set(map(spelt, now.hosts))):
        raise Refused(f"Run {run} is already filed there.")
    failed = failures_of(trial, run.name)
    summary = f"Refile run {run} under {entry.place}. {what_is_lost(trial, run)} Reason: {why}"
    return propose(actor, "refiled", summary, run, why=why, failed=failed, **place)


def _check_place(plan: Plan, entry: Refiled) -> None:
    if entry.stage not in plan.stages:
        raise Refused(f"The plan has no stage “{entry.stage}”.{nearest(entry.stage, plan.stages)}")
    ends = list(entry.ends.values())
    if words := unknown_nodes(plan, entry.stage, [*entry.nodes, *ends]):
        raise Refused(words)
    if ends and (len(set(ends)) < 2 or not set(entry.nodes) <= set(ends)):
        raise Refused("A pair's run goes from one node to another, and ran on no others.")


def _check_refiling(trial: Trial, proposal: Proposal) -> None:
    """Files, runs and a new plan may have come since it was proposed."""
    assert trial.plan
    entry = Refiled(kind="refiled", **proposal.content)
    check_movable(trial, trial.runs.get(name=entry.run))
    _check_place(trial.plan.plan, entry)
    if unseen := [one for one in failures_of(trial, entry.run) if one not in entry.failed]:
        raise Refused(
            f"Run {entry.run} now fails {name_some(unseen)}, which the proposal to refile it "
            "does not say. Decline it, and propose it again."
        )


def open_admission(trial: Trial) -> Proposal | None:
    return proposals_of(trial).filter(kind=ADMITTED, state=Proposal.State.OPEN).last()


@transaction.atomic
def admit_runs(actor: Actor, choice: Choice, shown: str) -> Proposal:
    """`shown` is the digest of the admission that the person saw. It replaces an open one."""
    trial = lock(actor)
    admission = _as_shown(trial, choice, shown)
    if (waiting := open_admission(trial)) and waiting.content["shown"] != shown:
        signing.lapse_one(waiting, "Another proposal replaces it.", actor)
    stages = {stage: list(nodes) for stage, nodes in choice.items()}
    nodes = sorted({node for run in admission.runs for node in run.standing.nodes})
    summary = " ".join(admission.sentences)
    return propose(actor, ADMITTED, summary, None, stages=stages, nodes=nodes, shown=shown)


def _as_shown(trial: Trial, choice: Choice, shown: str) -> Admission:
    evaluation = evaluation_of_earlier_runs(trial)
    admission = Admission(evaluation, earlier_runs_of(evaluation), choice)
    if admission.digest != shown or not admission.runs:
        raise Refused(
            "The earlier runs have changed since they were shown. Look at them again, and "
            "propose afresh to admit them."
        )
    return admission


def correct_format(actor: Actor, file: RunFile, format: str, why: str) -> Proposal:
    """It takes both parties, because another reader could make a failing value disappear."""
    if format != ATTACHMENT and format not in FORMATS:
        raise Refused(f"There is no format {format}.")
    summary = f"Read {file} of run {file.run} as {format}: {why}"
    trial = Trial.objects.get(id=actor.scope)
    if failed := [name for name in failures_of(trial, file.run.name, file.path) if name]:
        summary = (
            f"{summary.rstrip('.')}. As it is read now, this file fails "
            f"{name_some(failed, len(failed))}. That failure may stop counting."
        )
    elif trial.is_evaluating:
        summary = f"{summary.rstrip('.')}. It is not known yet whether this file shows a failure."
    return propose(
        actor, "format_corrected", summary, file.run, why=why, file=file.path, format=format
    )


def agree_signal(actor: Actor, file: RunFile, signal: str, why: str) -> Proposal:
    """Lets a file that both may read stand in for one that its owner cannot disclose."""
    if not file.withheld_until:
        raise Refused(f"{file} is not withheld, so it is judged itself.")
    if not file.run.files.filter(path=signal, withheld_until=None).exists():
        raise Refused(f"Run {file.run} has no file {signal} that both parties may read.")
    summary = f"Judge {signal} of run {file.run} in place of the withheld {file}: {why}"
    return propose(
        actor, "derived_signal", summary, file.run, why=why, file=file.path, signal=signal
    )


def agree_equivalence(actor: Actor, change: Change, why: str) -> Proposal:
    nodes = sorted(change.first_runs)
    summary = f"Keep the earlier passes of {name_some(nodes)}. {change.words}: {why}"
    changed = change.model_dump(include={"what", "before", "after"})
    return propose(actor, "equivalence", summary, None, nodes=nodes, why=why, **changed)


def record_repair(
    actor: Actor,
    *,
    node: str,
    at: datetime,
    stages: Sequence[str],
    what: str,
    parts: Sequence[RepairedPart] = (),
    rma: str = "",
) -> Proposal:
    if at > clock.now():
        raise Refused("A repair is recorded once it is done. That time lies in the future.")
    when = f"{at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
    repeated = name_some([stage_title(stage) for stage in stages])
    summary = f"Record a repair of {node} at {when}, repeating {repeated}: {what}"
    content: dict[str, Any] = {"node": node, "at": clock.iso(at), "stages": list(stages)}
    if parts:
        content["parts"] = [part.model_dump(exclude_defaults=True) for part in parts]
    if rma:
        content["rma"] = rma
    if particulars := [*map(str, parts), *([f"RMA number {rma}"] if rma else [])]:
        summary = f"{summary.rstrip('.')}. {'. '.join(particulars)}."
    return propose(actor, "repair", summary, None, what=what, **content)


@transaction.atomic
def answer(
    actor: Actor, ids: Sequence[uuid.UUID], stance: Statement.Stance, reason: str = ""
) -> None:
    """Agrees to several proposals at once, or declines them."""
    trial = lock(actor)
    require_no_import(trial)
    proposals = list(proposals_of(trial).filter(id__in=ids))
    # All are checked first, because the first signature changes the record.
    for proposal in proposals if stance == Statement.Stance.AGREE else ():
        if proposal.kind == "refiled" and actor.party in proposal.awaited:
            _check_refiling(trial, proposal)
        if proposal.kind == ADMITTED and actor.party in proposal.awaited:
            _as_shown(trial, proposal.content["stages"], proposal.content["shown"])
    for proposal in proposals:
        _sign(trial, actor, proposal, stance, reason)


@transaction.atomic
def propose(actor: Actor, kind: str, summary: str, run: Run | None, **content: Any) -> Proposal:
    """`content` becomes an entry of the record, and the proposer's party signs at once."""
    trial = lock(actor)
    require_no_import(trial)
    content = {"run": run.name, **content} if run else content
    # An entry that the record would refuse must never be signed.
    agreed = Agreement("", {"kind": kind, "content": content}, clock.iso(clock.now()))
    document_from(Record, {"entries": list(entries([agreed]))})
    standing = (
        (Proposal.State.OPEN,)
        if kind in _LATEST_COUNTS
        else (Proposal.State.OPEN, Proposal.State.AGREED)
    )
    twins = (
        p for p in proposals_of(trial).filter(kind=kind, state__in=standing) if p.content == content
    )
    proposal = next(twins, None) or signing.propose(
        actor,
        kind,
        summary,
        content=content,
        inputs={"run": store_manifest(run)} if run else {},
        nodes=[content["node"]]
        if "node" in content
        else list(dict.fromkeys([*run.description.hosts, *content.get("nodes", ())]))
        if run
        else content.get("nodes", ()),
    )
    if actor.party in proposal.awaited:
        _sign(trial, actor, proposal, Statement.Stance.AGREE, "")
    ask_to_sign(trial, proposal)
    return proposal


def _sign(
    trial: Trial, actor: Actor, proposal: Proposal, stance: Statement.Stance, reason: str
) -> None:
    if signing.sign(actor, proposal, stance, reason=reason):
        evidence_changed(trial, "A joint decision changed the record.", actor)
