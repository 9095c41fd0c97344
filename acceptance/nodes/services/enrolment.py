"""From a short-lived code to a token for each node."""

import base64
import re
import secrets
from datetime import timedelta

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet

from acceptance.accounts import services as accounts
from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Role, Token
from acceptance.audit import services as audit
from acceptance.common import clock
from acceptance.nodes.models import Agent, EnrolmentCode
from acceptance.trials.services.trials import lock, locked_trial
from evidence.documents.canonical import sha256_text

CODE_LIFETIME = timedelta(hours=1)


def _hash(code: str) -> str:
    """It may have been typed at a console, in either case and with or without its dashes."""
    return sha256_text(re.sub(r"[^A-Z0-9]", "", code.upper()))


def open_codes(actor: Actor) -> QuerySet[EnrolmentCode]:
    return EnrolmentCode.objects.filter(
        trial=actor.scope, organisation=actor.organisation, expires_at__gt=clock.now()
    )


@transaction.atomic
def issue_code(actor: Actor) -> str:
    trial = lock(actor)
    code = "-".join(re.findall("....", base64.b32encode(secrets.token_bytes(15)).decode()))
    EnrolmentCode.objects.create(
        secret_hash=_hash(code),
        trial=trial,
        user=actor.user,
        organisation=actor.organisation,
        expires_at=clock.now() + CODE_LIFETIME,
    )
    audit.append(trial.id, "agent.code_issued", actor, "Issued a code for enrolling nodes.")
    return code


@transaction.atomic
def withdraw_codes(actor: Actor) -> None:
    trial = lock(actor)
    if open_codes(actor).update(expires_at=clock.now()):
        audit.append(trial.id, "agent.codes_withdrawn", actor, "Withdrew the enrolment codes.")


@transaction.atomic
def enrol(code: str, node: str, token: str = "") -> tuple[Agent, str]:
    """The agent, and its token's secret. A node that shows a `token` that still works keeps it."""
    found = EnrolmentCode.objects.filter(
        secret_hash=_hash(code), expires_at__gt=clock.now()
    ).first()
    member = found and found.organisation.memberships.filter(user=found.user).first()
    if not found or not member or not found.user.is_active:
        raise PermissionDenied(
            "This code is unknown or has expired. Get a new one from the trial's Agents page."
        )
    trial = locked_trial(found.trial_id)
    side = trial.parties.get(organisation=found.organisation).side
    actor = Actor(found.user, found.organisation, Role(member.role), trial.id, side)
    working = trial.agents.filter(token__revoked_at=None, token__user__is_active=True)
    if known := working.filter(
        party=side, node=node, token__secret_hash=sha256_text(token)
    ).first():
        return known, token
    secret = accounts.issue_token(actor, f"agent on {node}"[:200])
    issued = Token.objects.get(secret_hash=sha256_text(secret))
    return trial.agents.create(party=side, node=node, token=issued), secret


def check_in(agent: Agent, *, version: str, spool: str, runs: int, node_clock: float) -> None:
    now = clock.now()
    agent.last_seen, agent.version = now, version
    agent.clock_offset = node_clock - now.timestamp()
    # A count never falls, so a node cannot forget a run by starting its chain again.
    if runs and (runs > agent.opened if spool == agent.spool else not agent.opened):
        agent.spool, agent.opened = spool, runs
    agent.save()
