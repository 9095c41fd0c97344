"""`rackproof check`: the verdict on a folder of runs."""

import argparse
import gc
import json
from collections.abc import Callable
from pathlib import Path

EXIT_STATUS = {"pass": 0, "warn": 0, "fail": 1, "insufficient": 3}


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
    parser.add_argument("--html", metavar="FILE", type=Path, help="also write a page with charts")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from acceptance.cli.verdict_table import print_evaluation
    from evidence import check, read_plan

    # Reading makes many short-lived objects and few cycles. This saves a twentieth of the time.
    gc.set_threshold(50_000)
    plan = read_plan(options.plan)
    evaluation = check(plan, options.runs, baseline=options.baseline)
    if options.html:
        from acceptance.cli.review_page import write_page

        write_page(options.html, plan, options.runs, evaluation, options.baseline)
    if options.json:
        print(json.dumps(evaluation.as_json()))
    else:
        print_evaluation(plan, evaluation)
    return EXIT_STATUS[evaluation.verdict]
