"""A part's files as they grow, and its live readings. Every agent comes here all the time."""

import hashlib
import json
import uuid
from collections.abc import Sequence
from typing import Any, NamedTuple

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection, transaction
from django.http import Http404

from acceptance.common import blobs, clock, storage
from acceptance.common.errors import DamagedInTransit, Refused
from acceptance.nodes.models import Part, Piece
from acceptance.trials.storing.files import clean_path

SMALL_PIECE_BYTES = 64 * 2**10
_LIVE_READINGS = 90
# Every report runs these, and the ORM takes longer to build them than to run them.
_PART = """
    SELECT part.* FROM nodes_part part
    JOIN nodes_agent agent ON agent.id = part.agent_id
    JOIN trials_run run ON run.id = part.run_id
    WHERE agent.token_id = %s AND run.name = %s AND part.node = %s
"""
_SAVE_PART = "UPDATE nodes_part SET received = %s, reports = %s, last_seen = %s WHERE id = %s"
_SAVE_READING = """
    INSERT INTO nodes_reading (part_id, slot, at, cards) VALUES (%s, %s, %s, %s)
    ON CONFLICT (part_id, slot) DO UPDATE SET at = excluded.at, cards = excluded.cards
"""


class Arrival(NamedTuple):
    path: str
    offset: int
    sha256: str
    content: bytes


class Place(NamedTuple):
    """Where a part is, for the agent that has this token. It may lie in a round of its trial."""

    token: uuid.UUID
    run: str
    node: str


def part_at(place: Place, *, locked: bool = False) -> Part:
    # On SQLite the transaction itself is the lock.
    lock = "FOR NO KEY UPDATE OF part" if locked and connection.vendor == "postgresql" else ""
    if found := list(Part.objects.raw(_PART + lock, [place.token.hex, place.run, place.node])):
        return found[0]
    raise Http404("This agent has opened no such part.")


def receive(
    place: Place, kind: str, arrivals: Sequence[Arrival], cards: Sequence[Any] = ()
) -> dict[str, int]:
    """Returns these files' lengths here. A piece that does not begin there is passed over."""
    for one in arrivals:
        if hashlib.sha256(one.content).hexdigest() != one.sha256:
            raise DamagedInTransit("The piece was damaged on its way. Send it again.")
        blobs.check_size(one.offset + len(one.content))
    large = [one for one in arrivals if len(one.content) > SMALL_PIECE_BYTES]
    stored = [one for one in large if _store(part_at(place), kind, one)]
    with transaction.atomic():
        part = part_at(place, locked=True)
        if not part.closing_text:
            ready = [one for one in arrivals if one in stored or one not in large]
            _append(part, kind, ready)
            _save(part, cards)
    if part.closing_text and arrivals:
        if stored:
            delete_stored_pieces(part)
        raise Refused(f"The part of {part.node} is closed.")
    return {one.path: part.length_of(kind, one.path) for one in arrivals}


def delete_stored_pieces(part: Part) -> None:
    """Of a closed part. Some may have no row, if their request was cut short."""
    for name in storage.names_in(f"pieces/{part.id}"):
        default_storage.delete(name)


@transaction.atomic
def forget_from(piece: Piece, offset: int) -> None:
    """So that the agent sends a damaged piece again, with all that follows it."""
    part = Part.objects.select_for_update(no_key=True).get(id=piece.part_id)
    if not part.closing_text:
        part.pieces.filter(kind=piece.kind, path=piece.path, end__gt=offset).delete()
        held = part.received[piece.kind]
        held[piece.path] = min(offset, held[piece.path])
        part.save(update_fields=["received"])


def _store(part: Part, kind: str, arrival: Arrival) -> bool:
    """A large piece goes to the storage before any lock is taken. Returns whether it did."""
    if part.closing_text or not _comes_next(part, kind, arrival):
        return False
    piece = Piece(part=part, sha256=arrival.sha256)
    default_storage.save(piece.stored_as, ContentFile(arrival.content))
    return True


def _comes_next(part: Part, kind: str, arrival: Arrival) -> bool:
    if clean_path(path := part.opening.folder + arrival.path) != path:
        raise Refused(f"{arrival.path} cannot be the path of a file in a run.")
    return bool(arrival.content) and arrival.offset == part.length_of(kind, arrival.path)


def _append(part: Part, kind: str, arrivals: Sequence[Arrival]) -> None:
    pieces = []
    for one in arrivals:
        if _comes_next(part, kind, one):
            end = part.received.setdefault(kind, {})[one.path] = one.offset + len(one.content)
            piece = Piece(part=part, kind=kind, path=one.path, end=end, sha256=one.sha256)
            if len(one.content) <= SMALL_PIECE_BYTES:
                piece.content = one.content
            pieces.append(piece)
    Piece.objects.bulk_create(pieces)


def _save(part: Part, cards: Sequence[Any]) -> None:
    now = connection.ops.adapt_datetimefield_value(clock.now())
    with connection.cursor() as cursor:
        if cards:
            part.reports += 1
            slot = part.reports % _LIVE_READINGS
            cursor.execute(_SAVE_READING, [part.id.hex, slot, now, json.dumps(cards)])
        cursor.execute(_SAVE_PART, [json.dumps(part.received), part.reports, now, part.id.hex])
