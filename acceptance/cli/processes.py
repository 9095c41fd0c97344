"""`rackproof migrate`, `web`, `worker` and `beat`: the portal's parts, for a shared install."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from acceptance import environment
from acceptance.cli.options import add_data_option, add_portal_options
from acceptance.cli.programs import celery_command, web_command

_SHARED = ("RACKPROOF_URL", "RACKPROOF_SECRET_KEY", "DATABASE_URL", "REDIS_URL")
_QUEUES = ("verdicts", "reports")


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    def command(name: str, words: str, run: object) -> argparse.ArgumentParser:
        parser = add_parser(name, help=words, epilog=f"It needs {', '.join(_SHARED)}.")
        parser.set_defaults(run=run)
        if name != "web":
            add_data_option(parser)
        return parser

    command("migrate", "bring the database up to date", _migrate).epilog = None
    web = command("web", "run only the web server", _web)
    add_portal_options(web, "rackproof-data")
    words = "default: 2; about one for each core"
    web.add_argument("--processes", type=int, choices=range(1, 257), metavar="N", help=words)
    worker = command("worker", "run only a worker", _worker)
    worker.add_argument("--queue", choices=_QUEUES, help="default: both")
    command("beat", "run only the timer of reminders, rounds and retries", _beat)


def _migrate(options: argparse.Namespace) -> int:
    from django.conf import settings

    from acceptance.cli import portal

    portal.prepare(options.data)
    link = portal.set_up_words(settings.PUBLIC_URL) if settings.PUBLIC_URL else []
    print("The database is up to date.", *link, sep="\n")
    return 0


def _web(options: argparse.Namespace) -> NoReturn:
    host = f"[{options.host}]" if ":" in options.host else options.host
    _become(web_command(f"{host}:{options.port}", options.processes or 2), options.data)


def _worker(options: argparse.Namespace) -> NoReturn:
    _become(celery_command(*([options.queue] if options.queue else _QUEUES)), options.data)


def _beat(options: argparse.Namespace) -> NoReturn:
    _become(celery_command("beat"), options.data)


def _become(command: list[str], data: Path | None) -> NoReturn:
    environment.require(*_SHARED)
    environment.configure(data)
    # A wrong setting is then named in a line, not in a child's traceback.
    import acceptance.settings  # noqa: F401

    os.execv(command[0], command)
