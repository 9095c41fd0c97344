"""Hands each output of a text to its readers and to the plan's patterns."""

import hashlib
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from evidence.errors import UnknownFormat
from evidence.formats import catalog, patterns, transcripts
from evidence.formats.benchmarks.scanning import scan
from evidence.formats.findings import Findings
from evidence.formats.parts import Part, by_rank
from evidence.formats.patterns import LinePattern
from evidence.formats.reader import Collector, Format
from evidence.formats.recognition import recognise
from evidence.formats.spool import Spool
from evidence.formats.text import Text
from evidence.observations import Batch
from evidence.outputs import Coverage, Ending, OutputKind, ToolOutput

_UNKNOWN = "No reader recognises this text."
_ADVICE = (
    "`rackproof formats` lists the tools that are read; other figures can come as a table with "
    "the columns metric and value."
)


@dataclass(frozen=True)
class SectionReader:
    """Reads one file, member or sheet into `findings`."""

    findings: Findings
    spool: Spool
    member: str | None
    #: The reader that a person chose.
    format: Format | None
    patterns: Sequence[LinePattern]
    #: The tools whose standard error an unknown text may be.
    errors_of: Sequence[Format]

    def read(self, parts: Sequence[Part]) -> None:
        for part in map(replace, parts):  # a copy, so that what it caches goes with it
            self.findings.count_parts(len(part.nodes) or 1)
            place = (self._place(part) or "Other lines") if len(parts) > 1 else self.member
            first = len(self.findings.sections)
            is_known = True
            with self.findings.apart(place):
                is_known = self._read_tasks(part, place)
            with self.findings.apart(place):
                self._apply_patterns(part, place, self.findings.sections[first:])
                if not is_known:
                    self._read_errors(part, place)
                if not is_known and len(self.findings.sections) == first:
                    raise UnknownFormat(_UNKNOWN if place else f"{_UNKNOWN} {_ADVICE}")

    def _read_tasks(self, part: Part, place: str | None) -> bool:
        formats = self._formats(part)
        is_one_report = not formats or any(f.id in catalog.ONE_REPORT_PER_JOB for f in formats)
        tasks = [part] if is_one_report else by_rank(part, self.spool)
        if len(tasks) == 1:
            self._read_output(formats, part, place)
            return bool(formats)
        self.findings.count_parts(len(tasks))
        for task in tasks:
            with self.findings.apart(self._place(task)):
                if formats := self._formats(task):
                    self._read_output(formats, task, self._place(task))
                elif not self._read_errors(task, self._place(task)):
                    raise UnknownFormat(_UNKNOWN)
        return True

    def _read_errors(self, part: Part, place: str | None) -> bool:
        """Keep the failures that an unknown text reports, and say whether it has any."""
        first = len(self.findings.sections)
        for format in self.errors_of:
            found = Collector()
            # Only whole messages are wanted, so a number at the very end is no cut.
            deque(scan(Text(part.bare.blocks), found, format.failure_lines), maxlen=0)
            if batches := found.batches():
                output = ToolOutput(
                    format.id, format.kind, batches, _observed(found), _digest(part)
                )
                self._keep(output, found, part, place)
        return len(self.findings.sections) > first

    def _read_output(self, formats: Sequence[Format], part: Part, place: str | None) -> None:
        first = len(self.findings.sections)
        for format in formats:
            with self.findings.apart(place, format.id):
                found = Collector()
                # TRANSITION: drop the fallback once every reader returns its coverage.
                coverage = format.read(part.text_for(format), found) or _observed(found)
                if part.cut:
                    found.cut_off(part.cut)
                batches = found.batches()
                section = ToolOutput(format.id, format.kind, batches, coverage, _digest(part))
                if format is formats[0]:
                    watches = self._watches(format, batches, found, part)
                    self._keep(replace(section, watches=watches), found, part, place)
                # Another tool's output in the same text adds what the first reader left.
                elif batches := _unreported(batches, self.findings.sections[first:]):
                    found.warn(
                        f"It holds {formats[0].id} and {format.id} output with no prompt between "
                        "them. Check what was read, or save each in a file of its own."
                    )
                    self._keep(replace(section, batches=batches), found, part, place)

    def _watches(
        self, format: Format, batches: tuple[Batch, ...], found: Collector, part: Part
    ) -> frozenset[str]:
        if not format.watches and not any(map(len, batches)):
            how = "read" if self.format else "recognised"
            found.warn(f"It was {how} as {format.id}, but holds no results.")
        is_filtered = transcripts.is_filtered(part.written.command)
        if format.watches and (is_filtered or found.is_cut_off):
            why = "The command filters the log" if is_filtered else "The log is cut off"
            found.warn(f"{why}, so it cannot show that an event did not happen.")
            return frozenset()
        return format.watches

    def _apply_patterns(self, part: Part, place: str | None, sections: list[ToolOutput]) -> None:
        found = Collector()
        batches = [batch for section in sections for batch in section.batches]
        for pattern in dict.fromkeys(self.patterns):
            reported = _lines_of(pattern.metric, (*batches, *found.batches()))
            views = (part.written, part.timed, part.bare)
            patterns.read(pattern, views, set(reported.tolist()), found)
        if found.is_cut_off or found.batches():
            if part.cut:
                found.cut_off(part.cut)
            section = ToolOutput(
                patterns.FORMAT_ID,
                OutputKind.TABLE,
                found.batches(),
                _observed(found),
                _digest(part),
            )
            self._keep(section, found, part, place)

    def _keep(self, section: ToolOutput, found: Collector, part: Part, place: str | None) -> None:
        for warning in found.warnings:
            self.findings.warn(place, warning)
        if found.is_cut_off:
            section = replace(section, coverage=replace(section.coverage, ending=Ending.CUT))
        section = replace(section, member=self.member, settings=found.settings)
        nodes: list[str | None] = [*part.nodes] or [None]
        for node in nodes:
            batches = tuple(_labelled(batch, node, part.rank) for batch in section.batches)
            self.findings.add(replace(section, batches=batches, node=node))

    def _formats(self, part: Part) -> list[Format]:
        return [self.format] if self.format else recognise(part)

    def _place(self, part: Part) -> str | None:
        return ", ".join(filter(None, [self.member, part.place])) or None


def _observed(found: Collector) -> Coverage:
    """The coverage of an output that says nothing of itself beside its observations."""
    return Coverage(
        hosts=found.hosts(),
        cards=found.cards(),
        span=found.span(),
        ending=found.ending(has_closing=False),
        problems=found.problems(),
    )


def _digest(part: Part) -> str:
    return hashlib.sha256(part.bare.head.strip().encode(errors="replace")).hexdigest()


def _lines_of(metric: str, batches: Iterable[Batch]) -> NDArray[np.int64]:
    lines = (batch.lines for batch in batches if batch.metric == metric)
    return np.concatenate([np.empty(0, np.int64), *lines])


def _unreported(batches: Iterable[Batch], sections: Sequence[ToolOutput]) -> tuple[Batch, ...]:
    """The batches, less those that repeat a metric from lines that `sections` took it from."""
    earlier = [batch for section in sections for batch in section.batches]
    return tuple(
        batch
        for batch in batches
        if not np.isin(batch.lines, _lines_of(batch.metric, earlier)).all()
    )


def _labelled(batch: Batch, node: str | None, rank: str | None) -> Batch:
    """The batch with its host and task. A node that the tool itself names stands."""
    added = {name: text for name, text in (("node", node), ("rank", rank)) if text}
    return replace(batch, labels={**added, **batch.labels}) if added else batch
