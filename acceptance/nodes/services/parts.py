"""A part's opening, its files as they arrive, and its live readings."""

import hashlib
from collections.abc import Sequence
from typing import Any

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Max

from acceptance.accounts.actors import Actor
from acceptance.common import blobs, clock
from acceptance.common.errors import DamagedInTransit, Refused
from acceptance.nodes.models import Agent, Part, Piece
from acceptance.trials.models import Run
from acceptance.trials.services import rounds, runs
from acceptance.trials.services.files import clean_path
from acceptance.trials.services.trials import lock
from evidence.documents.model import document_from
from evidence.runs import recording
from evidence.runs.description import RunDescription

#: A quarter of an hour.
_LIVE_READINGS = 90


@transaction.atomic
def open_part(actor: Actor, agent: Agent, run_id: str, node: str, text: str) -> Part:
    """The first part to arrive registers the run. Opening a part again changes nothing."""
    opening = recording.parse(recording.Opening, text)
    description = document_from(RunDescription, opening.run | {"status": "running", "ended": None})
    if (description.id, opening.node) != (run_id, node) or opening.trial not in (
        "",
        str(actor.scope),
    ):
        raise Refused("The opening is that of another run, node or trial.")
    if node not in opening.parts or not set(opening.parts) <= set(description.hosts):
        raise Refused("A run's parts must be among its nodes.")
    if opening.run["started"] != description.start.isoformat(timespec="milliseconds"):
        raise Refused("An opening gives `started` in ISO 8601, with milliseconds and a zone.")
    actor = rounds.routed(actor, description)
    run = lock(actor).runs.filter(name=run_id).first()
    if run is None:
        run, _ = runs.register_run(actor, description, by_agents=True)
    else:
        _check_fits(actor, run, opening, description)
    part, _ = run.parts.get_or_create(node=node, defaults={"agent": agent, "opening_text": text})
    if part.opening_text != text:
        raise Refused(f"Run {run} already has another recording from {node}.")
    heard_from(part, agent)
    return part


def _check_fits(
    actor: Actor, run: Run, opening: recording.Opening, description: RunDescription
) -> None:
    other, first = run.parts.first(), run.description
    if other is None or run.party != actor.party:
        raise Refused(f"The id {run} belongs to a run that your party's agents did not record.")
    same = (getattr(first, key) == getattr(description, key) for key in ("stage", "rehearsal"))
    nodes = (set(first.hosts), set(other.opening.parts))
    if not all(same) or nodes != (set(description.hosts), set(opening.parts)):
        raise Refused(f"Run {run} is on record with another stage, other nodes or as a rehearsal.")


def heard_from(part: Part, agent: Agent) -> None:
    Part.objects.filter(id=part.id).update(last_seen=clock.now())
    Agent.objects.filter(id=agent.id).update(last_seen=clock.now())


def received(part: Part, kind: str) -> dict[str, int]:
    return dict(part.pieces.filter(kind=kind).values_list("path").annotate(Max("end")))


def add_piece(part: Part, kind: str, path: str, offset: int, sha256: str, content: bytes) -> int:
    """Returns the file's length here. A piece that does not begin there is passed over."""
    if hashlib.sha256(content).hexdigest() != sha256:
        raise DamagedInTransit("The piece was damaged on its way. Send it again.")
    if clean_path(part.opening.folder + path) != part.opening.folder + path:
        raise Refused(f"{path} cannot be the path of a file in a run.")
    blobs.check_size(offset + len(content))
    with transaction.atomic():
        part = Part.objects.select_for_update(no_key=True).get(id=part.id)
        if part.closing_text:
            raise Refused(f"The part of {part.node} is closed.")
        held: int = part.pieces.filter(kind=kind, path=path).aggregate(n=Max("end"))["n"] or 0
        if offset != held or not content:
            return held
        piece = Piece(part=part, kind=kind, path=path, end=held + len(content), sha256=sha256)
        default_storage.save(piece.stored_as, ContentFile(content))
        piece.save()
        return piece.end


def show_live(part: Part, cards: Sequence[dict[str, Any]]) -> None:
    if cards and not part.closing_text:
        readings = [*part.live, {"at": clock.iso(clock.now()), "cards": cards}]
        Part.objects.filter(id=part.id).update(live=readings[-_LIVE_READINGS:])
