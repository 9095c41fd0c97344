"""The conditions of an acceptance: their retests, their deadlines and their closure."""

from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

from django.conf import settings
from django.db import transaction

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Role
from acceptance.audit import services as audit
from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.review.models import Amendment, Condition, Decision, Packing
from acceptance.review.services.findings import close_met_findings
from acceptance.signing import services as signing
from acceptance.signing.models import Proposal, Statement
from acceptance.trials.models import Evaluation, Side, Trial
from acceptance.trials.services import committees
from acceptance.trials.services.signatures import ask_to_sign
from acceptance.trials.services.trials import CLOSURE, lock
from acceptance.trials.verdicts.snapshot import FrozenRun, Snapshot
from evidence.documents.canonical import sha256_text
from evidence.documents.model import document_from
from evidence.errors import InvalidDocument
from evidence.hosts import name_some
from evidence.plan import wording
from evidence.plan.obstacles import known_metrics, obstacles
from evidence.plan.schema import Plan
from evidence.plan.tranches import must_wait
from evidence.runs.record import Record
from evidence.signoff.retest import closure_plan, retest_record, retest_runs
from evidence.signoff.tally import CONFIRMATION

DEADLINE = "deadline"
OWN_RULE_ID = "Retest"


class UnfitTerm(Refused):
    def __init__(self, term: str, words: str) -> None:
        super().__init__(words)
        #: Which of a condition's terms is at fault: `deadline`, `nodes`, `text`, or its `way`.
        self.term = term


@dataclass(frozen=True)
class Stipulation:
    """A comment on an acceptance. One that names a requirement is an exception to it."""

    text: str
    owner: str
    deadline: date
    #: A requirement's id, or a rule with a requirement's keys. With None, both parties confirm it.
    closure: str | Mapping[str, Any] | None
    nodes: Sequence[str] = ()
    requirement: str | None = None


def as_terms(given: Stipulation, plan: Plan, later: Collection[str] = ()) -> dict[str, Any]:
    """As the parties sign it. It carries the whole rule, so a later plan cannot bend it.

    `later` are the nodes of the tranches after the one that is decided.
    """
    if not (given.text.strip() and given.owner in Side.values):
        raise UnfitTerm("text", "Each comment needs its words and an owner.")
    _require_future(given.deadline)
    terms = {
        "text": given.text,
        "owner": given.owner,
        "deadline": given.deadline.isoformat(),
        "requirement": given.requirement,
    }
    if given.closure is not None:
        return terms | _retest_terms(given.closure, given.nodes, plan, later)
    if given.requirement:
        raise UnfitTerm(
            "way", f"Only a retest can show that {given.requirement} is met, not a confirmation."
        )
    closure = "The parties sign to confirm that it is done."
    return terms | {"closure": closure, "retest": "Nothing is tested again.", "plan": None}


def as_terms_without(
    refused: Collection[str], given: Stipulation, plan: Plan, later: Collection[str]
) -> dict[str, Any]:
    """An exception could never close if its retest waited for servers that were not accepted.

    They stay in it only where its rule cannot be judged without them.
    """
    terms = as_terms(given, plan, later)
    if not (given.requirement and refused):
        return terms
    retest = document_from(Plan, terms["plan"])
    (rule,) = retest.requirements
    stages = retest.stages_of(rule)
    asked = dict.fromkeys(node for stage in stages for node in retest.nodes_in(stage).names)
    kept = [node for node in asked if node not in refused]
    if len(kept) == len(asked) or any(must_wait(retest, rule, one, refused) for one in stages):
        return terms
    try:
        return as_terms(replace(given, nodes=kept), plan, later)
    except UnfitTerm:
        return terms


