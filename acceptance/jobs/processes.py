"""Runs a worker for some queues, beat, or both. Each keeps a sign of life for health checks."""

import gc
import logging
import signal
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import django
from celery import signals
from celery.beat import Scheduler, Service
from django.conf import settings

from acceptance.jobs.app import app

#: A worker takes from its queues in turn, so a verdict waits for one batch of reading at most.
_QUEUES_OF = {"verdicts": ("verdicts", "reading"), "reports": ("reports",), "beat": ()}


def run(roles: Sequence[str]) -> None:
    django.setup()
    logging.captureWarnings(True)
    # Any receiver keeps Celery from replacing the portal's logging.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    queues = [f"{settings.INSTALLATION}-{queue}" for role in roles for queue in _QUEUES_OF[role]]
    beat = Service(app, max_interval=10, scheduler_cls=Scheduler)
    if not queues:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        signals.after_task_publish.connect(_show_life)
        beat.start()
        return
    if "beat" in roles:
        # A thread rather than a child, which could outlive a killed worker.
        threading.Thread(target=beat.start, daemon=True).start()
    gc.freeze()  # no collection then walks over the code that has been loaded
    signals.heartbeat_sent.connect(_show_life)
    options = ["--pool=threads", "--concurrency=2", "--without-mingle", "--without-gossip"]
    app.worker_main(["--quiet", "worker", f"--queues={','.join(queues)}", *options])


def _show_life(**_: Any) -> None:
    with suppress(OSError):
        Path(tempfile.gettempdir(), "rackproof-alive").touch()
