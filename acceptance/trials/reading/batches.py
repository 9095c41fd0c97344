"""Shares the reading of many runs among the workers. The trial is judged when all are read."""

import uuid
from collections.abc import Iterator, Sequence

from django.db import transaction
from django.db.models import Min, Q, Sum

from acceptance.common.progress import Progress
from acceptance.jobs import services as jobs
from acceptance.trials.models import ReadingBatch, Trial
from acceptance.trials.reading.summaries import Summaries, by_node
from acceptance.trials.services.trials import locked_trial
from acceptance.trials.verdicts.snapshot import FrozenRun, Snapshot

#: A trial has no more jobs than this in the queue, so another's turn soon comes.
LANES = 32
#: About a second of reading, in bytes.
BATCH_WORK = 8 * 2**20
#: Opening and recognising a file takes as long as reading this many bytes.
_FILE_WORK = 20_000


def hand_out(trial: Trial, unread: Sequence[FrozenRun]) -> bool:
    """Whether it did. One batch is quicker read by the caller."""
    batches = list(_batches_of(unread))
    if len(batches) < 2:
        return False
    rows = [
        ReadingBatch(trial=trial, lane=1 + number % LANES, runs=names, work=work)
        for number, (names, work) in enumerate(batches)
    ]
    with transaction.atomic():
        if not locked_trial(trial.id).reading_batches.exists():
            ReadingBatch.objects.bulk_create(rows, 400)
            for row in rows[:LANES]:
                jobs.enqueue("read_runs", trial.id, lane=row.lane)
    return True


def are_being_read(trial: Trial) -> bool:
    """Call under the lock after a change, which may be the way past a file that cannot be read."""
    if not trial.reading_batches.exists():
        return False
    jobs.try_again_now("read_runs", trial.id)
    return True


def read_runs(trial_id: uuid.UUID, lane: int) -> None:
    """Reads the lane's next batch as its runs now stand."""
    unread = ReadingBatch.objects.filter(trial=trial_id, is_read=False)
    if (batch := unread.filter(lane=lane).order_by("id").first()) is None:
        return
    with transaction.atomic():
        trial = locked_trial(trial_id)
        assert trial.plan
        snapshot = Snapshot.take(trial, trial.plan, batch.runs)
    Summaries(trial, trial.plan).of(snapshot.runs(), snapshot.record)
    with transaction.atomic():
        locked_trial(trial_id)
        unread.filter(id=batch.id).update(is_read=True)
        if unread.filter(lane=lane).exists():
            jobs.enqueue("read_runs", trial_id, lane=lane)
        elif not unread.exists():
            trial.reading_batches.all().delete()
            jobs.enqueue("evaluate", trial_id)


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
