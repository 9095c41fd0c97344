"""The readings behind some figures, on their way from selection to a statistic."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from evidence.admission.admitted import Readings
from evidence.columns import Coded, Groups, Mask, Rows, repeated
from evidence.doubts import Doubt, Reason, Source
from evidence.measuring.figures import BOTH_ROLES, Citation, Figures, Split, Subject, Tally
from evidence.metrics.values import Value


@dataclass(frozen=True, eq=False)
class Sample(Readings):
    subjects: Coded[Subject]
    splits: Coded[Split]
    parts: Coded[Split]

    @staticmethod
    def of(
        readings: Readings, subjects: Coded[Any], splits: Coded[Split], parts: Coded[Split]
    ) -> "Sample":
        return Sample(**vars(readings), subjects=subjects, splits=splits, parts=parts)

    def figures(self) -> Groups:
        """Rows that make one figure."""
        return Groups.by(self.subjects, self.splits)

    def values(self) -> Coded[Value | None]:
        return self.as_values("").values()

    def shown(self, row: int) -> str:
        return self.take(np.array([row])).as_values("").shown(0)

    def as_values(self, run: str) -> Figures:
        """One row for each reading, for a statistic to reduce."""
        count = len(self)
        return Figures(
            self.subjects,
            self.splits,
            self.numbers,
            repeated(np.nan, count),
            Coded.constant(None, count),
            self.texts,
            self.origins.map(
                lambda o: Citation(run, o.output.source.file, o.output.source.member, o.unit)
            ),
            self.lines,
            self.seconds,
            repeated(BOTH_ROLES, count, np.uint8),
            Coded.constant("", count),
            self.parts,
            Coded.constant((), count),
        )


class Findings:
    """What measuring finds wanting in figures. Each thing is said once, for all that share it."""

    def __init__(self) -> None:
        #: The figures that cannot pass, and those that pass only with a warning.
        self.doubted: set[tuple[Subject, Split]] = set()
        self.warned: set[tuple[Subject, Split]] = set()
        #: In a burn-in, what each `increase` is made of.
        self.tallies: list[Tally] = []
        self._found: dict[tuple[Reason, str, str], dict[tuple[Subject, Split], Source]]
        self._found = defaultdict(dict)

    def add(
        self, sample: Sample, rows: Mask | Rows, reason: Reason, what: str, remedy: str = ""
    ) -> None:
        for row in _one_for_each_figure(sample, rows):
            figure = sample.subjects[row], sample.splits[row]
            self.doubted.add(figure)
            if figure[0].tied:
                self._found[reason, what, remedy].setdefault(figure, sample.source(row))

    def mark(self, sample: Sample, rows: Mask, *, is_warning: bool) -> None:
        """For a doubt that is stated elsewhere."""
        marked = self.warned if is_warning else self.doubted
        marked.update(
            (sample.subjects[r], sample.splits[r]) for r in _one_for_each_figure(sample, rows)
        )

    def doubts(self) -> Iterator[Doubt]:
        for (reason, what, remedy), figures in self._found.items():
            names = _names([subject.named(split) for subject, split in figures])
            nodes = tuple(dict.fromkeys(node for subject, _ in figures for node in subject.nodes))
            yield Doubt(reason, f"{names}: {what}", nodes, next(iter(figures.values())), remedy)


def _names(names: list[str]) -> str:
    """Each may hold a comma of its own."""
    more = [f"and {len(names) - 3:,} more"] if len(names) > 3 else []
    return "; ".join([*names[:3], *more])


def _one_for_each_figure(sample: Sample, rows: Mask | Rows) -> Rows:
    chosen: Any = np.flatnonzero(rows) if rows.dtype == bool else rows
    if len(chosen) > 1:
        chosen = chosen[Groups.by(sample.subjects.take(chosen), sample.splits.take(chosen)).firsts]
    found: Rows = chosen
    return found
