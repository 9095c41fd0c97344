"""mdtest: the summary of metadata rates."""

import re
from itertools import takewhile

from evidence.formats.benchmarks.scanning import (
    TOOL_ERROR,
    Column,
    add_error,
    add_row,
    is_cell,
    scan,
)
from evidence.formats.reader import Collector, Format, Match, snake_case
from evidence.formats.text import Text

_LAUNCHED = re.compile(r"mdtest\S{0,40} was launched with ([0-9]{1,9}) total task")
_SUMMARY = re.compile(r"SUMMARY( rate| time)?(?: \(in [^)]{1,20}\))?: \(of [0-9]+ iterations\)")
_FAILURE = re.compile(r"FAILED in |^(?:ior )?ERROR\b|WARNING: .{0,200}(?:failed|[Vv]erif\w+ error)")
_STATS = {"Max": "max", "Min": "min", "Mean": "avg"}


def recognise(head: str) -> Match:
    if _LAUNCHED.search(head):
        return Match.CERTAIN
    return Match.LIKELY if _SUMMARY.search(head) else Match.NO


def read(text: Text, found: Collector) -> None:
    columns: list[Column | None] = []
    is_rates = has_failed = has_ended = False
    for number, raw in scan(text, found):
        line, tokens = raw.strip(), raw.replace(":", " ").split()
        if launched := _LAUNCHED.match(line):
            found.add("storage.tasks", int(launched[1]), line=number)
            columns, has_failed, has_ended = [], False, False
        elif summary := _SUMMARY.match(line):
            columns, is_rates = [], summary[1] != " time"
        elif is_rates and line.startswith("Operation"):
            columns = _columns(tokens)
        elif _FAILURE.search(line):
            add_error(found, line, number)
            if not has_failed:
                found.add("storage.status", "fail", line=number)
            has_failed = has_ended = True
        elif line.startswith("-- finished at") and not has_failed:
            found.add("storage.status", "pass", line=number)
            has_ended = True
        elif columns and line.startswith(("Directory ", "File ", "Tree ")):
            name = list(takewhile(lambda token: not is_cell(token), tokens))
            labels = {"operation": snake_case(" ".join(name))}
            add_row(found, columns, tokens[len(name) :], number, labels)
    if not has_ended:
        found.cut_off("The last run stops before it says that it has finished.")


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
    metrics={
        "storage.metadata_rate": "Each operation's rate, by stat; unavailable if not run (ops/s)",
        "storage.tasks": "MPI tasks that took part",
        "storage.status": "pass if the run finished; fail if it reported a failure",
        **TOOL_ERROR,
    },
    recognise=recognise,
    read=read,
)
