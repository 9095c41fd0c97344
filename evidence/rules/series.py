"""Gathers a metric's observations into series: readings of one thing, in order of time."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evidence.observations import Batch, as_datetime64
from evidence.plan.requirement import Requirement
from evidence.rules.cards import CARD_LABELS, Identities, named_card, printed_card
from evidence.rules.figures import Card, Source
from evidence.rules.outputs import Output, label_groups
from evidence.runs.description import RunDescription
from evidence.units import Quantity, quantity_or_none

#: Labels that give a reading's position in its series, in order of preference.
ORDINALS = ("progress", "sample", "step")
_STATUSES = ("pass", "fail", "warn", "skip")
_SYNONYMS = {
    "yes": "true",
    "no": "false",
    "passed": "pass",
    "failed": "fail",
    "warning": "warn",
    "skipped": "skip",
    "not run": "skip",
}


@dataclass(frozen=True)
class Readings:
    """Parallel columns. `origins` says which output and unit each reading has."""

    values: NDArray[Any]
    #: From the start of the run. NaN for a tool's own summary.
    seconds: NDArray[np.float64]
    lines: NDArray[np.integer[Any]]
    origin_of: NDArray[np.intp]
    origins: tuple[tuple[Output, str | None], ...]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> "Readings":
        columns = (self.values, self.seconds, self.lines, self.origin_of)
        values, seconds, lines, origin_of = (column[rows] for column in columns)
        return Readings(values, seconds, lines, origin_of, self.origins)

    @property
    def known(self) -> NDArray[np.bool_]:
        return ~pd.isna(self.values)

    @property
    def outputs(self) -> list[Output]:
        return list(dict.fromkeys(self.origins[i][0] for i in np.unique(self.origin_of)))

    def source(self, row: int) -> Source:
        source = self.origins[int(self.origin_of[row])][0].source(int(self.lines[row]))
        seconds = float(self.seconds[row])
        return source if np.isnan(seconds) else replace(source, seconds=round(seconds, 3))

    def unit(self, row: int) -> str | None:
        return self.origins[int(self.origin_of[row])][1]

    @staticmethod
    def join(parts: Sequence["Readings"]) -> "Readings":
        """All of them in order of time, then of file and line."""
        if len(parts) == 1 and len(parts[0]) < 2:
            return parts[0]
        offsets = np.cumsum([0, *(len(part.origins) for part in parts)])
        joined = Readings(
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.seconds for part in parts]),
            np.concatenate([part.lines for part in parts]),
            np.concatenate([p.origin_of + at for p, at in zip(parts, offsets, strict=False)]),
            tuple(origin for part in parts for origin in part.origins),
        )
        outputs: dict[Output, int] = {}
        files = np.array([outputs.setdefault(output, len(outputs)) for output, _ in joined.origins])
        return joined[np.lexsort((joined.lines, files[joined.origin_of], joined.seconds))]


@dataclass(frozen=True)
class Series:
    #: None if it cannot be tied to one of the run's nodes.
    node: str | None
    card: Card | None
    #: All labels but those of identity and position.
    labels: Mapping[str, str]
    readings: Readings
    #: True if its times were printed rather than inferred.
    timed: bool
    snapshot: str | None
    #: The cards that `src` and `dst` name.
    ends: Mapping[str, Card] = field(default_factory=dict)

    @property
    def identity(self) -> tuple[Any, ...]:
        """Equal for series that follow the same thing."""
        return self.node, self.card and self.card.key, tuple(sorted(self.labels.items()))

    def keep(self, rows: Any) -> "Series":
        return replace(self, readings=self.readings[rows])

    def label(self, name: str) -> str | None:
        if name in CARD_LABELS and self.card:
            card = self.card
            return {"gpu": card.index or card.key, "uuid": card.uuid, "bus_id": card.bus_id}[name]
        return (self.node if name == "node" else None) or self.labels.get(name)

    def has(self, name: str, wanted: str) -> bool:
        card = self.card if name in CARD_LABELS else self.ends.get(name)
        if card:
            return is_card(card, wanted)
        return (text := self.label(name)) is not None and same_label(text, wanted)


def as_text(value: Any) -> str:
    """Text as it is compared: `Passed` is `pass`, and `yes` is `true`."""
    text = " ".join(str(value).split()).casefold()
    return _SYNONYMS.get(text, text)


def is_card(card: Card, name: str) -> bool:
    return (named_card(name) or Card(index=name)).key in (card.uuid, card.index, card.bus_id)


def same_label(printed: str, wanted: str) -> bool:
    """`8589934592` is `8 GiB`, `99.0` is `99`, and `GPU Memory` is `gpu_memory`."""
    (first, words), (second, other_words) = _spelt(printed), _spelt(wanted)
    if first and second:
        dimensions = {first.dimension, second.dimension}
        return first.amount == second.amount and (
            len(dimensions) == 1 or dimensions == {"", "data"}
        )
    return words == other_words


@lru_cache(maxsize=2**15)
def _spelt(text: str) -> tuple[Quantity | None, str]:
    return quantity_or_none(text), re.sub(r"[\s_]+", "_", text.strip().casefold())


def gather(
    requirement: Requirement, run: RunDescription, outputs: Sequence[Output], ids: Identities
) -> list[Series]:
    """Every series of the requirement's metric. Timed ones are joined across files."""
    # An ordinal that the requirement names splits series like any other label.
    positions = set(ORDINALS) - {*requirement.where, *requirement.by}
    parts: dict[tuple[Any, ...], list[Series]] = defaultdict(list)
    for log in _logs(requirement.metric, outputs, ids):
        batches = [(out, batch) for out in log for batch in out.batches(requirement.metric)]
        inferred = _inferred_seconds([batch for _, batch in batches], run.seconds or 0)
        for (output, batch), untimed in zip(batches, inferred, strict=True):
            for series in _split(batch, untimed, positions, run, output, ids):
                summary = bool(np.isnan(series.readings.seconds[0]))
                scope = series.snapshot if series.timed else output if summary else log[0]
                parts[series.identity, series.timed, scope, summary].append(series)
    joined = [
        replace(same[0], readings=Readings.join([part.readings for part in same]))
        for same in parts.values()
    ]
    if requirement.subjects == "gpu":
        metric = requirement.metric
        return [one for series in joined for one in _for_each_named_card(metric, series, ids)]
    return joined


