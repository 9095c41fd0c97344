"""`rackproof parse`: what one file holds."""

import argparse
import json
import sys
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from evidence.errors import UnreadableOutput

if TYPE_CHECKING:
    from evidence.outputs import Reading


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser("parse", help="recognise a tool's output and print what it holds")
    parser.add_argument("file", metavar="FILE", type=Path)
    parser.add_argument("--format", metavar="ID", help="read it as this format")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from acceptance.cli.terminal import printable
    from evidence.formats import read_file

    try:
        reading = read_file(options.file, format=options.format)
    except UnreadableOutput as error:
        raise UnreadableOutput(printable(f"{options.file}: {error}")) from None
    if options.json:
        _print_json(reading)
    else:
        _print_tables(reading)
    return 0


def _print_json(reading: "Reading") -> None:
    """A few thousand observations at a time: a day's telemetry would not fit in memory as JSON."""
    from evidence.formats.coverage_summary import as_json

    summary = {
        "format": reading.format,
        "warnings": reading.warnings,
        "damaged": reading.damaged,
        "cut_off": any(output.cut_off for output in reading.outputs),
        "outputs": [as_json(output) for output in reading.outputs],
    }
    sys.stdout.write(json.dumps(summary).removesuffix("}") + ', "observations": [')
    observations = reading.observations()
    separator = ""
    while some := list(islice(observations, 5000)):
        sys.stdout.write(separator + json.dumps(some)[1:-1])
        separator = ", "
    sys.stdout.write("]}\n")


def _print_tables(reading: "Reading") -> None:
    from acceptance.cli.terminal import print_line, print_table
    from evidence.formats.coverage_summary import in_words
    from evidence.formats.overview import overview

    for output in reading.outputs:
        count = sum(map(len, output.batches))
        host = output.node or (output.heading and output.heading.host)
        place = [part for part in (output.member, host, output.format) if part]
        size = f"{count:,} observation{'' if count == 1 else 's'}"
        print_line(f"{', '.join(place)}: {size}{', cut off' if output.cut_off else ''}", "bold")
        for line in in_words(output.coverage):
            print_line(line)
        rows = [
            (row.metric, row.labels, row.values, row.unit or "", row.lines)
            for row in overview(output)
        ]
        if rows:
            print_table(
                ("Metric", "Labels", "Value", "Unit", "Line"), rows, right=("Value", "Line")
            )
        elif output.watches:
            print_line(f"None of these was logged: {', '.join(sorted(output.watches))}")
        print_line("")
    for warning in reading.warnings:
        print_line(f"Warning: {warning}", "yellow")
