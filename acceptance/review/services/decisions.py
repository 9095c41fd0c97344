"""The decision on a delivery. People choose it, but the verdict limits what they may choose."""

import copy
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Role
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.review.models import Decision, Outcome
from acceptance.review.reports.inventory import described_runs, inventory_of
from acceptance.review.reports.unobserved import unobserved
from acceptance.review.services import certificates, conditions, positions
from acceptance.review.services.conditions import Stipulation
from acceptance.review.services.findings import update_findings
from acceptance.review.services.packing_lists import serials_document
from acceptance.review.tranches import accepted_baseline, awaited_by_the_last, standings_of
from acceptance.signing import services as signing
from acceptance.signing.models import Statement
from acceptance.trials import models
from acceptance.trials.models import Manifest, Side, Trial
from acceptance.trials.services import committees
from acceptance.trials.services.trials import DECISION, lock, require_no_import, start_trial
from evidence.hosts import name_some
from evidence.judging.evaluation import Evaluation, RequirementResult, Verdict
from evidence.signoff.order import replaces
from evidence.signoff.tranche import tranche_terms

#: Of what remained unobserved, the decision's page shows so many lines, and the report more.
MOST_UNOBSERVED = 100


@dataclass(frozen=True)
class Terms:
    outcome: Outcome
    #: Nodes whose outcome differs from the delivery's.
    nodes: Mapping[str, Outcome] = field(default_factory=dict)
    conditions: Sequence[Stipulation] = ()
    remarks: str = ""
    #: Open conditions of earlier decisions, such as `1.2`, that this one ends unmet.
    ends: Sequence[str] = ()
    #: The name of the one that it is about, where the order is delivered in tranches.
    tranche: str = ""


def latest_decision(trial: Trial, state: str) -> Decision | None:
    return trial.decisions.filter(proposal__state=state).select_related("proposal").last()


def replacement_of(decision: Decision) -> Decision | None:
    """The latest signed decision that stands in a signed one's place."""
    if not decision.proposal.is_agreed:
        return None
    later = decision.trial.decisions.filter(number__gt=decision.number, proposal__state="agreed")
    for one in later.select_related("proposal").reverse():
        if replaces(one.proposal.content, decision.proposal.content):
            return one
    return None


def fallen_through(trial: Trial, tranche: str) -> Decision | None:
    """The latest proposal on this tranche, or on the whole, if it lapsed or was declined."""
    last = trial.decisions.filter(evaluation__tranche=tranche).select_related("proposal").last()
    return last if last and not (last.proposal.is_open or last.proposal.is_agreed) else None


def propose_decision(actor: Actor, evaluation_id: uuid.UUID, terms: Terms) -> Decision:
    """`evaluation_id` is the verdict that the proposer was looking at.

    What takes every run is worked out before the trial is locked.
    """
    actor.require(Role.SIGNATORY)
    trial = Trial.objects.get(id=actor.scope)
    whole = _current_evaluation(trial, evaluation_id)
    require_decidable(whole, terms.tranche)
    evaluation = whole.of_tranche(terms.tranche) if terms.tranche else whole
    check_terms(terms, evaluation.result)
    content = _content_of(evaluation, terms)
    runs = described_runs(evaluation, 70)
    inventory_of(evaluation, runs)
    annex, lists = certificates.store_annex(evaluation, content, runs), trial.packing_lists.count()
    serials, unseen = serials_document(evaluation), unobserved(evaluation)[:MOST_UNOBSERVED]
    update_findings(trial.id, every_gap=any(one.missing for one in evaluation.brief.requirements))
    with transaction.atomic():
        trial = lock(actor, Role.SIGNATORY)
        _current_evaluation(trial, evaluation_id)
        if trial.packing_lists.count() != lists:
            raise Refused("The packing list changed while you were writing. Propose again.")
        require_decidable(whole, terms.tranche)
        if unknown := set(terms.ends) - set(map(str, conditions.open_conditions(trial))):
            raise Refused(f"Condition {min(unknown)} is no longer open.")
        if not trial.evaluations.filter(id=evaluation.id).exists():
            evaluation.save(force_insert=True)
        content["certificate"] = certificates.draw_up(evaluation, content, annex)
        shown = {"findings": Manifest.keep(positions.findings_document(trial, evaluation.result))}
        if serials:
            shown["serials"] = Manifest.keep(serials)
        return _propose(actor, trial, evaluation, terms, content, shown, unseen)


