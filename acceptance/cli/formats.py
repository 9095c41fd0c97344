"""`rackproof formats`: which tools' output is read, and what each yields."""

import argparse
import json
from collections.abc import Callable


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser("formats", help="list the formats that are read, with their metrics")
    style = parser.add_mutually_exclusive_group()
    style.add_argument("--json", action="store_true", help="print JSON instead of a list")
    style.add_argument("--markdown", action="store_true", help="print the manual's page")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from acceptance.cli.terminal import print_line
    from evidence.formats import FORMATS
    from evidence.formats.manual import meanings, page

    formats = sorted(FORMATS.values(), key=lambda format: format.id)
    if options.markdown:
        print(page(formats), end="")
    elif options.json:
        entries = [
            {
                "id": format.id,
                "title": format.title,
                "command": format.command,
                "metrics": meanings(format),
                "watches": sorted(format.watches),
            }
            for format in formats
        ]
        print(json.dumps({"formats": entries}, indent=2))
    else:
        for format in formats:
            print_line(f"{format.id}: {format.title}", "bold")
            print_line(f"  Command: {format.command}")
            print_line(f"  Metrics: {', '.join(sorted(format.metrics)) or 'any'}")
            print_line("")
    return 0
