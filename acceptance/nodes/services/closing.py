"""Joins a part's pieces into the run's files."""

import io
import uuid
from collections.abc import Iterable, Iterator

from django.db import transaction

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Role
from acceptance.common import blobs, clock
from acceptance.common.errors import DamagedInTransit, Refused
from acceptance.nodes.models import Original, Part, Piece
from acceptance.nodes.services.arrivals import delete_stored_pieces, forget_from
from acceptance.trials.services.trials import lock
from acceptance.trials.storing import files, runs
from evidence.formats.limits import FILE_BYTES
from evidence.runs import recording

_PIECES_AT_ONCE = 200


def _join(part: Part, kind: str, listed: Iterable[str] = ()) -> dict[str, blobs.Blob]:
    """Stores each file that has arrived, and each that is listed. Call with no lock held."""
    paths = dict.fromkeys([*listed, *part.received.get(kind, {})])
    return {
        path: blobs.store_chunks(_contents(part, kind, path), most=FILE_BYTES) for path in paths
    }


def _contents(part: Part, kind: str, path: str) -> Iterator[bytes]:
    pieces, length = part.pieces.filter(kind=kind, path=path).order_by("end"), 0
    while length < part.length_of(kind, path):
        if not (batch := pieces.filter(end__gt=length)[:_PIECES_AT_ONCE]):
            return
        for piece in batch:
            if (content := piece.read()) is None or length + len(content) != piece.end:
                forget_from(piece, length)
                raise DamagedInTransit(f"A stored piece of {path} is damaged. Send it again.")
            length = piece.end
            yield content


def close_part(actor: Actor, part: Part, text: str) -> None:
    """The files join the run together, and only once every byte of them is here."""
    actor.require(Role.ENGINEER)
    if part.closing_text:
        if part.closing_text != text:
            raise Refused(f"The part of {part.node} was already closed in another way.")
        return
    closing = recording.parse(recording.Closing, text)
    # A file that has been sent cannot be taken back by leaving it off the list.
    joined = _join(part, Piece.Kind.FILES, closing.files)
    for path, listed in closing.files.items():
        if joined[path].sha256 != listed.sha256:
            raise Refused(
                f"{path} is not the file that the run was closed with: {joined[path].size:,} of "
                f"{listed.size:,} bytes are here, with another hash."
            )
    originals = _join(part, Piece.Kind.ORIGINALS)
    joined[recording.CLOSING] = blobs.store(io.BytesIO(text.encode()))
    uploads = _uploads(actor, part, joined)
    with transaction.atomic():
        lock(actor)
        now = Part.objects.select_for_update(no_key=True).get(id=part.id)
        if now.closing_text:
            return
        if now.received != part.received:
            raise DamagedInTransit("More arrived while the part was being closed. Close it again.")
        _add(actor, part, uploads)
        Original.objects.bulk_create(
            Original(part=part, path=path, sha256=blob.sha256) for path, blob in originals.items()
        )
        part.closing_text, part.received, part.last_seen = text, {}, clock.now()
        part.save(update_fields=["closing_text", "received", "last_seen"])
        _close_if_whole(actor, now)
        part.pieces.all().delete()
        part.readings.all().delete()
    delete_stored_pieces(part)


def _uploads(actor: Actor, part: Part, joined: dict[str, blobs.Blob]) -> list[files.Upload]:
    uploads = [files.Upload(part.opening.folder + path, blob) for path, blob in joined.items()]
    files.examine_ahead(actor, uploads, part.run)
    return uploads


def _add(actor: Actor, part: Part, uploads: list[files.Upload]) -> None:
    node = part.opening.folder.removesuffix("/")
    files.add_files(actor, part.run, uploads, keep_both=True, node=node)


def _close_if_whole(actor: Actor, part: Part) -> None:
    closed = part.run.parts.exclude(closing_text="")
    if part.run.is_running and closed.count() == len(part.opening.parts):
        by_node = {one.node: (one.opening, closing) for one in closed if (closing := one.closing)}
        ending = recording.joint_ending([by_node[node] for node in part.opening.parts])
        runs.close_run(actor, part.run, ending, by_agents=True)


def salvage_parts(trial_id: uuid.UUID) -> None:
    """When a person closes a run whose agent has gone, what that agent sent becomes evidence."""
    cut_short = Part.objects.filter(run__trial=trial_id, closing_text="", salvaged=False)
    for part in cut_short.exclude(run__manifest=None):
        joined = _join(part, Piece.Kind.FILES)
        token = part.agent.token
        actor = Actor(
            token.user, token.organisation, Role.ENGINEER, trial_id, part.agent.party, token
        )
        uploads = _uploads(actor, part, joined)
        with transaction.atomic():
            lock(actor)
            if cut_short.filter(id=part.id).update(salvaged=True):
                _add(actor, part, uploads)