def _current_evaluation(trial: Trial, seen: uuid.UUID) -> models.Evaluation:
    if trial.is_scheduled or trial.parent_id:
        raise Refused("A plan with schedules is judged round by round, and takes no decision.")
    require_no_import(trial)
    if trial.evaluation is None or trial.is_evaluating or trial.evaluation_id != seen:
        raise Refused(
            "The evidence changed while you were writing. Check the verdict above, then "
            "propose again."
        )
    return trial.evaluation


def _content_of(evaluation: models.Evaluation, terms: Terms) -> dict[str, Any]:
    plan, result = evaluation.plan_version.plan, evaluation.result
    refused = {node for node in result.nodes if not terms.nodes.get(node, terms.outcome).accepts}
    content: dict[str, Any] = {
        "outcome": terms.outcome.value,
        "nodes": {node: own.value for node, own in terms.nodes.items() if own != terms.outcome},
        "conditions": [
            conditions.as_terms_without(refused, one, plan, evaluation.later_nodes)
            for one in terms.conditions
        ],
        "ends": sorted(terms.ends),
        "remarks": terms.remarks,
        "verdict": evaluation.verdict,
    }
    if result.tranche:
        content["tranche"] = tranche_terms(plan, result.tranche)
    return content


def _propose(
    actor: Actor,
    trial: Trial,
    evaluation: models.Evaluation,
    terms: Terms,
    content: dict[str, Any],
    shown: dict[str, str],
    unseen: list[str],
) -> Decision:
    """Call under the lock. The same again is the decision that was proposed before."""
    earlier = trial.decisions.filter(evaluation__tranche=terms.tranche).select_related("proposal")
    last = earlier.last()
    in_force = last and (last.proposal.is_open or last.proposal.is_agreed)
    if (
        last
        and in_force
        and last.evaluation_id == evaluation.id
        and certificates.repeats(last.proposal, content)
        and shown.items() <= last.proposal.terms["inputs"].items()
    ):
        return last
    number = trial.decisions.count() + 1
    for one in earlier.filter(proposal__state="open"):
        signing.lapse_one(one.proposal, f"Decision {number} was proposed instead.", actor)
    inputs = {key: evaluation.inputs[key] for key in ("plan", "evidence", "record")}
    about = ""
    if tranche := evaluation.result.tranche:
        about = f", on tranche {tranche.number} of {tranche.of} only, “{tranche.name}”"
    exceptions = ", but for the nodes that it names" if content["nodes"] else ""
    proposal = signing.propose(
        actor,
        DECISION,
        f"Decision {number}{about}: {terms.outcome.label.lower()}{exceptions}.",
        content=content,
        inputs=inputs | {"evaluation": evaluation.digest, **shown},
        committee=committees.in_force(trial),
        nodes=evaluation.result.nodes,
    )
    jobs.enqueue("check_packing", trial.id)
    return trial.decisions.create(
        number=number, evaluation=evaluation, proposal=proposal, unobserved=unseen
    )


def require_decidable(evaluation: models.Evaluation, tranche: str) -> None:
    tranches = {one.name: one for one in evaluation.brief.tranches}
    if not (tranches or tranche):
        return
    if tranche not in tranches:
        raise Refused("Choose one of the agreed plan's tranches. Each gets its own decision.")
    if not tranches[tranche].delivered:
        raise Refused(f"“{tranche}” is not delivered yet. Mark it as delivered first.")
    if undecided := awaited_by_the_last(standings_of(evaluation.trial), tranche):
        raise Refused(f"The last tranche closes the order. Decide {name_some(undecided)} first.")


def outline_to_decide(whole: models.Evaluation, tranche: str) -> models.Evaluation:
    """For the form, which must not read the whole: only its brief is about this tranche."""
    require_decidable(whole, tranche)
    if not tranche:
        return whole
    part, brief = copy.copy(whole), whole.brief.of_tranche(tranche)
    part.tranche, part.brief, part.digest = tranche, brief, f"{whole.digest} {tranche}"
    part.verdict, part.sentence = brief.verdict, brief.sentence
    return part


@transaction.atomic
def sign_decision(
    actor: Actor, decision: Decision, stance: Statement.Stance, **signature: Any
) -> None:
    lock(actor, Role.SIGNATORY)
    conditions.require_packed(decision.proposal, stance)
    if signing.sign(actor, decision.proposal, stance, **signature):
        conditions.open_for(decision)
        # Another tranche's certificate says how the whole order stands, which has now changed.
        why = f"Decision {decision.number} was signed since, so its certificate is out of date."
        signing.lapse(decision.trial_id, DECISION, why, actor)
        jobs.enqueue("issue_report", decision.trial_id)