def _retest_terms(
    closure: str | Mapping[str, Any], nodes: Sequence[str], plan: Plan, later: Collection[str]
) -> dict[str, Any]:
    agreed = {item.id.lower(): item.as_json() for item in plan.requirements}
    if not isinstance(closure, str):
        rule = {"id": OWN_RULE_ID, "source": "specification", **closure}
    elif not (rule := agreed.get(closure.lower(), {})):
        raise UnfitTerm("way", f"The plan has no requirement {closure[:80]}.")
    if strangers := set(nodes) - set(plan.system.nodes.names or nodes):
        raise UnfitTerm("nodes", f"The plan has no node {name_some(sorted(strangers))}.")
    if early := [node for node in nodes if node in later]:
        raise UnfitTerm("nodes", f"Leave out {name_some(early)}, of a later tranche.")
    if later and not nodes:
        nodes = [node for node in plan.system.nodes.names if node not in later]
    try:
        own = closure_plan(plan, rule, nodes, later)
    except InvalidDocument as error:
        raise UnfitTerm("way", f"That retest cannot be judged. {error}") from None
    (requirement,) = own.requirements
    if rule not in agreed.values():
        _require_passable(own, plan)
    stages = own.stages_of(requirement)
    runs = "; ".join(
        f"{wording.stage_title(name)} ({wording.describe_duration(own.stages[name])})"
        for name in stages
    )
    return {
        "closure": f"{wording.describe_quantity(requirement)}: "
        f"{wording.describe_criterion(requirement)}.",
        "retest": f"Stage {runs} on {name_some(nodes, 50) or 'every node'}, run again."
        if stages
        else "A new answer.",
        "plan": own.as_json(),
    }


def _require_passable(closure: Plan, plan: Plan) -> None:
    metric = closure.requirements[0].metric
    if metric in {item.metric for item in plan.requirements} - known_metrics(plan):
        return
    for obstacle in obstacles(closure):
        raise UnfitTerm("way", obstacle)
    if metric not in known_metrics(closure):
        raise UnfitTerm("way", f"Neither a tool's output nor the plan has a metric “{metric}”.")


def _require_future(deadline: date) -> None:
    if deadline < clock.now().date():
        raise UnfitTerm("deadline", f"The deadline {deadline} has already passed.")


def require_packed(proposal: Proposal, stance: Statement.Stance) -> None:
    is_open = Proposal.objects.filter(id=proposal.id, state=Proposal.State.OPEN).exists()
    is_packed = Packing.objects.filter(proposal=proposal).exists()
    if is_open and stance == Statement.Stance.AGREE and not is_packed:
        raise Refused("Signing opens once the evidence has been packed and checked.")


def open_conditions(trial: Trial) -> list[Condition]:
    conditions = Condition.objects.filter(decision__trial=trial, closed_at=None)
    return list(conditions.select_related("decision__proposal"))


def open_for(decision: Decision) -> None:
    """Call under the lock, once the decision is agreed."""
    content = decision.proposal.content
    for earlier in (one for one in open_conditions(decision.trial) if str(one) in content["ends"]):
        earlier.ended_by = decision
        _close(earlier, f"Decision {decision.number} ended condition {earlier} unmet.")
    for number, terms in enumerate(content["conditions"], 1):
        decision.conditions.create(number=number, deadline=terms["deadline"])
    jobs.enqueue("judge_retests", decision.trial_id)


def _close(condition: Condition, words: str) -> None:
    condition.closed_at = clock.now()
    condition.save()
    for amendment in condition.amendments.filter(proposal__state=Proposal.State.OPEN):
        signing.lapse_one(amendment.proposal, words, None)
    audit.append(condition.decision.trial_id, "condition.closed", None, words)


def retest_evidence(
    condition: Condition, evaluation: Evaluation, among: Container[str] | None = None
) -> tuple[list[FrozenRun], Record]:
    """`among` spares it the manifests of runs that are known to be earlier."""
    snapshot, signed_at = Snapshot.of(evaluation), condition.decision.proposal.closed_at
    assert signed_at
    runs = retest_runs(
        condition.plan,
        snapshot.runs(among),
        snapshot.record,
        datetime.fromisoformat(clock.iso(signed_at)),
    )
    return runs, retest_record(snapshot.record, {run.fields["id"] for run in runs})


def _locked(actor: Actor, condition: Condition) -> Trial:
    trial = lock(actor, Role.SIGNATORY)
    condition.refresh_from_db()
    if condition.closed_at:
        raise Refused(f"Condition {condition} is already closed.")
    return trial


