"""The command lines of the web server and the workers."""

import sys


def web_command(bind: str, processes: int) -> list[str]:
    options = ("--config=python:acceptance.gunicorn", f"--bind={bind}", f"--workers={processes}")
    return [sys.executable, "-P", "-m", "gunicorn", "acceptance.wsgi", *options]


def celery_command(*roles: str) -> list[str]:
    return [sys.executable, "-P", "-m", "acceptance.celery", *roles]
