"""ReFrame's run report, in data versions 1 to 4."""

import re
from collections.abc import Iterator

from evidence.formats.benchmarks.periods import Period, joint_span
from evidence.formats.benchmarks.scanning import left_out, printed_time, unit_spelling
from evidence.formats.json_lines import Node, documents
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind, Severity

# An expected failure (xfail) is still a failure, and ReFrame counts an unexpected pass as one.
_STATUSES = {
    **dict.fromkeys(("success", "pass"), "pass"),
    **dict.fromkeys(("failure", "fail", "aborted", "abort", "xfail", "xpass"), "fail"),
    **dict.fromkeys(("skipped", "skip", "fail_deps"), "skip"),
}
#: With these, a case passes though nothing has looked at its output.
_UNCHECKED = re.compile(r"(?<!\S)--(?:dry-run|skip-sanity-check)(?!\S)")


def recognise(head: str) -> Match:
    is_report = '"session_info"' in head and ('"data_version"' in head or '"testcases"' in head)
    return Match.CERTAIN if is_report else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    periods = []
    hosts: list[str | None] = []
    for report in documents(text, found):
        session = report["session_info"]
        start, end = (printed_time(session[key].text or "") for key in ("time_start", "time_end"))
        periods.append(Period.between(start, end))
        if option := _UNCHECKED.search(session["cmdline"].text or ""):
            why = f"it ran with {option[0]}, so no result was checked"
            found.problem(Severity.FAILED, why, line=session["cmdline"].line)
        # A retry is a further run, and does not take back the failure before it.
        for run in report["runs"]:
            cases = list(run["testcases"])
            if run.complete and len(cases) < (announced := run["num_cases"].number or 0):
                why = f"the run has {len(cases)} of its {announced:.0f} cases"
                found.problem(Severity.LEFT_OUT, why, line=run.line)
            for case in cases:
                _read_case(case, found)
                hosts += _nodes(case)
    # The session's own host is where ReFrame ran, which is often a login node.
    return Coverage(
        hosts=tuple(dict.fromkeys(filter(None, hosts))),
        cards=(),
        span=joint_span(periods),
        ending=found.ending(has_closing=True),
        problems=found.problems(),
    )


def _nodes(case: Node) -> list[str | None]:
    return [node.text for node in case.first("job_nodelist", "nodelist")] or [None]


def _read_case(case: Node, found: Collector) -> None:
    # Only the oldest reports have no unique name; in one that is cut it may be yet to come.
    test = case["unique_name"].text or (case["name"].text if case.complete else None)
    if test is None:
        if case.complete:
            left_out(found, case.line, "the case has no name")
        return
    nodes = _nodes(case)
    if (result := case["result"]).present:
        status = _STATUSES.get(result.text or "")
        for node in nodes:
            labels = {"test": test, "node": node}
            found.add("reframe.status", status, line=result.line, labels=labels)
        if status == "fail" and len(nodes) > 1:
            # Its figures carry no node, so the statuses of its nodes would not reach them.
            why, labels = f"{test} failed", {"test": test}
            found.problem(
                Severity.FAILED, why, line=result.line, metrics=["reframe.value"], labels=labels
            )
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
    kind=OutputKind.BENCHMARK,
    metrics=("reframe.value", "reframe.status"),
    recognise=recognise,
    read=read,
)
