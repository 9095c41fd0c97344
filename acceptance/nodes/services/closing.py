"""Joins a part's pieces into the run's files."""

import io
import uuid
from functools import partial

from django.core.files.storage import default_storage
from django.db import transaction

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Role
from acceptance.common import blobs, clock
from acceptance.common.errors import DamagedInTransit, Refused
from acceptance.nodes.models import Part, Piece
from acceptance.nodes.services.arrivals import forget_from
from acceptance.trials.services.trials import lock
from acceptance.trials.storing import files, runs
from evidence.runs import recording


class _Joined:
    """A file's pieces, read one after another."""

    def __init__(self, part: Part, kind: str, path: str) -> None:
        self._pieces = part.pieces.filter(kind=kind, path=path).order_by("end")
        self._waiting: list[Piece] = []
        self._length = 0

    def read(self, _: int, /) -> bytes:
        self._waiting = self._waiting or list(self._pieces.filter(end__gt=self._length)[:200])
        if not self._waiting:
            return b""
        piece = self._waiting.pop(0)
        if (content := piece.read()) is None or self._length + len(content) != piece.end:
            forget_from(piece, self._length)
            raise DamagedInTransit(f"A stored piece of {piece.path} is damaged. Send it again.")
        self._length = piece.end
        return content


def close_part(actor: Actor, part: Part, text: str) -> None:
    """The files join the run together, and only once every byte of them is here."""
    actor.require(Role.ENGINEER)
    if part.closing_text:
        if part.closing_text != text:
            raise Refused(f"The part of {part.node} was already closed in another way.")
        return
    closing = recording.parse(recording.Closing, text)
    # A file that has been sent cannot be taken back by leaving it off the list.
    paths = dict.fromkeys([*closing.files, *part.received.get(Piece.Kind.FILES, {})])
    joined = {path: blobs.store(_Joined(part, Piece.Kind.FILES, path)) for path in paths}
    for path, listed in closing.files.items():
        if joined[path].sha256 != listed.sha256:
            raise Refused(
                f"{path} is not the file that the run was closed with: {joined[path].size:,} of "
                f"{listed.size:,} bytes are here, with another hash."
            )
    originals = {
        path: blobs.store(_Joined(part, Piece.Kind.ORIGINALS, path)).sha256
        for path in part.received.get(Piece.Kind.ORIGINALS, {})
    }
    joined[recording.CLOSING] = blobs.store(io.BytesIO(text.encode()))
    uploads = _uploads(actor, part, joined)
    with transaction.atomic():
        lock(actor)
        part = Part.objects.select_for_update(no_key=True).get(id=part.id)
        if part.closing_text:
            return
        files.add_files(actor, part.run, uploads, keep_both=True)
        for path, sha256 in originals.items():
            part.originals.create(path=path, sha256=sha256)
        part.closing_text, part.received, part.last_seen = text, {}, clock.now()
        part.save()
        _close_if_whole(actor, part)
        stored = {piece.stored_as for piece in part.pieces.filter(content=None)}
        part.pieces.all().delete()
        part.readings.all().delete()
        transaction.on_commit(partial(_delete, stored))


def _uploads(actor: Actor, part: Part, joined: dict[str, blobs.Blob]) -> list[files.Upload]:
    uploads = [files.Upload(part.opening.folder + path, blob) for path, blob in joined.items()]
    files.unpack_ahead(actor, uploads)
    return uploads


def _close_if_whole(actor: Actor, part: Part) -> None:
    closed = part.run.parts.exclude(closing_text="")
    if part.run.is_running and closed.count() == len(part.opening.parts):
        by_node = {one.node: (one.opening, closing) for one in closed if (closing := one.closing)}
        ending = recording.joint_ending([by_node[node] for node in part.opening.parts])
        runs.close_run(actor, part.run, ending, by_agents=True)


def _delete(names: set[str]) -> None:
    for name in names:
        default_storage.delete(name)


def salvage_parts(trial_id: uuid.UUID) -> None:
    """When a person closes a run whose agent has gone, what that agent sent becomes evidence."""
    cut_short = Part.objects.filter(run__trial=trial_id, closing_text="", salvaged=False)
    for part in cut_short.exclude(run__manifest=None):
        paths = part.received.get(Piece.Kind.FILES, {})
        joined = {path: blobs.store(_Joined(part, Piece.Kind.FILES, path)) for path in paths}
        token = part.agent.token
        actor = Actor(
            token.user, token.organisation, Role.ENGINEER, trial_id, part.agent.party, token
        )
        uploads = _uploads(actor, part, joined)
        with transaction.atomic():
            lock(actor)
            if cut_short.filter(id=part.id).update(salvaged=True):
                files.add_files(actor, part.run, uploads, keep_both=True)
