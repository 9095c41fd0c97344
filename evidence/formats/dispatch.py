"""Hands each output of a text to its readers and to the plan's patterns."""

import hashlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from evidence.cards import CARD_LABELS, Card
from evidence.errors import UnknownFormat
from evidence.formats import catalog, commands, limits, patterns, prefixes, transcripts
from evidence.formats.benchmarks.scanning import scan
from evidence.formats.findings import Findings
from evidence.formats.parts import Part, by_rank
from evidence.formats.patterns import LinePattern
from evidence.formats.reader import Collector, Format
from evidence.formats.recognition import recognise, recognise_later, recognise_stretch
from evidence.formats.spool import Spool
from evidence.formats.tables import problems
from evidence.formats.text import Text
from evidence.observations import Batch
from evidence.outputs import Coverage, Ending, NamedCard, OutputKind, Span, ToolOutput

_UNKNOWN = "No reader recognises this text."
_ADVICE = (
    "`rackproof formats` lists the tools that are read; other figures can come as a table with "
    "the columns metric and value."
)


@dataclass(frozen=True)
class Dispatcher:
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
            first = len(self.findings.outputs)
            self.findings.hosts = part.hosts
            is_known = True
            with self.findings.apart(place):
                is_known = self._read_tasks(part, place)
            with self.findings.apart(place):
                self._apply_patterns(part, place, self.findings.outputs[first:])
                if not is_known:
                    self._read_errors(part, place)
                if not is_known and len(self.findings.outputs) == first:
                    raise UnknownFormat(_UNKNOWN if place else f"{_UNKNOWN} {_ADVICE}")
        self.findings.hosts = ()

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
        first = len(self.findings.outputs)
        for format in self.errors_of:
            found = Collector()
            # Only whole messages are wanted, so a number at the very end is no cut.
            deque(scan(Text(part.bare.blocks), found, format.failure_lines), maxlen=0)
            if batches := found.batches():
                output = ToolOutput(
                    format.id, format.kind, batches, problems.coverage(found), _digest(part)
                )
                self._keep(output, found, part, place)
        return len(self.findings.outputs) > first

    def _read_output(self, formats: Sequence[Format], part: Part, place: str | None) -> None:
        first = len(self.findings.outputs)
        remarks = self.findings.count_remarks()
        for format in formats:
            self._read_as(format, formats[0], part, place, first)
        if not formats or self.format:
            return
        # A table's reader remarks on each line that is no row, and tables are the largest files.
        if formats[0].id in catalog.TABLES and self.findings.count_remarks() == remarks:
            return
        tried = list(formats)
        for format in recognise_later(part):
            if format not in tried:
                tried.append(format)
                self._read_as(format, formats[0], part, place, first)
        # Some outputs are told only by how they start, or by most of their lines.
        for after, before in _unread_stretches(self.findings.outputs[first:]):
            stretch = replace(part, written=part.timed.between(after, before), unhosted=None)
            if stretch.written.head.strip().count("\n"):
                for format in recognise_stretch(stretch.written):
                    if format not in tried:
                        self._read_as(format, formats[0], stretch, place, first)
        for format in catalog.FORMATS.values():
            if format is not formats[0] and format.find_log:
                self._read_log_within(format, format.find_log(part.timed), part, place, first)

    def _read_log_within(
        self,
        format: Format,
        around: tuple[int, int] | None,
        part: Part,
        place: str | None,
        first: int,
    ) -> None:
        """A log among other output shows what did not happen, as it would in a file of its own."""
        if around is None:
            return
        log = replace(part, written=part.timed.between(*around), unhosted=None)
        with self.findings.apart(place, format.id):
            found = Collector()
            coverage = format.read(log.text_for(format), found)
            if part.cut:
                found.cut_off(part.cut)
            batches = _unreported(found.batches(), self.findings.outputs[first:])
            watches = self._watches(format, batches, found, part)
            output = ToolOutput(format.id, format.kind, batches, coverage, _digest(log), watches)
            self._keep(output, found, log, place)

    def _read_as(
        self, format: Format, surest: Format, part: Part, place: str | None, first: int
    ) -> None:
        """`first` is where this part's outputs start among the findings."""
        with self.findings.apart(place, format.id):
            found = Collector()
            coverage = format.read(part.text_for(format), found)
            if part.cut:
                found.cut_off(part.cut)
            batches = found.batches()
            output = ToolOutput(format.id, format.kind, batches, coverage, _digest(part))
            if format is surest:
                watches = self._watches(format, batches, found, part)
                self._keep(replace(output, watches=watches), found, part, place)
            # Another tool's output in the same text adds what the first reader left.
            elif batches := _unreported(batches, self.findings.outputs[first:]):
                found.warn(
                    f"It holds {surest.id} and {format.id} output with no prompt between "
                    "them. Check what was read, or save each in a file of its own."
                )
                self._keep(replace(output, batches=batches), found, part, place)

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

    def _apply_patterns(self, part: Part, place: str | None, outputs: list[ToolOutput]) -> None:
        found = Collector()
        batches = [batch for output in outputs for batch in output.batches]
        own = [one.in_file(self.member) if self.member else one for one in self.patterns]
        watches = {one.metric.strip().lower() for one in own if one.event and one.is_in_named_file}
        if transcripts.is_filtered(part.written.command) or not part.bare.head.strip():
            watches = set()
        for pattern in dict.fromkeys(own):
            reported = _lines_of(pattern.metric.strip().lower(), (*batches, *found.batches()))
            views = (part.written, part.timed, part.bare)
            patterns.read(pattern, views, set(reported.tolist()), found)
        if found.is_cut_off or found.batches() or watches:
            if part.cut:
                found.cut_off(part.cut)
            output = ToolOutput(
                patterns.FORMAT_ID,
                OutputKind.TABLE,
                found.batches(),
                problems.coverage(found),
                _digest(part),
                frozenset(watches),
            )
            self._keep(output, found, part, place)

    def _keep(self, output: ToolOutput, found: Collector, part: Part, place: str | None) -> None:
        for warning in found.warnings:
            self.findings.warn(place, warning)
        if found.is_cut_off:
            output = replace(output, coverage=replace(output.coverage, ending=Ending.CUT))
        output = replace(output, coverage=_with_surroundings(output, part))
        output = replace(output, member=self.member, settings=found.settings, typed_on=part.host)
        output = _on_its_card(replace(output, heading=part.heading), part)
        nodes: list[str | None] = [*part.nodes] or [None]
        for node in nodes:
            batches = tuple(_labelled(batch, node, part.rank) for batch in output.batches)
            self.findings.add(replace(output, batches=batches, node=node))

    def _formats(self, part: Part) -> list[Format]:
        return [self.format] if self.format else recognise(part)

    def _place(self, part: Part) -> str | None:
        return ", ".join(filter(None, [self.member, part.place])) or None


