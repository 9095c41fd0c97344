"""Enqueues jobs, and runs them under a lease."""

import logging
import threading
import time
import uuid
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import TypeVar

from django.conf import settings
from django.db import DatabaseError, InterfaceError, connection, transaction
from django.db.models import F, Max
from django.utils.module_loading import import_string

from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.common.progress import Progress
from acceptance.jobs import memory
from acceptance.jobs.app import app
from acceptance.jobs.models import Job, Jobs
from evidence.errors import EvidenceError

logger = logging.getLogger(__name__)

Item = TypeVar("Item")
RUN_JOB = "rackproof.run_job"
LEASE = timedelta(seconds=45)
LONGEST_RETRY_SECONDS = 600
_QUICK = timedelta(seconds=1)
_SHORT_SECONDS, _LONGEST_REST_SECONDS = 1, 20
#: Each message for a lane leads to the next, so a sweep of all would swell the queue without end.
_LANES_IN_A_SWEEP = 4


@dataclass
class _Attempt:
    jobs: Jobs
    is_retry: bool
    started_at: datetime
    activity: str = ""
    percent: int = 0


_attempt: ContextVar[_Attempt | None] = ContextVar("attempt", default=None)


def enqueue(
    name: str, subject: uuid.UUID, *, lane: int = 0, not_before: datetime | None = None
) -> None:
    """The row commits with the caller's change, so a lost message loses no work."""
    assert name in settings.JOBS
    Job.objects.create(
        name=name, subject=subject, lane=lane, available_at=not_before or clock.now()
    )
    if not_before is None:
        transaction.on_commit(lambda: wake(name, subject, lane))


def is_owed(name: str, subject: uuid.UUID) -> bool:
    return Job.objects.filter(name=name, subject=subject).exists()


def queue_of(name: str) -> str:
    queue = next((queue for queue, names in settings.QUEUES.items() if name in names), "verdicts")
    return f"{settings.INSTALLATION}-{queue}"


def wake(name: str, subject: uuid.UUID, lane: int = 0, after_seconds: float = 0) -> None:
    try:
        app.send_task(
            RUN_JOB, (name, str(subject), lane), queue=queue_of(name), countdown=after_seconds
        )
    except Exception as error:
        logger.warning("The broker cannot be reached (%s). The sweep will send the job.", error)


def due() -> list[tuple[str, uuid.UUID, int]]:
    """Jobs that are waiting, or whose worker has died."""
    jobs = Job.objects.filter(available_at__lte=clock.now()).order_by("available_at")
    return list(dict.fromkeys(jobs.values_list("name", "subject", "lane")))


def sweep() -> None:
    """Sends again whatever a lost message or a dead worker left undone."""
    sent: Counter[tuple[str, uuid.UUID]] = Counter()
    for name, subject, lane in due():
        sent[name, subject] += 1
        if sent[name, subject] <= _LANES_IN_A_SWEEP:
            wake(name, subject, lane)


def take_turn(name: str, subject: uuid.UUID, lane: int = 0) -> None:
    """For workers. A burst of uploads must not have each of them judge the same trial.

    While more keeps coming, a long job rests for as long as it took, which leaves time for uploads.
    """
    if lane:
        _take_next_lane(name)
        return
    own, start = Job.objects.filter(name=name, subject=subject, lane=0), time.monotonic()
    if own.filter(available_at__gt=clock.now()).exclude(lease=None).exists():
        return
    run(name, subject)
    waiting, took = own.filter(available_at__lte=clock.now()), time.monotonic() - start
    rest = min(took, _LONGEST_REST_SECONDS) if took > _SHORT_SECONDS else 0
    until = clock.now() + timedelta(seconds=rest)
    if waiting.update(lease=uuid.uuid4(), available_at=until) if rest else waiting.exists():
        wake(name, subject, after_seconds=rest)


def _take_next_lane(name: str) -> None:
    """Whichever lane the message was for, the subject that has the fewest workers goes first."""
    now, lanes = clock.now(), Job.objects.filter(name=name).values_list("subject", "lane")
    running = set(lanes.filter(is_running=True, available_at__gt=now))
    workers = Counter(subject for subject, _ in running)
    waiting = dict.fromkeys(lanes.filter(available_at__lte=now).order_by("available_at"))
    for subject, lane in sorted(waiting, key=lambda one: workers[one[0]]):
        if (subject, lane) not in running and run(name, subject, lane):
            if lanes.filter(subject=subject, lane=lane, available_at__lte=clock.now()).exists():
                wake(name, subject, lane)
            return


