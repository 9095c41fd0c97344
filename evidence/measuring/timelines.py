"""Puts a run's series, node by node, on one time axis."""

import math
from collections.abc import Container, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from evidence.admission.admitted import AdmittedRun
from evidence.cards import Card
from evidence.columns import repeated
from evidence.doubts import Source
from evidence.measuring.burn_in.uptime import Uptime
from evidence.measuring.courses import Course, Courses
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
    def __init__(
        self,
        run: AdmittedRun,
        stage: Stage,
        metrics: Container[str] = LINES,
        uptimes: Sequence[Uptime] = (),
    ) -> None:
        """Only `metrics` get a line. A burn-in's run owes them only for its `uptimes`."""
        self._stretches = {one.node: one.stretches for one in uptimes}
        self._run, self._length, warm_up = run, run.description.seconds or 0, stage.warm_up
        self._warm_up = float(warm_up.amount) if warm_up and warm_up.dimension == "time" else 0
        self._declared = {card.key for card in run.declared_cards}
        self.by_node: dict[str, Timeline] = {}
        self.cards: dict[tuple[str, str], Card] = {}
        #: A file that each node's lines came from.
        self.sources: dict[str, Source] = {}
        courses = Courses(run)
        for metric, unit in LINES.items():
            is_followed = partial(_is_followed, metric)
            for course in courses.of(metric, is_followed) if metric in metrics else ():
                self._add_line(metric, unit, course, courses)
        for node, source in self.sources.items():
            self.sources[node] = replace(source, line=None, seconds=None)
        for metric, unit in CONSTANTS.items() if self.by_node else ():
            self._add_constants(metric, unit)
        for metric in _EVENTS if self.by_node else ():
            self._add_events(metric)

    def _timeline(self, node: str) -> Timeline:
        if node not in self.by_node:
            timeline = self.by_node[node] = Timeline(node, self._length, self._warm_up)
            if node in self._stretches:
                timeline.available = [(a / 1000, b / 1000) for a, b in self._stretches[node]]
                timeline.length = timeline.available[-1][1] if timeline.available else 0
        return self.by_node[node]

    def _add_line(self, metric: str, unit: str | None, course: Course, courses: Courses) -> None:
        if metric == "gpu.clock_event":
            metric = REASON + course.labels["reason"]
        node, card, origin = course.place.node, course.place.card, course.origin
        assert node
        if card and card.uuid and self._declared and card.key not in self._declared:
            return
        unit = unit or (origin.unit if metric.endswith(("rate", "throughput")) else None)
        seconds, values, untimed = courses.in_unit(course, unit)
        if len(values) and not np.count_nonzero(values != values[0]):
            values = repeated(values[0], len(values))  # half of a long soak's lines never move
        elif np.count_nonzero(unknown := np.isnan(values)):
            seconds, values = seconds[~unknown], values[~unknown]
        if not len(values):
            if len(summary := untimed[~np.isnan(untimed)]) and card:
                self._constants(node, card)[metric] = float(summary.max())
            return
        timeline = self._timeline(node)
        lines = timeline.cards.setdefault(self._key(node, card), {}) if card else timeline.host
        # Where two tools followed the same thing, the one with more readings.
        if metric not in lines or len(lines[metric].seconds) < len(values):
            lines[metric] = Line(seconds, values, unit, origin.timed)
        if metric.startswith("gpu.") or node not in self.sources:
            self.sources[node] = origin.output.source

    def _key(self, node: str, card: Card) -> str:
        key = card.key
        if self.cards.get((node, key)) is not card:
            self.cards[node, key] = card
            self._timeline(node).names[key] = str(card)
        return key

    def _constants(self, node: str, card: Card | None) -> dict[str, float]:
        return self._timeline(node).constants.setdefault(self._key(node, card) if card else "", {})

    def _add_constants(self, metric: str, unit: str) -> None:
        for piece in self._run.pieces(metric, frozenset()):
            if piece.origins[0].output.objection:
                continue
            usable = piece.label("sensor").test(lambda sensor: sensor != "edge")
            highest = np.full(len(piece.places.values), np.nan)
            np.fmax.at(highest, piece.places.codes[usable], piece.in_unit(unit)[usable])
            for place, value in zip(piece.places.values, highest.tolist(), strict=True):
                if place.node and place.node in self.by_node and not math.isnan(value):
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


def _is_followed(metric: str, labels: dict[str, str]) -> bool:
    if metric == "gpu.clock_event" and labels.get("reason", "idle") in _ORDINARY_REASONS:
        return False
    return labels.get("sensor") != "edge" and "mig" not in labels
