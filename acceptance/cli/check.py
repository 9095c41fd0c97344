"""`rackproof check`: the verdict on a folder of runs."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from acceptance.cli.options import add_jobs_option

if TYPE_CHECKING:
    from pydantic import BaseModel

EXIT_STATUS = {"pass": 0, "warn": 0, "fail": 1, "insufficient": 3}
_LONG_LISTS = ("requirements", "runs", "values", "failed")


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser(
        "check",
        help="judge a folder of runs against a plan",
        epilog="Exit status: 0 pass or warn, 1 fail, 3 insufficient evidence, 2 unusable input.",
    )
    parser.add_argument("plan", metavar="PLAN", type=Path)
    parser.add_argument("runs", metavar="RUNS", type=Path)
    parser.add_argument(
        "--baseline",
        metavar="RUNS",
        type=Path,
        action="append",
        help="the accepted runs; a later one overrides",
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.add_argument(
        "--in-full", action="store_true", help="list every value and file of a large order too"
    )
    parser.add_argument("--html", metavar="FILE", type=Path, help="also write a page with charts")
    add_jobs_option(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from acceptance.cli.verdict_table import print_evaluation
    from acceptance.cli.working import working
    from evidence import check, read_plan

    plan = read_plan(options.plan)
    with working(options.jobs) as workers:
        evaluation = check(
            plan, options.runs, baseline=options.baseline, workers=workers, in_full=options.in_full
        )
        if options.html:
            from acceptance.cli.review_page import write_page

            write_page(options.html, plan, options.runs, evaluation, options.baseline, workers)
    if options.json:
        sys.stdout.writelines(_json_pieces(evaluation))
        print()
    else:
        print_evaluation(plan, evaluation)
    return EXIT_STATUS[evaluation.verdict]


def _json_pieces(result: "BaseModel") -> Iterator[str]:
    """Its JSON on one line. Made whole, a large order's would take more memory than judging it."""
    long = {key: parts for key, parts in result if key in _LONG_LISTS}
    rest = result.model_copy(update=dict.fromkeys(long, ())).model_dump(mode="json")
    for number, (key, value) in enumerate(rest.items()):
        yield f"{', ' if number else '{'}{json.dumps(key)}: "
        if key not in long:
            yield json.dumps(value)
            continue
        yield "["
        for at, part in enumerate(long[key]):
            yield ", " if at else ""
            if key == "requirements":
                yield from _json_pieces(part)
            else:
                yield json.dumps(part.model_dump(mode="json"))
        yield "]"
    yield "}"
