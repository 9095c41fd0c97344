"""Starting an import, and moving it from state to state."""

import json
import time
import uuid
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Role
from acceptance.common import blobs, clock
from acceptance.common.blobs import Blob
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.trials.models import Import, Trial
from acceptance.trials.services.trials import lock, locked_trial
from acceptance.trials.storing.files import Upload
from acceptance.trials.storing.misfiling import RunWithFiles
from evidence.formats.limits import DELIVERY_BYTES
from evidence.runs.description import RunDescription

#: More than this takes over a few seconds, and goes to the queue that no verdict waits behind.
_SMALL_BYTES = 64 * 2**20
_PROGRESS_SECONDS = 1


class Overtaken(Exception):
    """The import was discarded, or another worker has taken it further."""


@transaction.atomic
def start_import(actor: Actor, uploads: Sequence[Upload], answered: str = "") -> Import:
    """`uploads` are run folders' files, or archives of them. Sending them again tries again.

    `answered` is the digest of the questions about misfiled runs that the sender has seen.
    """
    trial = lock(actor)
    listed = sorted([one.path, one.blob.sha256, one.blob.size] for one in uploads)
    paths = {one.path for one in uploads}
    for earlier in trial.imports.filter(party=actor.party).exclude(state=Import.State.DONE):
        if not earlier.is_under_way and paths >= {path for path, _, _ in earlier.uploads}:
            earlier.delete()
        # One that is failing may have lost a stored file, which unpacking them again mends.
        elif earlier.uploads == listed and not jobs.trouble_with(earlier.id):
            return earlier
    return begin(trial, actor, uploads=listed, answered=answered[:64])


def begin(trial: Trial, actor: Actor, **columns: Any) -> Import:
    """Call under the lock."""
    started = trial.imports.create(party=actor.party, sent_by=actor.user, **columns)
    _hold_or_release(trial)
    jobs.enqueue(job_of(started), started.id)
    return started


def job_of(one: Import) -> str:
    is_small = 0 < sum(size for _, _, size in one.uploads) <= _SMALL_BYTES
    return "import_runs" if is_small else "import_many_runs"


@transaction.atomic
def discard(actor: Actor, import_id: uuid.UUID) -> None:
    trial = lock(actor)
    own = trial.imports.filter(id=import_id, party=actor.party)
    if own.filter(state__in=(Import.State.REGISTERING, Import.State.DONE)).exists():
        raise Refused("Its runs are on record by now, and no run can be taken out again.")
    own.delete()
    _hold_or_release(trial)


@transaction.atomic
def move_on(one: Import, state: Import.State, **columns: Any) -> None:
    trial = locked_trial(one.trial_id)
    if not _unchanged(one).update(state=state, **columns):
        raise Overtaken
    _hold_or_release(trial)


def to_tell_of(trial: Trial, actor: Actor) -> list[Import]:
    """Those that hold the trial up, and those that wait for this person's party."""
    told = Q(state__in=Import.UNDER_WAY)
    if actor.is_engineer:
        told |= Q(party=actor.party, state__in=(Import.State.ASKING, Import.State.REFUSED))
    own = Import.objects.filter(told, trial__in=filter(None, (trial.id, trial.parent_id)))
    return list(own.defer("uploads", "remarks"))


def uploads_of(one: Import) -> list[Upload]:
    return [Upload(path, Blob(sha256, size)) for path, sha256, size in one.uploads]


def sender_of(one: Import) -> Actor:
    trial = one.trial
    organisation, alone = trial.sides[one.party].organisation, bool(trial.alone_with)
    assert organisation
    return Actor(one.sent_by, organisation, Role.ENGINEER, trial.id, one.party, alone=alone)


def store_listing(runs: Sequence[RunWithFiles]) -> str:
    """The same runs give the same file, so sending them again mends a damaged one."""
    rows = (
        [description.as_json(), [[one.path, one.blob.sha256, one.blob.size] for one in uploads]]
        for description, uploads in runs
    )
    lines = (json.dumps(row).encode() + b"\n" for row in rows)
    return blobs.store_chunks(lines, most=DELIVERY_BYTES).sha256


def listed_runs(listing: str, after: int) -> Iterator[RunWithFiles]:
    with blobs.verified_path(listing).open("rb") as lines:
        for fields, files in map(json.loads, islice(lines, after, None)):
            uploads = [Upload(path, Blob(sha256, size)) for path, sha256, size in files]
            yield RunDescription.model_validate(fields), uploads


class Step:
    """Tells the pages how far a step has come, and stops work that is no longer wanted."""

    def __init__(self, one: Import, words: str, total: int) -> None:
        self._import = one
        jobs.report_activity(words.lower())
        self._tell(step=words, step_started_at=clock.now(), done=0, total=total)

    def reach(self, done: int) -> None:
        if time.monotonic() - self._told_at >= _PROGRESS_SECONDS:
            self._tell(done=done)

    def _tell(self, **columns: Any) -> None:
        self._told_at = time.monotonic()
        if not _unchanged(self._import).update(**columns):
            raise Overtaken


def _unchanged(one: Import) -> QuerySet[Import]:
    return Import.objects.filter(id=one.id, state=one.state)


def _hold_or_release(trial: Trial) -> None:
    trial.is_importing = trial.imports.filter(state__in=Import.UNDER_WAY).exists()
    trial.save(update_fields=["is_importing"])
    if not trial.is_importing:
        for held in (trial.id, *trial.rounds.behind().values_list("trial", flat=True)):
            jobs.enqueue("evaluate", held)
