"""An evaluation as a table for people."""

from collections.abc import Sequence

from acceptance.cli.terminal import print_line, print_table
from evidence.hosts import name_some
from evidence.judging.evaluation import Evaluation, Located, RequirementResult, State, Verdict
from evidence.plan.schema import Plan
from evidence.plan.wording import describe_criterion
from evidence.units import show_value

MOST_LINES = 12
_STYLES = {
    "fail": "bold red",
    "insufficient": "bold yellow",
    "warn": "bold yellow",
    "pass": "bold green",
}


def print_evaluation(plan: Plan, evaluation: Evaluation) -> None:
    print_line(plan.title)
    print_line(f"{_status(evaluation.verdict)}. {evaluation.sentence}", _STYLES[evaluation.verdict])
    print_line("")
    rows = [
        (
            result.id,
            result.title or requirement.metric,
            describe_criterion(requirement),
            show_value(result.actual, result.unit),
            _status(result.verdict),
        )
        for requirement, result in zip(plan.requirements, evaluation.requirements, strict=True)
    ]
    print_table(("ID", "Requirement", "Criterion", "Actual", "Verdict"), rows, right=["Actual"])
    for result in evaluation.requirements:
        _section(f"{result.id} {result.title}", _details(result))
    if len(evaluation.nodes) > 1:
        groups = {v: [n for n, own in evaluation.nodes.items() if own is v] for v in Verdict}
        lines = [
            f"{verdict.words}: {name_some(nodes)}" for verdict, nodes in groups.items() if nodes
        ]
        _section("Nodes", lines)
    runs = [
        " ".join((f"{run.id}:", *filter(None, (run.why, *run.notes))))
        for run in evaluation.runs
        if run.state is not State.VALID or run.notes
    ]
    _section("Runs that are incomplete or not judged", runs)
    _section("Notes", evaluation.warnings)


def _details(result: RequirementResult) -> list[str]:
    failures = [
        f"✕ {row.subject}: {show_value(row.value, row.unit)}"
        f"{row.detail and ', '}{row.detail}{_place(row)}"
        for row in result.failed
    ]
    lacks = [f"? {lack.message}{_place(lack)}" for lack in result.missing]
    return [*failures, *lacks, *(f"! {warning}" for warning in result.warnings)]


def _place(located: Located) -> str:
    path = "/".join(filter(None, (located.artifact, located.member)))
    return f" [{path}{f':{located.line}' if located.line else ''}]" if path else ""


def _section(title: str, lines: Sequence[str]) -> None:
    if lines:
        print_line("")
        print_line(title, "bold")
    for line in lines[:MOST_LINES]:
        print_line(f"  {line}")
    if len(lines) > MOST_LINES:
        print_line(f"  … and {len(lines) - MOST_LINES:,} more; --json lists them all.")


def _status(verdict: Verdict) -> str:
    return f"{verdict.symbol} {verdict.words}"
