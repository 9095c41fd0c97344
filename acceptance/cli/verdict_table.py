"""An evaluation as a table for people."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from acceptance.cli.terminal import print_line, print_table
from evidence.hosts import name_some
from evidence.judging.diagnosis.results import Search
from evidence.judging.evaluation import (
    Evaluation,
    FileResult,
    Located,
    RequirementResult,
    State,
    Verdict,
)
from evidence.plan.retelling import with_names
from evidence.plan.schema import Plan
from evidence.plan.wording import describe_criterion, metric_title
from evidence.runs.recording import is_bookkeeping
from evidence.units import elapsed, show_value
from evidence.views.burn_in import BurnInView

MOST_LINES, MOST_FILES = 12, 40
_STYLES = {
    "fail": "bold red",
    "insufficient": "bold yellow",
    "warn": "bold yellow",
    "pass": "bold green",
}


def print_evaluation(plan: Plan, evaluation: Evaluation) -> None:
    print_line(plan.title)
    print_line(f"{_status(evaluation.verdict)}. {evaluation.sentence}", _STYLES[evaluation.verdict])
    for one in evaluation.tranches:
        place = f"Tranche {one.number} of {one.of}, “{one.name}”"
        own = f"{_status(one.verdict)}. " if one.delivered else f"{one.verdict.symbol} "
        print_line(f"  {place}: {own}{one.sentence}")
    cautions = (evaluation.hindsight, evaluation.outages_left_out, evaluation.uncounted_summary)
    for words in filter(None, cautions):
        print_line(words, _STYLES["warn"])
    if then := evaluation.if_admitted:
        print_line(f"With all earlier runs admitted: {_status(then.verdict)}. {then.sentence}")
    print_line("")
    rows = [
        (
            result.id,
            result.title or metric_title(requirement.metric),
            describe_criterion(requirement),
            _actual(result),
            _status(result.verdict),
        )
        for requirement, result in zip(plan.requirements, evaluation.requirements, strict=True)
    ]
    print_table(("ID", "Requirement", "Criterion", "Actual", "Verdict"), rows, right=["Actual"])
    for (id, title, *_), result in zip(rows, evaluation.requirements, strict=True):
        _section(f"{id} {title}", _breaches(result))
    faults = [
        f"✕ {one.requirement} {one.title}, run {one.run}: "
        f"{with_names(one.message, plan)}{_place(one)}"
        for one in evaluation.uncounted_faults
    ]
    _section("Faults in evidence that does not count", faults)
    for search in evaluation.searched:
        _section(f"The search for the culprit in stage {search.stage}", _conclusion(search))
    _section("What is lacking", _said_once(evaluation, partial(_doubts, plan)), most=3 * MOST_LINES)
    for view in map(BurnInView, evaluation.burn_ins):
        failure = evaluation.cluster_failure_in(view.result.stage)
        lead = [view.sentence, failure.sentence] if failure else [view.sentence]
        _section(f"Stage {view.result.stage}", [*lead, *_downtimes(view)])
    if len(evaluation.nodes) > 1:
        groups = {v: [n for n, own in evaluation.nodes.items() if own is v] for v in Verdict}
        lines = [
            f"{verdict.words}: {name_some(nodes)}" for verdict, nodes in groups.items() if nodes
        ]
        _section("Nodes", lines)
    runs = [
        " ".join((f"{run.id}:", *filter(None, (run.why, *run.notes))))
        for run in evaluation.runs
        if run.state not in (State.VALID, State.DIAGNOSIS) or run.notes
    ]
    _section("Runs that are incomplete or not judged", runs)
    _section("Files", _files(evaluation), most=MOST_FILES + 1)
    notes = (*_said_once(evaluation, _notes), *evaluation.warnings)
    _section("Notes", [with_names(note, plan) for note in notes])


def _actual(result: RequirementResult) -> str:
    ends = " to ".join(show_value(row.value, row.unit) for row in result.extremes)
    return show_value(result.actual, result.unit) + (f" ({ends})" if ends else "")


def _breaches(result: RequirementResult) -> list[str]:
    return [
        f"{symbol} {row.subject}: {show_value(row.value, row.unit)}"
        f"{row.detail and ', '}{row.detail}{_place(row)}"
        for symbol, rows in (("✕", result.failed), ("!", result.warned))
        for row in rows
    ]


def _downtimes(view: BurnInView) -> Iterator[str]:
    for window in view.windows:
        for one in window.downtimes:
            when = f"{one.start:%Y-%m-%d %H:%M:%S} UTC, for {elapsed(one.seconds)}"
            yield f"{window.node}: {when}. {one.cause}"


def _conclusion(search: Search) -> list[str]:
    reasons = (f"✕ {one.reason} Runs: {name_some(one.runs)}." for one in search.culprits)
    listed = f"Its {search.test_count:,} runs pass nothing. --json lists them under `searches`."
    return [f"{search.sentence} {search.repairs_in_words}".rstrip(), *reasons, listed]


def _doubts(plan: Plan, result: RequirementResult) -> Iterator[str]:
    return (f"{with_names(doubt.message, plan)}{_place(doubt)}" for doubt in result.missing)


def _notes(result: RequirementResult) -> Iterator[str]:
    return iter(result.warnings)


def _said_once(
    evaluation: Evaluation, lines_of: Callable[[RequirementResult], Iterator[str]]
) -> list[str]:
    """Each line with the requirements that it concerns."""
    concerned: dict[str, dict[str, None]] = defaultdict(dict)
    for result in evaluation.requirements:
        for line in lines_of(result):
            concerned[line][result.id] = None
    return [f"{name_some(list(ids))}: {line}" for line, ids in concerned.items()]


def _files(evaluation: Evaluation) -> list[str]:
    """What became of each. Of many, only those that were not simply read are named."""
    files = [(run, file) for run in evaluation.runs for file in run.files]
    tally = Counter(file.disposition for _, file in files)
    for run in evaluation.runs:
        tally.update(run.unlisted_files)
    lines = [", ".join(f"{count:,} {kind}" for kind, count in tally.most_common())]
    if tally.total() > MOST_FILES:
        files = [
            (run, file)
            for run, file in files
            if file.doubts or not (file.disposition == "read" or is_bookkeeping(file.path))
        ]
        files.sort(key=lambda pair: pair[1].disposition in ("attachment", "copy"))
    said = list({one.message for result in evaluation.requirements for one in result.missing[:100]})
    lines += (f"{run.id}/{file.path}: {_fate(file, said)}" for run, file in files)
    return lines if tally else []


def _fate(file: FileResult, said: Sequence[str]) -> str:
    if file.disposition != "read":
        return f"{file.disposition}. {file.why}"
    unsaid = [doubt for doubt in file.doubts if not any(doubt in message for message in said)]
    doubted = ", but in doubt" if file.doubts else ""
    read = f"read as {name_some(file.formats)}{doubted}."
    return " ".join(filter(None, (read, file.why, *unsaid[:1])))


def _place(located: Located) -> str:
    path = "/".join(filter(None, (located.artifact, located.member)))
    return f" [{path}{f':{located.line}' if located.line else ''}]" if path else ""


def _section(title: str, lines: Sequence[str], most: int = MOST_LINES) -> None:
    if lines:
        print_line("")
        print_line(title, "bold")
    for line in lines[:most]:
        print_line(f"  {line}")
    if len(lines) > most:
        print_line(f"  … and {len(lines) - most:,} more; --json lists them all.")


def _status(verdict: Verdict) -> str:
    return f"{verdict.symbol} {verdict.words}"
