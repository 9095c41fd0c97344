"""Was the test valid? Figures that a plan can gate. One that cannot be shown is unavailable."""

from collections.abc import Container, Iterator
from dataclasses import dataclass

import numpy as np

from evidence.measuring.timeline import LOADED, Mask, Timeline, quantile, row_quantiles

LOAD = "validity.concurrent_load"
_WINDOW_SECONDS = 60
#: A plateau's minutes lie within these ranges.
_DEGREES, _CLOCK_SHARE = 2, 0.02
_START_SECONDS = 10
_LEVEL = ("gpu.temperature", "gpu.sm_clock", "gpu.utilization")
#: The metrics that each figure is worked out from.
INPUTS = {
    LOAD: ("gpu.utilization",),
    "validity.start_temperature": ("gpu.temperature", "gpu.utilization", "idle.gpu_temperature"),
    "validity.temperature_rise": _LEVEL,
    "validity.plateau": _LEVEL,
    "validity.pcie_width": ("pcie.width", "gpu.utilization"),
    "validity.pcie_generation": ("pcie.generation", "gpu.utilization"),
    "validity.memory_tested": ("gpu.memory_used", "gpu.utilization", "gpu.memory_total"),
}


@dataclass(frozen=True)
class Derived:
    metric: str
    node: str
    card: str | None
    value: float | bool | None
    unit: str | None = None


def figures(timeline: Timeline, gpus: int, wanted: Container[str]) -> Iterator[Derived]:
    node = timeline.node
    if LOAD in wanted:
        yield Derived(LOAD, node, None, _concurrent_load(timeline, gpus), "%")
    for card in timeline.cards:
        for name, value, unit in _of_card(timeline, card, wanted):
            if name in wanted:
                yield Derived(name, node, card, value, unit)


def _of_card(
    timeline: Timeline, card: str, wanted: Container[str]
) -> Iterator[tuple[str, float | None, str | None]]:
    start = _start_temperature(timeline, card)
    yield "validity.start_temperature", start, "degC"
    if "validity.temperature_rise" in wanted or "validity.plateau" in wanted:
        minutes, settled = _plateau(timeline, card)
        rise = None if start is None or settled is None else settled - start
        yield "validity.temperature_rise", rise, "degC"
        yield "validity.plateau", minutes, "min"
    for name in ("width", "generation"):
        if f"validity.pcie_{name}" in wanted:
            yield f"validity.pcie_{name}", _lowest_under_load(timeline, card, f"pcie.{name}"), None
    yield "validity.memory_tested", _memory_share(timeline, card), "%"


def under_load(timeline: Timeline, gpus: int) -> Mask | None:
    """For each place of the grid, whether all cards were. None if the readings do not show it."""
    watched = [c for c in timeline.cards if timeline.covers(timeline.line(c, "gpu.utilization"))]
    if len(watched) < max(gpus, 1) or not timeline.is_measured.any():
        return None
    loaded = [timeline.values(card, "gpu.utilization") >= LOADED for card in watched]
    found: Mask = np.sum(loaded, axis=0) >= gpus
    return found


def _concurrent_load(timeline: Timeline, gpus: int) -> float | None:
    if (loaded := under_load(timeline, gpus)) is None:
        return None
    measured = timeline.is_measured
    return float(100 * np.count_nonzero(loaded[measured]) / np.count_nonzero(measured))


def _start_temperature(timeline: Timeline, card: str) -> float | None:
    line = timeline.line(card, "gpu.temperature")
    if line and line.timed and line.seconds[0] <= _START_SECONDS:
        return float(line.values[0])
    return timeline.constant(card, "idle.gpu_temperature")


def _plateau(timeline: Timeline, card: str) -> tuple[float | None, float | None]:
    """For how many minutes, up to the end of the load, both curves were level; and how warm."""
    if not all(timeline.covers(timeline.line(card, metric)) for metric in _LEVEL):
        return None, None
    heat, clock, use = (timeline.values(card, one)[timeline.is_available] for one in _LEVEL)
    size, loaded = max(round(_WINDOW_SECONDS / timeline.step), 1), np.flatnonzero(use >= LOADED)
    if not len(loaded):
        return 0.0, None
    if (end := loaded[-1] + 1) < size:
        return 0.0, None
    # A row for each minute, from the last one backwards.
    heat, clock, use = (one[end % size : end].reshape(-1, size)[::-1] for one in (heat, clock, use))
    heats = row_quantiles(heat)
    # Both ends of the clock's range count, or a sawtooth would have a level median.
    highest = np.maximum.accumulate(row_quantiles(clock, 0.75))
    lowest = np.minimum.accumulate(row_quantiles(clock, 0.25))
    is_level = (
        (np.maximum.accumulate(heats) - np.minimum.accumulate(heats) <= _DEGREES)
        & (highest - lowest <= _CLOCK_SHARE * highest)
        & (row_quantiles(use) >= LOADED)
    )
    count = int(np.logical_and.accumulate(is_level).sum())
    return count * size * timeline.step / 60, float(heats[0]) if count else None


def _lowest_under_load(timeline: Timeline, card: str, metric: str) -> float | None:
    """An idle card lowers its link to save power, which is no fault."""
    if not all(timeline.covers(timeline.line(card, name)) for name in (metric, "gpu.utilization")):
        return None
    loaded = timeline.values(card, "gpu.utilization") >= LOADED
    # Utilisation lags, so the readings at either edge of a load may be an idle card's.
    around = loaded.take(np.arange(-2, len(loaded) + 2), mode="wrap")
    inside = around[:-4] & loaded & around[4:] & timeline.is_measured
    lowest = quantile(timeline.values(card, metric)[inside], 0)
    return None if np.isnan(lowest) else lowest


def _memory_share(timeline: Timeline, card: str) -> float | None:
    used, total = (
        timeline.line(card, "gpu.memory_used"),
        timeline.constant(card, "gpu.memory_total"),
    )
    others = timeline.constant(card, "idle.gpu_memory_used") or 0
    return 100 * max(float(used.values.max()) - others, 0) / total if used and total else None
