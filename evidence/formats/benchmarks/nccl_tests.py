"""nccl-tests and rccl-tests: the printed table, and the JSON that `-J` writes."""

import re
from dataclasses import dataclass, field

from evidence.formats.benchmarks.nccl_report import (
    COLUMNS,
    NO_CLOSING_CHECK,
    PLACEMENTS,
    collective_of,
    read_report,
    warn_of_groups,
)
from evidence.formats.benchmarks.scanning import (
    CUT,
    TOOL_ERROR,
    Labels,
    add_cell,
    add_error,
    is_cell,
    is_count,
    left_out,
    scan,
)
from evidence.formats.json_lines import documents
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text

_SETTINGS = re.compile(r"(?:# )?nThread [0-9]+ nGpus [0-9]+")
_STARTING = re.compile(r"# *Collective test starting: (\S+)")
_RANK = re.compile(r"# *Rank +([0-9]+) +(?:Group +([0-9]+) +)?(?:Pid +[0-9]+ +)?on +(\S+)")
_HEADER = re.compile(r"#? *(?:size +count|bytes +N) +type ")
_CHECK = re.compile(r"#? *Out of bounds values *: *[0-9]+ +(OK|FAILED)")
_AVERAGE = re.compile(r"#? *Avg bus bandwidth *: *(\S+) *(FAILED)?")
_FAILURE = re.compile(r"Test (?:NCCL |CUDA |HIP )?failure|Test timeout|Invalid number of GPUs")
_LIBRARY_LOG = re.compile(r":[0-9]+:[0-9]+ \[[0-9]+\] (?:\S+ )?NCCL [A-Z]{4}|[NR]CCL version ")
_CELL_BEFORE_HOST = re.compile(r"(?:N/A|-?[0-9]+(?:e[-+][0-9]{2})?)(?=[A-Za-z])")
_BARE_ROW = re.compile(
    r"^ *[0-9]+ +[0-9]+ +(?:b?float|half|double|u?int|f8e)\w* +(?:[a-z]+ +)?(?:-?[0-9]+ +)?"
    r"(?:[0-9.e+]+ +[0-9.]+ +[0-9.]+ +(?:N/A|[-0-9.e+]+)(?: +|$)){2}",
    re.MULTILINE,
)


def recognise(head: str) -> Match:
    if _is_json(head) or _SETTINGS.search(head) or "# Collective test starting: " in head:
        return Match.CERTAIN
    if "busbw" in head and re.search(r"time +algbw +busbw +(?:#wrong|error|res)", head):
        return Match.CERTAIN
    if "Avg bus bandwidth " in head or "Test NCCL failure" in head or _BARE_ROW.search(head):
        return Match.LIKELY
    return Match.NO


def _is_json(head: str) -> bool:
    return '"nccl_version"' in head and '"args"' in head


def read(text: Text, found: Collector) -> None:
    if any('"nccl_version"' in line for _, line in text.lines()):
        for document in documents(text, found):
            read_report(document, found)
    # Only recent releases name their collective, but the command at the prompt may.
    programs = set(re.findall(r"\b[a-z_]{1,40}_perf(?=\b|_mpi)", text.command or ""))
    typed = collective_of(programs.pop()) if len(programs) == 1 else None
    run = _Run(found, typed)
    for number, raw in scan(text, found):
        line = raw.strip()
        if starting := _STARTING.match(line):
            run.close()
            run = _Run(found, collective_of(starting[1]))
        elif _SETTINGS.match(line):
            if run.has_settings or run.has_rows:
                run.close()
                run = _Run(found, typed)
            run.take_settings(line, number)
        elif not line.startswith(("{", '"')):
            run.take(line, number)
    run.close()


