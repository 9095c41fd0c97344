"""`rackproof inspect`: which servers of a delivery look faulty, with no plan."""

import argparse
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from acceptance.cli.options import add_jobs_option
from acceptance.common.errors import Refused

if TYPE_CHECKING:
    from evidence.inspection import Inspected

EXIT_STATUS = {"ok": 0, "faulty": 1, "suspect": 1, "incomplete": 3}


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser(
        "inspect",
        help="say which servers of a delivery look faulty, with no plan",
        epilog="Exit status: 0 all ok, 1 faulty or suspect, 3 incomplete, 2 nothing could be read.",
    )
    parser.add_argument("path", metavar="PATH", type=Path, help="a folder, zip or tar of raw files")
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")
    parser.add_argument("--html", metavar="FILE", type=Path, help="also write a page with charts")
    parser.add_argument(
        "--xlsx", metavar="FILE", type=Path, help="also write a punch list for the supplier"
    )
    parser.add_argument("--out", metavar="DIR", type=Path, help="keep plan.yaml and runs/ there")
    add_jobs_option(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from acceptance.cli.answer_text import print_answer
    from acceptance.cli.working import working
    from evidence.inspection import inspect

    out = options.out
    if out and any((out / name).exists() for name in ("plan.yaml", "runs")):
        raise Refused(f"{out} already holds plan.yaml or runs. Name a new folder.")
    for target in filter(None, (options.html, options.xlsx)):
        # Before the work, which may take minutes.
        if target.is_dir() or not target.parent.is_dir():
            raise Refused(f"{target}: name a file in a folder that exists.")
        if target.resolve() == options.path.resolve():
            raise Refused(f"{target} is the delivery itself. Name another file.")
    with tempfile.TemporaryDirectory(prefix="rackproof-") as scratch:
        with working(options.jobs) as workers:
            inspected = inspect(options.path, Path(scratch), workers=workers)
        if out:
            _keep(inspected, Path(scratch), out)
    answer = inspected.answer
    if options.html:
        from acceptance.inspections.showing import page_of_answer

        page = page_of_answer(options.path.resolve().name, answer)
        options.html.write_text(page, encoding="utf-8", errors="replace")
    if options.xlsx:
        from evidence.inspection.punch_list import punch_list

        options.xlsx.write_bytes(punch_list(answer))
    if options.json:
        print(answer.model_dump_json())
    else:
        print_answer(answer)
    if out:
        command = shlex.join(["rackproof", "check", str(out / "plan.yaml"), str(out / "runs")])
        print(f"Kept the plan and the runs. Judge them with: {command}", file=sys.stderr)
    return EXIT_STATUS[answer.status]


def _keep(inspected: "Inspected", workdir: Path, out: Path) -> None:
    from evidence.documents.tree import dump_tree

    shutil.copytree(workdir / "runs", out / "runs")
    (out / "plan.yaml").write_text(dump_tree(inspected.plan.as_written()), encoding="utf-8")
