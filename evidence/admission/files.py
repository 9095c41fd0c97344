"""Reads a run's files. One that is unknown or damaged never stops the others."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

from evidence.admission.admitted import AdmittedFile, Disposition
from evidence.doubts import Doubt, Reason, Source
from evidence.errors import UnknownFormat, UnreadableOutput
from evidence.formats import FORMATS, names_in, read_file
from evidence.formats.patterns import FORMAT_ID as PATTERN
from evidence.formats.patterns import LinePattern
from evidence.hosts import HostNames
from evidence.metrics import METRICS, family
from evidence.observations import Batch
from evidence.outputs import OutputKind, Reading, ToolOutput
from evidence.runs import recording
from evidence.runs.folder import Run
from evidence.runs.record import ATTACHMENT, DerivedSignal, FormatCorrected, Record, Withheld

#: An agent's runs repeat much of their inventory, so what the last few files gave is kept.
_KEPT_FILES, _FEW_OBSERVATIONS, _SMALL_FILE_BYTES, _LARGE_FILE_BYTES = 96, 20_000, 2**20, 2**24
_MOST_NAMED = 5
_OF_ONE_NODE = (OutputKind.REPORT, OutputKind.MONITOR, OutputKind.LOG)


@dataclass(frozen=True, eq=False)
class FoundOutput:
    """An output, and where in the run it lies."""

    file: str
    output: ToolOutput

    @cached_property
    def source(self) -> Source:
        return Source(self.file, member=self.output.member)

    @cached_property
    def batches(self) -> dict[str, list[Batch]]:
        """Those that are not empty, by metric."""
        batches: dict[str, list[Batch]] = {}
        for batch in filter(len, self.output.batches):
            batches.setdefault(batch.metric, []).append(batch)
        return batches

    @cached_property
    def metrics(self) -> frozenset[str]:
        return frozenset(self.batches)

    @property
    def folders(self) -> list[str]:
        return self.source.path.split("/")[:-1]

    @cached_property
    def snapshot(self) -> str | None:
        return snapshot_of(self.source.path)


def snapshot_of(path: str) -> str | None:
    return next((one for one in path.lower().split("/")[:-1] if one in ("before", "after")), None)


@lru_cache(maxsize=_KEPT_FILES)
def _kept(*digest_and_options: object) -> list[Reading | UnreadableOutput]:
    """A place for a file's reading, which stays empty if that is too large to keep."""
    return []


def _read_once(
    path: Path,
    digest: str,
    format: str | None,
    patterns: tuple[LinePattern, ...],
    errors_of: tuple[str, ...],
) -> Reading | UnreadableOutput:
    if kept := _kept(digest, format, patterns, errors_of) if digest else []:
        return kept[0]
    reading: Reading | UnreadableOutput
    try:
        reading = read_file(path, format=format, patterns=patterns, errors_of=errors_of)
    except UnreadableOutput as error:
        reading = error.with_traceback(None)
    if digest and _is_worth_keeping(reading, path.stat().st_size):
        kept.append(reading)
    return reading


def _is_worth_keeping(reading: Reading | UnreadableOutput, size: int) -> bool:
    """Packed telemetry is small on disk, large in memory, and never repeats."""
    outputs = reading.outputs if isinstance(reading, Reading) else ()
    count = sum(len(batch) for output in outputs for batch in output.batches)
    is_brief = count <= _FEW_OBSERVATIONS and size <= _LARGE_FILE_BYTES
    return is_brief or count <= size <= _SMALL_FILE_BYTES


