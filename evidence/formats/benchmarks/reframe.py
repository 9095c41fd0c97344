"""ReFrame's run report, in data versions 1 to 4."""

from collections.abc import Iterator

from evidence.formats.benchmarks.scanning import unit_spelling
from evidence.formats.json_lines import Node, documents
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text

# An expected failure (xfail) is still a failure, and ReFrame counts an unexpected pass as one.
_STATUSES = {
    **dict.fromkeys(("success", "pass"), "pass"),
    **dict.fromkeys(("failure", "fail", "aborted", "abort", "xfail", "xpass"), "fail"),
    **dict.fromkeys(("skipped", "skip", "fail_deps"), "skip"),
}


def recognise(head: str) -> Match:
    is_report = '"session_info"' in head and ('"data_version"' in head or '"testcases"' in head)
    return Match.CERTAIN if is_report else Match.NO


def read(text: Text, found: Collector) -> None:
    for report in documents(text, found):
        # A retry is a further run, and does not take back the failure before it.
        for run in report["runs"]:
            for case in run["testcases"]:
                _read_case(case, found)


def _read_case(case: Node, found: Collector) -> None:
    # Only the oldest reports have no unique name; in one that is cut it may be yet to come.
    test = case["unique_name"].text or (case["name"].text if case.complete else None)
    if test is None:
        return
    nodes = [node.text for node in case.first("job_nodelist", "nodelist")] or [None]
    if (result := case["result"]).present:
        status = _STATUSES.get(result.text or "")
        for node in nodes:
            labels = {"test": test, "node": node}
            found.add("reframe.status", status, line=result.line, labels=labels)
    for name, value, unit, lower, upper in _performance(case):
        # A figure of a job on several nodes is none of theirs alone.
        labels = {"test": test, "name": name, "node": nodes[0] if len(nodes) == 1 else None}
        spelling = unit_spelling(unit.text or "")
        found.add("reframe.value", value.number, spelling, line=value.line, labels=labels)
        if lower.value is None and upper.value is None:
            found.warn("Some values have no thresholds, so ReFrame's pass does not judge them.")


def _performance(case: Node) -> Iterator[tuple[str | None, Node, Node, Node, Node]]:
    """Each figure's name, value, unit and thresholds."""
    for figure in case["perfvars"]:
        if figure.complete:
            limits = figure["thres_lower"], figure["thres_upper"]
            yield figure["name"].text, figure["value"], figure["unit"], *limits
    # From data version 4: {"system:partition:name": [value, reference, lower, upper, unit, …]}.
    for key, figure in case["perfvalues"].items():
        if figure.complete and not case["perfvars"].value:
            yield key.split(":", 2)[-1], figure[0], figure[4], figure[2], figure[3]


FORMAT = Format(
    id="reframe",
    title="ReFrame run report",
    command="reframe -c CHECKS -r --report-file report.json",
    metrics={
        "reframe.value": "Each performance variable, by test, name and node (unit as printed)",
        "reframe.status": "Each test case's result, in every attempt",
    },
    recognise=recognise,
    read=read,
)
