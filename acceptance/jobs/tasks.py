"""Celery's side. This module loads before Django does, so the tasks import late."""

import uuid

from celery import Celery

app = Celery("rackproof")
app.config_from_object("django.conf:settings", namespace="CELERY")


@app.task(name="rackproof.run_job")
def run_job(name: str, subject: str) -> None:
    from acceptance.jobs import services

    services.take_turn(name, uuid.UUID(subject))


@app.task(name="rackproof.sweep")
def sweep() -> None:
    """Sends again whatever a lost message or a dead worker left undone."""
    from acceptance.jobs import services

    for name, subject in services.due():
        services.wake(name, subject)


@app.task(name="rackproof.enqueue")
def enqueue(name: str) -> None:
    """For beat: a job that concerns the whole portal."""
    from acceptance.jobs import services

    services.enqueue(name, uuid.UUID(int=0))
