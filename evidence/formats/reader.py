"""What a reader is, and how it hands over what it found."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import IntEnum
from typing import Any

import numpy as np

from evidence.cards import CARD_LABELS, printed_card
from evidence.formats import limits
from evidence.formats.self_checks import reported_problems
from evidence.formats.text import Text
from evidence.observations import NO_YEAR, Batch, LabelColumn, Value, as_datetime64, label_column
from evidence.outputs import Coverage, Ending, NamedCard, OutputKind, Problem, Severity, Span


class Match(IntEnum):
    """How surely a text is one tool's output. The surest reader gets it."""

    NO = 0
    #: Lines that other tools print too, such as `GPU 0: … (UUID: …)`.
    WEAK = 1
    #: The tool's own layout, without its banner.
    LIKELY = 2
    CERTAIN = 3


@dataclass
class _Columns:
    values: list[Value] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    times: list[datetime | None] = field(default_factory=list)
    labels: list[tuple[str, ...]] = field(default_factory=list)


#: Label columns by their cells: most metrics of one report are about the same things.
_SharedLabels = dict[tuple[str, ...], LabelColumn]


class Collector:
    """Gathers a reader's observations into batches."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self.is_cut_off = False
        self.settings: dict[str, str] = {}
        self._problems: list[Problem] = []
        self._built: tuple[int, tuple[Batch, ...]] = (0, ())
        self._count = 0
        self._labels: dict[str, str | int | None] = {}
        self._names: tuple[str, ...] = ()
        self._texts: tuple[str, ...] = ()
        self._batches: list[Batch] = []
        self._open: dict[tuple[str, str | None, bool, tuple[str, ...]], _Columns] = {}

    def add(
        self,
        metric: str,
        value: Value,
        unit: str | None = None,
        /,
        *,
        line: int,
        time: datetime | None = None,
        labels: Mapping[str, str | int | None] | None = None,
    ) -> None:
        """Record one observation. None is "unavailable"; a label that is None is left off."""
        # The metrics of one row come one after another, and can share their labels.
        if (labels := labels or {}) != self._labels:
            given = {name: str(text) for name, text in labels.items() if text is not None}
            self._labels, self._names, self._texts = dict(labels), (*given,), (*given.values(),)
        key = (metric, unit, time is not None and time.tzinfo is not None, self._names)
        columns = self._open.get(key)
        if columns is None:
            columns = self._open[key] = _Columns()
            limits.require(len(self._open), limits.SERIES, "kinds of observation")
        self._count += 1
        if self._count > limits.SINGLE_OBSERVATIONS:
            limits.require(self._count, limits.SINGLE_OBSERVATIONS, "observations")
        columns.values.append(value)
        columns.lines.append(line)
        columns.times.append(time)
        columns.labels.append(self._texts)

    def add_batch(self, batch: Batch) -> None:
        """Record many observations at once, for formats that come in bulk."""
        self._batches.append(batch)

    def warn(self, message: str) -> None:
        """Tell people about something that was left out or looks wrong."""
        if len(self.warnings) <= limits.WARNINGS and message not in self.warnings:
            self.warnings.append(message)

    def cut_off(self, message: str) -> None:
        """Warn that the output stops early. What was collected stands."""
        if not self.is_cut_off and message not in self.warnings:
            self.warnings.append(message)  # even when there are too many warnings already
        self.is_cut_off = True
        self.warn(message)

    def problem(
        self,
        severity: Severity,
        text: str,
        *,
        line: int,
        metrics: Iterable[str] | None = None,
        labels: Mapping[str, str | int | None] | None = None,
    ) -> None:
        """Record what keeps figures from being trusted. `metrics` and `labels` narrow it."""
        given = {name: str(text) for name, text in (labels or {}).items() if text is not None}
        bears_on = None if metrics is None else frozenset(metrics)
        if len(self._problems) >= limits.WARNINGS:
            # Too many to keep apart, so this one stands for the rest, whatever they bear on.
            bears_on, given = None, {}
        known = ((one.severity, one.metrics, one.labels) for one in self._problems)
        if (severity, bears_on, given) not in known:
            self._problems.append(Problem(severity, text, line, bears_on, given))
        self.warn(f"Line {line}: {text}." if line else f"{text[:1].upper()}{text[1:]}.")

    def batches(self) -> tuple[Batch, ...]:
        if self._built[0] != self._count:
            shared: _SharedLabels = {}
            built = tuple(_batch(*key, columns, shared) for key, columns in self._open.items())
            self._built = self._count, built
        return (*self._batches, *self._built[1])

    def hosts(self, host_labels: tuple[str, ...] = ("node",)) -> tuple[str, ...]:
        """The hosts that the observations' labels name."""
        named = (host for labels in self._distinct_labels(host_labels) for host in labels.values())
        return tuple(dict.fromkeys(named))

    def cards(self, host_labels: tuple[str, ...] = ("node",)) -> tuple[NamedCard, ...]:
        """The cards that the observations' labels name."""
        named = (
            (next(filter(None, map(labels.get, host_labels)), None), printed_card(labels))
            for labels in self._distinct_labels((*host_labels, *CARD_LABELS), CARD_LABELS)
        )
        return tuple(dict.fromkeys(NamedCard(host, card) for host, card in named if card))

    def span(self, seconds: float | None = None) -> Span | None:
        """From the observations' first time to their last, with the length that the tool states."""
        ends = []
        for batch in {id(batch.times): batch for batch in self.batches()}.values():
            if batch.times is not None and len(batch):
                zone = UTC if batch.zoned else None
                # These pass over NaT, which becomes None if there is nothing else.
                times = (pick.reduce(batch.times).item() for pick in (np.fmin, np.fmax))
                ends += [time.replace(tzinfo=zone) for time in times if time]
        ends.sort(key=lambda time: time.replace(tzinfo=None))
        if not ends:
            return None if seconds is None else Span(seconds=seconds)
        return Span(ends[0], ends[-1], seconds)

    def ending(self, *, has_closing: bool) -> Ending:
        """`has_closing`: the reader calls `cut_off` unless it sees the tool's own ending."""
        if self.is_cut_off:
            return Ending.CUT
        return Ending.WHOLE if has_closing else Ending.OPEN

    def problems(self) -> tuple[Problem, ...]:
        """Those that were recorded, and each `tool.error`, failing status and wrong value."""
        return (*self._problems, *reported_problems(self.batches()))

    def _distinct_labels(
        self, names: tuple[str, ...], any_of: tuple[str, ...] | None = None
    ) -> list[dict[str, str]]:
        found: dict[tuple[object, ...], None] = {}
        seen = set()
        for batch in self.batches():
            columns = [batch.labels.get(name) for name in names]
            key = tuple(one if isinstance(one, str) else id(one) for one in columns)
            if len(batch) and batch.labels.keys() & (any_of or names) and key not in seen:
                seen.add(key)
                found |= dict.fromkeys(batch.distinct_labels(names))
        return [{n: str(t) for n, t in zip(names, row, strict=True) if t} for row in found]


