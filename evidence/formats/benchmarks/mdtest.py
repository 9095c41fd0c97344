"""mdtest: the summary of metadata rates."""

import re
from contextlib import suppress
from datetime import datetime
from itertools import takewhile

from evidence.formats.benchmarks.ior import NO_IO
from evidence.formats.benchmarks.periods import Period, joint_span
from evidence.formats.benchmarks.scanning import (
    Column,
    add_error,
    add_row,
    is_cell,
    scan,
)
from evidence.formats.reader import Collector, Format, Match, snake_case
from evidence.formats.text import Text
from evidence.formats.times import parse_time
from evidence.metrics import TOOL_ERROR
from evidence.outputs import Coverage, OutputKind, Severity

_LAUNCHED = re.compile(r"mdtest\S{0,40} was launched with ([0-9]{1,9}) total task")
_SUMMARY = re.compile(r"SUMMARY( rate| time)?(?: \(in [^)]{1,20}\))?: \(of [0-9]+ iterations\)")
# From version 3.3 an operation that fails is only a warning, and still counts towards the rate.
_OWN_FAILURE = re.compile(
    r"Process [0-9]+\S{0,255}: FAILED in |ERROR: verifying the data on read"
    r"|WARNING: unable to (?:create|open|stat|read|write|remove|unlink|rename) (?:file|directory)"
)
_FAILURE = re.compile(
    r"FAILED in |^(?:ior )?ERROR\b(?!: ld\.so:)|WARNING: .{0,200}(?:failed|[Vv]erif\w+ error)"
    rf"|{_OWN_FAILURE.pattern}"
)
_DUMMY = re.compile(r"Command line used: .*[ '\"]-a[ '\"=]*DUMMY")
_STATS = {"Max": "max", "Min": "min", "Mean": "avg"}


def recognise(head: str) -> Match:
    if " was launched with " in head and _LAUNCHED.search(head):
        return Match.CERTAIN
    return Match.LIKELY if " iterations)" in head and _SUMMARY.search(head) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    periods, started = [], None
    columns: list[Column | None] = []
    is_rates = has_failed = has_ended = has_begun = False
    for number, raw in scan(text, found):
        line, tokens = raw.strip(), raw.replace(":", " ").split()
        if line.startswith("-- started at"):
            started, has_ended = _time(line), False
        elif _DUMMY.match(line):
            found.problem(Severity.FAILED, NO_IO, line=number)
        elif launched := _LAUNCHED.match(line):
            if has_begun:
                found.cut_off("A run stops before it says that it has finished.")
            found.add("storage.tasks", int(launched[1]), line=number)
            columns, has_failed, has_ended, has_begun = [], False, False, True
        elif summary := _SUMMARY.match(line):
            columns, is_rates = [], summary[1] != " time"
        elif is_rates and line.startswith("Operation"):
            columns = _columns(tokens)
        elif _FAILURE.search(line):
            add_error(found, line, number)
            if not has_failed:
                found.add("storage.status", "fail", line=number)
            has_failed, has_ended, has_begun = True, True, False
        elif line.startswith("-- finished at"):
            if not has_failed:
                found.add("storage.status", "pass", line=number)
            periods.append(Period.between(started, _time(line)))
            has_ended, has_begun, started = True, False, None
        elif columns and line.startswith(("Directory ", "File ", "Tree ")):
            name = list(takewhile(lambda token: not is_cell(token), tokens))
            labels = {"operation": snake_case(" ".join(name))}
            add_row(found, columns, tokens[len(name) :], number, labels)
    if not has_ended:
        found.cut_off("The last run stops before it says that it has finished.")
    return Coverage(
        hosts=(),
        cards=(),
        span=joint_span([*periods, Period(started)] if started else periods),
        ending=found.ending(has_closing=True),
        problems=found.problems(),
    )


def _time(line: str) -> datetime | None:
    with suppress(ValueError):
        return parse_time(line.partition(" at ")[2].strip("- "), order="month")
    return None


def _columns(headings: list[str]) -> list[Column | None]:
    stats = [_STATS[heading] for heading in headings if heading in _STATS]
    # Statistics of single ranks, if asked for, come before those of the whole job.
    per_rank: list[Column | None] = [None] * len(stats[:-3])
    rates = (
        Column("storage.metadata_rate", "ops/s", {"stat": stat}, zero_is_unmeasured=True)
        for stat in stats[-3:]
    )
    return [*per_rank, *rates, None]


FORMAT = Format(
    id="mdtest",
    title="mdtest",
    command="mpirun -np 16 mdtest -n 10000 -u -i 3 -d DIRECTORY",
    kind=OutputKind.BENCHMARK,
    metrics=("storage.metadata_rate", "storage.tasks", "storage.status", TOOL_ERROR),
    notes={
        "storage.status": "pass if the run finished; fail if it reported a failure",
    },
    failure_lines=_OWN_FAILURE,
    recognise=recognise,
    read=read,
)
