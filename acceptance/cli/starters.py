"""`rackproof init` and `rackproof schema`: for those who write plans as YAML."""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path

from acceptance.common.errors import Refused


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser("init", help="print a plan for your hardware or a starter, or list them")
    add = parser.add_argument
    add("name", metavar="NAME", nargs="?", type=str.lower)
    add("--nodes", metavar="HOSTLIST", help="the servers, as 'gpu-[01-16]' (default: one)")
    fabrics, lengths = ("infiniband", "roce", "none"), ("short", "full")
    add("--fabric", type=str.lower, choices=fabrics, help="for hardware (default: infiniband)")
    add("--length", type=str.lower, choices=lengths, help="for hardware (default: full)")
    add("--burn-in", type=_hours, metavar="{24h,72h}", help="for hardware (default: none)")
    add("--cables", metavar="FILE", type=Path, help="for hardware: a cable list, as CSV or xlsx")
    add("--json", action="store_true", help="for hardware: in the form that the agent reads")
    parser.set_defaults(run=_init)
    add_parser("schema", help="print the JSON Schema of a plan").set_defaults(run=_schema)


def _hours(typed: str) -> int:
    hours = typed.lower().removesuffix("h").strip()
    if hours not in ("24", "72"):
        raise argparse.ArgumentTypeError("choose 24h or 72h. For another length, edit its `window`")
    return int(hours)


def _init(options: argparse.Namespace) -> int:
    from evidence.documents.canonical import canonical_json
    from evidence.documents.model import nearest
    from evidence.documents.tree import dump_tree
    from evidence.plan import profiles, starters
    from evidence.plan.advice import expected_time
    from evidence.plan.fields import named_nodes

    try:
        nodes = None if options.nodes is None else named_nodes(options.nodes)
    except ValueError as error:
        raise Refused(f"--nodes: {error}") from None
    hardware = profiles.hardware()
    if options.name is None:
        print("Complete plans for hardware:")
        print("\n".join(f"  {name:19}{one['title']}" for name, one in hardware.items()))
        print("Starters, whose thresholds you fill in:")
        print("\n".join(f"  {name:19}{starters.purpose(name)}" for name in starters.NAMES))
    elif options.name in hardware:
        length = profiles.LENGTHS[options.length or "full"]
        fabric, cables = options.fabric or "infiniband", _cables(options)
        plan = profiles.plan_for(options.name, nodes, fabric, length, cables, options.burn_in or 0)
        takes = f"It takes about {expected_time(plan)}, with the servers tested side by side."
        if options.json:
            print(canonical_json(plan.as_json()), end="")
        else:
            print(f"# {takes}\n{dump_tree(plan.as_written())}", end="")
        if not sys.stdout.isatty():
            print(f"{plan.title}: {len(plan.requirements)} requirements. {takes}", file=sys.stderr)
    elif options.name not in starters.NAMES:
        names = [*hardware, *starters.NAMES]
        raise Refused(
            f"There is no plan {options.name}.{nearest(options.name, names)} "
            f"Choose from {', '.join(names)}."
        )
    elif options.fabric or options.length or options.burn_in or options.cables or options.json:
        raise Refused(f"{options.name} is a starter, which takes no option but --nodes.")
    else:
        print(starters.source(options.name, nodes), end="")
    return 0


def _cables(options: argparse.Namespace) -> str:
    from evidence.errors import InvalidDocument
    from evidence.plan.cables import cable_list_text

    if options.cables is None:
        return ""
    if options.fabric == "none" or options.nodes is None:
        raise Refused("--cables needs a fabric, and --nodes to name the servers in the list.")
    try:
        return cable_list_text(options.cables.read_bytes())
    except OSError as error:
        raise Refused(f"{options.cables}: {error.strerror}.") from None
    except InvalidDocument as error:
        raise Refused(f"{options.cables}: {error}") from None


def _schema(_: argparse.Namespace) -> int:
    from evidence.plan.json_schema import plan_schema

    print(json.dumps(plan_schema(), indent=1))
    return 0
