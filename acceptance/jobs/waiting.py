"""Lets a web request wait a little for a worker, so that quick work still feels immediate."""

import threading
import time
import uuid
from collections.abc import Collection

from django.db import connection

from acceptance.jobs.models import Job

#: Half of a web process's threads, so that slow workers never stop other pages.
_places = threading.BoundedSemaphore(4)


def wait_for(name: str, subjects: Collection[uuid.UUID], seconds: float) -> None:
    """Until these jobs are done or have failed, or the time is up. The caller looks which."""
    # No worker sees a job before its transaction ends, and others may be waiting for that.
    if connection.in_atomic_block or not _places.acquire(blocking=False):
        return
    try:
        deadline, pause = time.monotonic() + seconds, 0.02
        owed = Job.objects.filter(name=name, subject__in=subjects, error="")
        while owed.exists() and time.monotonic() < deadline:
            time.sleep(pause)
            pause = min(1.5 * pause, 0.25)
    finally:
        _places.release()
