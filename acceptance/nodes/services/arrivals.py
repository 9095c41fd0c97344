"""A part's files as they grow, and its live readings. Every agent comes here all the time."""

import hashlib
import uuid
from collections.abc import Sequence
from typing import Any, NamedTuple

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import Http404

from acceptance.common import blobs, clock
from acceptance.common.errors import DamagedInTransit, Refused
from acceptance.common.prepared import Prepared, slot
from acceptance.nodes.models import Part, Piece, Reading
from acceptance.trials.storing.files import clean_path

SMALL_PIECE_BYTES = 64 * 2**10
_LIVE_READINGS = 90


class Arrival(NamedTuple):
    path: str
    offset: int
    sha256: str
    content: bytes


class Place(NamedTuple):
    """Where a part is. It may lie in one of the trial's rounds."""

    trial: uuid.UUID
    agent: uuid.UUID
    run: str
    node: str


@Prepared
def _locked_part() -> QuerySet[Part]:
    return Part.objects.select_for_update(no_key=True, of=["self"]).filter(
        Q(run__trial__id=slot("trial")) | Q(run__trial__parent__id=slot("trial")),
        agent__id=slot("agent"),
        run__name=slot("run"),
        node=slot("node"),
    )


def part_at(place: Place) -> Part:
    """Call in a transaction, which then holds it."""
    if part := _locked_part.first(**place._asdict()):
        return part
    raise Http404("This agent has opened no such part.")


def receive(
    place: Place, kind: str, arrivals: Sequence[Arrival], cards: Sequence[Any] = ()
) -> dict[str, int]:
    """Returns these files' lengths here. A piece that does not begin there is passed over."""
    for one in arrivals:
        if hashlib.sha256(one.content).hexdigest() != one.sha256:
            raise DamagedInTransit("The piece was damaged on its way. Send it again.")
        blobs.check_size(one.offset + len(one.content))
    with transaction.atomic():
        part = part_at(place)
        if part.closing_text:
            if arrivals:
                raise Refused(f"The part of {part.node} is closed.")
            return {}
        held: dict[str, int] = part.received.setdefault(kind, {})
        pieces = []
        for one in arrivals:
            if clean_path(path := part.opening.folder + one.path) != path:
                raise Refused(f"{one.path} cannot be the path of a file in a run.")
            if one.content and one.offset == held.get(one.path, 0):
                pieces.append(_piece(part, kind, one))
                held[one.path] = pieces[-1].end
        Piece.objects.bulk_create(pieces)
        if cards:
            _show(part, cards)
        part.last_seen = clock.now()
        part.save(update_fields=["received", "reports", "last_seen"])
    return {one.path: held.get(one.path, 0) for one in arrivals}


@transaction.atomic
def forget_from(piece: Piece, offset: int) -> None:
    """So that the agent sends a damaged piece again, with all that follows it."""
    part = Part.objects.select_for_update(no_key=True).get(id=piece.part_id)
    if not part.closing_text:
        part.pieces.filter(kind=piece.kind, path=piece.path, end__gt=offset).delete()
        held = part.received[piece.kind]
        held[piece.path] = min(offset, held[piece.path])
        part.save(update_fields=["received"])


def _piece(part: Part, kind: str, arrival: Arrival) -> Piece:
    end = arrival.offset + len(arrival.content)
    piece = Piece(part=part, kind=kind, path=arrival.path, end=end, sha256=arrival.sha256)
    if len(arrival.content) <= SMALL_PIECE_BYTES:
        piece.content = arrival.content
    else:
        default_storage.save(piece.stored_as, ContentFile(arrival.content))
    return piece


def _show(part: Part, cards: Sequence[Any]) -> None:
    part.reports += 1
    Reading.objects.bulk_create(
        [Reading(part=part, slot=part.reports % _LIVE_READINGS, at=clock.now(), cards=cards)],
        update_conflicts=True,
        unique_fields=["part", "slot"],
        update_fields=["at", "cards"],
    )