@dataclass
class _Run:
    """One invocation, from its settings to its footer."""

    found: Collector
    collective: str | None = None
    has_settings: bool = False
    has_rows: bool = False
    has_ended: bool = False
    has_failed: bool = False
    ranks: set[str] = field(default_factory=set)
    first_rank_line: int = 0
    groups: set[str] = field(default_factory=set)
    hosts: set[str] = field(default_factory=set)
    header: list[str] = field(default_factory=list)
    placements: tuple[str, ...] = PLACEMENTS
    #: The row so far, with each cell's line: the library's log can break a row into pieces.
    row: list[tuple[str, int]] = field(default_factory=list)

    @property
    def labels(self) -> Labels:
        groups = len(self.groups) if len(self.groups) > 1 else None
        return {"collective": self.collective, "groups": groups}

    def take_settings(self, line: str, number: int) -> None:
        self.has_settings = True
        if validation := re.search(r"validation: (\S+)", line):
            add_cell(self.found, "nccl.validation", validation[1], line=number, labels=self.labels)

    def take(self, line: str, number: int) -> None:
        if _FAILURE.search(line):
            self._fail(line, number)
        elif rank := _RANK.match(line):
            self.first_rank_line = self.first_rank_line if self.ranks else number
            self.ranks.add(rank[1])
            self.groups.add(rank[2] or "0")
            self.hosts.add(rank[3])
        elif _HEADER.match(line):
            self._end_row()
            self._count_ranks()
            self.header = line.removeprefix("#").split()
        elif check := _CHECK.match(line):
            self._end_row()
            self.has_ended = True
            self._status("pass" if check[1] == "OK" else "fail", number)
        elif average := _AVERAGE.match(line):
            add_cell(
                self.found, "nccl.avg_busbw", average[1], "GB/s", line=number, labels=self.labels
            )
            if average[2]:
                self._status("fail", number)
        elif line.startswith("# error: "):
            # The library's last error, printed after a footer that may say OK.
            add_error(self.found, line, number, self.labels)
        elif line.startswith("# Reducing maxBytes"):
            self.found.warn("The largest message size was reduced for lack of memory.")
        elif line.startswith("#") and "-place" in line:
            self.placements = tuple(p for p in PLACEMENTS if p.replace("_", "-") in line)
        else:
            self._take_cells(self._without_library_log(line), number)

    def close(self) -> None:
        self._end_row()
        if (self.has_settings or self.has_rows) and not (self.has_ended or self.has_failed):
            self.found.cut_off(NO_CLOSING_CHECK)

    def _status(self, status: str, number: int) -> None:
        self.found.add("nccl.status", status, line=number, labels=self.labels)

    def _fail(self, line: str, number: int) -> None:
        add_error(self.found, line, number, self.labels)
        if not self.has_failed:
            self.has_failed = True
            self._count_ranks()
            self._status("fail", number)

    def _count_ranks(self) -> None:
        """Called once something follows the list of ranks, so that a cut list is never counted."""
        if self.ranks:
            ranks, self.ranks = len(self.ranks), set()
            self.found.add("nccl.ranks", ranks, line=self.first_rank_line, labels=self.labels)
            warn_of_groups(self.found, len(self.groups))

    def _without_library_log(self, line: str) -> list[str]:
        log = _LIBRARY_LOG.search(line)
        tokens = line[: log.start() if log else None].split()
        if log and tokens and log[0].startswith(":"):
            # The host's name follows the last cell without a space.
            joined = tokens.pop()
            splits = (
                joined[:at] for at in range(min(len(joined), 16)) if joined[at:] in self.hosts
            )
            guess = _CELL_BEFORE_HOST.match(joined)
            if cell := next(splits, guess[0] if guess else ""):
                tokens.append(cell)
        return tokens

    def _take_cells(self, tokens: list[str], number: int) -> None:
        if len(tokens) > 2 and is_count(tokens[0]) and is_count(tokens[1]) and _is_word(tokens[2]):
            self._end_row()
            self._count_ranks()
            self.row = [(token, number) for token in tokens]
        elif self.row and len(tokens) > 3 and all(map(is_cell, tokens[:4])):
            self.row += [(token, number) for token in tokens]

    def _end_row(self) -> None:
        row, self.row = self.row, []
        if not row:
            return
        (size, first_line), _, (datatype, _), *cells = row
        redop = cells.pop(0)[0] if cells and _is_word(cells[0][0]) else None
        # Without a header: a time of under five digits is always printed with decimals.
        is_root = bool(cells and re.fullmatch(r"-?[0-9]{1,4}", cells[0][0]))
        if "root" in self.header or (is_root and not self.header):
            cells = cells[1:]
        placements, placement = iter(self.placements), None
        labels = {**self.labels, "size": size, "datatype": datatype, "redop": redop}
        names = self._figure_names([cell for cell, _ in cells])
        for position, name in enumerate(names):
            cell, number = cells[position] if position < len(cells) else ("", first_line)
            if name in ("time", "cputime"):
                placement = next(placements, None)
            if name not in COLUMNS or cell == CUT:
                continue
            if not is_cell(cell):
                left_out(self.found, number, f"from its {name} on, the row is missing or garbled")
                return
            metric, unit = COLUMNS[name]
            unit = "ms" if unit == "us" and self.header[:1] == ["bytes"] else unit
            self.has_rows = True
            add_cell(
                self.found,
                metric,
                cell,
                unit,
                line=number,
                labels=labels | {"placement": placement},
            )

    def _figure_names(self, cells: list[str]) -> list[str]:
        if self.header:
            return [name for name in self.header[3:] if name not in ("redop", "op", "root")]
        # A deviation is printed with one digit and an exponent, as in 2e-07 and 0e+00.
        is_deviation = any(re.fullmatch(r"[0-9]e(?:-[0-9]+|\+00)", cell) for cell in cells[3:8:4])
        return ["time", "algbw", "busbw", "error" if is_deviation else "#wrong"] * 2


def _is_word(token: str) -> bool:
    return token[0].isalpha() and token.isalnum() and not is_cell(token)


FORMAT = Format(
    id="nccl-tests",
    title="nccl-tests and rccl-tests",
    command="all_reduce_perf -b 8 -e 8G -f 2 -g 8",
    metrics={
        "nccl.busbw": "Bus bandwidth, by size and placement (GB/s)",
        "nccl.algbw": "Algorithm bandwidth, by size and placement (GB/s)",
        "nccl.avg_busbw": "Bus bandwidth averaged over all sizes, far below the peak (GB/s)",
        "nccl.time": "Time of one operation (us; ms in releases before 2019)",
        "nccl.cpu_time": "CPU time of one operation, printed instead with `-C 1` (us)",
        "nccl.wrong": "Wrong elements; unavailable if they were not checked",
        "nccl.max_error": "Largest numeric deviation, in older releases",
        "nccl.ranks": "Ranks that took part",
        "nccl.validation": "How many times the values were checked; with 0 the tool still says OK",
        "nccl.status": "The tool's closing check, or fail if it aborted",
        **TOOL_ERROR,
    },
    recognise=recognise,
    read=read,
)
