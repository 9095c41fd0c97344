"""What the broker's messages ask of a worker."""

import uuid

from acceptance.jobs import services
from acceptance.jobs.app import app


@app.task(name=services.RUN_JOB)
def run_job(name: str, subject: str, lane: int = 0) -> None:
    services.take_turn(name, uuid.UUID(subject), lane)


@app.task(name="rackproof.sweep")
def sweep() -> None:
    services.sweep()


@app.task(name="rackproof.enqueue")
def enqueue(name: str) -> None:
    """For beat: a job that concerns the whole portal."""
    services.enqueue(name, uuid.UUID(int=0))
