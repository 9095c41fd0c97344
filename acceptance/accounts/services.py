"""People, their organisations and roles, invitations and tokens."""

import io
import secrets
import uuid
from datetime import timedelta
from typing import Any

from django.db import IntegrityError, transaction

from acceptance.accounts import logos
from acceptance.accounts.actors import Actor, as_member
from acceptance.accounts.models import Invitation, Organisation, Role, Token, User
from acceptance.audit import services as audit
from acceptance.common import blobs, clock, rates
from acceptance.common.errors import Refused, SentBefore
from evidence.documents.canonical import sha256_text

INVITATION_LIFETIME = timedelta(days=14)
TOKEN_PREFIX = "rpt_"
_MOST_GUESSES, _GUESSING_SECONDS = 10, 900


def create_user(*, email: str, name: str, password: str) -> User:
    user = User(email=email.lower(), name=name)
    user.set_password(password)
    try:
        with transaction.atomic():
            user.save()
    except IntegrityError:
        raise Refused(f"There is already an account for {email}. Sign in first.") from None
    return user


def is_own_password(user: User, password: str) -> bool:
    """For confirming an act. A browser that was left signed in cannot be used to guess."""
    name = f"password:{user.id}"
    if rates.count(name, _GUESSING_SECONDS) > _MOST_GUESSES:
        minutes = rates.seconds_left(_GUESSING_SECONDS) // 60 + 1
        raise Refused(f"Too many wrong passwords. Try again in {minutes} min.")
    if is_right := user.check_password(password):
        rates.count(name, _GUESSING_SECONDS, -1)
    return is_right


@transaction.atomic
def create_organisation(name: str, founder: User) -> Actor:
    organisation = Organisation.objects.create(name=name)
    actor = as_member(organisation.memberships.create(user=founder, role=Role.ADMINISTRATOR))
    audit.append(organisation.id, "organisation.created", actor, f"Created {name}.")
    return actor


def new_invitation(secret: str = "", /, **fields: Any) -> str:
    """Returns the secret of its link. Only the hash is kept, so it can be shown only now."""
    secret = secret or secrets.token_urlsafe(32)
    expires_at = clock.now() + INVITATION_LIFETIME
    Invitation.objects.create(secret_hash=sha256_text(secret), expires_at=expires_at, **fields)
    return secret


def find_invitation(secret: str) -> Invitation | None:
    return Invitation.objects.filter(secret_hash=sha256_text(secret)).first()


def is_invited_already(secret: str) -> bool:
    """Whether the form that this secret comes from has made its link before."""
    invitation = find_invitation(secret)
    if invitation and not invitation.is_open:
        raise SentBefore
    return invitation is not None


def use_invitation(invitation: Invitation, user: User) -> None:
    """Call in the transaction that does what the invitation offers."""
    if invitation.email and invitation.email != user.email:
        raise Refused(f"This invitation is for {invitation.email}. Sign out, then open it again.")
    still_open = Invitation.objects.filter(
        id=invitation.id, closed_at=None, expires_at__gt=clock.now()
    )
    if not still_open.update(closed_at=clock.now()):
        raise Refused("This link has been used or has expired. Ask for a new one.")


@transaction.atomic
def invite_first_administrator() -> str | None:
    """A new set-up link, which ends earlier ones. None once the portal has a user."""
    Invitation.objects.filter(email="", closed_at=None).update(closed_at=clock.now())
    return None if User.objects.exists() else new_invitation()


@transaction.atomic
def set_up(
    invitation: Invitation, *, organisation: str, email: str, name: str, password: str
) -> User:
    user = create_user(email=email, name=name, password=password)
    use_invitation(invitation, user)
    create_organisation(organisation, user)
    return user


@transaction.atomic
def invite_colleague(actor: Actor, email: str, role: Role, secret: str = "") -> str:
    organisation = _lock_as_administrator(actor)
    if is_invited_already(secret):
        return secret
    email = email.lower()
    if organisation.memberships.filter(user__email=email).exists():
        raise Refused(f"{email} is already a member.")
    organisation.invitations.filter(email=email, closed_at=None).update(closed_at=clock.now())
    audit.append(organisation.id, "member.invited", actor, f"Invited {email} as {role}.")
    return new_invitation(
        secret, email=email, organisation=organisation, role=role, invited_by=actor.user
    )


@transaction.atomic
def withdraw_invitation(actor: Actor, invitation_id: uuid.UUID) -> None:
    organisation = _lock_as_administrator(actor)
    for invitation in organisation.invitations.filter(id=invitation_id, closed_at=None):
        invitation.closed_at = clock.now()
        invitation.save()
        summary = f"Withdrew the invitation to {invitation.email}."
        audit.append(organisation.id, "member.uninvited", actor, summary)


