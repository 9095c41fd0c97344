"""Places times, steps and progress in a run, as seconds from its start."""

from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evidence.columns import Floats, repeated
from evidence.observations import NO_YEAR, Batch, as_datetime64
from evidence.runs.description import RunDescription

#: Labels that give a reading's position in its series, in order of preference.
POSITIONS = ("progress", "sample", "step")
#: Labels that count through a series. With each new one, its steps may start again.
PASSES = ("epoch", "iter", "iteration", "round", "window")
_SECOND = np.timedelta64(1, "s")


def printed_seconds(batch: Batch, run: RunDescription) -> Floats:
    """NaN where there is no time."""
    if batch.times is None:
        return repeated(np.nan, len(batch))
    times = _in_nearest_year(batch.times, run) if batch.yearless else batch.times
    return _seconds(times, UTC if batch.zoned else run.zone, run)


def seconds_of(time: datetime, run: RunDescription) -> float:
    times = np.array([as_datetime64(time)])
    if time.year == NO_YEAR:
        times = _in_nearest_year(times, run)
    return float(_seconds(times, UTC if time.tzinfo else run.zone, run)[0])


def _seconds(times: NDArray[np.datetime64], zone: tzinfo, run: RunDescription) -> Floats:
    start = as_datetime64(run.start)
    if (offset := zone.utcoffset(None)) is not None:
        return (times - (start + np.timedelta64(offset))) / _SECOND

    def localised(summer_time: bool) -> Floats:
        local = pd.DatetimeIndex(times).tz_localize(
            zone, ambiguous=np.full(len(times), summer_time), nonexistent="shift_forward"
        )
        seconds: Floats = (local.tz_convert(None).to_numpy() - start) / _SECOND
        return seconds

    first, second = localised(True), localised(False)
    # In the hour that a change of clocks repeats, a reading is of the second pass if the first
    # lies before the run, or if the clock has jumped back on the way to it.
    is_repeated = first < second
    latest = np.maximum.accumulate(np.where(is_repeated, first, -np.inf))
    jumped_back = np.logical_or.accumulate(is_repeated & (first < latest - 600))
    return np.where(is_repeated & (jumped_back | ((first < 0) & (second >= 0))), second, first)


def _in_nearest_year(times: NDArray[np.datetime64], run: RunDescription) -> NDArray[Any]:
    months = times.astype("datetime64[M]")
    choices = np.array(
        [
            months + np.timedelta64(12 * (year - NO_YEAR), "M") + (times - months)
            for year in range(run.start.year - 1, run.start.year + 2)
        ]
    )
    distances = np.abs((choices - as_datetime64(run.start)).astype(np.int64))
    return np.take_along_axis(choices, distances.argmin(axis=0)[None], axis=0).ravel()


def label_numbers(batch: Batch, name: str) -> Floats:
    column = batch.labels.get(name)
    if column is None:
        return repeated(np.nan, len(batch))
    if isinstance(column, np.ndarray) and column.dtype.kind in "iu":
        return column.astype(np.float64)
    codes, texts = pd.factorize(batch.label(name) if isinstance(column, str) else column)
    cells = np.array([str(text).rstrip("% ") for text in np.asarray(texts)], object)
    numbers = np.append(pd.to_numeric(cells, errors="coerce").astype(np.float64), np.nan)
    found: Floats = np.where(np.isfinite(numbers), numbers, np.nan)[codes]
    return found


def steps_of(batches: Sequence[Batch]) -> list[Floats]:
    """Each row's step. Steps that start again in each epoch are counted on."""
    steps = [label_numbers(batch, "step") for batch in batches]
    name = next((name for name in PASSES if any(name in b.labels for b in batches)), None)
    if name is None or not any("step" in batch.labels for batch in batches):
        return steps
    passes = [label_numbers(batch, name) for batch in batches]
    table = pd.DataFrame({"pass": np.concatenate(passes), "step": np.concatenate(steps)}).dropna()
    ends = table.groupby("pass")["step"].agg(["min", "max"])
    # A resumed job repeats a few steps. Only a pass that starts from the beginning counts on.
    restarts = (ends["min"] <= ends["min"].cummin().shift()).to_numpy()
    added = np.where(restarts, (ends["max"].shift() - ends["min"] + 1).to_numpy(), 0).cumsum()
    offsets = pd.Series(added, ends.index)
    pairs = zip(steps, passes, strict=True)
    return [step + offsets.reindex(own).fillna(0).to_numpy() for step, own in pairs]


def inferred_seconds(
    batches: Sequence[Batch], steps: Sequence[Floats], start: float, length: float
) -> list[Floats]:
    """Places untimed readings by `progress`, or evenly by `sample` or `step`."""
    placed = [repeated(np.nan, len(batch)) for batch in batches]
    length = length or 1  # In a run that ends when it starts, the readings keep their order.
    for name in reversed(POSITIONS):
        if not any(name in batch.labels for batch in batches):
            continue
        numbers = steps if name == "step" else [label_numbers(batch, name) for batch in batches]
        present = np.concatenate([column[~np.isnan(column)] for column in numbers])
        if name == "progress":
            low, high = 0, 100
        else:
            low, high = present.min(initial=np.inf), present.max(initial=-np.inf)
        if high > low:
            shares = (np.clip((column - low) / (high - low), 0, 1) for column in numbers)
            placed = [
                np.where(np.isnan(share), earlier, np.round(start + share * length, 6))
                for share, earlier in zip(shares, placed, strict=True)
            ]
    return placed
