"""The table that one run of nccl-tests prints, from its settings to its footer."""

import re
from dataclasses import dataclass, field

from evidence.formats.benchmarks.nccl_report import (
    CHECKS,
    COLUMNS,
    NO_CLOSING_CHECK,
    PLACEMENTS,
    Job,
    Rank,
    doubt_unchecked,
    placed,
)
from evidence.formats.benchmarks.scanning import (
    CUT,
    Labels,
    add_cell,
    add_error,
    add_setting,
    is_cell,
    is_count,
    left_out,
    printed_time,
    reading,
)
from evidence.formats.reader import Collector
from evidence.outputs import CARD_NAME

_RANK = re.compile(
    r"# *Rank +([0-9]+) +(?:Group +([0-9]+) +)?(?:Pid +[0-9]+ +)?on +(\S+)"
    r"(?: +device +([0-9]+)(?: +\[([^\]]+)\](?: +(\w[\w -]{0,60})$)?)?)?"
)
_HEADER = re.compile(r"#? *(?:size +count|bytes +N) +type ")
_CHECK = re.compile(r"#? *Out of bounds values *: *[0-9]+ +(OK|FAILED)")
_AVERAGE = re.compile(r"#? *Avg bus bandwidth *: *(\S+) *(FAILED)?")
_FAILURE = re.compile(r"Test (?:NCCL |CUDA |HIP )?failure|Test timeout|Invalid number of GPUs")
# NCCL's messages start with a host's name or a date, and UCX's with the seconds since 1970.
_LIBRARY_LOG = re.compile(
    r":[0-9]+:[0-9]+ \[[0-9]+\] (?:\S+ )?NCCL [A-Z]{4}|[NR]CCL version "
    r"|\[(?:[0-9]{10}\.[0-9]+|[0-9]{4}-[0-9-]{5} [0-9:.]{8,18})\] "
)
_STAMP = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9:]{8}$")
_ROW_START = re.compile(r"[0-9] +[0-9]+ +(?:b?float|half|double|u?int|f8e)\w* +\w+ +-?[0-9]")
_CELL_BEFORE_HOST = re.compile(r"(?:N/A|-?[0-9]+(?:e[-+][0-9]{2})?)(?=[A-Za-z])")


@dataclass
class Table:
    """One invocation, from its settings to its footer."""

    found: Collector
    job: Job
    collective: str | None = None
    has_settings: bool = False
    has_rows: bool = False
    has_ended: bool = False
    has_failed: bool = False
    is_validating: bool = True
    has_checked_values: bool = False
    ranks: list[Rank] = field(default_factory=list)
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
            self.is_validating = validation[1] != "0"
            add_cell(self.found, "nccl.validation", validation[1], line=number, labels=self.labels)

    def take(self, line: str, number: int) -> None:
        if _FAILURE.search(line):
            self._fail(line, number)
        elif rank := _RANK.match(line):
            self.first_rank_line = self.first_rank_line if self.ranks else number
            self.ranks.append(Rank(rank[1], rank[2] or "0", rank[3], rank[4], rank[5]))
            self.groups.add(rank[2] or "0")
            self.hosts.add(rank[3])
            if rank[6]:
                add_setting(self.found, CARD_NAME, rank[6].strip())
        elif _HEADER.match(line):
            self._end_row()
            self._count_ranks()
            self.header = line.removeprefix("#").split()
        elif check := _CHECK.match(line):
            self._end_row()
            self.has_ended = True
            self._status("pass" if check[1] == "OK" else "fail", number)
            if check[1] == "OK" and not (self.is_validating and self.has_checked_values):
                doubt_unchecked(self.found, number, self.labels)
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
        elif not self._take_cells(self._without_library_log(line), number):
            if not line.startswith("#") and _ROW_START.search(line):
                left_out(self.found, number, "the row is mixed with another message")
        elif (stamp := _STAMP.search(line[-19:])) and (time := printed_time(stamp[0])):
            self.job.times.append(time)

    def close(self) -> None:
        self._end_row()
        self.job.hosts |= dict.fromkeys(rank.host for rank in self.ranks if rank.host)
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
            ranks, self.ranks = self.ranks, []
            count = len({rank.number for rank in ranks})
            self.found.add("nccl.ranks", count, line=self.first_rank_line, labels=self.labels)
            self.job.add_ranks(ranks, self.found, self.first_rank_line, self.labels)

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

    def _take_cells(self, tokens: list[str], number: int) -> bool:
        """Whether the tokens start a row, or go on with one."""
        if len(tokens) > 2 and is_count(tokens[0]) and is_count(tokens[1]) and _is_word(tokens[2]):
            self._end_row()
            self._count_ranks()
            self.row = [(token, number) for token in tokens]
        elif self.row and len(tokens) > 3 and all(map(is_cell, tokens[:4])):
            self.row += [(token, number) for token in tokens]
        else:
            return False
        return True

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
        if sum(is_cell(cell) for cell, _ in cells[len(names) :]) > 3:
            left_out(self.found, cells[-1][1], "its figures belong to no row")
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
            self.has_checked_values |= metric in CHECKS and reading(cell) is not None
            add_cell(
                self.found,
                metric,
                cell,
                unit,
                line=number,
                labels=placed(metric, reading(cell), placement, labels),
            )

    def _figure_names(self, cells: list[str]) -> list[str]:
        if self.header:
            return [name for name in self.header[3:] if name not in ("redop", "op", "root")]
        # A deviation is printed with one digit and an exponent, as in 2e-07 and 0e+00.
        is_deviation = any(re.fullmatch(r"[0-9]e(?:-[0-9]+|\+00)", cell) for cell in cells[3:8:4])
        return ["time", "algbw", "busbw", "error" if is_deviation else "#wrong"] * 2


def _is_word(token: str) -> bool:
    return token[0].isalpha() and token.isalnum() and not is_cell(token)
