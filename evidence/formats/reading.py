"""Reads a file from end to end: unpacks it, takes it apart, and hands each part to its reader."""

import io
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path, PurePosixPath

from evidence.errors import UnknownFormat, UnreadableOutput
from evidence.formats import catalog, containers, last_line, limits, streams, transcripts
from evidence.formats import patterns as line_patterns
from evidence.formats.limits import Allowance, PastLimit
from evidence.formats.parts import Part, by_rank, parts_of
from evidence.formats.patterns import LinePattern
from evidence.formats.reader import Collector, Format
from evidence.formats.recognition import recognise
from evidence.formats.source import Source
from evidence.formats.spool import Spool
from evidence.formats.tables import xlsx
from evidence.observations import Batch, Reading, Section

logger = logging.getLogger(__name__)

_DESCRIPTIONS = {"run.yaml", "run.yml", "run.json", "record.yaml", "plan.yaml"}
_UNKNOWN = (
    "No reader recognises this text. `rackproof formats` lists the tools that are read; "
    "other figures can come as a table with the columns metric and value."
)


def read_file(
    path: Path, *, format: str | None = None, patterns: Sequence[LinePattern] = ()
) -> Reading:
    """All that the file holds, going by its content alone.

    `format` names the reader instead. `patterns` add sections of the format `pattern`.
    Raises UnknownFormat if no reader knows the file, and UnreadableOutput if it is damaged,
    ambiguous, past a limit or cannot be opened. Their messages leave the file's name to the caller.
    """
    if format is not None and format not in catalog.FORMATS:
        close = get_close_matches(format, catalog.FORMATS, n=1)
        advice = f"Did you mean {close[0]}?" if close else "`rackproof formats` lists them."
        raise UnreadableOutput(f"There is no format {format!r}. {advice}")
    with streams.opened(Path(path)) as (file, allowance), _contained():
        reader = _FileReader(allowance, catalog.FORMATS.get(format or ""), patterns)
        reader.read(file, member=None, depth=0)
        return reader.reading()


@contextmanager
def _contained() -> Iterator[None]:
    """A fault that odd input provokes in a reader must cost only that input."""
    try:
        yield
    except UnreadableOutput:
        raise
    except RecursionError:
        raise UnreadableOutput("It is nested too deeply to read.") from None
    except MemoryError:
        raise PastLimit("There is not enough memory to read it.") from None
    except OSError as error:
        raise PastLimit(f"Reading it failed: {error.strerror or error}.") from error
    except Exception as error:
        logger.info("A reader failed", exc_info=True)
        raise UnreadableOutput(
            f"Its layout is not one that the reader expects ({type(error).__name__}: "
            f"{str(error)[:100]})."
        ) from error


