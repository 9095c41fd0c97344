"""Shares the reading of many runs among the workers. The trial is judged when all are read."""

import threading
import uuid
from collections.abc import Iterator, Sequence

from django.db import transaction
from django.db.models import Min, Q, QuerySet, Sum

from acceptance.common import clock
from acceptance.common.progress import Progress
from acceptance.jobs import services as jobs
from acceptance.trials.models import ReadingBatch, Trial
from acceptance.trials.reading.summaries import Summaries, by_node
from acceptance.trials.services.trials import locked_trial
from acceptance.trials.verdicts.snapshot import FrozenRun, Snapshot

#: The most workers that read for one trial at once.
LANES = 32
#: About a second of reading, in bytes.
BATCH_WORK = 8 * 2**20
#: Opening and recognising a file takes as long as reading this many bytes.
_FILE_WORK = 20_000
_NO_LANE = 0
#: Two threads that read at once take a quarter more CPU, and push out each other's parsed files.
_one_reader = threading.Lock()


def hand_out(trial: Trial, unread: Sequence[FrozenRun]) -> bool:
    """Whether it did. One batch is quicker read by the caller."""
    batches = list(_batches_of(unread))
    if len(batches) < 2:
        return False
    rows = [
        ReadingBatch(trial=trial, lane=_NO_LANE, runs=names, work=work) for names, work in batches
    ]
    with transaction.atomic():
        if not locked_trial(trial.id).reading_batches.exists():
            ReadingBatch.objects.bulk_create(rows, 400)
            for lane in range(1, min(len(rows), LANES) + 1):
                jobs.enqueue("read_runs", trial.id, lane=lane)
    return True


def are_being_read(trial: Trial) -> bool:
    """Call under the lock after a change, which may be the way past a file that cannot be read."""
    if not trial.reading_batches.exists():
        return False
    jobs.try_again_now("read_runs", trial.id)
    return True


def read_runs(trial_id: uuid.UUID, lane: int) -> None:
    """Reads the next batch as its runs now stand. Only the last batch of all takes the lock."""
    batches = ReadingBatch.objects.filter(trial=trial_id)
    unread = batches.filter(is_read=False)
    with _one_reader:
        if batch := _claim(unread, lane):
            _read(batch)
            batches.filter(id=batch.id).update(is_read=True)
    if unread.filter(lane__in=(_NO_LANE, lane)).exists():
        # No message yet: the worker sends one when this turn is over.
        jobs.enqueue("read_runs", trial_id, lane=lane, not_before=clock.now())
    elif not unread.exists() and batches.exists():
        with transaction.atomic():
            locked_trial(trial_id)
            if not unread.exists() and batches.delete()[0]:
                jobs.enqueue("evaluate", trial_id)


def _claim(unread: QuerySet[ReadingBatch], lane: int) -> ReadingBatch | None:
    """The one that this lane failed or died on, or else the first that no lane has."""
    if batch := unread.filter(lane=lane).order_by("id").first():
        return batch
    free = unread.filter(lane=_NO_LANE)
    while batch := free.order_by("id").first():
        if free.filter(id=batch.id).update(lane=lane):
            return batch
    return None


def _read(batch: ReadingBatch) -> None:
    """What is read is kept under the digest of its inputs, so a change meanwhile does no harm."""
    trial = Trial.objects.select_related("plan").get(id=batch.trial_id)
    assert trial.plan
    snapshot, summaries = Snapshot.take(trial, trial.plan, batch.runs), Summaries(trial, trial.plan)
    for run in sorted(summaries.unread(snapshot), key=by_node):
        summaries.read(run, snapshot.record)


def progress_of(trial: Trial) -> Progress | None:
    if not trial.is_evaluating:
        return None
    sums = trial.reading_batches.aggregate(
        done=Sum("work", filter=Q(is_read=True), default=0),
        total=Sum("work"),
        started_at=Min("created_at"),
    )
    return Progress(**sums) if sums["total"] else None


def _batches_of(runs: Sequence[FrozenRun]) -> Iterator[tuple[list[str], int]]:
    """Each one's runs and work. A node's runs stay together, unless they are very long."""
    names: list[str] = []
    work, last_node = 0, ""
    for run in sorted(runs, key=by_node):
        node, name = by_node(run)
        if work >= BATCH_WORK * (4 if node == last_node else 1):
            yield names, work
            names, work = [], 0
        names.append(name)
        work += _FILE_WORK + sum(_FILE_WORK + file["size"] for file in run.files.values())
        last_node = node
    if names:
        yield names, work
