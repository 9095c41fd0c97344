"""A job proposes the decision on a large order, since its annex takes every run."""

import uuid

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404
from pydantic import TypeAdapter

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Role
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.review.models import ProposalRequest
from acceptance.review.services.decisions import Terms, propose_decision
from acceptance.trials.access import actor_in
from acceptance.trials.models import Evaluation, Trial
from acceptance.trials.services.trials import lock
from evidence.errors import EvidenceError

JOB = "propose_requested"
_TERMS = TypeAdapter(Terms)
#: Up to so many servers and runs, proposing takes about a second.
_FEW_NODES, _FEW_RUNS = 32, 200


def is_large(trial: Trial, evaluation: Evaluation) -> bool:
    return len(evaluation.brief.nodes) > _FEW_NODES or trial.runs.count() > _FEW_RUNS


@transaction.atomic
def request_proposal(
    actor: Actor, evaluation_id: uuid.UUID, terms: Terms, answers: str
) -> ProposalRequest:
    """It takes the place of this person's earlier request."""
    trial = lock(actor, Role.SIGNATORY)
    own = ProposalRequest.objects.filter(trial=trial, user=actor.user)
    given = {"evaluation": evaluation_id, "terms": _TERMS.dump_json(terms).decode()}
    if twin := own.filter(**given, decision=None, refusal="").first():
        return twin
    own.delete()
    jobs.enqueue(JOB, trial.id)
    return ProposalRequest.objects.create(trial=trial, user=actor.user, answers=answers, **given)


def propose_requested(trial_id: uuid.UUID) -> None:
    """A repeat after a worker's death finds the same decision, and proposes no second one."""
    waiting = ProposalRequest.objects.filter(trial=trial_id, decision=None, refusal="")
    while request := waiting.order_by("made_at").first():
        own = ProposalRequest.objects.filter(id=request.id)
        try:
            terms = _TERMS.validate_json(request.terms)
            decision = propose_decision(_actor_of(request), request.evaluation, terms)
        except (Refused, EvidenceError, PermissionDenied) as refusal:
            own.update(refusal=str(refusal) or "You may no longer propose a decision.")
        else:
            own.update(decision=decision.number)


def refused_request(trial: Trial, actor: Actor) -> ProposalRequest | None:
    """This person's, until the verdict changes or somebody proposes a decision."""
    request = trial.proposal_requests.filter(user=actor.user).exclude(refusal="").first()
    if request is None or request.evaluation != trial.evaluation_id:
        return None
    later = trial.decisions.filter(proposal__created_at__gt=request.made_at)
    return None if later.exists() else request


def tranche_of(request: ProposalRequest) -> str:
    return _TERMS.validate_json(request.terms).tranche


def _actor_of(request: ProposalRequest) -> Actor:
    try:
        if request.user.is_active:
            return actor_in(request.trial, request.user)
    except Http404:
        pass
    raise PermissionDenied
