"""The second step of an import. Every run that was checked goes on record, whatever came since.

One that was left out could be the one that fails.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction
from django.urls import reverse

from acceptance.accounts.actors import Actor
from acceptance.common.errors import Refused
from acceptance.trials.models import Import, Trial
from acceptance.trials.services.rounds import runs_with_rounds
from acceptance.trials.services.trials import lock
from acceptance.trials.storing import files, uploads
from acceptance.trials.storing.imports import services
from acceptance.trials.storing.misfiling import RunWithFiles

#: A transaction takes this many files, and a run counts as so many more.
BATCH_FILES, _RUN_FILES = 1000, 20
#: SQLite keeps no queue for its lock. Whoever waits for it looks again after this long at most.
_LONGEST_REST_SECONDS = 0.11


def register(one: Import) -> None:
    actor = services.sender_of(one)
    for batch, done in _batches(one, actor):
        files.examine_ahead(actor, [upload for _, own in batch for upload in own])
        with _in_turn():
            others = _add_the_new(one, actor, batch)
        for run in others:
            _report(one, actor, run)
        if not Import.objects.filter(id=one.id, state=one.state).update(done=done):
            raise services.Overtaken
    services.move_on(one, Import.State.DONE, page=_page_of(one))


def _batches(one: Import, actor: Actor) -> Iterator[tuple[list[RunWithFiles], int]]:
    """Each with how many runs are whole after it. A run of very many files spans several."""
    batch: list[RunWithFiles] = []
    weight, done = 0, one.done
    for description, own in services.listed_runs(one.listing, after=done):
        if len(own) > BATCH_FILES:
            own = files.restricted_first(actor, description, own)
        for start in range(0, len(own) or 1, BATCH_FILES):
            part = own[start : start + BATCH_FILES]
            if batch and weight + len(part) > BATCH_FILES:
                yield batch, done
                batch, weight = [], 0
            batch.append((description, part))
            weight += _RUN_FILES + len(part)
        done += 1
    if batch:
        yield batch, done


def _add_the_new(one: Import, actor: Actor, batch: list[RunWithFiles]) -> list[RunWithFiles]:
    """Returns the others. Which round a run belongs to depends on the runs before it."""
    trial = lock(actor)
    if trial.is_scheduled:
        return batch
    names = [description.id for description, _ in batch]
    known = set(runs_with_rounds(trial).filter(name__in=names).values_list("name", flat=True))
    if new := [run for run in batch if run[0].id not in known]:
        uploads.add_new_runs(trial, actor, new, one.sent_at)
    return [run for run in batch if run[0].id in known]


def _report(one: Import, actor: Actor, run: RunWithFiles) -> None:
    description, own = run
    started = time.monotonic()
    try:
        uploads.report_run(actor, description, own, one.sent_at)
    except Refused as refusal:
        if type(refusal) is not Refused:
            raise
        # Somebody has taken its id, or one of its paths, since it was checked.
        name = f"{description.id[:180]} ({one.id.hex[:8]})"
        uploads.report_run(actor, description.model_copy(update={"id": name}), own, one.sent_at)
        remark = f"Run {description.id} is on record as {name}. Its id was taken meanwhile."
        one.remarks = [*dict.fromkeys([*one.remarks, remark])]
        one.save(update_fields=["remarks"])
    _rest(time.monotonic() - started)


@contextmanager
def _in_turn() -> Iterator[None]:
    started = time.monotonic()
    with transaction.atomic():
        yield
    _rest(time.monotonic() - started)


def _rest(worked_seconds: float) -> None:
    if connection.vendor == "sqlite":
        time.sleep(min(worked_seconds, _LONGEST_REST_SECONDS))


def _page_of(one: Import) -> str:
    """A scheduled trial's runs are listed in their rounds."""
    trial: Trial = one.trial
    if not trial.is_scheduled:
        return reverse("runs", args=[trial.id])
    names = {description.id for description, _ in services.listed_runs(one.listing, after=0)}
    rows = runs_with_rounds(trial).values_list("name", "trial").iterator()
    first, *others = {place for name, place in rows if name in names}
    return reverse("rounds", args=[trial.id]) if others else reverse("runs", args=[first])
