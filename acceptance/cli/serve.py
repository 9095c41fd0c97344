"""`rackproof serve`: the portal with its worker, in one command."""

import argparse
from collections.abc import Callable
from pathlib import Path


def add_portal_options(parser: argparse.ArgumentParser, data: str) -> None:
    parser.add_argument(
        "--host", default="127.0.0.1", help="the address to listen on (default: loopback only)"
    )
    parser.add_argument(
        "--port", type=_port, default=8000, help="default: 8000; 0 takes a free one"
    )
    parser.add_argument(
        "--data", metavar="DIR", type=Path, help=f"where everything is kept (default: {data})"
    )


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text} is not a port from 0 to 65535")
    return int(text)


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser(
        "serve",
        help="run the portal",
        epilog="DATABASE_URL and REDIS_URL move it to PostgreSQL and Redis.",
    )
    add_portal_options(parser, "rackproof-data")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from acceptance.cli import portal

    listener = portal.listen(options.host, options.port)
    portal.prepare(options.data)

    from django.urls import reverse

    from acceptance.accounts.services import invite_first_administrator

    greeting = []
    if secret := invite_first_administrator():
        link = portal.address(listener) + reverse("set-up", args=[secret])
        greeting = ["Open this link to create the administrator. It works once:", f"  {link}"]
    return portal.serve(listener, greeting)
