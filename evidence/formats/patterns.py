"""A plan's line patterns, which turn a workload's own log into observations."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

import numpy as np
import re2

from evidence.errors import UnreadableOutput
from evidence.formats import limits
from evidence.formats.reader import Collector, cut_message
from evidence.formats.tables import problems
from evidence.formats.tables.cells import Unclear, cell_value
from evidence.formats.text import Text
from evidence.formats.times import parse_time

FORMAT_ID = "pattern"
#: RE2's time is the text's length times, at worst, this many steps.
_PROGRAM_STEPS = 5_000


@dataclass(frozen=True)
class LinePattern:
    """Each line that matches `pattern` (RE2 syntax) is an observation of `metric`.

    The group named `value` is required, except for an event. `time` and `unit` are optional, and
    every other named group is a label.
    Raises ValueError for a pattern that cannot be used.
    """

    pattern: str
    metric: str
    unit: str | None = None
    event: bool = False
    #: Events count in any file, and these are the files whose silence does. Values are read
    #: only from these, if there are any.
    files: tuple[str, ...] = ()
    #: The file that is being read is one of them.
    is_in_named_file: bool = False

    def in_file(self, path: str) -> "LinePattern":
        """`train.log.gz` is `train.log`, and a name fits in any folder."""
        steps = path.lower().split("/")
        tails = {"/".join(steps[start:]) for start in range(len(steps))}
        tails |= {re.sub(r"\.(gz|bz2|xz|zst)$", "", tail) for tail in tails}
        fits = any(fnmatchcase(tail, name.lower()) for tail in tails for name in self.files)
        return self if fits == self.is_in_named_file else replace(self, is_in_named_file=fits)

    def __post_init__(self) -> None:
        if not self.metric.strip():
            raise ValueError("The pattern needs a metric to report.")
        if len(self.pattern) > limits.PATTERN_CHARACTERS:
            raise ValueError(f"The pattern is longer than {limits.PATTERN_CHARACTERS} characters.")
        try:
            compiled = _compiled(self.pattern)
        except (re2.error, UnicodeError) as error:
            cause = error.args[0]
            cause = cause.decode(errors="replace") if isinstance(cause, bytes) else cause
            raise ValueError(
                f"The pattern is not valid ({cause}). It uses RE2 syntax, which has no "
                "look-ahead, look-behind or back-references."
            ) from None
        if compiled.programsize > _PROGRAM_STEPS:
            raise ValueError("The pattern is too complex. Use smaller repeat counts.")
        if "value" not in compiled.groupindex and not self.event:
            raise ValueError(
                "The pattern needs a group named value, such as (?P<value>[0-9.]+), "
                "around the figure to report, or `event: true` if its lines are to be counted."
            )
        if compiled.search(""):
            raise ValueError("The pattern matches an empty line, and so would match every line.")


def read(pattern: LinePattern, views: Sequence[Text], reported: set[int], found: Collector) -> None:
    """Collect the matches, except on the lines in `reported`.

    `views` are the same lines with fewer and fewer prefixes; the first that matches counts.
    """
    if pattern.files and not (pattern.event or pattern.is_in_named_file):
        return
    unfinished = _unfinished_line(views[0])
    metric = pattern.metric.strip().lower()
    for number, line, match in _matches(pattern, views):
        if number in reported:
            continue
        groups = match.groupdict()
        ends = [match.end(index) for index in match.re.groupindex.values()]
        if number == unfinished and ends and len(line.rstrip(".,eE+-")) <= max(ends):
            found.cut_off(cut_message(number))
            continue
        written, unit, time = (groups.pop(name, None) for name in ("value", "unit", "time"))
        try:
            if pattern.event and not written:
                written = "true"
            value, unit = cell_value(written or "", metric, unit or pattern.unit)
            moment = parse_time(time) if time else None
        except (Unclear, ValueError) as error:
            raise UnreadableOutput(
                f"Line {number}, pattern for {pattern.metric}: {error}"
            ) from None
        labels = {name: text or None for name, text in groups.items()}
        found.add(metric, value, unit, line=number, time=moment, labels=labels)
    if metric == problems.LOSS:
        for batch in found.batches():
            if batch.metric == metric and batch.values.dtype == np.float64:
                problems.report_lost_loss(batch.values, batch.lines, np.isnan(batch.values), found)


def _matches(pattern: LinePattern, views: Sequence[Text]) -> Iterator[tuple[int, str, Any]]:
    compiled = _compiled(pattern.pattern)
    for blocks in zip(*(view.blocks() for view in views), strict=True):
        matched: dict[int, tuple[str, Any]] = {}
        for text in dict.fromkeys(block.text for block in blocks):
            for row, line in _candidates(pattern.pattern, text):
                if row not in matched and (match := compiled.search(line)):
                    matched[row] = (line, match)
        for row in sorted(matched):
            yield blocks[0].numbers[row], *matched[row]


def _candidates(pattern: str, text: str) -> Iterator[tuple[int, str]]:
    """The lines worth a search of their own: one search of the block skips all the others."""
    scout = _compiled(pattern, whole_block=True)
    data = text.encode()
    start = row = 0
    while start < len(data) and (match := scout.search(data, start)):
        begin = data.rfind(b"\n", 0, match.start()) + 1
        end = data.find(b"\n", match.start())
        if end < 0:
            return
        row += data.count(b"\n", start, begin)
        yield row, data[begin:end].decode()
        start, row = end + 1, row + 1


def _unfinished_line(text: Text) -> int | None:
    return None if text.terminated else max(block.numbers[-1] for block in text.blocks())


@lru_cache(maxsize=256)
def _compiled(pattern: str, *, whole_block: bool = False) -> Any:
    options = re2.Options()
    options.log_errors = False
    if not whole_block:
        return re2.compile(pattern, options)
    options.never_nl = True
    # In a block, \A and \z would mean its ends and not the line's.
    anchored = "\\A" in pattern or "\\z" in pattern
    return re2.compile(b"(?m)^" if anchored else f"(?m){pattern}".encode(), options)
