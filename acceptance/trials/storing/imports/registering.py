"""The second step of an import. Every run that was checked goes on record, whatever came since.

One that was left out could be the one that fails.
"""

from collections.abc import Iterator

from django.db import transaction
from django.urls import reverse
from django.utils.crypto import salted_hmac

from acceptance.accounts.actors import Actor
from acceptance.common.blobs import CorruptBlob
from acceptance.common.database import in_turn
from acceptance.common.errors import Refused
from acceptance.trials.models import Import
from acceptance.trials.services.rounds import runs_with_rounds
from acceptance.trials.services.trials import lock
from acceptance.trials.storing import files, uploads
from acceptance.trials.storing.imports import services
from acceptance.trials.storing.misfiling import RunWithFiles

#: A transaction takes this many files, and a run counts as so many more.
BATCH_FILES, _RUN_FILES = 1000, 20


def register(one: Import) -> None:
    actor = services.sender_of(one)
    for batch, done in _batches(one, actor):
        files.examine_ahead(actor, [upload for _, own in batch for upload in own])
        with in_turn():
            others = _add_the_new(one, actor, batch)
        for run in others:
            with in_turn():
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


@transaction.atomic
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
    try:
        uploads.report_run(actor, description, own, one.sent_at)
    except CorruptBlob:
        raise
    except Refused:
        # Somebody has taken its id, or one of its paths, since it was checked.
        # The new one is the same at each attempt, yet nobody can take it first.
        mark = salted_hmac("a run's new id", f"{one.id} {description.id}", algorithm="sha256")
        name = f"{description.id[:180]} ({mark.hexdigest()[:8]})"
        uploads.report_run(actor, description.model_copy(update={"id": name}), own, one.sent_at)
        remark = f"Run {description.id} is on record as {name}. Its id was taken meanwhile."
        one.remarks = [*dict.fromkeys([*one.remarks, remark])]
        one.save(update_fields=["remarks"])


def _page_of(one: Import) -> str:
    """A scheduled trial's runs are listed in their rounds."""
    trial = one.trial
    if not trial.is_scheduled:
        return reverse("runs", args=[trial.id])
    names = {description.id for description, _ in services.listed_runs(one.listing, after=0)}
    rows = runs_with_rounds(trial).values_list("name", "trial").iterator()
    first, *others = {place for name, place in rows if name in names}
    return reverse("rounds", args=[trial.id]) if others else reverse("runs", args=[first])
