"""Reads a run's files. One that is unknown or damaged never stops the others."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evidence.errors import UnknownFormat, UnreadableOutput
from evidence.formats import read_file
from evidence.formats.patterns import LinePattern
from evidence.observations import Batch, Reading, Section
from evidence.rules.summary import FileSummary, Source
from evidence.runs.folder import Run
from evidence.runs.record import Record, Withheld

#: In a format correction: the file is to be kept but not read.
ATTACHMENT = "attachment"


@dataclass(frozen=True, eq=False)
class Output:
    """One command's output in one of a run's files."""

    file: str
    section: Section

    @property
    def folders(self) -> list[str]:
        return [*self.file.split("/")[:-1], *(self.section.member or "").split("/")[:-1]]

    @property
    def snapshot(self) -> str | None:
        """`before` or `after`, if it lies in such a folder."""
        folders = (folder.lower() for folder in self.folders)
        return next((folder for folder in folders if folder in ("before", "after")), None)

    def source(self, line: int = 0) -> Source:
        return Source(self.file, line or None, self.section.member)

    def batches(self, metric: str) -> list[Batch]:
        return [batch for batch in self.section.batches if batch.metric == metric]


@dataclass(frozen=True)
class Damage:
    """A recognised file, or a part of one, that could not be read."""

    file: str
    cause: str
    #: The metrics that it may hold, as far as can be told; None if it may hold any.
    may_hold: Callable[[str], bool]


@dataclass(frozen=True)
class RunFiles:
    outputs: list[Output]
    summaries: list[FileSummary]
    damage: list[Damage]


def read_outputs(run: Run, record: Record, patterns: Sequence[LinePattern]) -> RunFiles:
    files = RunFiles([], [], [])
    run_id = run.description.id
    withheld = {entry.file for entry in record.all(Withheld) if entry.run == run_id}
    for name in sorted(run.files.keys() - withheld):
        corrected = record.format_of(run_id, name)
        if corrected == ATTACHMENT:
            files.summaries.append(FileSummary(name))
            continue
        try:
            reading = read_file(run.files[name], format=corrected, patterns=patterns)
        except UnknownFormat as unknown:
            files.summaries.append(FileSummary(name, warnings=(str(unknown),)))
        except UnreadableOutput as error:
            files.summaries.append(FileSummary(name, error=str(error)))
            files.damage.append(Damage(name, str(error), lambda metric: True))
        else:
            files.outputs.extend(Output(name, section) for section in reading.sections)
            files.summaries.append(_summary(name, reading))
            files.damage.extend(Damage(name, part, lambda metric: True) for part in reading.damaged)
    return files


def _summary(name: str, reading: Reading) -> FileSummary:
    metrics: Counter[str] = Counter()
    for section in reading.sections:
        for batch in section.batches:
            metrics[batch.metric] += len(batch)
    formats = tuple(dict.fromkeys(section.format for section in reading.sections))
    return FileSummary(
        name,
        formats,
        tuple(sorted(metrics.items())),
        reading.warnings,
        damaged=reading.damaged,
        members=tuple(dict.fromkeys(s.member for s in reading.sections if s.member)),
    )


def label_groups(
    batch: Batch, names: Sequence[str]
) -> Iterator[tuple[dict[str, str], NDArray[np.intp]]]:
    """Each distinct combination of these labels, with the rows that have it, in file order."""
    constant: dict[str, str] = {}
    varying: list[tuple[str, NDArray[np.intp], Any]] = []
    combined = np.zeros(len(batch), dtype=np.int64)
    for name in names:
        column = batch.labels.get(name)
        if isinstance(column, str):
            constant[name] = column
        elif column is not None:
            codes, texts = pd.factorize(column)
            varying.append((name, codes, list(texts)))
            combined = pd.factorize(combined * (len(texts) + 1) + codes + 1)[0]
    order = np.argsort(combined, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(combined[order])) + 1):
        if len(rows):
            cells = ((name, codes[rows[0]], texts) for name, codes, texts in varying)
            yield (
                constant | {name: str(texts[code]) for name, code, texts in cells if code >= 0},
                rows,
            )
