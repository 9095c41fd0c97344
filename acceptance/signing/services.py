"""Proposes, signs and closes. Callers hold the trial's lock and carry out what is agreed."""

import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Role
from acceptance.audit import services as audit
from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.signing.models import Proposal, Statement
from evidence.documents.canonical import canonical_json, sha256_text


class WrongPassword(Refused):
    pass


@transaction.atomic
def propose(
    actor: Actor,
    kind: str,
    summary: str,
    *,
    content: Mapping[str, Any],
    inputs: Mapping[str, str],
    parties: Sequence[str],
    role: Role,
) -> Proposal:
    """`inputs` are the digests that it rests on. What needs a signatory also needs a password."""
    proposal = Proposal(id=uuid.uuid4(), scope=actor.scope, kind=kind, created_at=clock.now())
    proposal.document = canonical_json(
        {
            "type": "proposal",
            "version": 1,
            "id": str(proposal.id),
            "trial": str(actor.scope),
            "kind": kind,
            "summary": summary,
            "content": content,
            "inputs": inputs,
            "chain_head": audit.chain_of(actor.scope).head,
            "signers": {party: {"count": 1, "role": role.value} for party in parties},
            "proposed_by": actor.party,
            "at": clock.iso(proposal.created_at),
        }
    )
    proposal.digest = sha256_text(proposal.document)
    proposal.save(force_insert=True)
    data = {"proposal": proposal.digest, "content": content, "inputs": inputs}
    audit.append(actor.scope, f"{kind}.proposed", actor, f"Proposed: {summary}", **data)
    return proposal


@transaction.atomic
def sign(
    actor: Actor,
    proposal: Proposal,
    stance: Statement.Stance = Statement.Stance.AGREE,
    *,
    password: str | None = None,
    reason: str = "",
) -> bool:
    """Records a statement. True only for the one signature that makes the proposal agreed."""
    proposal.refresh_from_db(from_queryset=Proposal.objects.select_for_update())
    assert proposal.scope == actor.scope
    role = Role(proposal.terms["signers"][actor.party]["role"])
    actor.require(role)
    own = proposal.statements.filter(user=actor.user).first()
    repeated = own and (own.party, own.stance) == (actor.party, stance)
    if repeated and proposal.state != Proposal.State.LAPSED:
        return False
    _check_may_sign(actor, proposal, stance, reason)
    method = Statement.Method.SESSION
    if role.rank >= Role.SIGNATORY.rank:
        method = Statement.Method.PASSWORD
        if not password or not actor.user.check_password(password):
            raise WrongPassword("That is not your password. Nothing was signed.")
    statement = _record(actor, proposal, stance, method, reason)
    agrees = stance == Statement.Stance.AGREE
    summary = f"{'Signed' if agrees else 'Declined'} for the {actor.party}: {proposal}"
    data = {"proposal": proposal.digest, "statement": statement.digest, "method": method.value}
    action = f"{proposal.kind}.{'signed' if agrees else 'declined'}"
    audit.append(actor.scope, action, actor, summary, **data, reason=reason)
    if not agrees:
        _close(proposal, Proposal.State.DECLINED, f"The {actor.party} declined: {reason}")
    elif not proposal.awaited:
        summary = f"Agreed by all parties: {proposal}"
        audit.append(
            actor.scope, f"{proposal.kind}.agreed", None, summary, proposal=proposal.digest
        )
        _close(proposal, Proposal.State.AGREED, "")
    return proposal.is_agreed


def lapse(scope: uuid.UUID, kind: str, why: str, by: Actor | None) -> None:
    """Ends the open proposals of a kind. Signatures on them stay on record but bind nobody."""
    for proposal in Proposal.objects.filter(scope=scope, kind=kind, state=Proposal.State.OPEN):
        audit.append(
            scope, f"{kind}.lapsed", by, f"Lapsed: {proposal} {why}", proposal=proposal.digest
        )
        _close(proposal, Proposal.State.LAPSED, why)


def _check_may_sign(
    actor: Actor, proposal: Proposal, stance: Statement.Stance, reason: str
) -> None:
    if actor.token:
        raise Refused("A token cannot sign. Sign in to the portal.")
    if not proposal.is_open:
        why = proposal.why_closed or "Both parties have already signed it."
        raise Refused(f"This can no longer be signed. {why}")
    if actor.party not in proposal.awaited:
        signer = proposal.statements.filter(party=actor.party).last()
        raise Refused(f"This is already signed by {signer}. Nothing more is needed from you.")
    earlier = Statement.objects.filter(proposal__scope=actor.scope, user=actor.user)
    if earlier.exclude(party=actor.party).exists():
        raise Refused("You have signed for the other party. One person never signs for both.")
    if stance == Statement.Stance.DECLINE and not reason.strip():
        raise Refused("Say why you decline, so that the other party can answer.")


def _record(
    actor: Actor,
    proposal: Proposal,
    stance: Statement.Stance,
    method: Statement.Method,
    reason: str,
) -> Statement:
    at = clock.now()
    document = canonical_json(
        {
            "type": "statement",
            "version": 1,
            "proposal": proposal.digest,
            "person": str(actor.id),
            "name": actor.user.name,
            "party": actor.party,
            "organisation": str(actor.organisation.id),
            "organisation_name": actor.organisation.name,
            "stance": stance.value,
            "reason": reason,
            "at": clock.iso(at),
        }
    )
    return proposal.statements.create(
        user=actor.user,
        party=actor.party,
        stance=stance,
        at=at,
        document=document,
        digest=sha256_text(document),
        method=method,
        proof={"witness": "portal"},
    )


def _close(proposal: Proposal, state: Proposal.State, why: str) -> None:
    proposal.state, proposal.why_closed, proposal.closed_at = state, why, clock.now()
    proposal.closed_in = audit.chain_of(proposal.scope).length
    proposal.save(update_fields=["state", "why_closed", "closed_at", "closed_in"])
