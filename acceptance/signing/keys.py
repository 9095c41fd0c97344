"""The portal's own key, and the public keys that people sign with."""

from typing import Any
from urllib.parse import urlsplit

from django.db import transaction

from acceptance.accounts.actors import as_member
from acceptance.accounts.models import User
from acceptance.audit import services as audit
from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.signing.models import PersonalKey, PortalKey, Proposal
from evidence.signoff import proofs
from evidence.signoff.seal import SealKey


def portal_key() -> SealKey:
    """In the database, so that a backup of that keeps every trial verifiable."""
    row = PortalKey.objects.filter(id=1).first()
    row = row or PortalKey.objects.get_or_create(id=1, defaults=vars(SealKey.generate()))[0]
    return SealKey(row.private_pem, row.certificate_pem)


def usable(user: User, proposal: Proposal) -> list[proofs.Key]:
    """Those that the plan fixed, less any that their owner has removed since."""
    kept = set(user.keys.filter(removed_at=None).values_list("fingerprint", flat=True))
    return [key for key in proposal.terms["keys"].get(user.email, ()) if key["id"] in kept]


def passkey_from(credential: Any, challenge: bytes, origin: str) -> dict[str, str]:
    from webauthn import verify_registration_response
    from webauthn.helpers import bytes_to_base64url
    from webauthn.helpers.exceptions import WebAuthnException

    try:
        made = verify_registration_response(
            credential=credential,
            expected_challenge=challenge,
            expected_rp_id=urlsplit(origin).hostname or "",
            expected_origin=origin,
            require_user_verification=True,
        )
    except (WebAuthnException, ValueError, TypeError, KeyError) as error:
        raise Refused(f"The passkey was not added: {error}") from None
    public_key = bytes_to_base64url(made.credential_public_key)
    return {
        "id": proofs.key_id("passkey", public_key),
        "method": "passkey",
        "public_key": public_key,
        "credential": bytes_to_base64url(made.credential_id),
        "origin": origin,
    }


@transaction.atomic
def add_key(user: User, name: str, key: dict[str, str]) -> None:
    row, _ = PersonalKey.objects.get_or_create(
        fingerprint=key["id"], defaults={"user": user, "name": name, "key": key}
    )
    if row.user != user:
        raise Refused("That key is someone else's. Each signer needs their own.")
    row.name, row.removed_at = name, None
    row.save()
    _announce(user, "key.added", f"Added the signing key {row}.")


@transaction.atomic
def remove_key(user: User, number: int) -> None:
    """What it has signed stays valid."""
    for row in user.keys.filter(id=number, removed_at=None):
        row.removed_at = clock.now()
        row.save()
        _announce(user, "key.removed", f"Removed the signing key {row}.")


def _announce(user: User, action: str, words: str) -> None:
    for membership in user.memberships.all():
        audit.append(membership.organisation_id, action, as_member(membership), words)
