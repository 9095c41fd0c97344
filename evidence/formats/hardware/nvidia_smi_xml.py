"""Reads `nvidia-smi -q -x`."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NoReturn
from xml.parsers import expat

from evidence.errors import UnreadableOutput
from evidence.formats.hardware.cells import Labels
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.nvidia_smi import report_failure
from evidence.formats.hardware.nvidia_smi_report import METRICS, Report, publish
from evidence.formats.hardware.outline import MAX_DEPTH, Field, child_path
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind

_ROOT = "nvidia_smi_log"
_START, _END = f"<{_ROOT}>", f"</{_ROOT}>"
_FIRST_CHILD = re.compile(rf"{_START}\s*<")
_MAX_LINES_IN_A_TAG = 50


class _Document:
    """Gathers one document's fields as expat meets them, so a cut one keeps what it has.

    The parser is fed from the root element on. It never sees a DOCTYPE, so it can neither
    fetch one nor learn an entity.
    """

    def __init__(self) -> None:
        self.report = Report()
        self.is_closed = False
        self._line = self._position = self._stalled = 0
        self._open: list[tuple[str, int]] = []
        self._text: list[str] | None = None
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.CharacterDataHandler = self._characters

    def feed(self, line: int, text: str) -> None:
        self._line = line
        self._parser.Parse((text + "\n").encode(errors="replace"))
        # expat scans an unfinished tag again with every line, which a long one makes quadratic.
        moved = self._parser.CurrentByteIndex != self._position
        self._position = self._parser.CurrentByteIndex
        self._stalled = 0 if moved else self._stalled + 1
        if self._stalled > _MAX_LINES_IN_A_TAG:
            raise expat.ExpatError("a tag is not closed")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if len(self._open) > MAX_DEPTH:
            _refuse(self._line, f"elements are nested more than {MAX_DEPTH} deep")
        if len(self._open) == 1 and name == "gpu":
            self.report.gpus.append((attributes.get("id", f"#{len(self.report.gpus)}"), {}))
            path = ""
        else:
            path = child_path(self._open[-1][0], name) if self._open else ""
        self._open.append((path, self._line))
        self._text = []

    def _characters(self, text: str) -> None:
        if self._text is not None:
            self._text.append(text)

    def _end(self, _name: str) -> None:
        path, line = self._open.pop()
        if path and self._text is not None:
            in_gpu = len(self._open) > 1 and not self._open[1][0] and self.report.gpus
            fields = self.report.gpus[-1][1] if in_gpu else self.report.header
            fields.setdefault(path, Field("".join(self._text).strip(), line))
        self._text = None
        self.is_closed = not self._open


def recognise(head: str) -> Match:
    return Match.CERTAIN if _FIRST_CHILD.search(head) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    positions: dict[str, int] = {}
    cards: list[Labels] = []
    document: _Document | None = None
    for number, piece in _pieces(text):
        if "<!ENTITY" in piece:
            _refuse(number, "it declares an entity, which nvidia-smi never does")
        if report_failure(found, piece, number):
            continue
        if piece.startswith(_START):
            cards += _finish(document, positions, found)
            document = _Document()
        if document is None or document.is_closed:
            continue
        try:
            document.feed(number, piece)
        except expat.ExpatError:
            found.cut_off(f"The XML is cut or damaged at line {number}; the rest is left out.")
            document.is_closed = True
    cards += _finish(document, positions, found)
    return coverage(found, has_closing=True, cards=cards)


def _pieces(text: Text) -> Iterator[tuple[int, str]]:
    """The lines, split so that a document starts and ends with a piece. `--loop` prints many."""
    for number, line in text.lines():
        if _ROOT not in line:
            yield number, line
            continue
        before, *documents = line.split(_START)
        for part in chain([before], (_START + document for document in documents)):
            inside, end, _ = part.partition(_END)
            yield number, inside + end


def _finish(
    document: _Document | None, positions: dict[str, int], found: Collector
) -> list[Labels]:
    if document is None:
        return []
    if not document.is_closed:
        found.cut_off("The XML stops before its closing tag.")
    return publish(document.report, positions, found)


def _refuse(line: int, cause: str) -> NoReturn:
    raise UnreadableOutput(f"Line {line}: this is not nvidia-smi's XML, because {cause}.")


FORMAT = Format(
    id="nvidia-smi-xml",
    title="NVIDIA GPU report in XML",
    command="nvidia-smi -q -x",
    metrics=METRICS,
    kind=OutputKind.REPORT,
    recognise=recognise,
    read=read,
)
