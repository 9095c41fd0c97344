"""`rackproof init` and `rackproof schema`: for those who write plans as YAML."""

import argparse
import json
from collections.abc import Callable

from acceptance.common.errors import Refused


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser("init", help="print a plan to start from, or list them")
    parser.add_argument("name", metavar="NAME", nargs="?")
    parser.set_defaults(run=_init)
    add_parser("schema", help="print the JSON Schema of a plan").set_defaults(run=_schema)


def _init(options: argparse.Namespace) -> int:
    from evidence.plan import starters

    if options.name is None:
        print("\n".join(f"{name:19}{starters.purpose(name)}" for name in starters.NAMES))
    elif options.name in starters.NAMES:
        print(starters.source(options.name), end="")
    else:
        raise Refused(
            f"There is no starter plan {options.name}. Choose from {', '.join(starters.NAMES)}."
        )
    return 0


def _schema(_: argparse.Namespace) -> int:
    from evidence.plan.json_schema import plan_schema

    print(json.dumps(plan_schema(), indent=1))
    return 0
