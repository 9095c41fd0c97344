"""Appends to a chain, and checks one."""

import json
import secrets
import uuid
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

from django.db import transaction

from acceptance.audit import topics
from acceptance.audit.models import Chain, Detail, Event, Mention
from acceptance.common import clock
from evidence.documents.canonical import digest
from evidence.signoff.chain import first_break as first_break_in


class Author(Protocol):
    @property
    def id(self) -> uuid.UUID: ...
    @property
    def name(self) -> str: ...
    @property
    def party(self) -> str: ...


class Entry(NamedTuple):
    action: str
    summary: str
    data: Mapping[str, Any]
    about: str = ""


def append(
    chain_id: uuid.UUID,
    action: str,
    by: Author | None,
    summary: str,
    /,
    about: str = "",
    **data: Any,
) -> Event:
    """Call inside the transaction of the change itself. `by` is None for the portal's own acts.

    In `data`, `nodes`, `run`, `finding`, `topic` and `proposal` say what it concerns, and
    `before` and `after` are shown as a change.
    """
    return append_all(chain_id, by, [Entry(action, summary, data, about)])[0]


@transaction.atomic
def append_all(chain_id: uuid.UUID, by: Author | None, entries: Iterable[Entry]) -> list[Event]:
    """As `append`, in a few queries for all. None of them inherits another's nodes."""
    chain, _ = Chain.objects.select_for_update().get_or_create(id=chain_id)
    name = by.name if by else ""
    events, details = [], []
    mentions: list[Mention] = []
    for action, summary, data, about in entries:
        detail = Detail(salt=secrets.token_hex(16), actor_name=name, summary=summary, data=data)
        event = Event(
            chain=chain,
            sequence=chain.length + 1,
            at=clock.now().replace(microsecond=0),
            action=action,
            actor=by.id if by else None,
            party=by.party if by else "",
            about=about,
            detail_digest=digest(detail.document()),
            previous=chain.head,
        )
        mentioned = topics.mentioned(chain_id, action, data)
        event.hash = digest(event.document())
        words = (action, name, summary, json.dumps(data, ensure_ascii=False), event.hash)
        detail.event, detail.search = event, "\n".join((*words, *sorted(mentioned))).casefold()
        events.append(event)
        details.append(detail)
        mentions += (Mention(event=event, name=one) for one in mentioned)
        chain.length, chain.head = event.sequence, event.hash
    Event.objects.bulk_create(events, 500)
    Detail.objects.bulk_create(details, 500)
    Mention.objects.bulk_create(mentions, 2000)
    chain.save()
    return events


def chain_of(chain_id: uuid.UUID) -> Chain:
    return Chain.objects.filter(id=chain_id).first() or Chain(id=chain_id)


def first_break(chain_id: uuid.UUID) -> str | None:
    """Where the chain fails to agree with itself. It cannot show that all of it was rewritten."""
    chain = chain_of(chain_id)
    return first_break_in(str(chain_id), entries(chain), chain.length, chain.head)


def entries(chain: Chain) -> Iterator[dict[str, Any]]:
    events = Event.objects.filter(chain_id=chain.id, sequence__lte=chain.length)
    return (one.entry() for one in events.select_related("detail").order_by("sequence").iterator())