def _pending(condition: Condition, kind: str) -> Amendment | None:
    return condition.amendments.filter(proposal__kind=kind, proposal__state="open").first()


def _about(condition: Condition) -> dict[str, Any]:
    return {"decision": condition.decision.proposal.digest, "condition": condition.number}


@transaction.atomic
def propose_closure(actor: Actor, condition: Condition) -> Amendment:
    trial = _locked(actor, condition)
    if not condition.needs_retest:
        raise Refused(f"Condition {condition} has no retest. It closes once it is confirmed.")
    if pending := _pending(condition, CLOSURE):
        return pending
    evaluation, retest = trial.evaluation, condition.retest
    if not evaluation or not retest or trial.is_evaluating or condition.evaluation != evaluation:
        raise Refused("New evidence is being judged. Try again in a moment.")
    if not retest.verdict.passes:
        raise Refused("A condition closes only on a retest that has passed.")
    proposal = signing.propose(
        actor,
        CLOSURE,
        f"Close condition {condition}, whose retest passed.",
        content={
            **_about(condition),
            "verdict": retest.verdict,
            "product_version": settings.VERSION,
        },
        inputs={"evaluation": evaluation.digest, "retest": sha256_text(condition.outcome)},
        committee=committees.in_force(trial),
        nodes=retest.requirements[0].nodes,
    )
    jobs.enqueue("check_packing", trial.id)
    return condition.amendments.create(
        proposal=proposal, evaluation=evaluation, outcome=condition.outcome
    )


@transaction.atomic
def propose_confirmation(actor: Actor, condition: Condition, note: str) -> Amendment:
    """It rests on no evidence, so new runs do not void its signatures."""
    trial = _locked(actor, condition)
    if condition.needs_retest:
        raise Refused(f"Condition {condition} closes only on a retest that has passed.")
    if not note.strip():
        raise Refused("Say what was done.")
    summary = f"Confirm that condition {condition} is met: {note}"
    return _amend(trial, actor, condition, CONFIRMATION, summary, note=note)


@transaction.atomic
def propose_deadline(actor: Actor, condition: Condition, deadline: date, why: str) -> Amendment:
    trial = _locked(actor, condition)
    _require_future(deadline)
    summary = (
        f"Move the deadline of condition {condition} from {condition.deadline} to {deadline}: {why}"
    )
    move = {"from": str(condition.deadline), "to": str(deadline), "why": why}
    return _amend(trial, actor, condition, DEADLINE, summary, **move)


def _amend(
    trial: Trial, actor: Actor, condition: Condition, kind: str, summary: str, **content: str
) -> Amendment:
    content = _about(condition) | content
    if pending := _pending(condition, kind):
        if pending.proposal.content == content:
            return pending
        signing.lapse_one(pending.proposal, "Another was proposed instead.", actor)
    committee = committees.in_force(trial)
    proposal = signing.propose(
        actor, kind, summary, content=content, inputs={}, committee=committee
    )
    ask_to_sign(trial, proposal)
    return condition.amendments.create(proposal=proposal)


@transaction.atomic
def sign_amendment(
    actor: Actor, amendment: Amendment, stance: Statement.Stance, **signature: Any
) -> None:
    trial, proposal = lock(actor, Role.SIGNATORY), amendment.proposal
    if proposal.kind == CLOSURE:
        require_packed(proposal, stance)
    if not signing.sign(actor, proposal, stance, **signature):
        return
    condition = Condition.objects.get(id=amendment.condition_id)
    if proposal.kind == CLOSURE:
        _close(condition, f"Condition {condition} was met and closed.")
        close_met_findings(trial)
        jobs.enqueue("issue_report", trial.id)
    elif proposal.kind == CONFIRMATION:
        _close(condition, f"Condition {condition} was confirmed and closed.")
        jobs.enqueue("issue_report", trial.id)
    else:
        before, after = proposal.content["from"], proposal.content["to"]
        Condition.objects.filter(id=condition.id).update(deadline=after)
        words = f"Condition {condition} is now due by {after}."
        audit.append(trial.id, "condition.moved", None, words, before=before, after=after)
