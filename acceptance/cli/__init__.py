"""The `rackproof` command. Each subcommand loads what it needs only when it runs."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from acceptance.cli import (
    check,
    demo,
    formats,
    importing,
    inspecting,
    operating,
    parse,
    processes,
    serve,
    starters,
    verify,
)
from acceptance.common.errors import Refused
from acceptance.common.tuning import tune
from evidence.errors import EvidenceError

UNUSABLE_INPUT = 2
_COMMANDS = (
    *(inspecting, demo, serve, starters, check, verify),
    *(parse, formats, importing, operating, processes),
)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rackproof", description="Accept GPU servers on agreed requirements and raw evidence."
    )
    parser.add_argument("--version", action="version", version=f"rackproof {version('rackproof')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in _COMMANDS:
        command.register(commands.add_parser)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    tune()
    options = _parser().parse_args(arguments)
    try:
        status: int = options.run(options)
    except (EvidenceError, Refused) as error:
        print(f"rackproof: {error}", file=sys.stderr)
        return UNUSABLE_INPUT
    except BrokenPipeError:
        # Python would otherwise complain again while it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        print(f"rackproof: {error.filename or 'error'}: {error.strerror}.", file=sys.stderr)
        return UNUSABLE_INPUT
    except KeyboardInterrupt:
        return 130
    return status
