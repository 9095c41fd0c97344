"""nccl-tests and rccl-tests: the printed table, and the JSON that `-J` writes."""

import re

from evidence.formats.benchmarks.nccl_report import (
    Job,
    collective_of,
    read_report,
)
from evidence.formats.benchmarks.nccl_table import Table
from evidence.formats.benchmarks.scanning import (
    or_crash,
    scan,
    span_of,
)
from evidence.formats.json_lines import documents
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.outputs import Coverage, OutputKind

_SETTINGS = re.compile(r"(?:# )?nThread [0-9]+ nGpus [0-9]+")
_STARTING = re.compile(r"# *Collective test starting: (\S+)")
_FAILURES = r"Test (?:NCCL |CUDA |HIP )failure|Test failure \S+:[0-9]|Invalid number of GPUs: "
# Starting with a newline, and not with `^`, lets the search skip from line to line.
_BARE_ROW = re.compile(
    r"\n *+[0-9]++ +[0-9]+ +(?:b?float|half|double|u?int|f8e)\w* +(?:[a-z]+ +)?(?:-?[0-9]+ +)?"
    r"(?:[0-9.e+]+ +[0-9.]+ +[0-9.]+ +(?:N/A|[-0-9.e+]+)(?: +|$)){2}",
    re.MULTILINE,
)


def recognise(head: str) -> Match:
    if _is_json(head) or "# Collective test starting: " in head:
        return Match.CERTAIN
    if "nThread " in head and _SETTINGS.search(head):
        return Match.CERTAIN
    if "busbw" in head and re.search(r"time +algbw +busbw +(?:#wrong|error|res)", head):
        return Match.CERTAIN
    if "Avg bus bandwidth " in head or "Test NCCL failure" in head:
        return Match.LIKELY
    return Match.LIKELY if _BARE_ROW.search(f"\n{head}") else Match.NO


def _is_json(head: str) -> bool:
    return '"nccl_version"' in head and '"args"' in head


def read(text: Text, found: Collector) -> Coverage:
    job = Job()
    if any('"nccl_version"' in block.text for block in text.blocks()):
        for document in documents(text, found):
            read_report(document, found, job)
    # Only recent releases name their collective, but the command at the prompt may.
    programs = set(re.findall(r"\b[a-z_]{1,40}_perf(?=\b|_mpi)", text.command or ""))
    typed = collective_of(programs.pop()) if len(programs) == 1 else None
    run = Table(found, job, typed)
    for number, raw in scan(text, found):
        line = raw.strip()
        if starting := _STARTING.match(line):
            run.close()
            run = Table(found, job, collective_of(starting[1]))
        elif _SETTINGS.match(line):
            if run.has_settings or run.has_rows:
                run.close()
                run = Table(found, job, typed)
            run.take_settings(line, number)
        elif not line.startswith(("{", '"')):
            run.take(line, number)
    run.close()
    return Coverage(
        hosts=tuple(job.hosts),
        cards=tuple(job.cards),
        span=span_of(job.times),
        ending=found.ending(has_closing=True),
        problems=found.problems(),
    )


FORMAT = Format(
    id="nccl-tests",
    title="nccl-tests and rccl-tests",
    command="all_reduce_perf -b 8 -e 8G -f 2 -g 8",
    kind=OutputKind.BENCHMARK,
    metrics=(
        "nccl.busbw",
        "nccl.algbw",
        "nccl.avg_busbw",
        "nccl.time",
        "nccl.cpu_time",
        "nccl.wrong",
        "nccl.max_error",
        "nccl.ranks",
        "nccl.validation",
        "nccl.status",
        TOOL_ERROR,
    ),
    notes={
        "nccl.time": "In ms in releases before 2019",
        "nccl.wrong": "alltoall and sendrecv never check in place, and that blank is not judged",
    },
    failure_lines=or_crash(_FAILURES + r"|Test timeout \([0-9]"),
    recognise=recognise,
    read=read,
)
