"""Starts the web server and the Celery worker, and stops them together."""

import ctypes
import ipaddress
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import DatabaseError, connections

from acceptance.common.errors import Refused
from acceptance.environment import configure

_PR_SET_PDEATHSIG = 1


def listen(host: str, port: int) -> socket.socket:
    """First of all, so that a port in use is reported before anything is changed."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise Refused(
            f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port."
        ) from None
    local = ipaddress.ip_address(listener.getsockname()[0]).is_loopback
    if "RACKPROOF_URL" not in os.environ:
        os.environ.setdefault("RACKPROOF_ALLOWED_HOSTS", host if local else "*")
    return listener


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = socket.gethostname()
    return settings.PUBLIC_URL or f"http://{f'[{host}]' if ':' in host else host}:{port}"


def prepare(data: Path | None) -> None:
    """Starts Django and brings the database up to date."""
    try:
        configure(data)
        django.setup()
        call_command("migrate", verbosity=0, skip_checks=True)
    except DatabaseError as error:
        raise Refused(f"The database cannot be used: {str(error).strip()}") from None
    except (ImproperlyConfigured, ValueError) as error:
        raise Refused(f"The settings cannot be used; check DATABASE_URL: {error}") from None

    from acceptance.trials.evaluation import reevaluate_after_upgrade

    reevaluate_after_upgrade()


def serve(listener: socket.socket, greeting: Sequence[str]) -> int:
    """Runs until Ctrl-C or SIGTERM. A worker that dies is started again."""
    connections.close_all()
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    web, worker = _start_web(listener), _start_worker()
    print(
        f"Rackproof is at {address(listener)}/", *greeting, "Ctrl-C stops it.", sep="\n", flush=True
    )
    while not stop.wait(1) and web.poll() is None:
        if worker.poll() is not None:
            print("The worker stopped, and is being started again.", file=sys.stderr, flush=True)
            _end(worker, 0)
            stop.wait(2)
            worker = _start_worker()
    for process in (web, worker):
        process.terminate()
    deadline = time.monotonic() + 8
    for process in (web, worker):
        _end(process, deadline - time.monotonic())
    return 0 if stop.is_set() else 1


def _start_web(listener: socket.socket) -> "subprocess.Popen[bytes]":
    return _start(
        *("gunicorn", "acceptance.wsgi", f"--bind=fd://{listener.fileno()}", "--preload"),
        *(
            "--workers=2",
            "--threads=8",
            "--timeout=120",
            "--graceful-timeout=5",
            "--log-level=warning",
        ),
        "--no-control-socket",
        pass_fds=[listener.fileno()],
    )


def _start_worker() -> "subprocess.Popen[bytes]":
    return _start("acceptance.celery")


def _start(module: str, *arguments: str, **options: Any) -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-P", "-m", module, *arguments]
    return subprocess.Popen(command, start_new_session=True, preexec_fn=_end_with_parent, **options)


def _end_with_parent() -> None:
    """On Linux, so that even `kill -9` of this command leaves nothing running."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def _end(process: "subprocess.Popen[bytes]", patience: float) -> None:
    """Work that is cut short is not lost: its job's lease runs out."""
    try:
        process.wait(max(patience, 0))
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
