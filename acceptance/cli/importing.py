"""`rackproof import`: another tool's results as a plan and a run."""

import argparse
import re
import shlex
import shutil
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

from acceptance.common.errors import Refused

if TYPE_CHECKING:
    from evidence.importing.fleet import Fleet


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser("import", help="load SuperBench, ReFrame or a CSV table as a fleet run")
    add = parser.add_argument
    add("file", metavar="FILE", type=Path)
    add("--out", metavar="DIR", type=Path, required=True, help="for plan.yaml and runs/")
    add("--stage", default="imported", help="the run's stage")
    add("--at", metavar="TIME", type=_time, help="when it ran (default: the file's own time)")
    add("--tolerance", metavar="PERCENT", type=_percent, default="5", help="from the median (5)")
    add = parser.add_argument_group("for SuperBench").add_argument
    add("--rules", metavar="FILE", type=Path, help="its diagnosis rules")
    add("--reference", metavar="FILE", type=Path, help="its baseline file")
    add = parser.add_argument_group("for a table").add_argument
    add("--value", metavar="COLUMN", help="the result")
    add("--unit", default="")
    add("--lower-is-better", action="store_true")
    add("--by", metavar="COLUMN", action="append", default=[], help="compare only like with like")
    roles = "for node, rack, uuid, gpu, temperature, power or clock, if not found by its heading"
    add("--column", metavar="ROLE=COLUMN", action="append", default=[], help=roles)
    parser.set_defaults(run=run)


def _time(text: str) -> datetime:
    if (time := datetime.fromisoformat(text)).tzinfo is None:
        raise argparse.ArgumentTypeError("give its zone too, as in 2026-03-02T10:00Z")
    return time


def _percent(text: str) -> Decimal:
    if not re.fullmatch(r"\d{1,2}(\.\d{1,6})?", text := text.rstrip("% ")):
        raise argparse.ArgumentTypeError("expected a number below 100")
    return Decimal(text)


def _fleet(options: argparse.Namespace) -> "Fleet":
    from evidence import EvidenceError, read_file
    from evidence.importing import suites, tables

    try:
        reading = None if options.value else read_file(options.file)
    except EvidenceError:
        reading = None
    if reading is not None and reading.format == "superbench":
        given = (options.tolerance, options.rules, options.reference)
        return suites.from_superbench(options.file, reading, *given)
    if options.rules or options.reference:
        raise Refused(f"{options.file}: --rules and --reference go with SuperBench results.")
    if reading is not None and reading.format == "reframe":
        return suites.from_reframe(options.file, reading, options.tolerance)
    roles = [text.partition("=")[::2] for text in options.column]
    if unknown := [role for role, _ in roles if role not in tables.ROLES]:
        raise Refused(f"There is no role {unknown[0]}. Choose from {', '.join(tables.ROLES)}.")
    mapping = tables.Mapping(
        options.value, options.unit, options.lower_is_better, options.by, roles
    )
    return tables.from_table(options.file, mapping, options.tolerance)


def run(options: argparse.Namespace) -> int:
    from evidence.importing.fleet import documents

    plan_file, runs = options.out / "plan.yaml", options.out / "runs"
    if plan_file.exists() or runs.exists():
        raise Refused(f"{options.out} already holds a plan or runs. Name a new folder.")
    fleet = _fleet(options)
    plan, description = documents(fleet, options.file, options.stage, options.at)
    (folder := runs / "imported").mkdir(parents=True)
    for name, content in fleet.files.items():
        if isinstance(content, Path):
            shutil.copyfile(content, folder / name)
        else:
            (folder / name).write_bytes(content)
    (folder / "run.yaml").write_text(description, "utf-8")
    plan_file.write_text(plan, "utf-8")
    command = ["rackproof", "check", plan_file, runs, "--html", options.out / "fleet.html"]
    print(f"Wrote a plan and one run of {len(fleet.nodes):,} nodes to {options.out}.")
    print(f"Look at it with: {shlex.join(map(str, command))}")
    return 0
