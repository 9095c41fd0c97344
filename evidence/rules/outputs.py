"""Reads a run's files. One that is unknown or damaged never stops the others."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evidence.errors import UnknownFormat, UnreadableOutput
from evidence.formats import limits, read_file
from evidence.formats.patterns import LinePattern
from evidence.observations import Batch
from evidence.outputs import Reading, ToolOutput
from evidence.rules.damage import Damage
from evidence.rules.figures import Source
from evidence.rules.summary import FileSummary
from evidence.runs import recording
from evidence.runs.folder import Run
from evidence.runs.record import Record, Withheld

#: In a format correction: the file is to be kept but not read.
ATTACHMENT = "attachment"


def snapshot_of(folders: Iterable[str]) -> str | None:
    lowered = (folder.lower() for folder in folders)
    return next((folder for folder in lowered if folder in ("before", "after")), None)


@dataclass(frozen=True, eq=False)
class Output:
    """One command's output in one of a run's files."""

    file: str
    section: ToolOutput

    @property
    def folders(self) -> list[str]:
        return [*self.file.split("/")[:-1], *(self.section.member or "").split("/")[:-1]]

    @property
    def snapshot(self) -> str | None:
        """`before` or `after`, if it lies in such a folder."""
        return snapshot_of(self.folders)

    def source(self, line: int = 0) -> Source:
        return Source(self.file, line or None, self.section.member)

    def batches(self, metric: str) -> list[Batch]:
        return [batch for batch in self.section.batches if batch.metric == metric]


@dataclass(frozen=True)
class RunFiles:
    outputs: list[Output]
    summaries: list[FileSummary]
    damage: list[Damage]


def read_outputs(run: Run, record: Record, patterns: Sequence[LinePattern]) -> RunFiles:
    files = RunFiles([], [], [])
    run_id = run.description.id
    withheld = {entry.file for entry in record.all(Withheld) if entry.run == run_id}
    formats = {name: record.format_of(run_id, name) for name in sorted(run.files.keys() - withheld)}
    originals = _originals(run, formats)
    summaries: dict[str, FileSummary] = {}
    for name, corrected in formats.items():
        path = run.files[name]
        if corrected == ATTACHMENT or recording.is_bookkeeping(name):
            summaries[name] = FileSummary(name)
        elif original := originals.get(name):
            note = f"It is a copy of {original}, so its values count once."
            summaries[name] = replace(summaries[original], path=name, warnings=(note,))
        else:
            try:
                reading = read_file(path, format=corrected, patterns=patterns)
            except UnknownFormat as unknown:
                summaries[name] = FileSummary(name, warnings=(str(unknown),))
            except UnreadableOutput as error:
                summaries[name] = FileSummary(name, error=str(error))
                files.damage.append(Damage(name, path, str(error), error.formats))
            else:
                files.outputs.extend(Output(name, section) for section in reading.outputs)
                summaries[name] = _summary(name, reading)
                if reading.damaged:
                    cause = " ".join(reading.damaged[:3])
                    files.damage.append(Damage(name, path, cause, reading.damaged_formats))
    for name, cause in recording.altered_files(run, withheld):
        summaries[name] = replace(summaries.get(name, FileSummary(name)), error=cause)
        files.damage.append(Damage(name, run.files.get(name, Path()), cause, None))
    files.summaries.extend(summaries.values())
    return files


def _originals(run: Run, formats: dict[str, str | None]) -> dict[str, str]:
    """For each file that repeats another of its folder byte for byte, that other.

    Read twice, `results (1).csv` would double every sum and count.
    """
    alike: dict[Any, list[str]] = defaultdict(list)
    for name, corrected in formats.items():
        with suppress(OSError):  # reading it will say what is wrong
            if run.files[name].is_file() and (size := run.files[name].stat().st_size):
                alike[name.rpartition("/")[0], corrected, size].append(name)
    originals: dict[str, str] = {}
    for names in (names for names in alike.values() if len(names) > 1):
        first: dict[bytes, str] = {}
        for name in names:
            with suppress(OSError), run.files[name].open("rb") as file:
                original = first.setdefault(hashlib.file_digest(file, "sha256").digest(), name)
                if original != name:
                    originals[name] = original
    return originals


def _summary(name: str, reading: Reading) -> FileSummary:
    metrics: Counter[str] = Counter()
    for section in reading.outputs:
        for batch in section.batches:
            metrics[batch.metric] += len(batch)
    formats = tuple(dict.fromkeys(section.format for section in reading.outputs))
    warnings = reading.warnings
    if len(warnings) > limits.WARNINGS and any(section.cut_off for section in reading.outputs):
        # The reader's own words on the cut may be among the warnings that were dropped.
        warnings = ("It is cut off.", *warnings)
    return FileSummary(
        name,
        formats,
        tuple(sorted(metrics.items())),
        warnings,
        damaged=reading.damaged,
        members=tuple(dict.fromkeys(s.member for s in reading.outputs if s.member)),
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
