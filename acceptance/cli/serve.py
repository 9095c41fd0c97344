"""`rackproof serve`: the portal with its worker, in one command."""

import argparse
from collections.abc import Callable

from acceptance.cli.options import add_portal_options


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
    return portal.serve(listener, portal.set_up_words(portal.address(listener)))
