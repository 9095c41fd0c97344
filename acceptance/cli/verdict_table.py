"""An evaluation as a table for people."""

import re
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from evidence.documents.hosts import name_some
from evidence.plan.schema import Plan
from evidence.plan.wording import describe_criterion
from evidence.rules.results import Evaluation, Located, RequirementResult, Verdict, show_value
from evidence.rules.standing import State

MOST_LINES = 12
_COLOURS = {"fail": "red", "insufficient": "yellow", "warn": "yellow", "pass": "green", "info": ""}


def print_evaluation(plan: Plan, evaluation: Evaluation) -> None:
    console = Console()
    console.print(_text(plan.title))
    console.print(
        Text.assemble(_status(evaluation.verdict), f". {evaluation.sentence}", style="bold")
    )
    table = Table("ID", "Requirement", "Criterion", "Actual", "Verdict", box=box.SIMPLE_HEAD)
    table.columns[3].justify = "right"
    for requirement, result in zip(plan.requirements, evaluation.requirements, strict=True):
        cells = (
            result.id,
            result.title or requirement.metric,
            describe_criterion(requirement),
            show_value(result.actual, result.unit),
        )
        table.add_row(*map(_text, cells), _status(result.verdict))
    console.print(table)
    for result in evaluation.requirements:
        _section(console, f"{result.id} {result.title}", _details(result))
    if len(evaluation.nodes) > 1:
        groups = {v: [n for n, own in evaluation.nodes.items() if own is v] for v in Verdict}
        lines = [
            f"{verdict.words}: {name_some(nodes)}" for verdict, nodes in groups.items() if nodes
        ]
        _section(console, "Nodes", lines)
    runs = [
        " ".join((f"{run.id}:", *filter(None, (run.why, *run.notes))))
        for run in evaluation.runs
        if run.state is not State.VALID or run.notes
    ]
    _section(console, "Runs that are incomplete or not judged", runs)
    _section(console, "Notes", evaluation.warnings)


def _details(result: RequirementResult) -> list[str]:
    failures = [
        f"✕ {row.subject}: {show_value(row.value, row.unit)}" f"{row.detail and ', '}{row.detail}{_place(row)}"
        for row in result.failed
    ]
    lacks = [f"? {lack.message}{_place(lack)}" for lack in result.missing]
    return [*failures, *lacks, *(f"! {warning}" for warning in result.warnings)]


def _place(located: Located) -> str:
    path = "/".join(filter(None, (located.artifact, located.member)))
    return f" [{path}{f':{located.line}' if located.line else ''}]" if path else ""


def _section(console: Console, title: str, lines: Sequence[str]) -> None:
    if not lines:
        return
    console.print(_text(title), style="bold")
    for line in lines[:MOST_LINES]:
        console.print(Padding(_text(line), (0, 0, 0, 2), expand=False))
    if len(lines) > MOST_LINES:
        console.print(f"  … and {len(lines) - MOST_LINES:,} more; --json lists them all.")


def _status(verdict: Verdict) -> Text:
    return Text(f"{verdict.symbol} {verdict.words}", style=_COLOURS[verdict])


def _text(text: str) -> Text:
    """Users' text is never markup, and never an escape code."""
    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text))
