"""Starts the web server and the Celery workers, and stops them together."""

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
from django.db import DatabaseError, connection, connections
from django.urls import reverse

from acceptance.cli.programs import celery_command, web_command
from acceptance.common.errors import Refused
from acceptance.environment import configure

_PR_SET_PDEATHSIG = 1
_WORKERS = (("verdicts", "beat"), ("reports",))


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
    if not os.environ.get("RACKPROOF_URL"):
        os.environ.setdefault("RACKPROOF_ALLOWED_HOSTS", host if local else "*")
    return listener


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = socket.gethostname()
    return settings.PUBLIC_URL or f"http://{f'[{host}]' if ':' in host else host}:{port}"


def start_django(data: Path | None) -> None:
    try:
        configure(data)
        django.setup()
        connection.ensure_connection()
    except DatabaseError as error:
        raise Refused(f"The database cannot be used: {str(error).strip()}") from None
    except (ImproperlyConfigured, ValueError) as error:
        raise Refused(f"The settings cannot be used; check DATABASE_URL: {error}") from None


def prepare(data: Path | None) -> None:
    """Starts Django and brings the database up to date."""
    start_django(data)

    from acceptance.backup.schema import bring_up_to_date

    bring_up_to_date()


def set_up_words(address: str) -> list[str]:
    from acceptance.accounts.services import invite_first_administrator

    if not (secret := invite_first_administrator()):
        return []
    link = address + reverse("set-up", args=[secret])
    return ["Open this link to create the administrator. It works once:", f"  {link}"]


def serve(listener: socket.socket, greeting: Sequence[str]) -> int:
    """Runs until Ctrl-C or SIGTERM. A worker that dies is started again."""
    connections.close_all()
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    web = _start(web_command(f"fd://{listener.fileno()}", 2), pass_fds=[listener.fileno()])
    workers = {roles: _start(celery_command(*roles)) for roles in _WORKERS}
    print(
        f"Rackproof is at {address(listener)}/", *greeting, "Ctrl-C stops it.", sep="\n", flush=True
    )
    while not stop.wait(1) and web.poll() is None:
        for roles in (roles for roles in _WORKERS if workers[roles].poll() is not None):
            print("A worker stopped, and is being started again.", file=sys.stderr, flush=True)
            stop.wait(2)
            workers[roles] = _start(celery_command(*roles))
    for process in (web, *workers.values()):
        process.terminate()
    deadline = time.monotonic() + 8
    for process in (web, *workers.values()):
        _end(process, deadline - time.monotonic())
    return 0 if stop.is_set() else 1


def _start(command: Sequence[str], **options: Any) -> "subprocess.Popen[bytes]":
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