def _with_surroundings(output: ToolOutput, part: Part) -> Coverage:
    """What a tool does not say of itself, its prompt or the times in front of its lines may."""
    coverage = output.coverage
    # Under a heading, the prompt is where a loop was started, unless the heading is no host.
    is_here = not part.heading and output.format not in catalog.CLIENTS
    if part.host and not coverage.hosts and is_here:
        coverage = replace(coverage, hosts=(part.host,))
    span = coverage.span or Span()
    is_undated = not span.first and output.kind is not OutputKind.LOG
    if is_undated and (times := prefixes.first_and_last_time(part.timed)):
        coverage = replace(coverage, span=replace(span, first=times[0], last=times[1]))
    return coverage


def _on_its_card(output: ToolOutput, part: Part) -> ToolOutput:
    """A benchmark that was shown one card calls it 0. Its command line may say which it was."""
    uuid = commands.only_card(part.written.command)
    if not uuid or output.kind is not OutputKind.BENCHMARK or len(output.coverage.cards) > 1:
        return output

    def labelled(batch: Batch) -> Batch:
        others = {name: one for name, one in batch.labels.items() if name not in CARD_LABELS}
        return replace(batch, labels={**others, "uuid": uuid})

    coverage = replace(output.coverage, cards=(NamedCard(None, Card(uuid=uuid)),))
    return replace(output, batches=tuple(map(labelled, output.batches)), coverage=coverage)


def _digest(part: Part) -> str:
    return hashlib.sha256(part.bare.head.strip().encode(errors="replace")).hexdigest()


def _lines_of(metric: str, batches: Iterable[Batch]) -> NDArray[np.int64]:
    lines = (batch.lines for batch in batches if batch.metric == metric)
    return np.concatenate([np.empty(0, np.int64), *lines])


def _unread_stretches(outputs: Iterable[ToolOutput]) -> Iterator[tuple[int, int]]:
    """The lines around each stretch before, between and after the outputs' observations."""
    taken = []
    for output in outputs:
        # Observations are in the order of the file.
        if ends := [int(b.lines[at]) for b in output.batches if len(b) for at in (0, -1)]:
            taken.append((min(ends), max(ends)))
    reached = 0
    for start, end in sorted(taken):
        if start > reached + 1:
            yield reached, start
        reached = max(reached, end)
    if reached:
        yield reached, limits.LINES + 1


def _unreported(batches: Iterable[Batch], outputs: Sequence[ToolOutput]) -> tuple[Batch, ...]:
    """The batches, less those that repeat a metric from lines that `outputs` took it from."""
    earlier = [batch for output in outputs for batch in output.batches]
    return tuple(
        batch
        for batch in batches
        if not np.isin(batch.lines, _lines_of(batch.metric, earlier)).all()
    )


def _labelled(batch: Batch, node: str | None, rank: str | None) -> Batch:
    """The batch with its host and task. A node that the tool itself names stands."""
    added = {name: text for name, text in (("node", node), ("rank", rank)) if text}
    return replace(batch, labels={**added, **batch.labels}) if added else batch
