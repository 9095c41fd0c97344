"""Proposes, signs and closes. Callers hold the trial's lock and carry out what is agreed."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, TypeAlias

from django.db import transaction

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Role
from acceptance.accounts.services import is_own_password
from acceptance.audit import services as audit
from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.notices import services as notices
from acceptance.signing import keys
from acceptance.signing.models import Proposal, Receipt, Statement
from evidence.documents.canonical import canonical_json, sha256_text
from evidence.errors import BrokenProof
from evidence.hosts import name_some
from evidence.signoff import proofs, tally

Stance: TypeAlias = Statement.Stance
Method: TypeAlias = Statement.Method
#: A statement for a key is drawn up first, and signed within this time.
_TIME_TO_SIGN = timedelta(minutes=15)
_VERBS = {Stance.AGREE: "signed", Stance.DECLINE: "declined", Stance.DISSENT: "dissented"}


class WrongPassword(Refused):
    pass


@dataclass(frozen=True)
class Committee:
    signers: tally.Signers = field(default_factory=tally.any_engineer)
    #: Each person's public keys, by e-mail address.
    keys: Mapping[str, Sequence[proofs.Key]] = field(default_factory=dict)


@dataclass(frozen=True)
class KeySignature:
    method: Method
    #: The time in the statement that the key signed.
    at: datetime
    proof: Mapping[str, Any]


@transaction.atomic
def propose(
    actor: Actor,
    kind: str,
    summary: str,
    *,
    content: Mapping[str, Any],
    inputs: Mapping[str, str],
    committee: Committee | None = None,
    nodes: Iterable[str] = (),
) -> Proposal:
    """`inputs` are the digests that it rests on. With no committee, any engineers may sign."""
    committee = committee or Committee()
    parties = [tally.ALONE] if actor.alone else tally.PARTIES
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
            "signers": {party: committee.signers[party] for party in parties},
            "keys": committee.keys,
            "portal_key": keys.portal_key().fingerprint,
            "proposed_by": actor.party,
            "at": clock.iso(proposal.created_at),
        }
    )
    proposal.digest = sha256_text(proposal.document)
    proposal.save(force_insert=True)
    data = {"proposal": proposal.digest, "content": content, "inputs": inputs, "nodes": list(nodes)}
    words = f"Proposed: {summary}"
    audit.append(actor.scope, f"{kind}.proposed", actor, words, proposal.digest, **data)
    return proposal


def methods_for(actor: Actor, proposal: Proposal) -> list[Method]:
    """The ways in which this person may sign, the strongest first."""
    needed = proposal.terms["signers"][actor.party]
    if needed["role"] == Role.ENGINEER:
        return [Method.SESSION]
    own = {key["method"] for key in keys.usable(actor.user, proposal)}
    by_key = [method for method in (Method.PASSKEY, Method.SSH) if method in own]
    return by_key + [Method.PASSWORD] * (needed["keys"] != "required")


def statement_text(
    actor: Actor, proposal: Proposal, stance: Stance, reason: str, method: Method, at: datetime
) -> str:
    return canonical_json(
        {
            "type": "statement",
            "version": 1,
            "proposal": proposal.digest,
            "summary": str(proposal),
            "person": str(actor.id),
            "name": actor.user.name,
            "job_title": actor.user.job_title,
            "email": actor.user.email,
            "party": actor.party,
            "organisation": str(actor.organisation.id),
            "organisation_name": actor.organisation.name,
            "stance": stance.value,
            "reason": reason,
            "method": method.value,
            "at": clock.iso(at),
        }
    )


@transaction.atomic
def sign(
    actor: Actor,
    proposal: Proposal,
    stance: Stance = Stance.AGREE,
    *,
    password: str | None = None,
    by_key: KeySignature | None = None,
    reason: str = "",
) -> bool:
    """Records a statement. True only for the one signature that makes the proposal agreed."""
    proposal.refresh_from_db(from_queryset=Proposal.objects.select_for_update())
    assert proposal.scope == actor.scope
    actor.require(Role(proposal.terms["signers"][actor.party]["role"]))
    own = proposal.statements.filter(user=actor.user).first()
    repeated = own and (own.party, own.stance) == (actor.party, stance)
    if repeated and proposal.state != Proposal.State.LAPSED:
        return False
    check_may_sign(actor, proposal, stance, reason)
    statement = _witnessed(actor, proposal, stance, reason, password, by_key)
    statement.save(force_insert=True)
    verb = _VERBS[stance]
    words = f"{verb.capitalize()} for the {actor.party}: {proposal}"
    data = {"proposal": proposal.digest, "statement": statement.digest, "method": statement.method}
    action = f"{proposal.kind}.{verb}"
    audit.append(actor.scope, action, actor, words, statement.digest, **data, reason=reason)
    statements = list(proposal.statements.all())
    if tally.is_agreed(proposal.terms["signers"], [one.terms for one in statements]):
        words, digest = f"Agreed by all parties: {proposal}", proposal.digest
        audit.append(actor.scope, f"{proposal.kind}.agreed", None, words, digest, proposal=digest)
        _close(proposal, Proposal.State.AGREED, "", max(one.at for one in statements))
    elif stance == Stance.DECLINE:
        _close(proposal, Proposal.State.DECLINED, f"{statement} declined: {reason}")
    elif not proposal.awaited:
        _close(proposal, Proposal.State.DECLINED, "A party dissented.")
    _give_receipt(actor, statement)
    return proposal.is_agreed


def lapse(scope: uuid.UUID, kind: str, why: str, by: Actor | None) -> None:
    """Ends the open proposals of a kind. Signatures on them stay on record but bind nobody."""
    for proposal in Proposal.objects.filter(scope=scope, kind=kind, state=Proposal.State.OPEN):
        lapse_one(proposal, why, by)


def lapse_one(proposal: Proposal, why: str, by: Actor | None) -> None:
    words, digest = f"Lapsed: {proposal} {why}", proposal.digest
    audit.append(proposal.scope, f"{proposal.kind}.lapsed", by, words, digest, proposal=digest)
    _close(proposal, Proposal.State.LAPSED, why)


def check_may_sign(actor: Actor, proposal: Proposal, stance: Stance, reason: str) -> None:
    if actor.token:
        raise Refused("A token cannot sign. Sign in to the portal.")
    if not proposal.is_open:
        why = proposal.why_closed or "Both parties have already signed it."
        raise Refused(f"This can no longer be signed. {why}")
    if actor.party not in proposal.awaited:
        signer = proposal.statements.filter(party=actor.party).last()
        raise Refused(f"This is already signed by {signer}. Nothing more is needed from you.")
    if not proposal.awaits(actor):
        people = name_some(proposal.outstanding[actor.party]) or "a signatory"
        raise Refused(f"For the {actor.party}, this now waits only for {people}.")
    earlier = Statement.objects.filter(proposal__scope=actor.scope, user=actor.user)
    if earlier.exclude(party=actor.party).exists():
        raise Refused("You have signed for the other party. One person never signs for both.")
    if stance != Stance.AGREE and not reason.strip():
        raise Refused(f"Say why you {stance}, so that the other party can answer.")


def _witnessed(
    actor: Actor,
    proposal: Proposal,
    stance: Stance,
    reason: str,
    password: str | None,
    by_key: KeySignature | None,
) -> Statement:
    permitted, now = methods_for(actor, proposal), clock.now()
    unkeyed = Method.SESSION if Method.SESSION in permitted else Method.PASSWORD
    method, at = (by_key.method, by_key.at) if by_key else (unkeyed, now)
    if method not in permitted:
        raise Refused("You must sign this with one of the keys that the plan lists for you.")
    if method == Method.PASSWORD and not (password and is_own_password(actor.user, password)):
        raise WrongPassword("That is not your password. Nothing was signed.")
    if not max(now - _TIME_TO_SIGN, proposal.created_at.replace(microsecond=0)) <= at <= now:
        raise Refused("That statement is out of date. Open the page again, and sign the new one.")
    text = statement_text(actor, proposal, stance, reason, method, at)
    proof = _proof(text, by_key, keys.usable(actor.user, proposal)) if by_key else None
    return Statement(
        proposal=proposal,
        user=actor.user,
        party=actor.party,
        stance=stance,
        at=at,
        document=text,
        digest=sha256_text(text),
        method=method,
        proof=proof or {"witness": "portal"},
    )


def _proof(text: str, signature: KeySignature, own: Sequence[proofs.Key]) -> dict[str, Any]:
    for key in (key for key in own if key["method"] == signature.method):
        try:
            proofs.check_proof(text, signature.proof, key)
        except BrokenProof:
            continue
        return {**signature.proof, "key": key["id"]}
    raise Refused("That is not this statement's signature by a key that the plan lists for you.")


def _give_receipt(actor: Actor, statement: Statement) -> None:
    chain, proposal = audit.chain_of(actor.scope), statement.proposal
    document = {
        "type": "receipt",
        "version": 1,
        "trial": str(actor.scope),
        "proposal": proposal.digest,
        "summary": str(proposal),
        "statement": statement.digest,
        **{key: statement.terms[key] for key in ("name", "party", "stance", "at")},
        "chain": {"length": chain.length, "head": chain.head},
    }
    receipt = Receipt.objects.create(statement=statement, sealed=keys.portal_key().seal(document))
    if statement.method != Method.SESSION:
        notices.tell(
            actor.organisation,
            statement.digest,
            "receipt.issued",
            f"Your receipt: {proposal}",
            body="Keep the attached file outside the portal. It can show later whether the "
            "trial's history was changed after you signed. An engineer checks that with:\n\n"
            "    rackproof verify ARCHIVE --receipt FILE",
            data={"trial": str(actor.scope), "receipt": receipt.sealed},
            emails=[actor.user.email],
            attachment=(str(receipt), receipt.sealed),
        )


def _close(proposal: Proposal, state: Proposal.State, why: str, at: datetime | None = None) -> None:
    proposal.state, proposal.why_closed, proposal.closed_at = state, why, at or clock.now()
    proposal.closed_in = audit.chain_of(proposal.scope).length
    proposal.save(update_fields=["state", "why_closed", "closed_at", "closed_in"])
