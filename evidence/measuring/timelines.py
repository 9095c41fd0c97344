"""Puts a run's series, node by node, on one time axis."""

from collections.abc import Container
from dataclasses import replace

import numpy as np

from evidence.admission.admitted import AdmittedRun, Series
from evidence.cards import Card
from evidence.doubts import Source
from evidence.measuring.timeline import REASON, KernelEvent, Line, Timeline
from evidence.observations import plain
from evidence.plan.schema import Stage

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


class Timelines:
    def __init__(self, run: AdmittedRun, stage: Stage, metrics: Container[str] = LINES) -> None:
        """Only `metrics` get a line."""
        self._run, self._stage = run, stage
        self.by_node: dict[str, Timeline] = {}
        self.cards: dict[tuple[str, str], Card] = {}
        #: A file that each node's lines came from.
        self.sources: dict[str, Source] = {}
        for metric, unit in LINES.items():
            for series in run.series(metric) if metric in metrics else ():
                self._add_line(metric, unit, series)
        for metric, unit in CONSTANTS.items() if self.by_node else ():
            self._add_constants(metric, unit)
        for metric in _EVENTS if self.by_node else ():
            self._add_events(metric)

    def _timeline(self, node: str) -> Timeline:
        warm_up = self._stage.warm_up
        seconds = float(warm_up.amount) if warm_up and warm_up.dimension == "time" else 0
        return self.by_node.setdefault(
            node, Timeline(node, self._run.description.seconds or 0, seconds)
        )

    def _add_line(self, metric: str, unit: str | None, series: Series) -> None:
        assert series.node
        declared = {card.key for card in self._run.declared_cards}
        if series.card and series.card.uuid and declared and series.card.key not in declared:
            return
        if metric == "gpu.clock_event":
            if series.labels.get("reason", "idle") in _ORDINARY_REASONS:
                return
            metric = REASON + series.labels["reason"]
        if series.labels.get("sensor") == "edge" or "mig" in series.labels:
            return
        unit = unit or (series.origin.unit if metric.endswith(("rate", "throughput")) else None)
        seconds, values = series.readings.seconds, series.readings.in_unit(unit)
        inside = (seconds >= 0) & (seconds <= (self._run.description.seconds or 0))
        kept = np.flatnonzero(inside & ~np.isnan(values))
        if not len(kept):
            if len(summary := values[np.isnan(seconds) & ~np.isnan(values)]) and series.card:
                self._constants(series.node, series.card)[metric] = float(summary.max())
            return
        timeline, line = (
            self._timeline(series.node),
            Line(seconds[kept], values[kept], unit, series.origin.timed),
        )
        lines = (
            timeline.cards.setdefault(self._key(series.node, series.card), {})
            if series.card
            else timeline.host
        )
        # Where two tools followed the same thing, the one with more readings.
        if metric not in lines or len(lines[metric].seconds) < len(kept):
            lines[metric] = line
        if metric.startswith("gpu.") or series.node not in self.sources:
            self.sources[series.node] = replace(series.readings.source(0), line=None, seconds=None)

    def _key(self, node: str, card: Card) -> str:
        self.cards[node, card.key] = card
        self._timeline(node).names[card.key] = str(card)
        return card.key

    def _constants(self, node: str, card: Card | None) -> dict[str, float]:
        return self._timeline(node).constants.setdefault(self._key(node, card) if card else "", {})

    def _add_constants(self, metric: str, unit: str) -> None:
        for piece in self._run.pieces(metric, frozenset()):
            usable = piece.label("sensor").test(lambda sensor: sensor != "edge")
            highest = np.full(len(piece.places.values), np.nan)
            np.fmax.at(highest, piece.places.codes[usable], piece.in_unit(unit)[usable])
            for place, value in zip(piece.places.values, highest.tolist(), strict=True):
                is_own = piece.origins[0].output.objection is None
                if is_own and place.node and place.node in self.by_node and not np.isnan(value):
                    self._constants(place.node, place.card)[metric] = value

    def _add_events(self, metric: str) -> None:
        if not (events := self._run.events(metric)):
            return
        for row, (place, uptime) in enumerate(
            zip(events.places, events.label("uptime"), strict=True)
        ):
            timeline, origin = self.by_node.get(place.node or ""), events.origins[row]
            if timeline is None or origin.output.objection or len(timeline.events) >= _MOST_EVENTS:
                continue
            booted, seconds = timeline.constant("", "host.uptime"), None
            if origin.timed:
                seconds = float(events.seconds[row])
            elif uptime and booted:
                seconds = float(uptime) - booted
            code, card = str(plain(events.value(row))), place.key[1]
            timeline.events.append(KernelEvent(metric, code, seconds, card))
