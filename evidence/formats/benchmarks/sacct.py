"""Slurm's sacct, in fixed-width columns, delimited by `-p` and `-P`, or as JSON."""

import re

from evidence.formats.benchmarks import sacct_json
from evidence.formats.benchmarks.scanning import left_out, printed_time
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text, flagged_lines
from evidence.outputs import Coverage, OutputKind, Span

_JOB_ID = re.compile(r"[0-9][\w.+\[\]%,-]*")
_TIME = re.compile(r"\d{4}-(0\d|1[0-2])-([0-2]\d|3[01])T[0-2]\d:[0-5]\d:[0-5]\d")
_EXIT_CODE = re.compile(r"[0-9]+:[0-9]+")
_STATE = re.compile(r"([A-Z_]{2,})(?:(\+)| by [0-9]*\+?| b?y?\+)?")
_STATES = (
    "BOOT_FAIL", "CANCELLED", "COMPLETED", "COMPLETING", "CONFIGURING", "DEADLINE", "FAILED",
    "NODE_FAIL", "OUT_OF_MEMORY", "PENDING", "PREEMPTED", "REQUEUED", "RESIZING", "REVOKED",
    "RUNNING", "SUSPENDED", "TIMEOUT",
)  # fmt: skip


def recognise(head: str) -> Match:
    has_header = "JobID" in head and any(_headings(line) for line in head.split("\n"))
    return Match.CERTAIN if has_header or sacct_json.is_json(head) else Match.NO


def _headings(line: str) -> list[str]:
    """The names of the columns, if the line is sacct's header."""
    if "JobID" not in line:
        return []
    names = _split(line, _delimiter(line))
    has_outcome = "State" in names or "ExitCode" in names
    return names if has_outcome and ("JobID" in names or "JobIDRaw" in names) else []


def _delimiter(header: str) -> str | None:
    """`--delimiter` replaces the bar."""
    return next((mark for mark in "|;,\t" if mark in header), None)


def _split(line: str, delimiter: str | None) -> list[str]:
    return line.strip(" ").split(delimiter)


def read(text: Text, found: Collector) -> Coverage:
    if is_json := sacct_json.is_json(text.head):
        sacct_json.read(text, found)
    else:
        _read_table(text, found)
    # The jobs' nodes are what the report is about, not where it was made.
    return Coverage(
        hosts=(),
        cards=(),
        span=_span(found),
        ending=found.ending(has_closing=is_json),
        problems=found.problems(),
    )


def _span(found: Collector) -> Span | None:
    """From the first job's start to the last one's end. A job that still runs leaves it open."""
    starts, ends = (
        [value for batch in found.batches() if batch.metric == metric for value in batch.values]
        for metric in ("job.start", "job.end")
    )
    if not ends or len(starts) != len(ends):
        return None
    # Times in one layout sort as text.
    first, last = printed_time(min(starts)), printed_time(max(ends))
    return Span(first, last) if first and last else None


def _read_table(text: Text, found: Collector) -> None:
    headings: list[str] = []
    delimiter = None
    spans: list[tuple[int, int]] = []
    for number, line, is_open in flagged_lines(text):
        if names := _headings(line):
            headings, spans, delimiter = names, [], _delimiter(line)
        elif headings and "--" in line and not line.strip("- "):
            spans = [rule.span() for rule in re.finditer(r"-+", line)]
        elif headings and line.strip():
            cells = _fixed_cells(line, spans) if spans else _cells(line, headings, delimiter)
            if len(cells) != len(headings):
                left_out(found, number, "it does not have the header's columns")
                continue
            row = dict(zip(headings, cells, strict=True))
            if is_open and not (spans and len(line.encode()) >= spans[-1][1]):
                _drop_last_cell(row, number, found)
            _add_job(row, number, found)


def _fixed_cells(line: str, spans: list[tuple[int, int]]) -> list[str]:
    # sacct pads to a width in bytes.
    raw = line.encode()
    return [raw[start:end].decode(errors="replace").strip() for start, end in spans]


def _cells(line: str, headings: list[str], delimiter: str | None) -> list[str]:
    cells = _split(line, delimiter)
    surplus = len(cells) - len(headings)
    if surplus > 0 and "JobName" in headings and delimiter:
        # sacct does not quote a delimiter inside a job's name.
        name = headings.index("JobName")
        cells[name : name + surplus + 1] = [delimiter.join(cells[name : name + surplus + 1])]
    return cells


def _drop_last_cell(row: dict[str, str], number: int, found: Collector) -> None:
    """Forget the cell in which the file stops, unless it is plainly whole."""
    last = next((heading for heading in reversed(row) if row[heading]), "")
    if "" not in row and not (last == "State" and row[last] in _STATES):
        row.pop(last, None)
        # What looked like further cells may have been the rest of the name.
        row.pop("JobName", None)
        found.cut_off(f"Line {number} ends the file in a cell that may be incomplete.")


def _add_job(row: dict[str, str], number: int, found: Collector) -> None:
    job = row.get("JobID") or row.get("JobIDRaw") or ""
    state, exit_code = _state(row.get("State", "")), row.get("ExitCode", "")
    is_garbled = (row.get("State") and not state) or (
        exit_code and not _EXIT_CODE.fullmatch(exit_code)
    )
    if is_garbled or not _JOB_ID.fullmatch(job):
        left_out(found, number, "it is not a job's record")
        return
    fields = {"job.state": state, "job.exit_code": exit_code, "job.name": row.get("JobName")}
    # A narrow column cuts a long list of nodes with `+`.
    fields["job.nodes"] = (
        None if "+" in (nodes := row.get("NodeList", "")) or " " in nodes else nodes
    )
    fields |= {
        f"job.{key.lower()}": row[key]
        for key in ("Start", "End")
        if _TIME.fullmatch(row.get(key, ""))
    }
    for metric, value in fields.items():
        if value:
            found.add(metric, value, line=number, labels={"job": job})


def _state(cell: str) -> str | None:
    """Slurm's word for the state, completed where a narrow column cut it with `+`."""
    if not (state := _STATE.fullmatch(cell)):
        return None
    completions = [word for word in _STATES if word.startswith(state[1])]
    if not state[2]:
        return state[1]
    return completions[0] if len(completions) == 1 else cell


FORMAT = Format(
    id="sacct",
    title="Slurm accounting (sacct)",
    command="sacct -P -j JOB -o JobID,JobName,State,ExitCode,NodeList,Start,End",
    kind=OutputKind.REPORT,
    metrics=("job.state", "job.exit_code", "job.name", "job.nodes", "job.start", "job.end"),
    recognise=recognise,
    read=read,
)
