"""Appends to a chain, and checks one."""

import json
import secrets
import uuid
from typing import Any, Protocol

from django.db import transaction

from acceptance.audit.models import GENESIS, Chain, Detail, Event
from acceptance.common import clock
from evidence.documents.canonical import digest


class Author(Protocol):
    @property
    def id(self) -> uuid.UUID: ...
    @property
    def name(self) -> str: ...
    @property
    def party(self) -> str: ...


@transaction.atomic
def append(
    chain_id: uuid.UUID, action: str, by: Author | None, summary: str, /, **data: Any
) -> Event:
    """Call inside the transaction of the change itself. `by` is None for the portal's own acts."""
    chain, _ = Chain.objects.select_for_update().get_or_create(id=chain_id)
    name = by.name if by else ""
    detail = Detail(salt=secrets.token_hex(16), actor_name=name, summary=summary, data=data)
    event = Event(
        chain=chain,
        sequence=chain.length + 1,
        at=clock.now().replace(microsecond=0),
        action=action,
        actor=by.id if by else None,
        party=by.party if by else "",
        detail_digest=detail.digest(),
        previous=chain.head,
    )
    event.hash = digest(event.document())
    event.save()
    words = (action, name, summary, json.dumps(data, ensure_ascii=False), event.hash)
    detail.event, detail.search = event, "\n".join(words).casefold()
    detail.save(force_insert=True)
    chain.length, chain.head = event.sequence, event.hash
    chain.save()
    return event


def chain_of(chain_id: uuid.UUID) -> Chain:
    return Chain.objects.filter(id=chain_id).first() or Chain(id=chain_id)


def first_break(chain_id: uuid.UUID) -> str | None:
    """Where the chain fails to agree with itself. It cannot show that all of it was rewritten."""
    chain = chain_of(chain_id)
    events = Event.objects.filter(chain_id=chain_id, sequence__lte=chain.length)
    previous, sequence = GENESIS, 0
    for sequence, event in enumerate(
        events.select_related("detail").order_by("sequence").iterator(), 1
    ):
        if event.sequence != sequence or event.previous != previous:
            return f"Event {sequence} is missing or out of place."
        if digest(event.document()) != event.hash:
            return f"Event {sequence} was altered."
        if hasattr(event, "detail") and event.detail.digest() != event.detail_digest:
            return f"The details of event {sequence} were altered."
        previous = event.hash
    return (
        None
        if (sequence, previous) == (chain.length, chain.head)
        else "The last events are missing."
    )