def run(name: str, subject: uuid.UUID, lane: int = 0) -> bool:
    """Takes every due job of this name and subject, so a burst of uploads shares one run.

    Returns whether there was one.
    """
    own = Job.objects.filter(name=name, subject=subject, lane=lane)
    _record_deaths(own)
    lease, now = uuid.uuid4(), clock.now()
    if not own.filter(available_at__lte=now).update(
        lease=lease, available_at=now + LEASE, attempts=F("attempts") + 1, is_running=True
    ):
        return False
    taken, start = own.filter(lease=lease), time.monotonic()
    attempt = _Attempt(taken, is_retry=own.exclude(error="").exists(), started_at=now)
    outer = _attempt.set(attempt)
    try:
        with _renewing(subject, lease), memory.given_back():
            work = import_string(settings.JOBS[name])
            work(*(subject, lane) if lane else (subject,))
    except Exception as error:
        logger.exception("The job %s %s failed and will be tried again.", name, subject)
        attempts = taken.aggregate(most=Max("attempts"))["most"] or 1
        _put_off(taken, _explain(error, attempt.activity), _pause_after(attempts))
    else:
        facts = {"job": name, "subject": subject, "ms": round(1000 * (time.monotonic() - start))}
        logger.info("Done: %s %s", name, subject, extra=facts)
        taken.delete()
        own.filter(lease=None).exclude(error="").update(available_at=clock.now(), error="")
    finally:
        _attempt.reset(outer)
    return True


def try_again_now(name: str, subject: uuid.UUID) -> None:
    """For jobs that pause after a failure, when what made them fail may have changed."""
    paused = Job.objects.filter(name=name, subject=subject, lease=None).exclude(error="")
    lanes = set(paused.values_list("lane", flat=True))
    paused.update(available_at=clock.now())
    for lane in lanes:
        transaction.on_commit(partial(wake, name, subject, lane))


def is_retry() -> bool:
    """Whether this thread runs a job that has failed before."""
    attempt = _attempt.get()
    return attempt is not None and attempt.is_retry


def report_activity(activity: str) -> None:
    """Says what the running job does now. Only a retry stores that, so as to outlive a kill."""
    if attempt := _attempt.get():
        attempt.activity = activity
        if attempt.is_retry:
            attempt.jobs.update(activity=activity)


def report_progress(done: int, total: int) -> None:
    """It never goes back, and is stored only once the job has run for a moment."""
    attempt, percent = _attempt.get(), 100 * done // max(total, 1)
    if attempt and percent > attempt.percent:
        attempt.percent = percent
        if clock.now() - attempt.started_at >= _QUICK:
            attempt.jobs.update(percent=percent, started_at=attempt.started_at)


def counted(items: Iterable[Item], total: int, percent: int) -> Iterator[Item]:
    """Reports going through them as the first `percent` of the job."""
    for done, item in enumerate(items, 1):
        yield item
        report_progress(percent * done, 100 * total)


def progress_of(name: str, subject: uuid.UUID) -> Progress | None:
    running = Job.objects.filter(name=name, subject=subject, is_running=True)
    job = running.exclude(percent=None).first()
    return Progress(job.percent or 0, 100, job.started_at) if job and job.started_at else None


def _record_deaths(own: Jobs) -> None:
    """One death may be a restart. After more, the job pauses, since it stops others with it."""
    for job in own.abandoned():
        logger.warning("The job %s will be tried again. %s", job, job.death)
        pause = _pause_after(job.attempts) if job.attempts > 1 else timedelta()
        _put_off(own.abandoned().filter(id=job.id), job.death, pause)


def _pause_after(attempts: int) -> timedelta:
    return timedelta(seconds=min(2 ** min(attempts, 20), LONGEST_RETRY_SECONDS))


def _put_off(jobs: Jobs, error: str, pause: timedelta) -> None:
    again = clock.now() + pause
    stopped = {"lease": None, "is_running": False, "activity": "", "percent": None}
    jobs.update(**stopped, available_at=again, error=error[:1000])


def _explain(error: Exception, activity: str) -> str:
    """For both parties. The log has the traceback."""
    if isinstance(error, Refused | EvidenceError):
        return str(error)
    doing = f" while {activity}" if activity else ""
    if isinstance(error, MemoryError):
        return f"The worker ran out of memory{doing}."
    if isinstance(error, DatabaseError | InterfaceError):
        return "The portal's database did not answer."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}{doing}."
    return f"The portal met a fault of its own{doing}, and has logged it."


def run_due(leaving: Container[str] = ()) -> None:
    """Does due work in this process, for when no worker is running."""
    while jobs := [job for job in due() if job[0] not in leaving]:
        run(*jobs[0])


def trouble_with(*subjects: uuid.UUID) -> str:
    """Why a job on one of these subjects has failed, if one is still to succeed."""
    own = Job.objects.filter(subject__in=subjects)
    if (job := own.failing().order_by("-attempts").first()) is None:
        return ""
    return job.death if job.is_running and job.available_at <= clock.now() else job.error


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