@transaction.atomic
def start_follow_up(actor: Actor, decision: Decision, title: str) -> tuple[Trial, Actor]:
    """A new trial between the same parties, with the accepted results as its baseline."""
    if (baseline := accepted_baseline(decision)) is None:
        whole = " That takes every tranche, as it stood for this one." if decision.tranche else ""
        raise Refused(f"Only results that both parties accepted can be a baseline.{whole}")
    side, trial = Side(actor.party), decision.trial
    partner = trial.sides[side.other].organisation
    return start_trial(
        actor,
        title,
        side,
        partner,
        baseline=baseline,
        simulated=trial.simulated,
        alone_with=trial.alone_with,
    )


def check_terms(terms: Terms, result: Evaluation) -> None:
    """Nothing is accepted over a failure or a gap, except by an exception that names it."""
    if unknown := sorted(terms.nodes.keys() - result.nodes.keys()):
        whole = "This tranche" if result.tranche else "The trial"
        raise Refused(f"{whole} has no node {name_some(unknown)}.")
    if unproved := _unproved(terms, result, Outcome.ACCEPTED):
        nodes = [
            node
            for node, verdict in result.nodes.items()
            if not verdict.passes and terms.nodes.get(node, terms.outcome) is Outcome.ACCEPTED
        ]
        apart = f" Or give {name_some(nodes)} another outcome than the rest." if nodes else ""
        raise Refused(
            f"“Accepted” needs a passing verdict, and {name_some(unproved)} did not pass. Choose "
            f"another outcome, or “Accepted with comments” with an exception for each.{apart}"
        )
    if unjudged := _unjudged(terms, result):
        raise Refused(
            f"No requirement was judged on {name_some(unjudged)}, so it cannot be "
            "accepted on its own."
        )
    commented = Outcome.ACCEPTED_WITH_COMMENTS in (terms.outcome, *terms.nodes.values())
    if commented != bool(terms.conditions):
        raise Refused(
            "“Accepted with comments” needs a comment with an owner, a deadline and a "
            "closure condition."
            if commented
            else "Exceptions and comments go only with “Accepted with comments”."
        )
    needed = _unproved(terms, result, Outcome.ACCEPTED_WITH_COMMENTS)
    excepted = {condition.requirement for condition in terms.conditions if condition.requirement}
    if lacking := [name for name in needed if name not in excepted]:
        raise Refused(f"Fill in an exception for {name_some(lacking)}, or choose another outcome.")
    if idle := sorted(excepted - set(needed)):
        raise Refused(f"No accepted node needs an exception for {name_some(idle)}. Clear it.")
    for condition in (one for one in terms.conditions if one.requirement and one.nodes):
        (excused,) = (one for one in result.requirements if one.id == condition.requirement)
        accepted = (
            node
            for node in excused.unproved_on
            if node not in result.nodes or terms.nodes.get(node, terms.outcome).accepts
        )
        if left := [node for node in accepted if node not in condition.nodes]:
            raise Refused(f"The retest of {excused.id} must also cover {name_some(left)}.")


def _unjudged(terms: Terms, result: Evaluation) -> list[str]:
    judged = {
        node
        for requirement in result.requirements
        for node, verdict in requirement.nodes.items()
        if verdict is not Verdict.NOT_DELIVERED
    }
    if result.tranche:
        accepted = [n for n in result.nodes if terms.nodes.get(n, terms.outcome).accepts]
    else:
        accepted = [n for n, own in terms.nodes.items() if own is Outcome.ACCEPTED]
    return [node for node in accepted if node not in judged]


def _unproved(terms: Terms, result: Evaluation, outcome: Outcome) -> list[str]:
    """The requirements that did not pass on some node that is given this outcome."""

    def concerns(requirement: RequirementResult) -> bool:
        nodes = requirement.unproved_on
        if any(node not in result.nodes for node in nodes):
            # What only this tranche shows of an earlier one's nodes falls on each of its own.
            nodes = list(result.nodes)
        # What is lacking of nodes that nobody has named falls on the delivery as a whole.
        unnamed = not nodes or any(not lack.nodes for lack in requirement.missing)
        outcomes = {terms.nodes.get(node, terms.outcome) for node in nodes}
        return outcome in outcomes or (unnamed and outcome is terms.outcome)

    return [r.id for r in result.having(Verdict.FAIL, Verdict.INSUFFICIENT) if concerns(r)]