def _logs(metric: str, outputs: Sequence[Output], ids: Identities) -> Iterator[list[Output]]:
    """Each output alone, except that those whose steps follow on are one log with one warm-up."""
    stepped: dict[Any, list[tuple[float, float, Output]]] = defaultdict(list)
    for output in outputs:
        batches = output.batches(metric)
        steps = np.concatenate([[], *(_numbers(b, "step") for b in batches if "step" in b.labels)])
        if len(steps := steps[~np.isnan(steps)]):
            stepped[ids.node(output, None), output.snapshot].append(
                (steps.min(), steps.max(), output)
            )
        elif batches:
            yield [output]
    for pieces in stepped.values():
        pieces.sort(key=lambda piece: piece[:2])
        # A job that resumes from a checkpoint repeats some steps, but starts and ends later.
        if all(one[0] < later[0] and one[1] < later[1] for one, later in pairwise(pieces)):
            yield [output for *_, output in pieces]
        else:
            yield from ([output] for *_, output in pieces)


def _split(
    batch: Batch,
    inferred: NDArray[np.float64],
    positions: set[str],
    run: RunDescription,
    output: Output,
    ids: Identities,
) -> Iterator[Series]:
    printed = _printed_seconds(batch, run)
    timed = ~np.isnan(printed)
    origin = ((output, batch.unit),)
    seconds = np.where(timed, printed, inferred)
    readings = Readings(batch.values, seconds, batch.lines, np.zeros(len(batch), np.intp), origin)
    for own, rows in label_groups(batch, [name for name in batch.labels if name not in positions]):
        given = {name: text for name, text in run.labels.items() if name not in positions}
        if own.keys() & CARD_LABELS:
            given = {name: text for name, text in given.items() if name not in CARD_LABELS}
        labels = given | own
        node = ids.node(output, labels.get("node"))
        card, ends = printed_card(labels), {}
        if node:
            card = card and ids.card(output, node, card)
            named = ((end, named_card(labels.get(end, ""))) for end in ("src", "dst"))
            ends = {end: ids.card(output, node, named) for end, named in named if named}
            labels.pop("node", None)
        labels = {name: text for name, text in labels.items() if name not in CARD_LABELS}
        for is_timed in (True, False):
            if len(chosen := rows[timed[rows] == is_timed]):
                yield Series(node, card, labels, readings[chosen], is_timed, output.snapshot, ends)


