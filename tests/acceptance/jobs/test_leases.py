import errno
import uuid
from datetime import timedelta
from functools import partial
from itertools import count
from types import SimpleNamespace

import pytest
from django.db import transaction

from acceptance.common import clock
from acceptance.jobs import services as jobs
from acceptance.jobs.models import Job

SUBJECT = uuid.uuid4()


@pytest.fixture
def work(settings, monkeypatch):
    """The subjects that the job `work` was run on. It raises whatever is in `work.errors`."""

    class Done(list):
        errors = []

    def job(subject):
        if done.errors:
            raise done.errors.pop()
        done.append(subject)

    done = Done()
    monkeypatch.setattr(jobs, "work", job, raising=False)
    settings.JOBS = {"work": "acceptance.jobs.services.work"}
    return done


def test_a_job_is_undone_with_the_change_that_asked_for_it(db, work):
    with transaction.atomic():
        jobs.enqueue("work", SUBJECT)
        transaction.set_rollback(True)

    assert jobs.due() == []


def test_a_failed_job_is_shown_and_tried_again(db, work):
    work.errors.append(OSError(errno.ENOSPC, "The disk is full"))
    jobs.enqueue("work", SUBJECT)

    jobs.run_due()
    assert (work, jobs.trouble_with(SUBJECT)) == ([], "The disk is full.")

    with clock.set_to(clock.now() + timedelta(seconds=5)):
        jobs.run_due()
    assert (work, jobs.trouble_with(SUBJECT), Job.objects.count()) == ([SUBJECT], "", 0)


def test_the_job_of_a_dead_worker_is_free_once_its_lease_ends(db, work):
    work.errors.append(SystemExit())
    jobs.enqueue("work", SUBJECT)
    with pytest.raises(SystemExit):
        jobs.run_due()
    assert jobs.due() == []

    with clock.set_to(clock.now() + jobs.LEASE):
        jobs.run_due()

    assert work == [SUBJECT]


def test_a_burst_of_messages_does_the_work_once(at_once, work):
    for _ in range(3):
        Job.objects.create(name="work", subject=SUBJECT, available_at=clock.now())

    at_once(*[partial(jobs.run, "work", SUBJECT)] * 6)

    assert (work, Job.objects.count()) == ([SUBJECT], 0)


def test_one_worker_at_a_time_has_a_subject_and_rests_while_more_arrives(db, work, monkeypatch):
    def slow_job(subject):
        work.append(subject)
        if len(work) == 1:
            jobs.enqueue("work", subject)
            jobs.take_turn("work", subject)

    monkeypatch.setattr(jobs, "work", slow_job)
    monkeypatch.setattr(jobs, "time", SimpleNamespace(monotonic=count(step=5).__next__))
    jobs.enqueue("work", SUBJECT)

    jobs.take_turn("work", SUBJECT)
    jobs.enqueue("work", SUBJECT)
    jobs.take_turn("work", SUBJECT)
    assert work == [SUBJECT]

    with clock.set_to(clock.now() + timedelta(seconds=21)):
        jobs.take_turn("work", SUBJECT)
    assert (work, Job.objects.count()) == ([SUBJECT] * 2, 0)


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (MemoryError(), "The worker ran out of memory."),
        (KeyError("internal"), "The portal met a fault of its own, and has logged it."),
    ],
)
def test_a_failure_is_told_in_plain_words(db, work, error, words):
    work.errors.append(error)
    jobs.enqueue("work", SUBJECT)

    jobs.run_due()

    assert jobs.trouble_with(SUBJECT) == words


def test_a_job_that_keeps_killing_its_worker_is_failing_and_pauses(db, work):
    work.errors += [SystemExit(), SystemExit()]
    jobs.enqueue("work", SUBJECT)
    for leases in (0, 1):
        with clock.set_to(clock.now() + leases * jobs.LEASE), pytest.raises(SystemExit):
            jobs.run_due()
    assert Job.objects.failing().count() == 1

    with clock.set_to(clock.now() + 2 * jobs.LEASE):
        jobs.run_due()
    assert work == []
    assert "killed, in attempt 2" in jobs.trouble_with(SUBJECT)

    with clock.set_to(clock.now() + 3 * jobs.LEASE):
        jobs.run_due()
    assert (work, Job.objects.count()) == ([SUBJECT], 0)


def test_a_small_subject_does_not_wait_behind_the_lanes_of_a_large_one(db, work, monkeypatch):
    small = uuid.uuid4()

    def job(subject, lane):
        work.append((subject, lane))
        if len(work) == 1:
            jobs.enqueue("work", small, lane=1)
            jobs.take_turn("work", SUBJECT, 2)

    monkeypatch.setattr(jobs, "work", job)
    for lane in range(1, 4):
        jobs.enqueue("work", SUBJECT, lane=lane)

    jobs.take_turn("work", SUBJECT, 1)

    assert work == [(SUBJECT, 1), (small, 1)]


def test_a_sweep_sends_every_subject_but_only_a_few_of_its_lanes(db, work, monkeypatch):
    sent, other = [], uuid.uuid4()
    monkeypatch.setattr(jobs, "wake", lambda name, subject, lane: sent.append(subject))
    for lane in range(1, 33):
        jobs.enqueue("work", SUBJECT, lane=lane, not_before=clock.now())
    jobs.enqueue("work", other, not_before=clock.now())

    jobs.sweep()

    assert sent == [SUBJECT] * 4 + [other]
