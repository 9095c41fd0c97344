"""What an output covers, as `rackproof parse` prints it."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from evidence.observations import NO_YEAR
from evidence.outputs import Coverage, Ending, Problem, Severity, Span, ToolOutput

_LISTED = 8
_ENDINGS = {
    Ending.WHOLE: "whole",
    Ending.OPEN: "no closing line, and no sign of a cut",
    Ending.CUT: "cut off",
}
_SEVERITIES = {
    Severity.FAILED: "Failure",
    Severity.WARNED: "Warning",
    Severity.LEFT_OUT: "Left out",
}


def as_json(output: ToolOutput) -> dict[str, Any]:
    coverage = output.coverage
    return {
        "format": output.format,
        "kind": output.kind,
        "member": output.member,
        "node": output.node,
        "heading": output.heading and output.heading.host,
        "hosts": coverage.hosts,
        "cards": [
            {"host": host, "gpu": card.index, "uuid": card.uuid, "bus_id": card.bus_id}
            for host, card in coverage.cards
        ],
        "span": coverage.span and _span_json(coverage.span),
        "ending": coverage.ending,
        "problems": [_problem_json(problem) for problem in coverage.problems],
        "settings": dict(output.settings),
    }


def in_words(coverage: Coverage) -> Iterator[str]:
    """A line for each thing that the output says of itself."""
    if coverage.hosts:
        yield f"Hosts: {_some(coverage.hosts)}"
    if coverage.cards:
        names = [
            f"{card.index or card.key}{f' on {host}' if host else ''}"
            for host, card in coverage.cards
        ]
        yield f"Cards: {_some(list(dict.fromkeys(names)))}"
    if span := coverage.span:
        ends = " to ".join(dict.fromkeys(filter(None, map(_time, (span.first, span.last)))))
        length = "" if span.seconds is None else f"ran for {round(span.seconds, 3):,.10g} s"
        if ends or length:
            yield f"Span: {', '.join(filter(None, [ends, length]))}"
    yield f"Ending: {_ENDINGS[coverage.ending]}"
    for problem in coverage.problems[:_LISTED]:
        place = [f"line {problem.line}"] if problem.line else []
        place += (f"{name}={text}" for name, text in problem.labels.items())
        yield f"{', '.join([_SEVERITIES[problem.severity], *place])}: {problem.text}"
    if len(coverage.problems) > _LISTED:
        yield f"There are {len(coverage.problems) - _LISTED:,} more problems; --json lists them."


def _span_json(span: Span) -> dict[str, Any]:
    return {"first": _time(span.first), "last": _time(span.last), "seconds": span.seconds}


def _problem_json(problem: Problem) -> dict[str, Any]:
    return {
        "severity": problem.severity,
        "text": problem.text,
        "line": problem.line or None,
        "metrics": None if problem.metrics is None else sorted(problem.metrics),
        "labels": dict(problem.labels),
    }


def _time(time: datetime | None) -> str | None:
    """ISO 8601, which writes a date with no year as --03-02."""
    if time is None:
        return None
    return f"-{time.isoformat()[4:]}" if time.year == NO_YEAR else time.isoformat()


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more
