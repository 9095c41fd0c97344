"""Puts a run's series, node by node, on one time axis."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from evidence.analysis.timeline import REASON, KernelEvent, Line, Timeline
from evidence.observations import plain
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Stage
from evidence.rules import counting
from evidence.rules.cards import Identities
from evidence.rules.figures import Card, Source
from evidence.rules.outputs import Output
from evidence.rules.series import Series, as_text, gather
from evidence.rules.summary import Trace
from evidence.rules.timing import Window
from evidence.runs.description import RunDescription
from evidence.units import unit_of

#: Each metric that is followed, and the unit that it is brought to. A rate keeps its own.
LINES = {
    **dict.fromkeys(("gpu.temperature", "gpu.memory_temperature", "burn.temperature"), "degC"),
    **dict.fromkeys(("gpu.thermal_margin", "host.inlet_temperature"), "degC"),
    **dict.fromkeys(("gpu.sm_clock", "gpu.memory_clock"), "MHz"),
    **dict.fromkeys(("gpu.power", "gpu.power_instant", "gpu.power_limit"), "W"),
    **dict.fromkeys(("gpu.utilization", "host.cpu_utilization"), "%"),
    **dict.fromkeys(("pcie.width", "pcie.generation", "pcie.replays"), None),
    **dict.fromkeys(
        ("gpu.clock_event", "gpu.thermal_violation", "burn.rate", "train.throughput"), None
    ),
    "gpu.memory_used": "MiB",
}
CONSTANTS = {
    **dict.fromkeys(("gpu.slowdown_temperature", "idle.gpu_temperature"), "degC"),
    **dict.fromkeys(("gpu.memory_total", "idle.gpu_memory_used"), "MiB"),
    "gpu.power_limit": "W",
    "host.uptime": "s",
}
_EVENTS = ("kernel.xid", "kernel.sxid", "kernel.aer", "kernel.amdgpu", "kernel.gpu_lost")
_ORDINARY_REASONS = ("idle", "applications_clocks_setting", "sync_boost", "display_clock_setting")
_MOST_EVENTS = 200


@lru_cache(maxsize=256)
def any_reading(metric: str) -> Requirement:
    return Requirement.model_construct(id=metric, stage=("all",), metric=metric, informational=True)


class RunSeries:
    """A run's series of any metric, tied to its nodes and cards."""

    def __init__(self, run: RunDescription, outputs: Sequence[Output], ids: Identities) -> None:
        self.run, self.outputs, self.ids = run, outputs, ids
        self.reported = {batch.metric for output in outputs for batch in output.section.batches}
        self._gathered: dict[str, list[Series]] = {}

    def of(self, metric: str) -> list[Series]:
        if metric in self.reported and metric not in self._gathered:
            found = gather(any_reading(metric), self.run, self.outputs, self.ids)
            self._gathered[metric] = [one for one in found if one.node and len(one.readings)]
        return self._gathered.get(metric, [])

    def events(self, metric: str) -> list[Series]:
        """Those that happened in the run."""
        logs = (o for o in self.outputs if o.snapshot == "before" and metric in o.section.watches)
        before = {self.ids.node(output, None) for output in logs}
        return counting.new_events(
            self.of(metric), Window(any_reading(metric), Stage(), self.run), before
        )


def numbers(series: Series, unit: str | None) -> np.ndarray:
    """In `unit`. True is 1, and what is no such number is NaN."""
    readings = series.readings
    values = readings.values
    if values.dtype == object:
        flags = {"true": 1.0, "false": 0.0}
        as_number = {
            v: float(v) if isinstance(v, int | float) else flags.get(as_text(v), np.nan)
            for v in set(values.tolist())
        }
        values = np.fromiter(map(as_number.__getitem__, values.tolist()), np.float64, len(values))
    wanted, units = unit_of(unit), (unit_of(own) for _, own in readings.origins)
    factors = [
        float(u.factor / wanted.factor) if u.dimension == wanted.dimension else np.nan
        for u in units
    ]
    scaled: np.ndarray = values * np.array(factors)[readings.origin_of]
    return scaled


