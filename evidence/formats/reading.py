"""Reads a file from end to end: unpacks it, and takes each text in it apart."""

import io
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path, PurePosixPath
from typing import IO

from evidence.errors import UnreadableOutput
from evidence.formats import containers, limits, streams
from evidence.formats.catalog import FORMATS
from evidence.formats.dispatch import Dispatcher
from evidence.formats.findings import Findings, contained
from evidence.formats.limits import Allowance
from evidence.formats.parts import Part, Remarks, parts_of
from evidence.formats.patterns import LinePattern
from evidence.formats.reader import Format
from evidence.formats.recognition import recognise
from evidence.formats.source import Source
from evidence.formats.spool import Spool
from evidence.formats.tables import xlsx
from evidence.outputs import Reading

#: What people write about runs. In an archive these are not measurements.
_DOCUMENTS = {"run.yaml", "run.yml", "record.yaml", "plan.yaml"}


def read_file(
    path: Path,
    *,
    format: str | None = None,
    patterns: Sequence[LinePattern] = (),
    errors_of: Sequence[str] = (),
    within: Allowance | None = None,
) -> Reading:
    """All that the file holds, going by its content alone.

    `format` names the reader instead. `patterns` add outputs of the format `pattern`.
    A text that no reader knows is searched for the failures of the formats in `errors_of`, as it
    may be their standard error. What the file expands to is charged to `within` as well.
    Raises UnknownFormat if no reader knows the file, and UnreadableOutput if it is damaged,
    ambiguous, past a limit or cannot be opened. Their messages leave the file's name to the caller.
    """
    if format is not None and format not in FORMATS:
        close = get_close_matches(format, FORMATS, n=1)
        advice = f"Did you mean {close[0]}?" if close else "`rackproof formats` lists them."
        raise UnreadableOutput(f"There is no format {format!r}. {advice}")
    findings = Findings()
    with streams.opened(Path(path)) as (file, allowance), contained():
        allowance.outer = within
        tools = [FORMATS[id] for id in dict.fromkeys(errors_of) if id in FORMATS]
        unpacker = _Unpacker(findings, allowance, FORMATS.get(format or ""), patterns, tools)
        unpacker.read(file, None, 0)
    return findings.reading()


@dataclass(frozen=True)
class _Unpacker:
    findings: Findings
    allowance: Allowance
    format: Format | None
    patterns: Sequence[LinePattern]
    errors_of: Sequence[Format]

    def read(self, file: io.BufferedReader, member: str | None, depth: int) -> None:
        with (
            containers.unwrapped(file, self.allowance) as (content, kind),
            closing(Spool()) as spool,
        ):
            if kind is None:
                self._read_parts(self._text_parts(content, member, spool), member, spool)
            elif kind == "xlsx":
                for title, sheet in xlsx.sheets(content, self.allowance, spool):
                    self._read_parts([Part(sheet)], _inside(member, title), spool)
            elif kind == "other workbook":
                raise UnreadableOutput("This kind of workbook is not read. Save it as xlsx or CSV.")
            elif depth < limits.ARCHIVE_DEPTH:
                with self.findings.apart(member):
                    self._read_members(content, kind, member, depth + 1)
            else:
                raise UnreadableOutput(f"Archives are read only {depth} deep. Unpack this one.")

    def _text_parts(self, file: io.BufferedReader, member: str | None, spool: Spool) -> list[Part]:
        source = Source(file)
        remarks = Remarks()
        parts = list(parts_of(source, spool, remarks))
        # What was lost of a text that no reader knows may have been anything.
        if source.cut and not (parts and (self.format or self.patterns or recognise(parts[-1]))):
            self.findings.damage(member, source.cut)
        elif remarks.damage:
            self.findings.damage(member, remarks.damage)
        for warning in remarks.warnings:
            self.findings.warn(member, warning)
        self.findings.addressed += remarks.hosts
        self.findings.headed += remarks.headed
        return parts

    def _read_parts(self, parts: list[Part], member: str | None, spool: Spool) -> None:
        Dispatcher(self.findings, spool, member, self.format, self.patterns, self.errors_of).read(
            parts
        )

    def _read_members(
        self, content: IO[bytes], kind: containers.Kind, outer: str | None, depth: int
    ) -> None:
        def refuse(name: str, why: str) -> None:
            self.findings.damage(_inside(outer, name), why)

        for name, file in containers.members_of(content, kind, self.allowance, refuse):
            if PurePosixPath(name).name not in _DOCUMENTS:
                with self.findings.apart(_inside(outer, name)):
                    self.read(file, _inside(outer, name), depth)


def _inside(outer: str | None, name: str | None) -> str | None:
    return "/".join(filter(None, [outer, name])) or None