class RunFiles:
    """A run's files by what became of them, their outputs, and the doubts on those not read."""

    def __init__(
        self, run: Run, record: Record, patterns: Sequence[LinePattern], nodes: tuple[str, ...]
    ) -> None:
        self._run, self._record, self._patterns, self._nodes = run, record, tuple(patterns), nodes
        self.files: dict[str, AdmittedFile] = {}
        self.outputs: list[FoundOutput] = []
        self.doubts: list[Doubt] = []
        self._names = HostNames(nodes)
        self._id = run.description.id
        withheld = {entry.file for entry in record.all(Withheld) if entry.run == self._id}
        names = sorted(run.files.keys() - withheld)
        self._digests = {
            name: run.digests.get(run.files[name]) or _digest(run.files[name]) for name in names
        }
        readings = {name: self._reading(name) for name in names}
        # A command's standard error is known by what its tool prints on failing, not by its name.
        if tools := tuple(sorted(set(_benchmarks_among(list(readings.values()))))):
            for name in filter(lambda name: _has_unknown_text(readings[name]), names):
                readings[name] = self._reading(name, tools)
        for name, reading in readings.items():
            self._take(name, reading)
        for name in sorted(withheld):
            self._withhold(name)
        for name, cause in recording.altered_files(run, set(self._digests.values()), withheld):
            file = self.files.get(name, AdmittedFile(name, Disposition.UNREADABLE))
            self.files[name] = replace(file, disposition=Disposition.UNREADABLE, why=cause)
            remedy = "Put back the file that the agent wrote"
            self._doubt(Reason.DAMAGED_FILE, f"{name}: {cause}", name, remedy=remedy)
        for entry in record.all(FormatCorrected):
            if entry.run == self._id and entry.file not in self.files:
                what = f"the record corrects the format of {entry.file}, which the run lacks"
                self.doubts.append(Doubt(Reason.UNMATCHED_RECORD, what, nodes))

    def _reading(
        self, name: str, errors_of: tuple[str, ...] = ()
    ) -> Reading | UnreadableOutput | None:
        format, path = self._record.format_of(self._id, name), self._run.files[name]
        if format == ATTACHMENT or recording.is_bookkeeping(name):
            return None
        is_plain = not (format or self._patterns or errors_of)
        if is_plain and (known := self._run.readings.get(self._digests[name])) is not None:
            return known
        patterns = tuple(pattern.in_file(name) for pattern in self._patterns)
        return _read_once(path, self._digests[name], format, patterns, errors_of)

    def _take(self, name: str, reading: Reading | UnreadableOutput | None) -> None:
        if reading is None:
            why = "Both parties agreed that it is not evidence."
            if recording.is_bookkeeping(name):
                why = "The agent's record of the run."
            self.files[name] = AdmittedFile(name, Disposition.ATTACHMENT, why)
        elif isinstance(reading, UnknownFormat):
            self.files[name] = AdmittedFile(name, Disposition.ATTACHMENT, str(reading))
        elif isinstance(reading, UnreadableOutput):
            self.files[name] = AdmittedFile(name, Disposition.UNREADABLE, str(reading))
            self._damage(name, str(reading), reading.formats, None)
        else:
            self.outputs += (FoundOutput(name, output) for output in reading.outputs)
            self.files[name] = _as_read(name, reading)
            if reading.damaged:
                cause = " ".join(reading.damaged[:3])
                self._damage(name, cause, reading.damaged_formats, reading.damaged_hosts)

    def _damage(
        self, name: str, cause: str, formats: frozenset[str] | None, hosts: frozenset[str] | None
    ) -> None:
        metrics = _may_hold(self._run.files[name], formats)
        what, in_snapshot = f"{name} could not be read: {cause}", bool(snapshot_of(name))
        self._doubt(Reason.DAMAGED_FILE, what, name, metrics=metrics, in_snapshot=in_snapshot)
        # What one node says of itself bears on no other. A job's output or a table may.
        if formats and all(id in FORMATS and FORMATS[id].kind in _OF_ONE_NODE for id in formats):
            named = [self._names.find(host) for host in hosts or name.split("/")[:-1][:1]]
            if named and all(named):
                nodes = tuple(sorted(filter(None, named)))
                self.doubts[-1] = replace(self.doubts[-1], nodes=nodes)

    def _withhold(self, name: str) -> None:
        signals = (
            entry.signal
            for entry in self._record.all(DerivedSignal)
            if (entry.run, entry.file) == (self._id, name)
            if entry.signal in self.files and self.files[entry.signal].formats
        )
        if signal := next(signals, None):
            why = f"The agreed signal {signal} stands in for it."
        else:
            why = "It is not judged until both parties may read it."
            self._doubt(
                Reason.WITHHELD, f"{name} is not judged until both parties may read it", name
            )
        doubts = () if signal else (self.doubts[-1].sentence,)
        self.files[name] = AdmittedFile(name, Disposition.WITHHELD, why, doubts=doubts)

    def _doubt(
        self,
        reason: Reason,
        what: str,
        name: str,
        *,
        remedy: str = "",
        metrics: frozenset[str] | None = None,
        in_snapshot: bool = False,
    ) -> None:
        doubt = Doubt(reason, what, self._nodes, Source(name), remedy, metrics)
        self.doubts.append(replace(doubt, in_snapshot=in_snapshot))


def _digest(path: Path) -> str:
    """Empty if the file cannot be opened. Reading it will say why."""
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


def _has_unknown_text(reading: Reading | UnreadableOutput | None) -> bool:
    if isinstance(reading, Reading):
        return bool(reading.unknown) or any(one.format == PATTERN for one in reading.outputs)
    return isinstance(reading, UnknownFormat)


def _benchmarks_among(readings: Sequence[Reading | UnreadableOutput | None]) -> Iterator[str]:
    for reading in (one for one in readings if isinstance(one, Reading)):
        for output in reading.outputs:
            if output.kind is OutputKind.BENCHMARK:
                yield output.format
            elif any(family(batch.metric) == "train" for batch in output.batches):
                yield "training-log"


def _may_hold(path: Path, formats: frozenset[str] | None) -> frozenset[str] | None:
    """The metrics that a damaged file could have shown or put in doubt. None for any."""
    if not formats or not formats <= FORMATS.keys():
        return None
    metrics = {metric for name in formats for metric in FORMATS[name].metrics}
    if any(FORMATS[name].kind is OutputKind.TABLE for name in formats):
        if (names := names_in(path)) is None:
            return None
        metrics |= names
    named = Doubt(Reason.DAMAGED_FILE, "", (), metrics=frozenset(metrics))
    vouched = {f for one in METRICS.values() if named.bears_on(one.name) for f in one.vouches_for}
    return frozenset(metrics | {name for name in METRICS if family(name) in vouched})


def tally(outputs: Iterable[ToolOutput]) -> tuple[tuple[str, int], ...]:
    """How many observations of each metric they hold."""
    metrics: Counter[str] = Counter()
    for batch in (batch for output in outputs for batch in output.batches):
        metrics[batch.metric] += len(batch)
    return tuple(sorted(metrics.items()))


def _as_read(name: str, reading: Reading) -> AdmittedFile:
    unknown, more = set(reading.unknown), len(reading.unknown) - _MOST_NAMED
    why = " ".join(reading.unknown[:_MOST_NAMED]) + (
        f" {more} more are not read." if more > 0 else ""
    )
    return AdmittedFile(
        name,
        Disposition.READ,
        why,
        formats=tuple(dict.fromkeys(output.format for output in reading.outputs)),
        metrics=tally(reading.outputs),
        warnings=tuple(warning for warning in reading.warnings if warning not in unknown),
        members=tuple(dict.fromkeys(one.member for one in reading.outputs if one.member)),
    )