@transaction.atomic
def join_organisation(invitation: Invitation, user: User) -> None:
    assert invitation.organisation
    use_invitation(invitation, user)
    members = invitation.organisation.memberships
    membership, _ = members.get_or_create(user=user, defaults={"role": invitation.role})
    actor = as_member(membership)
    audit.append(actor.scope, "member.joined", actor, f"Joined as {actor.role}.", email=user.email)


@transaction.atomic
def change_role(actor: Actor, user_id: uuid.UUID, role: Role | None) -> None:
    """None removes the person. Their signatures stay; their tokens and invitations end."""
    organisation = _lock_as_administrator(actor)
    membership = organisation.memberships.filter(user_id=user_id).first()
    if membership is None:
        raise Refused("That person is no longer a member.")
    others = organisation.memberships.exclude(id=membership.id)
    if role != Role.ADMINISTRATOR and not others.filter(role=Role.ADMINISTRATOR).exists():
        raise Refused("An organisation needs an administrator. Appoint another one first.")
    person, before = membership.user, membership.role
    if role != Role.ADMINISTRATOR:
        organisation.invitations.filter(invited_by=person, closed_at=None).update(
            closed_at=clock.now()
        )
    if role is None:
        membership.delete()
        # With one to a trial, they could come back as its other party.
        own = Invitation.objects.filter(invited_by=person, organisation=None, closed_at=None)
        own.update(closed_at=clock.now())
        organisation.tokens.filter(user=person, revoked_at=None).update(revoked_at=clock.now())
        audit.append(organisation.id, "member.removed", actor, f"Removed {person}.", before=before)
    elif role != before:
        membership.role = role
        membership.save()
        summary = f"Made {person} {role}."
        audit.append(
            organisation.id, "member.role_changed", actor, summary, before=before, after=role.value
        )


@transaction.atomic
def require_second_factor(actor: Actor, required: bool) -> None:
    organisation = _lock_as_administrator(actor)
    if organisation.requires_second_factor != required:
        organisation.requires_second_factor = required
        organisation.save()
        words = f"{'Required' if required else 'Stopped requiring'} a second factor."
        audit.append(
            organisation.id, "second_factor.set", actor, words, before=not required, after=required
        )


def set_letterhead(
    actor: Actor, legal_name: str, logo: blobs.Readable | None = None, remove_logo: bool = False
) -> None:
    """Without a new logo, the present one stays unless it is to be removed."""
    actor.require(Role.ADMINISTRATOR)
    stored = blobs.store(io.BytesIO(logos.plain_picture(logo))) if logo else None
    with transaction.atomic():
        organisation = _lock_as_administrator(actor)
        before = {"legal_name": organisation.legal_name, "logo": organisation.logo}
        organisation.legal_name = " ".join(legal_name.split())
        if stored or remove_logo:
            organisation.logo = stored.sha256 if stored else ""
        after = {"legal_name": organisation.legal_name, "logo": organisation.logo}
        if after != before:
            organisation.save()
            words = "Changed the legal name or the logo."
            audit.append(actor.scope, "letterhead.set", actor, words, before=before, after=after)


@transaction.atomic
def issue_token(actor: Actor, name: str, secret: str = "") -> str:
    """Returns the secret, which can be shown only now."""
    actor.require(Role.ENGINEER)
    secret = TOKEN_PREFIX + (secret or secrets.token_urlsafe(32))
    holder = {"user": actor.user, "organisation": actor.organisation, "scope": actor.scope}
    token, is_new = Token.objects.get_or_create(
        secret_hash=sha256_text(secret), defaults={"name": name, **holder}
    )
    if token.revoked_at:
        raise SentBefore
    if is_new:
        words = f"Issued the token {name}."
        audit.append(actor.scope, "token.issued", actor, words, token=str(token.id))
    return secret


@transaction.atomic
def revoke_token(actor: Actor, token_id: uuid.UUID) -> None:
    actor.require(Role.ENGINEER)
    live = actor.organisation.tokens.filter(id=token_id, scope=actor.scope, revoked_at=None)
    for token in live.select_for_update():
        token.revoked_at = clock.now()
        token.save()
        audit.append(
            actor.scope, "token.revoked", actor, f"Revoked the token {token}.", token=str(token.id)
        )


def _lock_as_administrator(actor: Actor) -> Organisation:
    actor.require(Role.ADMINISTRATOR)
    return Organisation.objects.select_for_update(no_key=True).get(id=actor.organisation.id)
