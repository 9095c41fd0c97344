"""Enqueues jobs, and runs them under a lease."""

import logging
import threading
import time
import uuid
from collections.abc import Container, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.conf import settings
from django.db import DatabaseError, connection, transaction
from django.db.models import F, Max
from django.utils.module_loading import import_string

from acceptance.common import clock
from acceptance.jobs.app import app
from acceptance.jobs.models import Job

logger = logging.getLogger(__name__)

RUN_JOB = "rackproof.run_job"
LEASE = timedelta(seconds=45)
LONGEST_RETRY_SECONDS = 600
_SHORT_SECONDS, _LONGEST_REST_SECONDS = 1, 20


def enqueue(name: str, subject: uuid.UUID, *, not_before: datetime | None = None) -> None:
    """The row commits with the caller's change, so a lost message loses no work."""
    assert name in settings.JOBS
    Job.objects.create(name=name, subject=subject, available_at=not_before or clock.now())
    if not_before is None:
        transaction.on_commit(lambda: wake(name, subject))


def queue_of(name: str) -> str:
    return f"{settings.INSTALLATION}-{'reports' if name in settings.SLOW_JOBS else 'verdicts'}"


def wake(name: str, subject: uuid.UUID, after_seconds: float = 0) -> None:
    try:
        app.send_task(RUN_JOB, (name, str(subject)), queue=queue_of(name), countdown=after_seconds)
    except Exception as error:
        logger.warning("The broker cannot be reached (%s). The sweep will send the job.", error)


def due() -> list[tuple[str, uuid.UUID]]:
    """Jobs that are waiting, or whose worker has died."""
    jobs = Job.objects.filter(available_at__lte=clock.now()).order_by("available_at")
    return list(dict.fromkeys(jobs.values_list("name", "subject")))


def take_turn(name: str, subject: uuid.UUID) -> None:
    """For workers. A burst of uploads must not have each of them judge the same trial.

    While more keeps coming, a long job rests for as long as it took, which leaves time for uploads.
    """
    own, start = Job.objects.filter(name=name, subject=subject), time.monotonic()
    if own.filter(available_at__gt=clock.now()).exclude(lease=None).exists():
        return
    run(name, subject)
    waiting, took = own.filter(available_at__lte=clock.now()), time.monotonic() - start
    rest = min(took, _LONGEST_REST_SECONDS) if took > _SHORT_SECONDS else 0
    until = clock.now() + timedelta(seconds=rest)
    if waiting.update(lease=uuid.uuid4(), available_at=until) if rest else waiting.exists():
        wake(name, subject, rest)


def run(name: str, subject: uuid.UUID) -> None:
    """Takes every due job of this name and subject, so a burst of uploads shares one run."""
    lease, now = uuid.uuid4(), clock.now()
    waiting = Job.objects.filter(name=name, subject=subject, available_at__lte=now)
    if not waiting.update(lease=lease, available_at=now + LEASE, attempts=F("attempts") + 1):
        return
    taken, start = Job.objects.filter(subject=subject, lease=lease), time.monotonic()
    try:
        with _renewing(subject, lease):
            import_string(settings.JOBS[name])(subject)
    except Exception as error:
        logger.exception("The job %s %s failed and will be tried again.", name, subject)
        attempts = taken.aggregate(most=Max("attempts"))["most"] or 1
        pause = timedelta(seconds=min(2 ** min(attempts, 20), LONGEST_RETRY_SECONDS))
        taken.update(
            lease=None, available_at=clock.now() + pause, error=str(error)[:1000] or repr(error)
        )
    else:
        facts = {"job": name, "subject": subject, "ms": round(1000 * (time.monotonic() - start))}
        logger.info("Done: %s %s", name, subject, extra=facts)
        taken.delete()
        Job.objects.filter(name=name, subject=subject, lease=None).exclude(error="").update(
            available_at=clock.now(), error=""
        )


def run_due(leaving: Container[str] = ()) -> None:
    """Does due work in this process, for when no worker is running."""
    while jobs := [job for job in due() if job[0] not in leaving]:
        run(*jobs[0])


def trouble_with(subject: uuid.UUID) -> str:
    """The error of a job on this subject that has failed and is waiting to be tried again."""
    failed = Job.objects.filter(subject=subject).exclude(error="")
    return failed.values_list("error", flat=True).first() or ""


@contextmanager
def _renewing(subject: uuid.UUID, lease: uuid.UUID) -> Iterator[None]:
    """A short lease that is renewed frees a dead worker's job soon, yet allows long work."""
    done = threading.Event()

    def renew() -> None:
        while not done.wait(LEASE.total_seconds() / 3):
            try:
                Job.objects.filter(subject=subject, lease=lease).update(
                    available_at=clock.now() + LEASE
                )
            except DatabaseError:
                logger.warning("A job's lease could not be renewed.")
            finally:
                connection.close()

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        done.set()
