"""gunicorn's settings."""

import gc
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

preload_app = control_socket_disable = True
threads, timeout, graceful_timeout, loglevel = 8, 120, 5, "warning"
keepalive = 75
# In memory, so that a full disk stops neither the workers' heartbeats nor their metrics.
worker_tmp_dir = "/dev/shm" if Path("/dev/shm").is_dir() else None
_metrics = tempfile.mkdtemp(prefix="rackproof-metrics-", dir=worker_tmp_dir)
os.environ["PROMETHEUS_MULTIPROC_DIR"] = _metrics


def when_ready(_: Any) -> None:
    """No request then pays for loading the code, or for the collector's walk over it."""
    from django.urls import get_resolver

    get_resolver().reverse_dict  # noqa: B018
    gc.freeze()
    # An upload waits for the interpreter after each query, behind any thread that draws a page.
    sys.setswitchinterval(0.001)


def on_exit(_: Any) -> None:
    shutil.rmtree(_metrics, ignore_errors=True)
