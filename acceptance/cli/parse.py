"""`rackproof parse`: what one file holds."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser("parse", help="recognise a tool's output and print what it holds")
    parser.add_argument("file", metavar="FILE", type=Path)
    parser.add_argument("--format", metavar="ID", help="read it as this format")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from evidence.formats import read_file

    reading = read_file(options.file, format=options.format)
    rows = list(reading.observations())
    print(
        json.dumps({"format": reading.format, "observations": rows, "warnings": reading.warnings})
    )
    return 0
