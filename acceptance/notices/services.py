"""Queues notices with the change that causes them, and keeps an organisation's webhooks."""

import base64
import hashlib
import secrets
import uuid
from collections.abc import Iterable, Mapping
from typing import Any

from django.conf import settings
from django.db import transaction

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Organisation, Role, User
from acceptance.audit import services as audit
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.notices import chat
from acceptance.notices.models import Notice, Webhook
from evidence.documents.canonical import sha256_text

_MOST_WEBHOOKS = 10


def people_of(organisation: Organisation) -> list[User]:
    """Everyone but the viewers."""
    members = organisation.memberships.exclude(role=Role.VIEWER).filter(user__is_active=True)
    return [member.user for member in members.select_related("user")]


def tell(
    organisation: Organisation,
    occasion: str,
    kind: str,
    subject: str,
    *,
    body: str = "",
    page: str = "",
    data: Mapping[str, Any] = {},
    emails: Iterable[str] | None = None,
    to_webhooks: bool = True,
    attachment: tuple[str, str] | None = None,
) -> bool:
    """By default everyone but the viewers is told. True unless all had been told already."""
    if emails is None:
        emails = [person.email for person in people_of(organisation)]
    hooks = organisation.webhooks.all() if to_webhooks else Webhook.objects.none()
    if attachment:
        # A chat could not show the file.
        hooks = hooks.filter(format=Webhook.Format.JSON)
    message = {
        "type": kind,
        "subject": " ".join(subject.split())[:200],
        "body": body,
        "url": page and settings.PUBLIC_URL + page,
        "data": data,
        "attachment": attachment,
    }
    recipients: dict[str, dict[str, Any]] = {
        **{email: {"email": email} for email in emails if settings.EMAIL_HOST},
        **{str(hook.id): {"webhook": hook} for hook in hooks},
    }
    any_new = False
    for name, recipient in recipients.items():
        notice, is_new = Notice.objects.get_or_create(
            key=sha256_text(f"{occasion} {name}"),
            defaults={"organisation": organisation, "message": message, **recipient},
        )
        if is_new:
            any_new = True
            jobs.enqueue("deliver_notice", notice.id)
    return any_new


@transaction.atomic
def add_webhook(actor: Actor, url: str, seed: str = "", format: str = "") -> str:
    """Returns the secret with which its messages are signed. One `seed` gives one secret."""
    actor.require(Role.ADMINISTRATOR)
    key = hashlib.sha256(seed.encode()).digest() if seed else secrets.token_bytes(32)
    secret = "whsec_" + base64.b64encode(key).decode()
    # So that of two requests at once, the second sees what the first added.
    Organisation.objects.select_for_update(no_key=True).get(id=actor.organisation.id)
    if twin := actor.organisation.webhooks.filter(url=url).first():
        if twin.secret != secret:
            raise Refused("This address has a webhook already. For a new secret, remove it first.")
        return secret
    if actor.organisation.webhooks.count() >= _MOST_WEBHOOKS:
        raise Refused(f"An organisation may have {_MOST_WEBHOOKS} webhooks.")
    hook = actor.organisation.webhooks.create(
        url=url, secret=secret, format=format or chat.format_for(url)
    )
    # The address itself is often a secret.
    audit.append(actor.scope, "webhook.added", actor, "Added a webhook.", webhook=str(hook.id))
    tell(
        actor.organisation,
        f"added {hook.id}",
        "webhook.added",
        "A webhook was added.",
        body=f"{actor.name} added it. It gets Rackproof's notices for {actor.organisation}.",
        emails=(),
    )
    return secret


@transaction.atomic
def remove_webhook(actor: Actor, webhook_id: uuid.UUID) -> None:
    actor.require(Role.ADMINISTRATOR)
    if actor.organisation.webhooks.filter(id=webhook_id).delete()[0]:
        words = "Removed a webhook."
        audit.append(actor.scope, "webhook.removed", actor, words, webhook=str(webhook_id))