class _FileReader:
    def __init__(
        self, allowance: Allowance, format: Format | None, patterns: Sequence[LinePattern]
    ) -> None:
        self._allowance = allowance
        self._format = format
        self._patterns = patterns
        self._sections: list[Section] = []
        self._warnings: list[str] = []
        self._damaged: list[str] = []
        self._unknown: list[str] = []
        self._parts = self._observations = 0

    def reading(self) -> Reading:
        if not self._sections:
            if self._damaged:
                raise UnreadableOutput(_first_of(self._damaged))
            raise UnknownFormat(_first_of(self._unknown or ["The file is empty of output."]))
        warnings = list(dict.fromkeys([*self._damaged, *self._warnings, *self._unknown]))
        if len(warnings) > limits.WARNINGS:
            warnings[limits.WARNINGS :] = ["There are more warnings; these are the first."]
        return Reading(
            self._sections[0].format, tuple(self._sections), tuple(warnings), tuple(self._damaged)
        )

    def read(self, file: io.BufferedReader, member: str | None, depth: int) -> None:
        with containers.unwrapped(file, self._allowance) as (content, kind):
            if kind is None:
                with closing(Spool()) as spool:
                    remarks: list[str] = []
                    source = Source(content)
                    parts = list(parts_of(source, spool, remarks))
                    if source.cut and not parts:
                        raise UnreadableOutput(source.cut)
                    self._warnings += (_at(member, remark) for remark in remarks)
                    self._read_parts(parts, member, spool)
            elif kind == "xlsx":
                with closing(Spool()) as spool:
                    for title, sheet in xlsx.sheets(content, self._allowance, spool):
                        self._read_parts([Part(sheet)], _inside(member, title), spool)
            elif depth == limits.ARCHIVE_DEPTH:
                raise UnreadableOutput(f"Archives are read only {depth} deep. Unpack this one.")
            else:
                self._read_members(
                    containers.members_of(
                        content,
                        kind,
                        self._allowance,
                        lambda name, why: self._damaged.append(_at(_inside(member, name), why)),
                    ),
                    member,
                    depth + 1,
                )

    def _read_members(
        self, members: Iterable[containers.Member], outer: str | None, depth: int
    ) -> None:
        with self._apart(outer):
            for name, file in members:
                if PurePosixPath(name).name not in _DESCRIPTIONS:
                    with self._apart(_inside(outer, name)):
                        self.read(file, _inside(outer, name), depth)

    def _read_parts(self, parts: list[Part], member: str | None, spool: Spool) -> None:
        for part in parts:
            self._count_parts(len(part.nodes) or 1)
            place = ", ".join(filter(None, [member, part.place if len(parts) > 1 else ""]))
            first = len(self._sections)
            format = None
            with self._apart(place):
                format = self._format or recognise(part)
                if format:
                    self._read_tasks(format, part, member, place, spool)
            with self._apart(place):
                self._apply_patterns(part, self._sections[first:], member, place)
                if format is None and len(self._sections) == first:
                    raise UnknownFormat("No reader recognises this text." if place else _UNKNOWN)

    def _read_tasks(
        self, format: Format, part: Part, member: str | None, place: str, spool: Spool
    ) -> None:
        tasks = [part] if format.id in catalog.ONE_REPORT_PER_JOB else by_rank(part, spool)
        if len(tasks) == 1:
            self._read_output(format, part, member, place)
            return
        self._count_parts(len(tasks))
        for task in tasks:
            place = ", ".join(filter(None, [member, task.place]))
            with self._apart(place):
                own = self._format or recognise(task)
                if own is None:
                    raise UnknownFormat("No reader recognises this text.")
                self._read_output(own, task, member, place)

    def _read_output(self, format: Format, part: Part, member: str | None, place: str) -> None:
        found, lost_event = last_line.read(format, part.text_for(format))
        batches = found.batches()
        watches = format.watches
        if lost_event:
            self._damaged.append(_at(place, lost_event))
        if watches and transcripts.is_filtered(part.written.command):
            watches = frozenset()
            found.warn("The command filters the log, so it cannot show that an event is absent.")
        if not format.watches and not any(map(len, batches)):
            how = "read" if self._format else "recognised"
            found.warn(f"It was {how} as {format.id}, but holds no results.")
        self._keep(Section(format.id, batches, watches, member=member), found, part, place)

    def _apply_patterns(
        self, part: Part, sections: list[Section], member: str | None, place: str
    ) -> None:
        found = Collector()
        batches = [batch for section in sections for batch in section.batches]
        for pattern in dict.fromkeys(self._patterns):
            reported = {
                line
                for batch in (*batches, *found.batches())
                if batch.metric == pattern.metric
                for line in batch.lines.tolist()
            }
            views = (part.written, part.timed, part.bare)
            line_patterns.read(pattern, views, reported, found)
        if found.is_cut_off or found.batches():
            section = Section(line_patterns.FORMAT_ID, found.batches(), member=member)
            self._keep(section, found, part, place)

    def _keep(self, section: Section, found: Collector, part: Part, place: str) -> None:
        if part.cut:
            found.cut_off(part.cut)
        self._warnings += (_at(place, warning) for warning in found.warnings)
        self._observations += sum(map(len, section.batches)) * (len(part.nodes) or 1)
        limits.require(self._observations, limits.OBSERVATIONS, "observations")
        nodes: list[str | None] = [*part.nodes] or [None]
        for node in nodes:
            batches = tuple(_labelled(batch, node, part.rank) for batch in section.batches)
            self._sections.append(
                replace(section, batches=batches, node=node, cut_off=found.is_cut_off)
            )

    def _count_parts(self, count: int) -> None:
        self._parts += count
        limits.require(self._parts, limits.PARTS, "outputs")

    @contextmanager
    def _apart(self, place: str | None) -> Iterator[None]:
        """What goes wrong in one part is noted, and never stops the others."""
        try:
            with _contained():
                yield
        except PastLimit:
            raise
        except UnknownFormat as error:
            self._unknown.append(_at(place, str(error)))
        except UnreadableOutput as error:
            self._damaged.append(_at(place, str(error)))


def _labelled(batch: Batch, node: str | None, rank: str | None) -> Batch:
    """The batch with its host and task. A node that the tool itself names stands."""
    added = {name: text for name, text in (("node", node), ("rank", rank)) if text}
    return replace(batch, labels={**added, **batch.labels}) if added else batch


def _inside(outer: str | None, name: str | None) -> str | None:
    return "/".join(filter(None, [outer, name])) or None


def _at(place: str | None, message: str) -> str:
    return f"{place}: {message}" if place else message


def _first_of(messages: list[str]) -> str:
    more = f" ({len(messages) - 1} more could not be read.)" if len(messages) > 1 else ""
    return messages[0] + more