def cut_message(line: int) -> str:
    return (
        f"Line {line} has no line ending and may be cut off, so it was left out. "
        "If it is whole, add a newline after it."
    )


def _batch(
    metric: str,
    unit: str | None,
    zoned: bool,
    names: tuple[str, ...],
    columns: _Columns,
    shared: _SharedLabels,
) -> Batch:
    if any(issubclass(kind, str | bool) for kind in set(map(type, columns.values))):
        values = np.array(columns.values, dtype=object)
    else:
        values = np.array(columns.values, dtype=np.float64)
        values[np.isinf(values)] = np.nan
    labels = {}
    for name, cells in zip(names, zip(*columns.labels, strict=True), strict=True):
        if cells not in shared:
            shared[cells] = cells[0] if len(set(cells)) == 1 else label_column(cells)
        labels[name] = shared[cells]
    moments: dict[Any, np.datetime64] = {
        time: as_datetime64(time) for time in set(columns.times) if time
    }
    times = np.array(list(map(moments.get, columns.times)), "datetime64[us]") if moments else None
    yearless = any(time.year == NO_YEAR for time in moments)
    lines = np.array(columns.lines, np.int32)
    return Batch(metric, unit, values, lines, labels, times, zoned, yearless)


@dataclass(frozen=True)
class Format:
    """One tool's output: how to tell it, how to read it, and what the manual says of it."""

    id: str
    title: str
    #: The exact command that produces it.
    command: str
    #: Every metric that the reader can report. `evidence/metrics/metrics.csv` declares them.
    metrics: tuple[str, ...]
    #: Sees the cleaned start of the text. It must be quick and must not raise.
    recognise: Callable[[str], Match]
    #: Reports what the text holds, or raises UnreadableOutput. It never judges or guesses,
    #: and of a text that is not `terminated` it reports no value that the cut may have changed.
    read: Callable[[Text, Collector], Coverage]
    kind: OutputKind
    #: For the manual: how this tool's figure differs from the metric's usual meaning.
    notes: Mapping[str, str] = field(default_factory=dict)
    #: Lines in which the tool reports a failure. Its standard error is searched for them too.
    failure_lines: re.Pattern[str] | None = None
    #: Event metrics for which a text with none is evidence of none.
    watches: frozenset[str] = frozenset()
    #: The reader wants the time in front of each line.
    keeps_timestamps: bool = False
    #: Tells an output that has no marks of its own by the command at the prompt above it.
    recognise_command: Callable[[str], bool] | None = None
    #: Words that mark an event. A text that has one anywhere is offered to this reader too.
    marks: tuple[str, ...] = ()
    #: Finds its log among other tools' output, and gives the numbers of the lines around it.
    find_log: Callable[[Text], tuple[int, int] | None] | None = None


def snake_case(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")