def _printed_seconds(batch: Batch, run: RunDescription) -> NDArray[np.float64]:
    if batch.times is None:
        return np.full(len(batch), np.nan)
    times, start = batch.times, as_datetime64(run.start)
    if batch.zoned:
        return (batch.times - start) / np.timedelta64(1, "s")

    def localised(summer_time: bool) -> NDArray[np.float64]:
        local = pd.DatetimeIndex(times).tz_localize(
            run.zone, ambiguous=np.full(len(batch), summer_time), nonexistent="shift_forward"
        )
        seconds: NDArray[np.float64] = (local.tz_convert(None).to_numpy() - start) / np.timedelta64(
            1, "s"
        )
        return seconds

    # In the hour that a change of clocks repeats, take the reading of it that falls in the run.
    first, second = localised(True), localised(False)
    return np.where((first < 0) & (second >= 0), second, first)


def _inferred_seconds(batches: Sequence[Batch], duration: float) -> list[NDArray[np.float64]]:
    """Places untimed readings by `progress`, or evenly over the run by `sample` or `step`."""
    placed = [np.full(len(batch), np.nan) for batch in batches]
    for name in reversed(ORDINALS):
        numbers = [_numbers(batch, name) for batch in batches]
        present = np.concatenate([[], *(column[~np.isnan(column)] for column in numbers)])
        if not len(present):
            continue
        low, high = (0, 100) if name == "progress" else (present.min(), present.max())
        if high > low:
            for seconds, column in zip(placed, numbers, strict=True):
                position = np.round(np.clip((column - low) / (high - low), 0, 1) * duration, 6)
                np.copyto(seconds, position, where=~np.isnan(column))
    return placed


def _numbers(batch: Batch, name: str) -> NDArray[np.float64]:
    column = batch.labels.get(name)
    if column is None:
        return np.full(len(batch), np.nan)
    if isinstance(column, np.ndarray) and column.dtype.kind in "iu":
        return column.astype(np.float64)
    texts = pd.Series(batch.label(name), dtype="string").str.rstrip("% ")
    numbers = pd.to_numeric(texts, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def is_per_device(series: Series) -> bool:
    per = as_text(series.labels.get("per", ""))
    return per in ("gpu", "device") or (not per and series.card is not None)


def is_whole_test_status(metric: str, series: Series) -> bool:
    """A node's status that names neither a card nor another part, such as a processor."""
    if series.card or not series.node or "entity" in series.labels:
        return False
    values = series.readings.values
    spelt = values.dtype == object and any(as_text(value) in _STATUSES for value in values)
    return spelt or (metric.endswith(".status") and not series.readings.known.any())


def _for_each_named_card(metric: str, series: Series, ids: Identities) -> list[Series]:
    """A status for a whole test applies to the cards that its file names."""
    if not series.node or not is_whole_test_status(metric, series):
        return [series]
    named = [card for out in series.readings.outputs for card in ids.named_in(out, series.node)]
    return [replace(series, card=card) for card in dict.fromkeys(named)] or [series]
