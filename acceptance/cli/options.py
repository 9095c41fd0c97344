"""Options that several commands share."""

import argparse
from pathlib import Path


def add_portal_options(parser: argparse.ArgumentParser, data: str) -> None:
    parser.add_argument(
        "--host", default="127.0.0.1", help="the address to listen on (default: loopback only)"
    )
    parser.add_argument(
        "--port", type=_port, default=8000, help="default: 8000; 0 takes a free one"
    )
    add_data_option(parser, data)


def add_data_option(parser: argparse.ArgumentParser, data: str = "rackproof-data") -> None:
    parser.add_argument(
        "--data", metavar="DIR", type=Path, help=f"where everything is kept (default: {data})"
    )


def add_jobs_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--jobs",
        metavar="N",
        type=_jobs,
        help="read in at most N processes (default: one for each core, as far as memory allows)",
    )


def _jobs(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number of 1 or more")
    return int(text)


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text} is not a port from 0 to 65535")
    return int(text)