class Timelines:
    def __init__(self, series: RunSeries, stage: Stage) -> None:
        self._series, self._stage = series, stage
        self.by_node: dict[str, Timeline] = {}
        self.cards: dict[tuple[str, str], Card] = {}
        #: A file that each node's lines came from.
        self.sources: dict[str, Source] = {}
        for metric, unit in LINES.items():
            for one in (one for one in series.of(metric) if one.snapshot is None):
                self._add_line(metric, unit, one)
        for metric, unit in CONSTANTS.items() if self.by_node else ():
            for one in series.of(metric):
                self._add_constant(metric, unit, one)
        for metric in _EVENTS if self.by_node else ():
            self._add_events(metric)

    def _timeline(self, node: str) -> Timeline:
        warm_up = self._stage.warm_up
        seconds = float(warm_up.amount) if warm_up and warm_up.dimension == "time" else 0
        return self.by_node.setdefault(node, Timeline(node, self._series.run.seconds or 0, seconds))

    def _add_line(self, metric: str, unit: str | None, one: Series) -> None:
        assert one.node
        declared = {card.key for card in self._series.ids.declared}
        if one.card and one.card.uuid and declared and one.card.key not in declared:
            return
        if metric == "gpu.clock_event":
            if one.labels.get("reason", "idle") in _ORDINARY_REASONS:
                return
            metric = REASON + one.labels["reason"]
        if one.labels.get("sensor") == "edge" or "mig" in one.labels:
            return
        unit = unit or (one.readings.unit(0) if metric.endswith(("rate", "throughput")) else None)
        seconds, values = one.readings.seconds, numbers(one, unit)
        inside = (seconds >= 0) & (seconds <= (self._series.run.seconds or 0))
        kept = np.flatnonzero(inside & ~np.isnan(values))
        if not len(kept):
            if len(summary := values[np.isnan(seconds) & ~np.isnan(values)]) and one.card:
                self._constants(one.node, one.card)[metric] = float(summary.max())
            return
        kept = kept[np.argsort(seconds[kept], kind="stable")]
        timeline, line = (
            self._timeline(one.node),
            Line(seconds[kept], values[kept], unit, one.timed),
        )
        lines = (
            timeline.cards.setdefault(self._key(one.node, one.card), {})
            if one.card
            else timeline.host
        )
        # Where two tools followed the same thing, the one with more readings.
        if metric not in lines or len(lines[metric].seconds) < len(kept):
            lines[metric] = line
        if metric.startswith("gpu.") or one.node not in self.sources:
            self.sources[one.node] = replace(one.readings.source(0), line=None, seconds=None)

    def _key(self, node: str, card: Card) -> str:
        self.cards[node, card.key] = card
        self._timeline(node).names[card.key] = str(card)
        return card.key

    def _constants(self, node: str, card: Card | None) -> dict[str, float]:
        return self._timeline(node).constants.setdefault(self._key(node, card) if card else "", {})

    def _add_constant(self, metric: str, unit: str, one: Series) -> None:
        values = numbers(one, unit)
        if (
            one.node in self.by_node
            and one.labels.get("sensor") != "edge"
            and not np.isnan(values).all()
        ):
            assert one.node
            self._constants(one.node, one.card)[metric] = float(np.nanmax(values))

    def _add_events(self, metric: str) -> None:
        for one in self._series.events(metric):
            timeline = self.by_node.get(one.node or "")
            if timeline is None:
                continue
            booted, uptime = timeline.constant("", "host.uptime"), one.labels.get("uptime")
            for value, second in zip(
                one.readings.values, one.readings.seconds.tolist(), strict=True
            ):
                placed = (
                    second if one.timed else float(uptime) - booted if uptime and booted else None
                )
                if len(timeline.events) < _MOST_EVENTS:
                    card = one.card.key if one.card else None
                    timeline.events.append(KernelEvent(metric, str(plain(value)), placed, card))

    def traces(self, stretches: int, metrics: Sequence[str] | None = None) -> Iterator[Trace]:
        for node, timeline in self.by_node.items():
            count = min(stretches, max(int(timeline.length), 1))
            owners = [(self.cards[node, key], lines) for key, lines in timeline.cards.items()]
            for card, lines in (*owners, (None, timeline.host)):
                for metric, line in lines.items():
                    if metrics is None or metric in metrics:
                        yield thinned(
                            line, Trace(metric, node, card, max(timeline.length, 1) / count), count
                        )
            for key, constants in timeline.constants.items():
                # A reading with no place in time stands for the whole run.
                for metric in (
                    m for m in constants if m in (metrics or ()) and not timeline.line(key, m)
                ):
                    value = (constants[metric],)
                    yield Trace(
                        metric,
                        node,
                        self.cards.get((node, key)),
                        max(timeline.length, 1),
                        value,
                        value,
                    )


def thinned(line: Line, empty: Trace, count: int) -> Trace:
    """A stretch without a reading holds the one before it, unless that is too long ago."""
    places = np.minimum(((line.seconds - empty.start) / empty.step).astype(int), count - 1)
    inside = (line.seconds >= empty.start) & (line.seconds <= empty.start + count * empty.step)
    lows, highs = np.full(count, np.nan), np.full(count, np.nan)
    np.fmin.at(lows, places[inside], line.values[inside])
    np.fmax.at(highs, places[inside], line.values[inside])
    held = line.at(empty.start + np.arange(count, dtype=np.float64) * empty.step)
    low, high = (
        tuple(None if v != v else v for v in np.where(np.isnan(own), held, own).tolist())
        for own in (lows, highs)
    )
    return replace(empty, lows=low, highs=high, unit=line.unit)
